"""The text that the decoders learn from: running text, the identifiers and their typos, and near misses."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from random import Random

from rapidfuzz import process
from rapidfuzz.distance import OSA

from guard.fitting.lexicon import LINK, LINK_WORDS, Lexicon
from guard.fitting.phrases import Words
from guard.fitting.strangers import Strangers, common_words
from guard.fitting.typos import slip
from guard.fitting.vocabulary import script
from guard.words import fold

# Fitting time is mostly the taps' time, so each kind of text has an allowance of tokens.
TEXT_TOKENS = 50_000
TYPO_TOKENS = 90_000
LOOK_ALIKE_TOKENS = 50_000
STRANGER_TOKENS = 70_000

_PASSAGE_WORDS = 64
_PASSAGE_TOKENS = 80
_TYPOS_PER_UNIT = (12, 500)
_TITLE_SHARE = 0.1  # of a name's typos, since titles are many and are seldom misspelt


class PassageMaker:
    def __init__(self, lexicon: Lexicon, tokens: Callable[[str], Sequence[int]], rng: Random, effort: float) -> None:
        self._lexicon, self._tokens, self._rng, self._effort = lexicon, tokens, rng, effort
        self._before: dict[str, list[str]] = defaultdict(list)
        for pattern in lexicon.patterns:
            words = [lexicon.units[unit].word or rng.choice(LINK_WORDS) for unit in pattern]
            for previous, word in pairwise(words):
                self._before[word].append(previous)

    def make(self, texts: Sequence[Words], strangers: Strangers) -> list[Words]:
        running = list(self._running_text(texts))
        self._everyday = [word for passage in running for word in passage]
        pieces = [*self._exact(), *self._typos(), *self._look_alikes(strangers), *self._strangers(strangers)]
        pieces += [self._in_context(other, word) for word, other in sorted(self._lexicon.not_typos) * 12]
        # The first word of a text is read differently from all others.
        openings = [(unit.word,) for unit in self._lexicon.units if unit != LINK]
        return running + openings + list(self._packed(pieces))

    def _running_text(self, texts: Sequence[Words]) -> Iterable[Words]:
        """The text that brings the most unseen words for its length is taken first."""
        chunks = {text[at : at + _PASSAGE_WORDS]: None for text in texts for at in range(0, len(text), _PASSAGE_WORDS)}
        seen = Counter(word for chunk in chunks for word in chunk)
        order = sorted(chunks, key=lambda chunk: -sum(seen[word] ** -0.5 for word in chunk) / (self._cost(chunk) + 4))
        return self._within(order, TEXT_TOKENS)

    def _exact(self) -> Iterator[Words]:
        for unit in self._lexicon.units:
            repeats = 16 if unit in self._lexicon.name_units else 6
            for word in LINK_WORDS if unit == LINK else (unit.word,):
                yield from (self._in_context(word, word) for _ in range(max(3, int(repeats * self._effort))))

    def _typos(self) -> Iterator[Words]:
        for word, count in self._shares(TYPO_TOKENS).items():
            typos = dict.fromkeys(slip(word, self._rng) for _ in range(3 * count))
            typos = {typo: None for typo in typos if fold(typo) == (typo,) and typo != word}
            yield from (self._in_context(typo, word) for typo in list(typos)[:count])

    def _look_alikes(self, strangers: Strangers) -> Iterator[Words]:
        """Real names and words that are spelt much like a unit, and the unit's halves joined to others'."""
        rng, pools = self._rng, {}
        for word, count in self._shares(LOOK_ALIKE_TOKENS).items():
            if (name := script(word)) not in pools:
                pools[name] = sorted({one for part in strangers.names(name) + common_words(name, rng) for one in part})
            close = process.extract(word, pools[name], scorer=OSA.normalized_distance, limit=count // 2)
            yield from (self._in_context(other, word) for other, _, _ in close)
            for other in rng.choices(pools[name], k=count // 2):
                cut, other_cut = rng.randint(1, len(word)), rng.randint(1, len(other))
                blend = word[:cut] + other[-other_cut:] if rng.random() < 0.5 else other[:other_cut] + word[-cut:]
                yield self._in_context(fold(blend)[0], word)

    def _strangers(self, strangers: Strangers) -> Iterator[Words]:
        yield from self._within(strangers.known, STRANGER_TOKENS / 10)
        scripts = Counter(script(unit.word) for unit in self._lexicon.units if unit != LINK)
        scripts["LATIN"] += 1 + scripts.total() // 2
        for name, count in scripts.items():
            allowance = STRANGER_TOKENS * max(0.08, count / scripts.total())
            names = strangers.names(name) if name != "DIGIT" else []
            yield from self._within(self._rng.sample(names, len(names)), 0.6 * allowance)
            yield from self._within(common_words(name, self._rng), 0.4 * allowance)

    def _shares(self, allowance: int) -> dict[str, int]:
        """How many variants each unit that allows a typo gets."""
        weights = {
            unit.word: len(unit.word) * (1 if unit in self._lexicon.name_units else _TITLE_SHARE)
            for unit in sorted(self._lexicon.units, key=self._lexicon.name_units.__contains__)
            if unit.allows_typo
        }
        cost = sum(weight * (len(self._tokens(word)) + 2.5) for word, weight in weights.items())
        fewest, most = _TYPOS_PER_UNIT
        return {
            word: max(fewest, int(self._effort * min(most, allowance * weight / cost)))
            for word, weight in weights.items()
        }

    def _in_context(self, written: str, unit: str) -> Words:
        draw = self._rng.random()
        if draw < 0.3 and self._before[unit]:
            return self._rng.choice(self._before[unit]), written
        return (self._rng.choice(self._everyday), written) if draw < 0.6 else (written,)

    def _packed(self, pieces: list[Words]) -> Iterator[Words]:
        self._rng.shuffle(pieces)
        passage: Words = ()
        cost = 0
        for piece in pieces:
            passage, cost = passage + piece, cost + self._cost(piece)
            if cost >= _PASSAGE_TOKENS:
                yield passage
                passage, cost = (), 0
        if passage:
            yield passage

    def _cost(self, words: Words) -> int:
        return sum(len(self._tokens(word)) for word in words)

    def _within(self, candidates: Iterable[Words], allowance: float) -> Iterator[Words]:
        left = allowance * self._effort
        for words in candidates:
            if left <= 0:
                return
            left -= self._cost(words)
            yield words
