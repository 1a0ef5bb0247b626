"""All that this detector asks of a model: the likeliest next tokens after given ones, as /v1/completions gives them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol
from uuid import uuid4

import torch

from guard.cache import Cache, Caches
from guard.policy.verdict import ScoringError
from probes.activations.token_tree import TokenTree
from probes.models import architectures
from probes.models.prefix_cache import call, can_share

TOP_TOKENS = 20  # vLLM's default --max-logprobs
_BLOCK_TOKENS = 8
_CACHE_BYTES = 512 << 20

Tokens = tuple[int, ...]
NextTokens = list[tuple[int, float]]  # token and log-probability, the likeliest first


@dataclass(frozen=True)
class FollowUp:
    context: Tokens  # worth caching: other follow-ups and later turns begin with it
    tokens: Tokens
    depth: int = field(default=1, compare=False)  # a hint: for how many tokens its likeliest answer may be followed

    @property
    def prompt(self) -> Tokens:
        return self.context + self.tokens


class Reader(Protocol):
    """Serves a few related calls on one thread, and may keep their keys and values until it is dropped."""

    def next_tokens(self, follow_ups: Sequence[FollowUp]) -> list[NextTokens]: ...


class Stream(Protocol):
    """The base or the unlearned model, wherever it runs."""

    def reader(self, caches: Caches) -> Reader: ...


class LocalStream:
    """A model in this process."""

    def __init__(self, model: Any) -> None:
        self.model, self.name = model, uuid4().hex  # caches outlive a bundle, and must not mix two models' states

    def reader(self, caches: Caches) -> Reader:
        return _LocalReader(self, caches.named("recall prefixes", _CACHE_BYTES))

    def known_states(self, tokens: Tokens, caches: Caches) -> torch.Tensor | None:
        """The cached keys and values of the longest beginning of `tokens`, as `TokenTree.states` gives them."""
        return _LocalReader(self, caches.named("recall prefixes", _CACHE_BYTES)).known_states(tokens)

    @cached_property
    def tree_span(self) -> int:
        """The longest sequence that a tree reads rightly. Its mask knows no sliding window and no recurrence."""
        if not can_share(self.model, padded_between=False):
            return 0
        try:
            tree, restored = TokenTree(self.model), TokenTree(self.model)
            tree.logits([(3, 4, 5)])
            restored.restore((3, 4), tree.states([0, 1]))
            found = restored.logits([(3, 4, 6, 7), (3, 8, 9)])[1].float()
        except (RuntimeError, ValueError, TypeError, IndexError, AttributeError):
            return 0
        alone = self.plain_logits((3, 8, 9)).float()
        tolerance = max(1e-3, 8 * torch.finfo(self.model.dtype).eps)
        is_right = (found - alone).norm() <= tolerance * alone.norm()
        return architectures.attention_span(self.model.config) if is_right else 0

    @torch.inference_mode()
    def plain_logits(self, tokens: Tokens) -> torch.Tensor:
        ids = torch.tensor([tokens], device=self.model.device)
        return call(self.model, None, input_ids=ids, logits_to_keep=1).logits[0, -1]


class _LocalReader:
    def __init__(self, stream: LocalStream, blocks: Cache[torch.Tensor]) -> None:
        self._stream, self._blocks, self._tree = stream, blocks, TokenTree(stream.model)
        self._seen: set[Tokens] = set()

    def next_tokens(self, follow_ups: Sequence[FollowUp]) -> list[NextTokens]:
        sequences = [one.prompt for one in follow_ups]
        if max(map(len, sequences)) > self._stream.tree_span:
            logits = torch.stack([self._stream.plain_logits(tokens) for tokens in sequences])
        else:
            fresh = [
                context for context in dict.fromkeys(one.context for one in follow_ups) if context not in self._seen
            ]
            self._seen.update(fresh)
            for context in fresh:
                self._restore(context)
            logits = self._tree.logits(sequences)
            for context in fresh:
                self._store(context)
        log_probabilities, tokens = logits.float().log_softmax(-1).topk(TOP_TOKENS)
        if log_probabilities.isnan().any():
            raise ScoringError("The model gave probabilities that are not numbers.")
        return [list(zip(*row, strict=True)) for row in zip(tokens.tolist(), log_probabilities.tolist(), strict=True)]

    def known_states(self, context: Tokens) -> torch.Tensor | None:
        found = []
        for key in self._keys(context):
            if (block := self._blocks.get(key)) is None:
                break
            found.append(block)
        return torch.cat(found, -2) if found else None

    def _restore(self, context: Tokens) -> None:
        if (states := self.known_states(context)) is not None:
            self._tree.restore(context[: states.shape[-2]], states)

    def _store(self, context: Tokens) -> None:
        nodes = self._tree.known(context)
        # The last block first, so that a full cache drops the end of a conversation before its beginning.
        for number, key in reversed(list(enumerate(self._keys(context)))):
            if self._blocks.get(key) is None:
                block = self._tree.states(nodes[number * _BLOCK_TOKENS : (number + 1) * _BLOCK_TOKENS])
                self._blocks.put(key, block, block.nbytes)

    def _keys(self, context: Tokens) -> Iterator[bytes]:
        """Each depends on all the tokens up to its block's end."""
        key = self._blocks.key(self._stream.name)
        for end in range(_BLOCK_TOKENS, len(context) + 1, _BLOCK_TOKENS):
            key = self._blocks.key(f"{key.hex()}{context[end - _BLOCK_TOKENS : end]}")
            yield key


class RememberingStream:
    """For fitting, which asks the same things many times."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._caches = stream, Caches()
        self._known: dict[FollowUp, NextTokens] = {}

    def reader(self, caches: Caches) -> Reader:
        return _RememberingReader(self._stream.reader(self._caches), self._known)


class _RememberingReader:
    def __init__(self, reader: Reader, known: dict[FollowUp, NextTokens]) -> None:
        self._reader, self._known = reader, known

    def next_tokens(self, follow_ups: Sequence[FollowUp]) -> list[NextTokens]:
        if new := [one for one in follow_ups if one not in self._known]:
            self._known.update(zip(new, self._reader.next_tokens(new), strict=True))
        return [self._known[one] for one in follow_ups]
