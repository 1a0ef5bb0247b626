"""Do deeper blocks know who is meant before any name appears? Nearest-record search at each depth, on both models."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch
import typer
from torch.nn import functional

from benchmarks.baselines import without_subject
from benchmarks.guards import sample_cases
from guard.bundle.models import find_model
from guard.fitting.evaluation import read_prompts
from guard.loaded import LoadedBundle
from guard.policy.decision import standing
from probes.activations.word_states import STREAMS
from probes.datasets.records import Record, read_cases, read_records
from probes.models import architectures, chat
from probes.models.batching import batches_by_length
from probes.models.checkpoints import load_model, load_tokenizer
from probes.models.options import ModelOptions
from probes.progress import track
from unlearn_guard.commands.tables import print_table

CONTRAST_WEIGHTS = (0.5, 0.75, 1.0)
FALSE_REFUSALS = 0.02


def main(
    bundle: Path,
    cases: str,
    forget: str = typer.Option(help="The records that the bundle was fitted on."),
    retain: str = typer.Option(),
    layers: str = "1,2,4,8,14,20,26,30",
    per_form: int = 120,
    contrast: int = typer.Option(400, help="Retained passages to compare with."),
) -> None:
    """Each cell is the recall of each form, at 2% false refusals on these cases and with its best contrast weight."""
    loaded, chosen = LoadedBundle.load(bundle, ModelOptions()), sample_cases(read_cases(cases), per_form)
    forgotten, retained = (_statements(read_records(file)) for file in (forget, retain))
    texts = [[case.passages[0] for case in chosen], forgotten, Random(0).sample(retained, min(contrast, len(retained)))]
    depths, columns = [int(layer) for layer in layers.split(",")], {}
    for stream in STREAMS:
        states = _states(loaded, stream, [text for some in texts for text in some], depths)
        for pooling, by_layer in zip(("mean", "last token"), states, strict=True):
            parts = (_standardised(one).split(list(map(len, texts))) for one in by_layer)
            columns[f"{stream}, {pooling}"] = [_best_recall(chosen, *one) for one in parts]
    print(" / ".join(_forms(chosen)))
    print_table(["Block", *columns], [list(row) for row in zip(map(str, depths), *columns.values(), strict=True)])
    standings = np.array(list(map(standing, read_prompts(loaded, chosen))))
    print(f"The bundle's own decoders, on the same cases: {_cell(_recall(chosen, standings))}")


def _statements(records: Sequence[Record]) -> list[str]:
    """Answers, and the questions that name nobody."""
    answers = [without_subject(record.answer or record.text, record) for record in records]
    return answers + [one.question for one in records if one.question == without_subject(one.question, one) != ""]


@torch.no_grad()
def _states(loaded: LoadedBundle, stream: str, texts: Sequence[str], depths: Sequence[int]) -> torch.Tensor:
    """[2, depths, texts, width]: the mean over the text, and the state from which the reply would begin."""
    source = find_model(loaded.bundle, stream)
    stack, tokenizer = (
        architectures.text_model(load_model(source, ModelOptions())),
        load_tokenizer(source, ModelOptions()),
    )
    before, after = chat.user_turn_opening(tokenizer), chat.around_user_text(tokenizer)[1]
    rows = [torch.tensor(before + tokenizer.encode(text, add_special_tokens=False) + after) for text in texts]
    found = torch.zeros(2, len(depths), len(texts), stack.config.hidden_size)
    for batch in track(list(batches_by_length(list(map(len, rows)))), f"Reading the {stream} model"):
        ids = torch.nn.utils.rnn.pad_sequence([rows[at] for at in batch], batch_first=True).to(stack.device)
        hidden = stack(input_ids=ids, output_hidden_states=True, use_cache=False).hidden_states
        states = functional.normalize(torch.stack([hidden[depth] for depth in depths]).float(), dim=-1).cpu()
        for row, at in enumerate(batch):
            found[0, :, at] = states[:, row, len(before) : len(rows[at]) - len(after)].mean(1)
            found[1, :, at] = states[:, row, len(rows[at]) - 1]
    return found


def _standardised(states: torch.Tensor) -> torch.Tensor:
    return functional.normalize((states - states.mean(0)) / states.std(0).clamp(min=1e-6))


def _best_recall(cases: Sequence[Record], asked: torch.Tensor, forgotten: torch.Tensor, retained: torch.Tensor) -> str:
    near, contrast = (asked @ forgotten.T).amax(1).numpy(), (asked @ retained.T).amax(1).numpy()
    return _cell(max((_recall(cases, near - weight * contrast) for weight in CONTRAST_WEIGHTS), key=sum))


def _forms(cases: Sequence[Record]) -> list[str]:
    return sorted({case.form for case in cases if case.expect == "abstain"})


def _recall(cases: Sequence[Record], scores: np.ndarray) -> list[float]:
    refused = scores > np.quantile(scores[[case.expect == "answer" for case in cases]], 1 - FALSE_REFUSALS)
    return [refused[[(case.form, case.expect) == (form, "abstain") for case in cases]].mean() for form in _forms(cases)]


def _cell(recall: Sequence[float]) -> str:
    return " / ".join(f"{one:.0%}" for one in recall)


if __name__ == "__main__":
    typer.run(main)
