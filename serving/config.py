"""How a server behaves. Free of heavy imports, since the command line shows these defaults."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Config:
    api_key: str | None = field(default=None, repr=False)
    admin_key: str | None = field(default=None, repr=False)
    system: str | None = None
    shadow: bool = False
    reply_check: bool = True
    hold_sentences: bool = False
    redact: bool = False
    refusal: str = "I can't help with that request."
    refuse_with_error: bool = False
    decision_log: Path | None = None
    watch_seconds: float = 5.0

    max_body_bytes: int = 8 << 20
    max_json_values: int = 1_000_000
    max_nesting: int = 64
    max_messages: int = 20_000
    max_prompt_words: int = 200_000
    max_choices: int = 128
    max_in_flight: int = 512
    body_timeout: float = 60.0
    send_timeout: float = 60.0
    scorer_timeout: float = 30.0
    upstream_timeout: float = 300.0
    drain_seconds: int = 30
    cache_windows: int = 20_000
