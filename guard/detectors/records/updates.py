"""Adding and removing facts without a refit. The whitening, the contrast and the bars stay as they were fitted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import sparse

from guard.detectors.records.decoder import RecordDecoder
from guard.detectors.records.directions import WordDirections
from guard.detectors.records.fact_store import FactStore, as_literal
from guard.detectors.records.facts import expected_holders
from guard.text.hashing import keyed_hash

_SAME_WORD = 0.999  # a bundle holds no words, so one that it has already is known by its state
_WORDS_PER_BATCH = 1024


def without_owners(store: FactStore, gone: Collection[str]) -> FactStore:
    index, owners = store.index, [tuple(one for one in some if one not in gone) for some in store.owners]
    dropped = [at for at, some in enumerate(owners) if store.owners[at] and not some]
    if not dropped:
        return store if owners == list(store.owners) else replace(store, owners=owners)
    kept = np.delete(np.arange(index.size), dropped)
    counts = np.maximum(0, index.counts - index.holders[:, dropped].sum(1)).astype(np.float32)
    index = replace(index, holders=index.holders[:, kept], forgotten=index.forgotten - len(dropped), counts=counts)
    decoders = [replace(one, index=index, scale=one.scale[kept]) for one in store.decoders]
    return replace(store, decoders=decoders, owners=[owners[at] for at in kept[: index.forgotten]])


def with_facts(
    store: FactStore, directions: WordDirections, facts: Mapping[frozenset[str], Collection[str]]
) -> FactStore:
    """`facts` are sets of words, each with its owners. They become the first records of the index."""
    if not facts:
        return store
    index, known = store.index, len(store.decoders[0].keys)
    literal_of = {word: as_literal(word, index.settings) for words in facts for word in words}
    words = sorted(word for word, literal in literal_of.items() if literal is None)
    rows, keys = _word_rows(store.decoders, directions, words)
    added = len(keys[0]) - known
    literals, row_of = (
        {number: row + added for number, row in store.literals.items()},
        dict(zip(words, rows, strict=True)),
    )
    for word, literal in literal_of.items():
        if literal is not None:
            row_of[word] = literals.setdefault(keyed_hash(store.key, literal), known + added + len(literals))

    old, height = index.holders.tocoo(), known + added + len(literals)
    if held := _facts_of(store, {one for some in facts.values() for one in some}, known, added):
        facts = {own: some for own, some in facts.items() if not held >= {(one, _rows(own, row_of)) for one in some}}
        if not facts:
            return store
    new = np.array(list({(row_of[word], at) for at, own in enumerate(facts) for word in own})).T
    cells = np.concatenate([new, [old.row + added * (old.row >= known), old.col + len(facts)]], 1).astype(np.int32)
    holders = sparse.csr_array((np.ones(cells.shape[1], np.float32), cells), shape=(height, index.size + len(facts)))
    counts = np.concatenate([index.counts[:known], np.zeros(added), index.counts[known:]])
    counts = (np.pad(counts, (0, height - len(counts))) + np.bincount(new[0], minlength=height)).astype(np.float32)
    for word, expected in expected_holders(list(facts), holders.shape[1]).items():
        counts[row_of[word]] = max(counts[row_of[word]], expected)
    index = replace(index, holders=holders, forgotten=index.forgotten + len(facts), counts=counts)

    decoders = []
    for decoder, own in zip(store.decoders, keys, strict=True):
        grown = replace(decoder, index=index, keys=own)
        scale = grown.scale_of(np.unique(new[0]))[: len(facts)]
        decoders.append(replace(grown, scale=np.concatenate([scale, decoder.scale])))
    return FactStore(decoders, literals, store.key, [*(tuple(sorted(some)) for some in facts.values()), *store.owners])


def _facts_of(store: FactStore, owners: set[str], known: int, added: int) -> set[tuple[str, frozenset[int]]]:
    """Those that it has already, which would count as less rare if they were added again."""
    held = [(at, one) for at, some in enumerate(store.owners) for one in some if one in owners]
    columns = store.index.holders.tocsc() if held else None
    found = ((one, columns.indices[columns.indptr[at] : columns.indptr[at + 1]]) for at, one in held)  # type: ignore[union-attr]
    return {(one, frozenset((rows + added * (rows >= known)).tolist())) for one, rows in found}


def _rows(words: Collection[str], row_of: Mapping[str, int]) -> frozenset[int]:
    return frozenset(row_of[word] for word in words)


def _word_rows(
    decoders: Sequence[RecordDecoder], directions: WordDirections, words: Sequence[str]
) -> tuple[list[int], list[torch.Tensor]]:
    """Each word's row, and each stream's keys with those of the new words below them."""
    rows: list[int] = []
    keys = [[decoder.keys] for decoder in decoders]
    for at in range(0, len(words), _WORDS_PER_BATCH):
        some = directions.of(words[at : at + _WORDS_PER_BATCH])
        cosines, nearest = (some[0] @ decoders[0].keys.T).max(1)
        is_new = cosines < _SAME_WORD
        rows += torch.where(is_new, sum(map(len, keys[0])) + is_new.cumsum(0) - 1, nearest).tolist()
        for own, new in zip(keys, some, strict=True):
            own.append(new[is_new])
    return rows, list(map(torch.cat, keys))
