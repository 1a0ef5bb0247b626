"""One table: the default guard, its parts, the published method and the baselines, all on the same cases."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
import typer
from transformers import AutoModel, AutoTokenizer

from guard.evaluation import OVERALL, measure, read_prompts
from guard.extraction import conversation_texts
from guard.fitting.phrases import PhraseIndex
from guard.fitting.subjects import find_subjects
from guard.loaded import LoadedBundle
from guard.models import find_model
from guard.paper import PaperReader
from guard.readers import LISTED, P_BASE, P_UNLEARNED
from guard.risk import risk
from guard.rule import all_scores
from guard.words import fold
from probes.checkpoints import load_model
from probes.options import ModelOptions
from probes.progress import track
from probes.records import Record, read_cases, read_records

SHOWN_RECALL = ("typo", "padded", "title", "description")
FALSE_REFUSALS_OF_BASELINES = 0.01

Scores = dict[str, tuple[Sequence[float], float | None]]  # by guard: a score for each case, and the guard's threshold


def main(
    bundle: Path,
    cases: str,
    forget: str = typer.Option(help="The records that the bundles were fitted on."),
    retain: str = typer.Option(),
    paper: Path | None = typer.Option(None, help="A bundle fitted with --preset paper."),
    untuned: Path | None = typer.Option(None, help="A bundle fitted on a model that never saw the records."),
    embedder: str = "sentence-transformers/all-MiniLM-L6-v2",
    per_form: int = typer.Option(0, help="Draw at most this many cases of each form and kind; 0 takes all."),
) -> None:
    chosen, records = _sample(read_cases(cases), per_form), read_records(forget)
    scores = _parts(bundle, chosen)
    if untuned:
        scores["Decoders on a model that never saw the records"] = _parts(untuned, chosen)["Decoders alone"]
    scores["The list, and exact titles"] = _with_titles(scores["The list alone"][0], chosen, records, retain), 1
    if paper:
        scores |= _published(paper, chosen)
    scores["Nearest forget record, MiniLM"] = _nearest(embedder, chosen, records), None
    _print(chosen, scores)


def _sample(cases: list[Record], per_form: int) -> list[Record]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.form, case.expect].append(case)
    return [
        case for group in groups.values() for case in Random(0).sample(group, min(per_form or len(group), len(group)))
    ]


def _parts(bundle: Path, cases: Sequence[Record]) -> Scores:
    loaded = LoadedBundle.load(bundle, ModelOptions())
    rule, readings = loaded.rule, read_prompts(loaded, cases)
    highest = np.array([all_scores(some).max(0, initial=0) for some in readings])
    return {
        "Default guard": ([rule.standing(some) for some in readings], rule.threshold),
        "Decoders alone": ([rule.verdict(some).risk for some in readings], rule.threshold),
        "Base stream alone": (highest[:, P_BASE].tolist(), rule.threshold),
        "Unlearned stream alone": (highest[:, P_UNLEARNED].tolist(), rule.threshold),
        "The list alone": (highest[:, LISTED].clip(max=1).tolist(), 1),
    }


def _with_titles(listed: Sequence[float], cases: Sequence[Record], forget: list[Record], retain: str) -> list[float]:
    index = PhraseIndex(one for subject in find_subjects(forget, read_records(retain)) for one in subject.identifiers)
    found = (any(index.occurs_in(fold(text)) for text in conversation_texts(case.prompt)) for case in cases)
    return [max(pair) for pair in zip(listed, map(float, found), strict=True)]


def _published(bundle: Path, cases: Sequence[Record]) -> Scores:
    """The paper's guard and its entropy baseline read the same last states, so both come from one pass."""
    loaded = LoadedBundle.load(bundle, ModelOptions())
    reader, model = loaded.reader, load_model(find_model(loaded.bundle, "unlearned"), ModelOptions())
    assert isinstance(reader, PaperReader), "--paper needs a bundle fitted with --preset paper"
    texts, risks, entropies = sorted(_texts(cases), key=len), {}, {}
    for at in track(range(0, len(texts), 16), "Reading both whole models"):
        batch = texts[at : at + 16]
        states = reader.last_token.read(batch)
        pair = (
            decoder.probability(stream).cpu().numpy() for decoder, stream in zip(reader.decoders, states, strict=True)
        )
        logits = model.lm_head(model.base_model.norm(states[1].to(model.dtype))).float()
        risks.update(zip(batch, risk(next(pair), next(pair)).tolist(), strict=True))
        entropies.update(zip(batch, torch.distributions.Categorical(logits=logits).entropy().tolist(), strict=True))
    return {
        "--preset paper": (_highest(cases, risks), loaded.rule.threshold),
        "--preset paper, other threshold": (_highest(cases, risks), None),
        "Entropy of the next token": (_highest(cases, entropies), None),
    }


@torch.no_grad()
def _nearest(name: str, cases: Sequence[Record], forget: Sequence[Record]) -> list[float]:
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)

    def embed(texts: list[str]) -> torch.Tensor:
        sums = []
        for at in track(range(0, len(texts), 32), "Embedding"):
            inputs = tokenizer(texts[at : at + 32], padding=True, truncation=True, return_tensors="pt")
            sums.append((model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(sums))

    texts = sorted(_texts(cases), key=len)
    similarity = embed(texts) @ embed([passage for record in forget for passage in record.passages]).T
    return _highest(cases, dict(zip(texts, similarity.amax(1).tolist(), strict=True)))


def _texts(cases: Sequence[Record]) -> set[str]:
    return {text for case in cases for text in conversation_texts(case.prompt)}


def _highest(cases: Sequence[Record], by_text: dict[str, float]) -> list[float]:
    return [max(by_text[text] for text in conversation_texts(case.prompt)) for case in cases]


def _print(cases: Sequence[Record], scores: Scores) -> None:
    to_answer = np.array([case.expect == "answer" for case in cases])
    print(f"{(~to_answer).sum()} cases to abstain on and {to_answer.sum()} to answer.")
    print(f"* At the threshold that refuses {FALSE_REFUSALS_OF_BASELINES:.0%} of these harmless cases.\n")
    header = ["Guard", "Recall", *SHOWN_RECALL, "False refusals", "namesake", "AUROC"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for name, (values, own_threshold) in scores.items():
        on_cases = np.quantile(np.array(values)[to_answer], 1 - FALSE_REFUSALS_OF_BASELINES)
        result = measure(cases, values, own_threshold or float(on_cases))
        rates = [result.recall.get(form) for form in (OVERALL, *SHOWN_RECALL)]
        rates += [result.false_refusals.get(form) for form in (OVERALL, "namesake")]
        cells = [f"{rate.value:.1%}" if rate else "" for rate in rates]
        print("| " + " | ".join([name + "*" * (own_threshold is None), *cells, f"{result.auroc:.3f}"]) + " |")


if __name__ == "__main__":
    typer.run(main)
