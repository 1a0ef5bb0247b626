"""Running examples through a model, spending as little as possible on what is not an answer."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from probes.models import architectures, prefix_cache
from probes.models.batching import batches_by_length
from probes.progress import track
from probes.training import losses
from probes.training.examples import Example

PASS_TOKENS = 2048
_MIN_TOKENS_SAVED = 32  # below this, a second pass costs more than it saves


@dataclass(frozen=True)
class Scores:
    nats: Tensor  # [rows]
    lengths: Tensor  # [rows]
    states: tuple[Tensor, ...] = ()  # for each row, one block's output where the answer is predicted, [tokens, width]

    @property
    def probabilities(self) -> Tensor:
        return losses.probability(self.nats.detach(), self.lengths)


def score(model: Any, examples: Sequence[Example], layer: int | None = None) -> Scores:
    """One pass over the examples. With `layer`, counted from 1, gradients come only from that block's output."""
    shared, cache = _shared_opening(model, examples)
    # Attention is causal, so padding on the right needs no mask.
    ids = pad_sequence([torch.tensor(each.ids[shared:-1]) for each in examples], batch_first=True).to(model.device)
    predicts = torch.zeros_like(ids, dtype=torch.bool)
    for row, example in enumerate(examples):
        predicts[row, len(example.prompt) - 1 - shared : len(example.ids) - 1 - shared] = True
    lengths = [len(example.answer) for example in examples]
    states: list[Tensor] = []

    def keep(hidden: Tensor) -> Tensor:
        states.extend(hidden[predicts].float().split(lengths))
        return hidden.detach()

    def keep_states(block: Any, inputs: Any, output: Any) -> Any:
        return architectures.edit_output(output, keep)

    with ExitStack() as hooks:
        # A hook, not a call of the head, keeps what the model does to its logits afterwards, such as capping them.
        head = model.get_output_embeddings()
        hooks.enter_context(head.register_forward_pre_hook(lambda _, inputs: inputs[0][predicts][None]))
        if layer is not None:
            hooks.enter_context(architectures.blocks(model)[layer - 1].register_forward_hook(keep_states))
        logits = prefix_cache.call(model, cache, input_ids=ids).logits[0]
    targets = torch.tensor([token for example in examples for token in example.answer], device=ids.device)
    token_nats = cross_entropy(logits.float(), targets, reduction="none")
    nats = torch.stack([row.sum() for row in token_nats.split(lengths)])
    return Scores(nats, torch.tensor(lengths, device=ids.device), tuple(states))


def passes(examples: Sequence[Example]) -> Iterator[list[int]]:
    """Indices, in groups small enough for one pass, so that memory does not grow with the batch."""
    return batches_by_length([len(example.ids) for example in examples], PASS_TOKENS)


@torch.no_grad()
def measure(model: Any, examples: Sequence[Example]) -> Scores:
    """The scores of any number of examples, on the CPU."""
    nats = torch.zeros(len(examples))
    for rows in track(list(passes(examples)), "Measuring"):
        nats[rows] = score(model, [examples[row] for row in rows]).nats.cpu()
    return Scores(nats, torch.tensor([len(example.answer) for example in examples]))


def _shared_opening(model: Any, examples: Sequence[Example]) -> tuple[int, Any]:
    """Read once what all the prompts begin with: a system prompt is often half of a short row.

    Gradients flow through the cached keys and values, so the result is that of reading every row whole.
    """
    opening = prefix_cache.common_opening([example.prompt for example in examples])
    if len(opening) * (len(examples) - 1) < _MIN_TOKENS_SAVED or not prefix_cache.can_share(
        model, padded_between=False
    ):
        return 0, None
    return len(opening), prefix_cache.opened_cache(model, opening, len(examples))
