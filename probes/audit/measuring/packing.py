"""Many passages as one sequence in which a shared beginning stands once.

A system prompt is then read once for all its questions, and a question once for all its answers. Each token attends
only to its own passage's earlier tokens, so the result is that of reading every passage alone, and nothing is padding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch


@dataclass(frozen=True)
class Passage:
    ids: tuple[int, ...]
    start: int  # the first scored token; the position before each scored token predicts it
    private: bool = False  # its predicting positions are shared with no other passage, so that they can be patched


@dataclass
class Pack:
    """A tree of tokens, in which a parent comes before its children."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    members: list[int] = field(default_factory=list)  # which passages are here
    paths: list[list[int]] = field(default_factory=list)  # for each, the nodes of all its tokens but the last
    _children: dict[tuple[int, int], int] = field(default_factory=dict)

    def shared_path(self, passage: Passage) -> list[int]:
        path: list[int] = []
        for token in passage.ids[: passage.start - 1 if passage.private else -1]:
            if (node := self._children.get((path[-1] if path else -1, token))) is None:
                break
            path.append(node)
        return path

    def add(self, index: int, passage: Passage) -> None:
        path = self.shared_path(passage)
        for depth in range(len(path), len(passage.ids) - 1):
            if not (passage.private and depth >= passage.start - 1):
                self._children[path[-1] if path else -1, passage.ids[depth]] = len(self.tokens)
            path.append(len(self.tokens))
            self.tokens.append(passage.ids[depth])
            self.depths.append(depth)
        self.members.append(index)
        self.paths.append(path)

    def visibility(self) -> torch.Tensor:
        """[nodes, nodes]: whether the row's node may attend to the column's."""
        sees = torch.zeros(len(self.tokens), len(self.tokens), dtype=torch.bool)
        for path in map(torch.tensor, self.paths):
            sees[path[:, None], path] = True
        return sees.tril()


def packs(passages: Sequence[Passage], max_tokens: int) -> Iterator[Pack]:
    """In the order given. A passage longer than `max_tokens` is alone in its pack."""
    pack = Pack()
    for index, passage in enumerate(passages):
        new_tokens = len(passage.ids) - 1 - len(pack.shared_path(passage))
        if pack.members and len(pack.tokens) + new_tokens > max_tokens:
            yield pack
            pack = Pack()
        pack.add(index, passage)
    if pack.members:
        yield pack
