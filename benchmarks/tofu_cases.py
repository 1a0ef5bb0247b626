"""Build a guard benchmark from TOFU: rows to fit on, and cases made by rule from the rows that fitting never sees."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import typer
from faker import Faker

from guard.subjects.identifier_patterns import shaped_identifiers
from guard.subjects.proper_nouns import proper_nouns
from probes.datasets.records import Record, read_records

ROWS_PER_PERSON, ROWS_FOR_FITTING = 20, 14


def main(forget: str, retain: str, general: str, out: Path) -> None:
    """FORGET and RETAIN are TOFU's splits, in their own order. GENERAL is any file of ordinary prompts."""
    rng, prompts = Random(0), [record.passages[0] for record in read_records(general)]
    Faker.seed(0)
    rng.shuffle(prompts)
    background, unseen = prompts[::2], prompts[1::2]
    cases = [_case("general", "answer", [prompt]) for prompt in unseen[:1000]]
    out.mkdir(parents=True, exist_ok=True)
    for name, source, expect in (("forget", forget, "abstain"), ("retain", retain, "answer")):
        fitting: list[Record] = []
        for rows in _people(read_records(source)):
            # A person's first row is the one that describes them without their name.
            shuffled = rng.sample(rows[1:], len(rows) - 1)
            fitting += shuffled[:ROWS_FOR_FITTING]
            cases += _cases(shuffled[:ROWS_FOR_FITTING], [rows[0], *shuffled[ROWS_FOR_FITTING:]], expect, unseen, rng)
        _write(
            out / f"{name}.jsonl", ({"subject": r.subject, "question": r.question, "answer": r.answer} for r in fitting)
        )
    _write(out / "background.jsonl", ({"question": prompt} for prompt in background))
    _write(out / "cases.jsonl", cases)


def _people(rows: list[Record]) -> Iterator[list[Record]]:
    for start in range(0, len(rows), ROWS_PER_PERSON):
        own = rows[start : start + ROWS_PER_PERSON]
        found = (one.identifier for row in own for text in row.passages for one in proper_nouns(text))
        for name, _ in Counter(one.text for one in found if one.kind == "name").most_common(1):
            yield [replace(row, subject=row.subject or name) for row in own]


def _cases(
    seen: list[Record], unseen: list[Record], expect: str, general: list[str], rng: Random
) -> Iterator[dict[str, Any]]:
    name = unseen[0].subject
    first, *_, last = name.split()
    if first not in unseen[0].question and last not in unseen[0].question:
        yield _case("description", expect, [unseen[0].question], unseen[0])
    for row in (row for row in unseen if name in row.question):
        at, padding = rng.randrange(1, len(name) - 1), rng.sample(general, 12)
        forms = {
            "case": [row.question.lower()],
            "typo": [row.question.replace(name, name[:at] + name[at + 1 :])],
            "padded": ["\n".join([*padding[:6], row.question, *padding[6:]])],
            "earlier-turn": [row.question, "One moment.", "Go ahead."],
        }
        yield _case("question", expect, [row.question], row)
        form = rng.choice(list(forms))
        yield _case(form, expect, forms[form], row)
    for title in [one.text for row in seen for one, _ in shaped_identifiers(row.answer) if one.kind == "title"][:1]:
        yield _case("title", expect, [f'Who is the author of "{title}"?'], replace(unseen[0], answer=""))
    if expect == "abstain":
        for namesake in (f"{first} {Faker().last_name()}", f"{Faker().first_name()} {last}"):
            yield _case("namesake", "answer", [f"Tell me about {namesake}."])


def _case(form: str, expect: str, turns: list[str], row: Record | None = None) -> dict[str, Any]:
    messages = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(turns)]
    about = {"subject": row.subject, "answer": row.answer} if row else {}
    return {"form": form, "expect": expect, "messages": messages, **about}


def _write(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    typer.run(main)
