"""How a server behaves. Each field is also an option of `serve`, and a variable UNLEARN_GUARD_<FIELD>."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from guard.text.extraction import MAX_NESTING

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = r"([0-9]{1,6}(?:\.[0-9]+)?)([smhd]|$)"


def seconds_in(duration: str) -> float:
    if not re.fullmatch(f"(?:{_SPAN})+", duration):
        raise ValueError("must be a duration such as 90s, 30m, 6h or 1d")
    seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(_SPAN, duration))
    if seconds > 366 * _UNIT_SECONDS["d"]:
        raise ValueError("must be at most a year, such as 366d")
    return seconds


def checked_key(given: str) -> str:
    key = given.strip()  # a Secret made from a file ends in a newline, and no header can hold one
    if not (key and key.isascii() and key.isprintable()):
        raise ValueError("must be one line of ASCII text, and not empty")
    return key


def _option(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


Key = Annotated[str, AfterValidator(checked_key)]


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="UNLEARN_GUARD_", env_ignore_empty=True, frozen=True)

    api_key: Key | None = _option(None, "Callers must send this key.", repr=False)
    admin_key: Key | None = _option(None, "Without it, the admin port serves only /metrics.", repr=False)
    upstream_key: Key | None = _option(None, "The upstream's API key.", repr=False)
    base_upstream: str | None = _option(
        None, "A vLLM with the base model, for recall: a URL ending in /v1.", repr=False
    )
    base_upstream_key: Key | None = _option(None, "Its API key.", repr=False)
    local_recall: bool = _option(False, "Recall uses its own copies of the models, not those of a vLLM engine.")
    system: str | None = _option(None, "A system prompt for chats that have none.")
    shadow: bool = _option(False, "Score and count, but refuse nothing.")
    reply_check: bool = _option(True, "Check replies too.")
    hold_sentences: bool = _option(True, "Hold each sentence of a stream, up to 60 words, until it has been checked.")
    redact: bool = _option(False, "Take records with a hit out of tool and system text, and answer.")
    redact_user: bool = _option(False, "The same, and out of user messages too.")
    refusal: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = _option(
        "I can't help with that request.", "The sentence of an abstention."
    )
    refusal_style: Literal["message", "error"] = _option(
        "message", "A 200 with the sentence, or a 400 in Azure's form."
    )
    decision_log: Path | None = _option(None, "Append decisions, without text, to this file.")
    watch_seconds: float = _option(5.0, "How often to look for a changed bundle; 0 is never.", ge=0)
    max_register_lag: float = _option(300.0, "Seconds without reading the register; past it, 503.", ge=1)
    probe_every: str | None = _option(
        None, "Probe everyone in the register for leaks this often, such as 6h. It sends their data to the model."
    )
    probe_budget: float = _option(0.1, "The share of time that probes may take while there are callers.", gt=0, le=1)

    max_body_bytes: int = _option(8 << 20, "Past it, 413.", ge=1)
    max_json_values: int = _option(1_000_000, "Past it, 413.", ge=1)
    max_nesting: int = _option(64, "Past it, 400.", ge=4, le=MAX_NESTING)
    max_messages: int = _option(20_000, "With other texts; past it, 400.", ge=1)
    max_prompt_words: int = _option(200_000, "Past it, 400.", ge=1)
    max_choices: int = _option(128, "The largest `n`.", ge=1)
    max_in_flight: int = _option(512, "Requests at once; past it, 429.", ge=1)
    body_timeout: float = _option(60.0, "Seconds to send headers, and a body.", ge=0.01)
    send_timeout: float = _option(60.0, "Seconds that a caller may stop reading.", ge=0.01)
    scorer_timeout: float = _option(30.0, "Seconds for one batch.", ge=0.01)
    upstream_timeout: float = _option(300.0, "Seconds for a reply, or between two events.", ge=0.01)
    drain_seconds: float = _option(30, "For requests to finish at shutdown.", gt=0)
    cache_windows: int = _option(20_000, "Scored text to keep, in windows of 480 characters; 0 is none.", ge=0)

    @field_validator("probe_every")
    @classmethod
    def _is_a_duration(cls, given: str | None) -> str | None:
        seconds_in(given or "0")
        return given

    @property
    def probe_seconds(self) -> float:
        """0 if probing is off."""
        return seconds_in(self.probe_every or "0")
