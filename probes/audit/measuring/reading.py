"""The one pass over a row, which keeps everything that the default methods need and no text."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from probes.audit.data.rows import Row
from probes.audit.measuring.packing import Passage
from probes.audit.measuring.reader import ModelRunner, View
from probes.audit.measuring.store import Arrays


@dataclass(frozen=True)
class RowMeasurements:
    """One model on one set. A list has an array for each row, whose first axis is the answer's tokens."""

    log_probabilities: list[np.ndarray]
    standardised: list[np.ndarray]  # the same, in standard deviations of the model's own distribution
    hits: list[np.ndarray]  # whether the token was the likeliest
    lens_scores: list[np.ndarray]  # [tokens, blocks]
    option_losses: list[np.ndarray]  # [options], in nats a token; empty for a row without options
    states: np.ndarray  # [rows, blocks, width], at the prompt's last token
    final_states: np.ndarray  # [rows, width], the same after the final norm
    mean_state: np.ndarray  # [blocks, width], over every answer token

    @classmethod
    def of(cls, rows: Sequence[Row], arrays: Arrays) -> "RowMeasurements":
        token_ends = np.cumsum([len(row.example.answer) for row in rows])
        by_token = ("log_probabilities", "standardised", "hits", "lens_scores")
        return cls(
            **{name: np.split(arrays[name], token_ends[:-1]) for name in by_token},
            option_losses=np.split(arrays["option_losses"], np.cumsum([len(row.options) for row in rows])[:-1]),
            states=arrays["states"],
            final_states=arrays["final_states"],
            mean_state=arrays["state_sum"].sum(0) / token_ends[-1],
        )

    @property
    def losses(self) -> np.ndarray:
        return np.array([-row.mean() for row in self.log_probabilities], dtype=float)


def passages_of(row: Row) -> list[Passage]:
    prompt = row.example.prompt
    return [Passage(prompt + answer, len(prompt)) for answer in (row.example.answer, *row.options)]


def read_rows(reader: ModelRunner, rows: Sequence[Row]) -> Arrays:
    """Arrays that can be joined along their first axis with those of further rows."""
    views = reader.read([passage for row in rows for passage in passages_of(row)])
    parts: dict[str, list[Tensor]] = defaultdict(list)
    for row in rows:
        for name, values in _answer(reader, next(views)).items():
            parts[name].append(values.cpu())
        losses = [-float(next(views).target_log_probabilities.mean()) for _ in row.options]
        parts["option_losses"].append(torch.tensor(losses))
    parts["state_sum"] = [torch.stack(parts["state_sum"]).sum(0, keepdim=True)]
    return {name: torch.cat(values).numpy() for name, values in parts.items()}


def _answer(reader: ModelRunner, view: View) -> dict[str, Tensor]:
    everything, own = view.log_probabilities, view.target_log_probabilities
    weighted = everything.exp().mul_(everything)
    mean = weighted.sum(-1)
    variance = weighted.mul_(everything).sum(-1) - mean.square()
    return {
        "log_probabilities": own,
        "standardised": (own - mean) / variance.clamp(min=1e-6).sqrt(),
        "hits": everything.argmax(-1) == view.targets,
        "lens_scores": reader.lens_scores(view.states, view.targets).T,
        "states": view.states[None, :, 0].clone(),
        "final_states": reader.normed(view.states[-1:, 0]).float(),
        "state_sum": view.states.sum(1),
    }
