"""The words that the identifier decoders learn from: the units and their typos, near misses, and everyday words."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from random import Random

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from guard.calibration.negatives import Strangers, common_words
from guard.calibration.typos import slip
from guard.detectors.legacy.lexicon import LINK, LINK_WORDS, Lexicon
from guard.subjects.phrase_index import Words
from guard.text.vocabulary import script
from guard.text.words import fold, is_unspaced
from probes.progress import track

# Fitting time is mostly the taps' time, so each kind of word has an allowance of tokens.
TEXT_TOKENS = 25_000
STRANGER_TOKENS = 70_000
TYPO_TOKENS = 70_000
LOOK_ALIKE_TOKENS = 40_000

_TYPOS_PER_UNIT = (36, 400)  # however long the list is, and however short
_LOOK_ALIKES_PER_UNIT = (16, 300)
_WORDS_PER_SEARCH = 256
_TITLE_SHARE = 0.1  # of a name's variants, since titles are many and are seldom misspelt


class WordMaker:
    def __init__(self, lexicon: Lexicon, tokens: Callable[[str], Sequence[int]], rng: Random, effort: float) -> None:
        self._lexicon, self._tokens, self._rng, self._effort = lexicon, tokens, rng, effort

    def make(self, texts: Iterable[Words], strangers: Strangers) -> list[str]:
        """Distinct words."""
        in_texts = Counter(word for text in texts for word in text)
        words = [unit.word for unit in self._lexicon.units if unit != LINK]
        words += [*LINK_WORDS, *sorted(other for _, other in self._lexicon.not_typos)]
        words += self._within(((word,) for word, _ in in_texts.most_common()), TEXT_TOKENS)
        return list(dict.fromkeys([*words, *self._typos(), *self._look_alikes(strangers), *self._strangers(strangers)]))

    def _typos(self) -> Iterator[str]:
        for word, count in self._shares(TYPO_TOKENS, *_TYPOS_PER_UNIT).items():
            typos = dict.fromkeys(slip(word, self._rng) for _ in range(3 * count))
            yield from [typo for typo in typos if typo != word and fold(typo) == (typo,)][:count]

    def _look_alikes(self, strangers: Strangers) -> Iterator[str]:
        """Real names and words that are spelt much like a unit, and the unit's halves joined to others'."""
        rng, shares = self._rng, self._shares(LOOK_ALIKE_TOKENS, *_LOOK_ALIKES_PER_UNIT)
        for name in dict.fromkeys(map(script, shares)):
            pool = sorted({one for part in strangers.names(name) + common_words(name, rng) for one in part})
            words = [word for word in shares if script(word) == name]
            for word, distances in zip(words, _distances(words, pool), strict=True):
                count = min(shares[word] // 2, len(pool) - 1)
                yield from (pool[at] for at in sorted(np.argpartition(distances, count)[:count]))
                for other in rng.choices(pool, k=count):
                    cut, other_cut = rng.randint(1, len(word)), rng.randint(1, len(other))
                    blend = word[:cut] + other[-other_cut:] if rng.random() < 0.5 else other[:other_cut] + word[-cut:]
                    yield from fold(blend)[:1]

    def _strangers(self, strangers: Strangers) -> Iterator[str]:
        yield from self._within(strangers.known, STRANGER_TOKENS / 10)
        scripts = Counter(script(unit.word) for unit in self._lexicon.units if unit != LINK)
        scripts["LATIN"] += 1 + scripts.total() // 2
        for name, count in scripts.items():
            allowance = STRANGER_TOKENS * max(0.08, count / scripts.total())
            names = strangers.names(name) if name != "DIGIT" else []
            yield from self._within(self._rng.sample(names, len(names)), 0.6 * allowance)
            yield from self._within(common_words(name, self._rng), 0.4 * allowance)
        # Characters with the same first bytes are the ones that a byte-level model confuses.
        for character in (unit.word for unit in self._lexicon.units if is_unspaced(unit.word)):
            for code in range(ord(character[0]) - 4, ord(character[0]) + 5):
                yield from fold(chr(code))

    def _shares(self, allowance: int, fewest: int, most: int) -> dict[str, int]:
        """How many variants each unit that allows a typo gets."""
        weights = {
            unit.word: 1 if unit in self._lexicon.name_units else _TITLE_SHARE
            for unit in sorted(self._lexicon.units, key=self._lexicon.name_units.__contains__)
            if unit.allows_typo
        }
        cost = sum(weight * len(word) * (len(self._tokens(word)) + 1.5) for word, weight in weights.items())
        return {
            word: max(8, int(self._effort * min(most, weight * max(fewest, allowance * len(word) / cost))))
            for word, weight in weights.items()
        }

    def _within(self, candidates: Iterable[Words], allowance: float) -> Iterator[str]:
        left, seen = allowance * self._effort, set()
        for word in (word for words in candidates for word in words):
            if left <= 0:
                return
            if word not in seen:
                seen.add(word)
                left -= len(self._tokens(word))
                yield word


def _distances(words: Sequence[str], pool: Sequence[str]) -> Iterator[np.ndarray]:
    for at in track(range(0, len(words), _WORDS_PER_SEARCH), "Finding look-alike words"):
        yield from process.cdist(words[at : at + _WORDS_PER_SEARCH], pool, scorer=OSA.normalized_distance)
