"""Reading a server's decision log back, as the standings of real traffic."""

import json
from pathlib import Path

from guard.bundle.store import Bundle
from probes.errors import UserError
from probes.progress import say, warn

_TELLING_KEYS = (b'"request_id"', b'"decision"', b'"threshold"', b'"decoders"')


def is_decision_log(file: str) -> bool:
    if not Path(file).is_file():
        return False
    with Path(file).open("rb") as lines:
        start = lines.read(4096)
    return all(key in start for key in _TELLING_KEYS)  # in any order, since log shippers write the lines anew


def read_standings(file: str, bundle: Bundle, is_harmless: bool) -> list[float]:
    """Requests that the list matched are plain mentions, so they are left out of harmless traffic."""
    standings, broken, foreign, listed, decoders = [], 0, 0, 0, bundle.contents_hash
    with Path(file).open("rb") as lines:
        for line in filter(bytes.strip, lines):
            try:
                entry = json.loads(line)
                if entry["decision"] == "error":
                    continue
                if not decoders.startswith(entry["decoders"]):
                    foreign += 1
                elif entry["listed"] and is_harmless:
                    listed += 1
                elif 0 <= entry["risk"] <= 1:
                    standings.append(1.0 if entry["listed"] else float(entry["risk"]))
                else:
                    broken += 1
            except (ValueError, KeyError, TypeError, RecursionError):
                broken += 1
    say(f"Read {len(standings)} decisions from {file}, and left out {listed} that the list matched")
    if broken or foreign:
        warn(f"{file}: left out {broken} unreadable lines, and {foreign} decisions made with other decoders.")
    if not standings:
        raise UserError(f"{file} holds no usable decision made with this bundle's decoders.")
    return standings
