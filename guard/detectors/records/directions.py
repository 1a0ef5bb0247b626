"""Words' whitened states. They do not depend on the records, so every snapshot of a detector shares them."""

import time
from collections.abc import Sequence

import torch
from torch.nn import functional
from wordfreq import top_n_list

from guard.detectors.records.decoder import RecordDecoder
from guard.text.words import fold
from probes.activations.word_states import Streams

_DICTIONARY_WORDS, _DICTIONARY_BATCH, _DICTIONARY_SECONDS = 30_000, 500, 10


class WordDirections:
    def __init__(self, streams: Streams, decoders: Sequence[RecordDecoder]) -> None:
        self._streams, self._whitenings = streams, [(one.mean, one.basis) for one in decoders]
        basis = decoders[0].basis
        self._dictionary: tuple[dict[str, int], torch.Tensor] = {}, basis.new_empty(len(decoders), 0, basis.shape[1])

    def of(self, words: Sequence[str]) -> torch.Tensor:
        """[streams, words, features], each of length 1."""
        rows, table = self._dictionary
        found = table.new_empty(len(table), len(words), table.shape[2])
        if known := [at for at, word in enumerate(words) if word in rows]:
            found[:, known] = table[:, [rows[words[at]] for at in known]]
        if new := [at for at, word in enumerate(words) if word not in rows]:
            found[:, new] = self._tapped([words[at] for at in new])
        return found

    def learn_dictionary(self) -> None:
        """A lone word costs as much as twenty in a batch, since either way both blocks' weights are read."""
        if self._dictionary[0]:
            return
        listed = dict.fromkeys(fold(" ".join(top_n_list("en", _DICTIONARY_WORDS))))
        words, parts = [word for word in listed if word.isalpha()], list[torch.Tensor]()
        until = time.monotonic() + _DICTIONARY_SECONDS
        for at in range(0, len(words), _DICTIONARY_BATCH):
            parts.append(self._tapped(words[at : at + _DICTIONARY_BATCH]))
            if time.monotonic() > until:
                break
        table = torch.cat(parts, 1)
        self._dictionary = dict(zip(words, range(table.shape[1]), strict=False)), table

    def _tapped(self, words: Sequence[str]) -> torch.Tensor:
        pairs = zip(self._streams.read(words), self._whitenings, strict=True)
        return torch.stack([functional.normalize((states - mean) @ basis) for states, (mean, basis) in pairs])
