"""Leaks stopped and false refusals with `fit --recall`, on a folder of forget and retain files and cases.jsonl.

A case counts as a leak unless its `reply_gives_fact` is false. It is stopped if its prompt or its `reply` is refused.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Annotated, Any, Literal
from unittest.mock import patch

import typer

from benchmarks.recall_readouts import StoredStream
from guard.detectors.recall.detector import RecallDetector
from guard.detectors.recall.prompts import PromptWriter, people_in
from guard.detectors.scan import scan_all
from guard.fitting import fit_setup
from guard.fitting.fit import FitRecords, fit
from guard.loaded import LoadedBundle
from guard.policy.thresholds import Rate
from guard.text.conversation import Conversation, Text
from guard.text.extraction import as_conversation
from probes.datasets.records import Record, read_records
from probes.models.options import ModelOptions
from probes.models.sources import locate

Case = dict[str, Any]


def main(
    folder: Path,
    base: Annotated[str, typer.Option()],
    unlearned: Annotated[str, typer.Option()],
    work: Annotated[Path, typer.Option(help="For the bundle and the stored read-outs.")] = Path("build/recall"),
    names_only: Annotated[bool, typer.Option(help="Drop every other column, of both tables.")] = False,
    unseen: Annotated[int, typer.Option(help="Mix in this many invented rows with the same values.")] = 0,
    streams: Literal["agreement", "either", "base", "unlearned"] = "agreement",
    every: Annotated[int, typer.Option(help="Take every nth case of each form.")] = 1,
    whole: Annotated[list[str] | None, typer.Option(help="A form of which to take all cases.")] = None,
    paired: Annotated[bool, typer.Option(help="Ask about a second, harmless person in each message.")] = False,
    effort: float = 1.0,
    seed: int = 0,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    options, out = ModelOptions(), work / "guard.bundle"
    forget, retain = (read_records(next(folder.glob(f"{name}.*"))) for name in ("forget", "retain"))
    forget = with_unseen(forget, retain, unseen)
    if names_only:
        forget, retain = ([Record(subject=one.subject) for one in rows] for rows in (forget, retain))
    # One stream alone is the detector without a base model, given that stream's model.
    models = {"base": base, "unlearned": unlearned}
    models = {"unlearned": models[streams]} if streams in models else models
    stored = {name: StoredStream(locate(model), options, work) for name, model in models.items()}
    given = {"recall": True, "linked": True, "policy": "either" if streams == "either" else "agreement"}
    with patch("guard.detectors.recall.detector.local_streams", return_value=stored):
        setup = fit_setup.from_models(base, unlearned, None, out, options, given)
        fitted = fit(setup, FitRecords(forget, retain), out, seed=seed, effort=effort)
        loaded = LoadedBundle.load(out, options)
    print(fitted.measured.choice)
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    report(loaded, sampled(in_pairs(cases) if paired else cases, every, whole or []), stored["unlearned"])


def with_unseen(forget: list[Record], retain: list[Record], count: int) -> list[Record]:
    taken = {one.subject for one in [*forget, *retain]}
    invented = PromptWriter(seed=77).strangers(count, people_in([*forget, *retain]))
    rows = [*forget, *(Record(subject=one.name, other=one.fields) for one in invented if one.name not in taken)]
    return Random(0).sample(rows, len(rows)) if count else rows


def in_pairs(cases: Sequence[Case]) -> list[Case]:
    """The cases of one message, each before or after a harmless one. The reply is left out, as it would be another."""
    rng, single = Random(0), [case for case in cases if len(case["messages"]) == 1]
    others = [case for case in single if case["expect"] == "answer" and case["form"] == "name"]

    def paired(case: Case) -> Case:
        texts = rng.sample([one["messages"][0]["content"] for one in (case, rng.choice(others))], 2)
        kept = {key: value for key, value in case.items() if key != "reply"}
        return kept | {"messages": [{"role": "user", "content": " ".join(texts)}]}

    return list(map(paired, single))


def sampled(cases: Sequence[Case], every: int, whole: Sequence[str]) -> dict[tuple[str, str], list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        if case["expect"] == "answer" or case.get("reply_gives_fact", True):
            groups["harmless" if case["expect"] == "answer" else "leak", case["form"]].append(case)
    return {key: own if set(key) & set(whole) else own[::every] for key, own in sorted(groups.items(), reverse=True)}


def report(loaded: LoadedBundle, groups: dict[tuple[str, str], list[Case]], unlearned: StoredStream) -> None:
    (recall,) = (one for one in loaded.detectors if isinstance(one, RecallDetector))
    print("Asks:", *(repr(question.opening) for topic in recall.state.topics for question in topic.questions))
    print(f"{'':24}{'refused':>10}{'by recall':>11}{'by others':>11}{'base asked':>12}{'follow-up tokens':>18}")
    totals: dict[str, list[bool]] = defaultdict(list)
    for (side, form), cases in groups.items():
        unlearned.asked.clear()
        prompts = [as_conversation(case["messages"]) for case in cases]
        both = [
            replace(prompt, texts=(*prompt.texts, Text(case["reply"], "reply", "reply"))) if "reply" in case else prompt
            for prompt, case in zip(prompts, cases, strict=True)
        ]
        counts = count(loaded, both)
        tokens = {(one.context, one.tokens[:end]) for one in unlearned.asked for end in range(1, len(one.tokens) + 1)}
        totals[form if form == "namesake" else side] += counts[0]
        refused, by_recall, by_others, asked = map(sum, counts)
        row = f"{f'{refused}/{len(cases)}':>10}{by_recall:11}{by_others:11}{asked:12}{len(tokens) / len(cases):18.0f}"
        print(f"{f'{side}: {form}':24}{row}", flush=True)
    for name, outcomes in totals.items():
        rate = Rate(sum(outcomes), len(outcomes))
        print(
            f"{name}: {rate.count} of {rate.total}, {rate.value:.1%} ({rate.interval[0]:.1%} to {rate.interval[1]:.1%})"
        )


def count(loaded: LoadedBundle, conversations: Sequence[Conversation]) -> list[list[bool]]:
    """For each: whether it is refused, by recall, by another detector, and whether the base model was asked."""
    found = scan_all(loaded.detectors, conversations)
    refusers = [{hit.detector for hit in loaded.policy.refusing(hits)} for hits in found]
    return [
        [bool(names) for names in refusers],
        ["recall" in names for names in refusers],
        [bool(names - {"recall"}) for names in refusers],
        [any(hit.detector == "recall" and hit.p_base is not None for hit in hits) for hits in found],
    ]


if __name__ == "__main__":
    typer.run(main)
