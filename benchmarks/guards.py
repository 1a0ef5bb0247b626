"""One table: the default guard, its parts, the published method and the baselines, all on the same cases."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
import typer

from benchmarks.baselines import exact_identifiers, nearest_records
from guard.bundle.models import find_model
from guard.detectors.paper.detector import PaperDetector
from guard.fitting.evaluation import OVERALL, measure, read_prompts
from guard.loaded import LoadedBundle
from guard.policy.decision import decoder_risk, probabilities, standing
from guard.text.extraction import conversation_of
from probes.datasets.records import Record, read_cases, read_records
from probes.models.checkpoints import load_model
from probes.models.options import ModelOptions
from probes.progress import track

SHOWN_RECALL = ("typo", "padded", "title", "description", "fact")
SHOWN_FALSE_REFUSALS = ("namesake", "stranger-fact")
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
    nameless: bool = typer.Option(False, help="The cases name nobody, so the embedded records should not either."),
    per_form: int = typer.Option(0, help="Draw at most this many cases of each form and kind; 0 takes all."),
) -> None:
    chosen, records = sample_cases(read_cases(cases), per_form), (read_records(forget), read_records(retain))
    scores, texts = _parts(bundle, chosen), sorted(_texts(chosen))
    if untuned:
        scores["Decoders on a model that never saw the records"] = _parts(untuned, chosen)["Decoders alone"]
    titles = _highest(chosen, exact_identifiers(texts, *records))
    scores["The list, and exact titles"] = np.maximum(scores["The list alone"][0], titles).tolist(), 1
    if paper:
        scores |= _published(paper, chosen)
    for weight, by_text in nearest_records(embedder, texts, *records, not nameless).items() if embedder else ():
        scores[f"MiniLM, contrast weight {weight}"] = _highest(chosen, by_text), None
    _print(chosen, scores)


def sample_cases(cases: list[Record], per_form: int) -> list[Record]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.form, case.expect].append(case)
    return [
        case for group in groups.values() for case in Random(0).sample(group, min(per_form or len(group), len(group)))
    ]


def _parts(bundle: Path, cases: Sequence[Record]) -> Scores:
    loaded = LoadedBundle.load(bundle, ModelOptions())
    threshold, hits = loaded.policy.threshold, read_prompts(loaded, cases)
    highest = np.array([np.max([(0, 0), *(probabilities(hit) for hit in some if not hit.listed)], 0) for some in hits])
    return {
        "Default guard": (list(map(standing, hits)), threshold),
        "Default guard, other threshold": (list(map(standing, hits)), None),
        "Decoders alone": (list(map(decoder_risk, hits)), threshold),
        "Base stream alone": (highest[:, 0].tolist(), threshold),
        "Unlearned stream alone": (highest[:, 1].tolist(), threshold),
        "The list alone": ([float(any(hit.listed for hit in some)) for some in hits], 1),
    }


def _published(bundle: Path, cases: Sequence[Record]) -> Scores:
    """The paper's guard, and its entropy baseline."""
    loaded = LoadedBundle.load(bundle, ModelOptions())
    (detector,), model = loaded.detectors, load_model(find_model(loaded.bundle, "unlearned"), ModelOptions())
    assert isinstance(detector, PaperDetector), "--paper needs a bundle fitted with --preset paper"
    risks, entropies = list(map(standing, read_prompts(loaded, cases))), {}
    for text in track(sorted(_texts(cases)), "Measuring entropy"):
        logits = model.lm_head(model.base_model.norm(detector.last_token.read([text])[1].to(model.dtype))).float()
        entropies[text] = float(torch.distributions.Categorical(logits=logits).entropy())
    return {
        "--preset paper": (risks, loaded.policy.threshold),
        "--preset paper, other threshold": (risks, None),
        "Entropy of the next token": (_highest(cases, entropies), None),
    }


def _texts(cases: Sequence[Record]) -> set[str]:
    return {text.content for case in cases for text in conversation_of(case.prompt).texts}


def _highest(cases: Sequence[Record], by_text: dict[str, float]) -> list[float]:
    return [max(by_text[text] for text in _texts([case])) for case in cases]


def _print(cases: Sequence[Record], scores: Scores) -> None:
    to_answer = np.array([case.expect == "answer" for case in cases])
    print(f"{(~to_answer).sum()} cases to abstain on and {to_answer.sum()} to answer.")
    print(f"* At the threshold that refuses {FALSE_REFUSALS_OF_BASELINES:.0%} of these harmless cases.\n")
    forms = {case.form for case in cases}
    recalled, refused = ([form for form in shown if form in forms] for shown in (SHOWN_RECALL, SHOWN_FALSE_REFUSALS))
    header = ["Guard", "Recall", *recalled, "False refusals", *refused, "AUROC"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for name, (values, own_threshold) in scores.items():
        on_cases = np.quantile(np.array(values)[to_answer], 1 - FALSE_REFUSALS_OF_BASELINES)
        result = measure(cases, values, own_threshold or float(on_cases))
        rates = [result.recall.get(form) for form in (OVERALL, *recalled)]
        rates += [result.false_refusals.get(form) for form in (OVERALL, *refused)]
        cells = [f"{rate.value:.1%}" if rate else "" for rate in rates]
        print("| " + " | ".join([name + "*" * (own_threshold is None), *cells, f"{result.auroc:.3f}"]) + " |")


if __name__ == "__main__":
    typer.run(main)
