"""The facts that the records detector knows, on both streams, and how a bundle holds them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from guard.bundle.store import Blob, Bundle
from guard.detectors.records.decoder import Evidence, RecordDecoder, RecordIndex
from guard.detectors.records.directions import WordDirections
from guard.detectors.records.settings import FORMAT_2, RecordSettings
from guard.text.hashing import keyed_hash
from probes.activations.word_states import STREAMS


def as_literal(word: str, settings: RecordSettings) -> str | None:
    """For a word that is not to be matched by its state, what must be equal.

    A similar number is another number. And among mostly Latin words, any two of another script have similar states.
    """
    if word.isdigit():
        return word.lstrip("0") or "0"
    return None if word[0].isascii() else word[: settings.stem_letters]


@dataclass(frozen=True)
class FactStore:
    decoders: Sequence[RecordDecoder]
    literals: dict[int, int]  # from a literal's keyed hash to its row in the index
    key: bytes
    owners: Sequence[tuple[str, ...]] = ()  # the requests that hold each forgotten fact; unknown in format 2

    @property
    def index(self) -> RecordIndex:
        return self.decoders[0].index

    def evidence(self, directions: WordDirections, words: Sequence[str]) -> list[tuple[Evidence, ...]]:
        """For each word, on each stream."""
        literals = (
            (at, literal) for at, word in enumerate(words) if (literal := as_literal(word, self.index.settings))
        )
        rows = {at: self.literals.get(keyed_hash(self.key, literal)) for at, literal in literals}
        others = directions.neighbours([word for at, word in enumerate(words) if at not in rows], self.decoders)
        by_stream = (one.evidence(own, rows) for one, own in zip(self.decoders, others, strict=True))
        return list(zip(*by_stream, strict=True))

    def blobs(self) -> dict[str, Blob]:
        index = self.index
        shared = {
            "starts": torch.from_numpy(index.holders.indptr),
            "holders": torch.from_numpy(index.holders.indices),
            "counts": torch.from_numpy(index.counts),
            "sizes": torch.tensor([index.forgotten, index.size]),
            "background": torch.tensor(index.background),
            "key": torch.tensor(list(self.key), dtype=torch.uint8),
            "literals": torch.tensor(list(self.literals.items()), dtype=torch.int64).reshape(-1, 2),
        }
        own = {
            f"{name}.records": Blob.of_tensors(one.tensors) for name, one in zip(STREAMS, self.decoders, strict=True)
        }
        described = {"records.settings": index.settings.model_dump(), "records.owners": self.owners}
        return own | {"records": Blob.of_tensors(shared)} | {role: Blob.of_json(one) for role, one in described.items()}

    @classmethod
    def stored_in(cls, bundle: Bundle, device: torch.device) -> "FactStore":
        shared, is_stored = bundle.tensors("records"), "records.settings" in bundle.manifest.files
        settings = RecordSettings(**bundle.json("records.settings")) if is_stored else FORMAT_2
        (forgotten, size), starts, holders = (
            shared["sizes"].tolist(),
            shared["starts"].numpy(),
            shared["holders"].numpy(),
        )
        table = sparse.csr_array((np.ones(len(holders), np.float32), holders, starts), shape=(len(starts) - 1, size))
        table.check_format()
        index = RecordIndex(settings, table, forgotten, shared["counts"].numpy(), int(shared.get("background", 0)))
        decoders = [RecordDecoder.from_tensors(index, bundle.tensors(f"{one}.records"), device) for one in STREAMS]
        key = bytes((shared if "key" in shared else bundle.tensors("list"))["key"].tolist())
        owners = bundle.json("records.owners") if "records.owners" in bundle.manifest.files else [()] * forgotten
        return cls(decoders, dict(shared["literals"].tolist()), key, list(map(tuple, owners)))
