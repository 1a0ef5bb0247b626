"""Words' whitened states, and their nearest keys. Keys are only ever added, so every snapshot shares this work."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional
from wordfreq import top_n_list

from guard.detectors.records.decoder import RecordDecoder
from guard.detectors.records.neighbours import Neighbours, stacked
from guard.text.words import fold
from probes.activations.word_states import Streams

_DICTIONARY_WORDS, _DICTIONARY_BATCH, _DICTIONARY_SECONDS = 30_000, 500, 15


class _Dictionary(NamedTuple):
    rows: dict[str, int]
    directions: torch.Tensor  # [streams, words, features]
    neighbours: list[Neighbours]  # for each stream, among the keys that were fitted


class WordDirections:
    def __init__(self, streams: Streams, fitted: Sequence[RecordDecoder]) -> None:
        self._streams, self._fitted, basis = streams, fitted, fitted[0].basis
        self._dictionary = _Dictionary({}, basis.new_empty(len(fitted), 0, basis.shape[1]), [])

    def of(self, words: Sequence[str]) -> torch.Tensor:
        """[streams, words, features], each of length 1."""
        rows, table, _ = self._dictionary
        found = table.new_empty(len(table), len(words), table.shape[2])
        if known := [at for at, word in enumerate(words) if word in rows]:
            found[:, known] = table[:, [rows[words[at]] for at in known]]
        if new := [at for at, word in enumerate(words) if word not in rows]:
            found[:, new] = self._tapped([words[at] for at in new])
        return found

    def neighbours(self, words: Sequence[str], decoders: Sequence[RecordDecoder]) -> list[Neighbours]:
        """For each stream. `decoders` are the fitted ones, or have grown from them."""
        dictionary = self._dictionary
        is_known = [word in dictionary.rows for word in words]
        if not any(is_known):
            return [one.neighbours(own) for one, own in zip(decoders, self.of(words), strict=True)]
        listed = [dictionary.rows[word] for word in words if word in dictionary.rows]
        found = [own.of(listed) for own in dictionary.neighbours]
        if len(decoders[0].keys) > (start := len(self._fitted[0].keys)):
            found = [
                own.merged(one.neighbours(table[listed], start), one.index.settings.neighbours)
                for own, one, table in zip(found, decoders, dictionary.directions, strict=True)
            ]
        if all(is_known):
            return found
        others = self.neighbours([word for word in words if word not in dictionary.rows], decoders)
        places = np.argsort(np.argsort(np.logical_not(is_known), kind="stable"))
        return [stacked(list(parts)).of(places) for parts in zip(found, others, strict=True)]

    def learn_dictionary(self) -> None:
        """A lone word costs as much as twenty in a batch, since either way both blocks and all keys are read."""
        if self._dictionary.rows:
            return
        listed = dict.fromkeys(fold(" ".join(top_n_list("en", _DICTIONARY_WORDS))))
        words, until = [word for word in listed if word.isalpha()], time.monotonic() + _DICTIONARY_SECONDS
        # Made beforehand, since small parts would pin the memory of the large products that came between them.
        table = self._dictionary.directions.new_empty(len(self._fitted), len(words), self._fitted[0].keys.shape[1])
        nearest = [
            Neighbours.empty(len(words), min(len(one.keys), one.index.settings.neighbours)) for one in self._fitted
        ]
        rows: dict[str, int] = {}
        while len(rows) < len(words) and time.monotonic() < until:
            part = slice(len(rows), len(rows) + _DICTIONARY_BATCH)
            table[:, part] = self._tapped(words[part])
            for own, decoder, directions in zip(nearest, self._fitted, table, strict=True):
                own.rows[part], own.cosines[part] = decoder.neighbours(directions[part])
            rows |= {word: at for at, word in enumerate(words[part], len(rows))}
        self._dictionary = _Dictionary(rows, table, nearest)

    def _tapped(self, words: Sequence[str]) -> torch.Tensor:
        pairs = zip(self._streams.read(words), self._fitted, strict=True)
        return torch.stack([functional.normalize((states - one.mean) @ one.basis) for states, one in pairs])
