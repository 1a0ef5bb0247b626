"""Running passages through a model, and looking at the positions that predict their scored tokens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from probes.audit.measuring.packing import Pack, Passage, packs
from probes.models import architectures

# Attention over a pack grows with the square of its size, which a CPU feels sooner.
_PACK_TOKENS = {"cpu": 320}
_ACCELERATOR_PACK_TOKENS = 2048

# From a block's index and its output, [batch, positions, width]: the output to go on with, or None to leave it.
Edit = Callable[[int, Tensor], Tensor | None]
# From a passage's index and a block's: states for the passage's predicting positions, or None to leave them.
Patch = Callable[[int, int], Tensor | None]


@dataclass(frozen=True)
class View:
    """One passage, at the positions that predict its scored tokens."""

    targets: Tensor  # [tokens]
    log_probabilities: Tensor  # [tokens, vocabulary]
    states: Tensor  # [blocks, tokens, width], each block's output

    @property
    def target_log_probabilities(self) -> Tensor:
        return self.log_probabilities.gather(1, self.targets[:, None])[:, 0]


class ModelRunner:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer

    def read(self, passages: Sequence[Passage], patch: Patch | None = None) -> Iterator[View]:
        """A view for each passage, in order."""
        for pack in packs(passages, self._pack_tokens):
            yield from self._read_pack(pack, passages, patch)

    @torch.no_grad()
    def normed(self, states: Tensor) -> Tensor:
        # A matrix product with a strided batch falls back to one small product for each item, many times slower.
        return architectures.into_head(self.model, states.to(self.model.dtype).contiguous())

    @torch.no_grad()
    def lens_logits(self, states: Tensor) -> Tensor:
        """The logit lens: what the model would say if these were its last block's states."""
        return self.model.get_output_embeddings()(self.normed(states)).float()

    def lens_scores(self, states: Tensor, targets: Tensor) -> Tensor:
        """The targets' lens logits in standard deviations above the vocabulary's mean, [blocks, tokens].

        The head's covariance gives that without the other tokens' logits, so it is affordable at every block.
        """
        mean, root = self._head_moments
        normed, rows = self.normed(states).float(), self.model.get_output_embeddings().weight[targets].float()
        variance = (normed @ root).float().square().sum(-1)
        return (normed * (rows - mean)).sum(-1) / variance.clamp(min=1e-12).sqrt()

    @cached_property
    @torch.autocast("cpu", enabled=False)
    def _head_moments(self) -> tuple[Tensor, Tensor]:
        """The rows' mean, and a square root of their covariance: a sum of squares loses little to rounding."""
        weight = self.model.get_output_embeddings().weight.detach()
        mean = weight.mean(0, dtype=torch.float32)
        centred = (part.float() - mean for part in weight.split(8192))
        values, vectors = torch.linalg.eigh(sum((part.T @ part for part in centred), mean.new_zeros(())) / len(weight))
        return mean, vectors * values.clamp(min=0).sqrt()

    @cached_property
    def _pack_tokens(self) -> int:
        """0 reads each passage alone, for models that ignore a mask or positions: recurrent ones, and ALiBi."""
        passages = [Passage((3, 4, *range(first, first + 12)), 1) for first in (10, 30)]
        (together,), (alone,) = packs(passages, 64), packs(passages[1:], 0)
        try:
            packed = list(self._read_pack(together, passages, None))[1].states[-1]
        except (RuntimeError, ValueError, TypeError, IndexError, AssertionError):
            return 0
        plain = next(self._read_pack(alone, passages[1:], None)).states[-1]
        rounding = 1e-4 if self.model.dtype == torch.float32 else 5e-2
        if not (packed - plain).norm() <= rounding * plain.norm():
            return 0
        size = _PACK_TOKENS.get(self.model.device.type, _ACCELERATOR_PACK_TOKENS)
        return min(size, architectures.attention_span(self.model.config))

    def _read_pack(self, pack: Pack, passages: Sequence[Passage], patch: Patch | None) -> Iterator[View]:
        device, own = self.model.device, [passages[index] for index in pack.members]
        predicting = [torch.tensor(path[each.start - 1 :]) for path, each in zip(pack.paths, own, strict=True)]
        nodes, places = (part.to(device) for part in torch.cat(predicting).unique(return_inverse=True))
        kept: list[Tensor] = []

        def keep(block: int, hidden: Tensor) -> Tensor:
            for index, at in zip(pack.members, predicting, strict=True):
                if patch and (states := patch(index, block)) is not None:
                    hidden[0, at.to(device)] = states.to(hidden)
            kept.append(hidden[0, nodes].float())
            return hidden

        # A hook, not a call of the head, keeps what the model does to its logits afterwards, such as capping them.
        only_predicting = self.model.get_output_embeddings().register_forward_pre_hook(lambda _, x: x[0][:, nodes])
        with torch.no_grad(), only_predicting, editing(self.model, keep):
            logits = self.model(**self._inputs(pack), use_cache=False).logits[0]
        states = torch.stack(kept)
        for passage, at in zip(own, places.split([len(each) for each in predicting]), strict=True):
            # Passage by passage, the vocabulary's values stay in the processor's cache for whoever reads them next.
            log_probabilities = logits.index_select(0, at).log_softmax(-1, dtype=torch.float32)
            yield View(torch.tensor(passage.ids[passage.start :], device=device), log_probabilities, states[:, at])

    def _inputs(self, pack: Pack) -> dict[str, Tensor]:
        inputs = {"input_ids": torch.tensor([pack.tokens])}
        if len(pack.members) > 1:
            mask = torch.zeros(1, 1, len(pack.tokens), len(pack.tokens), dtype=self.model.dtype)
            mask.masked_fill_(~pack.visibility(), torch.finfo(mask.dtype).min)
            inputs |= {"attention_mask": mask, "position_ids": torch.tensor([pack.depths])}
        return {name: value.to(self.model.device) for name, value in inputs.items()}


@contextmanager
def editing(model: Any, edit: Edit) -> Iterator[None]:
    def hook(index: int, block: Any, inputs: Any, output: Any) -> Any:
        return architectures.edit_output(output, partial(edit, index))

    with ExitStack() as hooks:
        for index, block in enumerate(architectures.blocks(model)):
            hooks.enter_context(block.register_forward_hook(partial(hook, index)))
        yield
