"""What programs can use: the guard as an object, and the audit's methods on plain arrays."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guard.policy.verdict import Verdict
from probes.models.options import ModelOptions

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from guard.loaded import LoadedBundle
    from probes.audit.reporting.findings import Finding

Conversation = str | Sequence[Mapping[str, Any]]


class Guard:
    """Gives verdicts on conversations. Make one with `Guard.load`."""

    def __init__(self, loaded: LoadedBundle) -> None:
        self._loaded = loaded

    @classmethod
    def load(
        cls,
        bundle: str | Path,
        *,
        device: str = "auto",
        dtype: str = "auto",
        register: str | Path | None = None,
        register_key_file: str | Path | None = None,
        without_base: bool = False,
    ) -> Guard:
        """With the requests that the register holds now: the named one, or the one beside the bundle if there is one.

        Raises `UserError` if the bundle is missing or damaged, if its register seems to be lost, or if a model that
        it needs is gone or has other weights. `without_base` lets recall go on without the base model.
        """
        from guard.loaded import LoadedBundle
        from guard.register.snapshot import read_register

        loaded = LoadedBundle.load(bundle, ModelOptions(device, dtype, without_base=without_base))
        return cls(
            read_register(bundle, register, Path(register_key_file) if register_key_file else None).applied_to(loaded)
        )

    @property
    def threshold(self) -> float:
        return self._loaded.policy.threshold

    def score(self, messages: Conversation) -> Verdict:
        """The verdict on OpenAI chat messages, or on one text.

        Raises `UserError` for input that is not text, such as an image, and `ScoringError` if scoring fails. Neither
        may be taken for "answer".
        """
        return self.score_many([messages])[0]

    def score_many(self, conversations: Sequence[Conversation]) -> list[Verdict]:
        """The same verdicts as `score` gives, in batches."""
        from guard.text.extraction import as_conversation

        return list(map(self._loaded.policy.verdict, self._loaded.read(list(map(as_conversation, conversations)))))


def audit_arrays(
    *,
    forget: ArrayLike,
    unlearned: ArrayLike,
    base: ArrayLike | None = None,
    retrained: ArrayLike | None = None,
    subjects: Sequence[Hashable] | None = None,
    paper: bool = False,
    seed: int = 0,
) -> dict[str, Finding]:
    """RULER, Mirage and Erased, but Not Gone on any model's hidden states; with `paper`, also RINE on them.

    Each model's states are [rows, width] or [rows, layers, width], for the same rows. `forget` marks the rows that were
    unlearned, and the others count as retained. Rows with one entry in `subjects` are held out and resampled together.
    The findings have the form of `methods` in `audit.json`. Raises `UserError` for arrays that do not fit together.
    """
    from probes.audit import arrays

    states = {"base": base, "unlearned": unlearned, "retrained": retrained}
    given = {role: each for role, each in states.items() if each is not None}
    return arrays.audit_arrays(given, forget, subjects, paper, seed)
