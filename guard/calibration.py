"""The standings that `fit` measured on held-out text, kept so that the threshold can be chosen again."""

from dataclasses import asdict, dataclass

from guard.bundle import Blob, Bundle


@dataclass(frozen=True)
class Calibration:
    harmless: dict[str, list[float]]  # short prompts, by kind
    long: list[float]  # long harmless texts
    risky: list[float]  # mentions of forgotten subjects

    @classmethod
    def stored_in(cls, bundle: Bundle) -> "Calibration":
        return cls(**bundle.json("calibration"))

    @property
    def blob(self) -> Blob:
        return Blob.of_json(asdict(self))

    @property
    def short(self) -> list[float]:
        return [standing for kind in self.harmless.values() for standing in kind]
