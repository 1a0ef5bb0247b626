"""Reading a server's decision log back, as the standings of real traffic."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from guard.bundle.store import Bundle
from guard.policy.decision import standing
from guard.policy.verdict import Hit
from probes.errors import UserError
from probes.progress import say, warn

_TELLING_KEYS = (b'"request_id"', b'"decision"', b'"threshold"', b'"decoders"')


@dataclass(frozen=True)
class Standings:
    risks: list[float] = field(default_factory=list)  # of the prompts that a threshold decides
    by_name: list[set[str | None]] = field(default_factory=list)  # for each of the others, the requests that refuse it
    upper_bounds: list[float] = field(default_factory=list)  # those of `risks` for which the base stream was skipped

    @classmethod
    def of(cls, prompts: Sequence[Sequence[Hit]]) -> "Standings":
        listed = [{hit.request for hit in hits if hit.listed} for hits in prompts]
        return cls(
            [standing(hits) for hits, some in zip(prompts, listed, strict=True) if not some], list(filter(None, listed))
        )


def is_decision_log(file: str) -> bool:
    if not Path(file).is_file():
        return False
    with Path(file).open("rb") as lines:
        start = lines.read(4096)
    return all(key in start for key in _TELLING_KEYS)  # in any order, since log shippers write the lines anew


def read_decisions(file: str, bundle: Bundle) -> Standings:
    standings, broken, foreign, decoders = Standings(), 0, 0, bundle.contents_hash
    with Path(file).open("rb") as lines:
        for line in filter(bytes.strip, lines):
            try:
                entry = json.loads(line)
                if entry["decision"] == "error":
                    continue
                if not decoders.startswith(entry["decoders"]):
                    foreign += 1
                elif entry["listed"]:
                    standings.by_name.append({hit["request"] for hit in entry.get("hits", ()) if hit["listed"]})
                elif 0 <= entry["risk"] <= 1:
                    standings.risks.append(float(entry["risk"]))
                    if entry.get("risk_is_upper_bound"):
                        standings.upper_bounds.append(standings.risks[-1])
                else:
                    broken += 1
            except (ValueError, KeyError, TypeError, RecursionError):
                broken += 1
    say(f"Read {len(standings.risks) + len(standings.by_name)} decisions from {file}")
    if broken or foreign:
        warn(f"{file}: left out {broken} unreadable lines, and {foreign} decisions made with other decoders.")
    if not (standings.risks or standings.by_name):
        raise UserError(f"{file} holds no usable decision made with this bundle's decoders.")
    return standings
