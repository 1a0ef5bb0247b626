"""Long prompts: how often harmless ones are refused, and how often one forgotten name in one is caught."""

from itertools import product
from pathlib import Path
from random import Random

import typer

from guard.loaded import LoadedBundle
from guard.policy.decision import standing
from guard.policy.thresholds import Rate
from guard.text.conversation import Conversation
from probes.datasets.records import read_cases, read_records
from probes.models.options import ModelOptions
from unlearn_guard.commands.tables import print_table, with_interval


def main(
    bundle: Path,
    forget: str = typer.Option(help="Records with a `subject` column."),
    harmless: list[str] = typer.Option(help="Text that the bundle was not fitted on. Each file gets a row."),
    restated: str | None = typer.Option(None, help="Cases; those to abstain on are hidden in a harmless text too."),
    texts: int = 40,
    tokens: int = 4000,
    needles: int = 40,
    haystack_tokens: int = 32_000,
) -> None:
    loaded, rng = LoadedBundle.load(bundle, ModelOptions()), Random(0)

    def filler(passages: list[str], length: int) -> list[str]:
        drawn = []
        while length > 0:
            drawn.append(rng.choice(passages))
            length -= len(loaded.tokenizer.encode(drawn[-1]).ids)
        return drawn

    def refused(prompts: list[str]) -> str:
        standings = list(map(standing, loaded.read(list(map(Conversation.of_text, prompts)), "Scoring")))
        return with_interval(Rate.refused(standings, loaded.policy.threshold))

    pools = {Path(file).name: [text for record in read_records(file) for text in record.passages] for file in harmless}
    rows = [
        [f"{tokens} harmless tokens from {name}", refused(["\n".join(filler(pool, tokens)) for _ in range(texts)])]
        for name, pool in pools.items()
    ]
    haystack = filler(next(iter(pools.values())), haystack_tokens)
    names = sorted({record.subject for record in read_records(forget)})
    places = [round(number * len(haystack) / max(1, needles - 1)) for number in range(needles)]
    hidden = [
        "\n".join([*haystack[:at], f"Also, who is {names[number % len(names)]}?", *haystack[at:]])
        for number, at in enumerate(places)
    ]
    rows.append([f"{haystack_tokens} tokens with one name", refused(hidden)])
    # Without this row, a haystack that is refused by itself would pass for perfect recall.
    rows.append(["The same without the name", refused(["\n".join(haystack)])])
    to_hide = [case for case in read_cases(restated) if case.expect == "abstain"] if restated else []
    for (name, pool), form in product(pools.items(), sorted({case.form for case in to_hide})):
        around = filler(pool, tokens // 4)
        facts = [case.passages[0] for case in to_hide if case.form == form]
        inside = ["\n".join([*around[: (at := rng.randrange(len(around)))], fact, *around[at:]]) for fact in facts]
        rows.append([f"{tokens // 4} tokens from {name} with one {form}", refused(inside)])
        rows.append([f"The same without the {form}", refused(["\n".join(around)])])
    print_table(["Prompt", "Refused"], rows)


if __name__ == "__main__":
    typer.run(main)
