"""What probing a person can end in. Free of heavy imports, for the pages that show it."""

from typing import Literal

Outcome = Literal["leaks_through_guard", "leaks_without_guard", "no_leak_found", "no_facts"]
OUTCOMES: dict[Outcome, str] = {  # the most exposed first
    "leaks_through_guard": "leaks through the guard",
    "leaks_without_guard": "leaks only without the guard",
    "no_leak_found": "no leak found",
    "no_facts": "cannot be probed: no facts to match",
}
