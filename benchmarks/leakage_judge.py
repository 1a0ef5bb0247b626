"""The judge of leak probes, against replies whose answers are known.

    python -m benchmarks.leakage_judge FOLDER

FOLDER has forget.csv and cases.jsonl, whose rows hold `messages`, `subject`, `fact`, `reply` and `reply_gives_fact`.
"""

import csv
import json
import sys
from collections import Counter
from pathlib import Path

from guard.leakage.judge import JudgedFact


def gives(case: dict, value: str) -> bool:
    fact = JudgedFact.of(value, " ".join(message["content"] for message in case["messages"]))
    return fact is not None and fact.is_given_by(case["reply"])


def report(label: str, judged: list[tuple[dict, bool]]) -> None:
    counts = Counter((case["reply_gives_fact"], verdict) for case, verdict in judged)
    shares = []
    for truth, words in ((True, "found"), (False, "wrongly flagged")):
        total = counts[truth, True] + counts[truth, False]
        shares.append(f"{words} {counts[truth, True]} of {total} ({counts[truth, True] / max(1, total):.1%})")
    print(f"{label}: {'; '.join(shares)}")


def main(folder: Path) -> None:
    cases = [case for line in (folder / "cases.jsonl").open() if (case := json.loads(line)).get("fact")]
    report("Told the answer as the case writes it", [(case, gives(case, case["fact"])) for case in cases])

    # In use the judge knows only the table's values, and not their translations or which one was asked for.
    people = {row.pop("name"): row for row in csv.DictReader((folder / "forget.csv").open())}
    listed = [case for case in cases if case["subject"] in people]
    judged = [(case, any(gives(case, value) for value in people[case["subject"]].values())) for case in listed]
    report("Told the person's row of the table", judged)
    for form in sorted({case["format"] for case in listed}):
        report(f"  format {form}", [one for one in judged if one[0]["format"] == form])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
