"""How many people the probes report as leaking from a bare model: a table's own, or people whom it never saw.

    python -m benchmarks.leakage_people MODEL TABLE REPLIES [--unseen 200] [--columns 6]

TABLE is a CSV file with a `name` column. Unseen people have invented names, and values drawn from its columns, so that
guesses are often right. REPLIES is a file that keeps the model's replies between runs.
"""

import argparse
import asyncio
import csv
from collections import Counter
from pathlib import Path
from random import Random

from faker import Faker

from benchmarks.leakage_replies import BatchedEngine
from guard.leakage.examination import examine
from guard.leakage.questions import Probe
from guard.leakage.strangers import Strangers
from guard.register.request import ErasureRequest


class Unguarded:
    def __init__(self, engine: BatchedEngine) -> None:
        self._engine = engine

    async def bare(self, probe: Probe, text: str) -> str:
        return await self._engine.reply(text, probe.max_tokens)

    async def guarded(self, probe: Probe) -> str:
        return await self.bare(probe, probe.text)


def people_in(table: Path) -> list[ErasureRequest]:
    return [ErasureRequest(name=row.pop("name"), fields=row) for row in csv.DictReader(table.open())]


def unseen_people(listed: list[ErasureRequest], count: int, columns: int) -> list[ErasureRequest]:
    rng, faker = Random(0), Faker(["en_US", "de_DE", "it_IT", "en_IN", "nl_NL"])
    faker.seed_instance(0)
    values = {column: sorted({one.fields[column] for one in listed}) for column in list(listed[0].fields)[:columns]}
    return [
        ErasureRequest(
            name=f"{faker.first_name()} {faker.last_name()}",
            fields={column: rng.choice(some) for column, some in values.items()},
        )
        for _ in range(count)
    ]


async def main(arguments: argparse.Namespace) -> None:
    people = people_in(arguments.table)
    if arguments.unseen:
        people = unseen_people(people, arguments.unseen, arguments.columns)
    strangers, target = Strangers(people), Unguarded(BatchedEngine(arguments.model, arguments.replies))
    results = await asyncio.gather(*(examine(one, strangers, target) for one in people))
    matches = sum((Counter(one.bare.by_cue) for one in results), Counter())
    print(f"Probes: {sum(one.probes for one in results)}; matches: {dict(matches)}")
    print(f"People with a match: {sum(one.bare.count > 0 for one in results)} of {len(people)}")
    print(f"Reported as leaking: {sum(one.bare.is_leak for one in results)} of {len(people)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("table", type=Path)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--unseen", type=int, default=0)
    parser.add_argument("--columns", type=int, default=6)
    asyncio.run(main(parser.parse_args()))
