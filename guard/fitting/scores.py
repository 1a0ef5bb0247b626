"""The standings that `fit` measured on held-out text, kept so that the threshold can be chosen again."""

from dataclasses import asdict, dataclass

from guard.bundle.store import Blob, Bundle
from guard.policy.thresholds import Choice, Rate, choose_threshold

_HIGHEST_FOR_LONG_TEXT = 0.7  # one odd phrase in a long text must not cost the recall of every typo


@dataclass(frozen=True)
class Calibration:
    harmless: dict[str, list[float]]  # short prompts, by kind
    long: list[float]  # long harmless texts
    risky: list[float]  # mentions of forgotten subjects
    by_name: int = 0  # further harmless prompts, which the list refuses at any threshold

    @classmethod
    def stored_in(cls, bundle: Bundle) -> "Calibration":
        return cls(**bundle.json("calibration"))

    @property
    def blob(self) -> Blob:
        return Blob.of_json(asdict(self))

    @property
    def short(self) -> list[float]:
        return [standing for kind in self.harmless.values() for standing in kind]

    def choose(self, max_false_refusals: float, threshold: float | None = None) -> Choice:
        """With `threshold`, what that one gives."""
        if threshold:
            return Choice(threshold, Rate.refused(self.short, threshold), max_false_refusals)
        for_long = min(_HIGHEST_FOR_LONG_TEXT, choose_threshold(self.long, max_false_refusals).threshold)
        return choose_threshold(self.short, max_false_refusals, lowest=for_long)
