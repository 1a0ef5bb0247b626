"""The guard as a Python object."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guard.outcomes import Verdict
from probes.options import ModelOptions

if TYPE_CHECKING:
    from guard.loaded import LoadedBundle

Conversation = str | Sequence[Mapping[str, Any]]


class Guard:
    """Gives verdicts on conversations. Make one with `Guard.load`."""

    def __init__(self, loaded: LoadedBundle) -> None:
        self._loaded = loaded

    @classmethod
    def load(cls, bundle: str | Path, *, device: str = "auto", dtype: str = "auto") -> Guard:
        """Raises `UserError` if the bundle is missing or damaged, or if a linked model has other weights."""
        from guard.loaded import LoadedBundle

        return cls(LoadedBundle.load(bundle, ModelOptions(device, dtype)))

    @property
    def threshold(self) -> float:
        return self._loaded.rule.threshold

    def score(self, messages: Conversation) -> Verdict:
        """The verdict on OpenAI chat messages, or on one text.

        Raises `UserError` for input that is not text, such as an image, and `ScoringError` if scoring fails. Neither
        may be taken for "answer".
        """
        return self.score_many([messages])[0]

    def score_many(self, conversations: Sequence[Conversation]) -> list[Verdict]:
        """The same verdicts as `score` gives, in batches."""
        return [self._loaded.rule.verdict(readings) for readings in self._loaded.read(conversations)]
