"""What the text itself says of whom it is about: a subject's surname speaks for them, a namesake against."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from guard.detectors.recall.answers import value_key
from guard.detectors.recall.signatures import Signature, SignatureIndex, word_hashes
from guard.subjects.identifiers import HONORIFICS
from guard.text.vocabulary import RARE, Role, is_name, zipf
from guard.text.words import Word, fold, split_words

_UNFAMILIAR, _FAMILIAR_NAME = 3.5, 5.4  # on the Zipf scale
_TITLES = HONORIFICS | set(
    fold("mister madam madame monsieur señor señora signor signora doctor judge captain major lord lady dear")
)
_SHORTEST_FACT = 4  # letters


@dataclass
class Mentions:
    """Of one text. Subjects are given by their row in the index."""

    touched: set[int] = field(default_factory=set)  # their given name or surname occurs
    named: set[int] = field(default_factory=set)  # in full
    surnames: dict[int, float] = field(default_factory=dict)  # with the evidence of their values in the text, in nats
    namesakes: set[int] = field(default_factory=set)  # part of their name is in someone else's
    allowed: set[int] = field(default_factory=set)  # a phrase occurs that the operator said is not them


class MentionFinder:
    def __init__(self, index: SignatureIndex) -> None:
        self._index = index
        self._rows: dict[int, set[int]] = defaultdict(set)
        for row, one in enumerate(index.signatures):
            for word in (*one.names[:1], *one.names[one.surname_at :][:1], *(phrase[0] for phrase in one.allowed)):
                self._rows[word].add(row)

    def find(self, text: str) -> Mentions:
        words, found = split_words(text), Mentions()
        hashes = word_hashes(self._index.key, (word.text for word in words))
        for at, hashed in enumerate(hashes):
            for row in self._rows.get(hashed, ()):
                signature = self._index.signatures[row]
                if any(hashes[at : at + len(phrase)] == phrase for phrase in signature.allowed):
                    found.allowed.add(row)
                if signature.surname_at and hashed in (signature.names[0], signature.names[signature.surname_at]):
                    _classify(text, words, hashes, at, row, signature, found)
        found.surnames = {row: sum(self._fact_gains(row, words)) for row in found.surnames}
        return found

    def _fact_gains(self, row: int, words: Sequence[Word]) -> Iterator[float]:
        own = self._index.signatures[row].names
        others = {word.text for word in words if len(word.text) >= _SHORTEST_FACT}
        keys = {value_key(word) for word in others if word_hashes(self._index.key, [word])[0] not in own}
        for number, topic in enumerate(self._index.topics):
            if any(self._index.holds(row, number, key) for key in keys):
                yield topic.gain


def _classify(
    text: str, words: Sequence[Word], hashes: Sequence[int], at: int, row: int, signature: Signature, found: Mentions
) -> None:
    is_surname = hashes[at] == signature.names[signature.surname_at]
    beside = at - 1 if is_surname else at + 1
    first, last = sorted((at, beside))
    gap = text[words[first].end : words[last].start] if first >= 0 and last < len(words) else "none"
    is_beside = not gap.strip(" .")
    found.touched.add(row)
    if is_beside and hashes[beside] in signature.names:
        found.named.add(row)
    elif not gap.strip(" ") and _is_a_name(text, words[beside], "first" if is_surname else "last"):
        found.namesakes.add(row)
        return
    has_title = is_beside and (words[beside].text in _TITLES or (len(words[beside].text) == 1 and "." in gap))
    if is_surname and (has_title or row in found.named or zipf(words[at].text) < _bar_for(text, words[at])):
        found.surnames[row] = 0.0


def _is_a_name(text: str, word: Word, role: Role) -> bool:
    """In "Officer Baker", the capital does not make a given name."""
    if len(word.text) < 2 or word.text in _TITLES:
        return False
    if text[word.start].islower():
        return is_name((word.text,), "first") and zipf(word.text) < _UNFAMILIAR + 1
    opens_sentence = text[max(0, word.start - 3) : word.start].rstrip(" \"'")[-1:] in ("", ".", "?", "!", "\n", ":")
    is_listed = is_name((word.text,), role) and (not opens_sentence or zipf(word.text) < _FAMILIAR_NAME)
    return is_listed or zipf(word.text) < _UNFAMILIAR


def _bar_for(text: str, word: Word) -> float:
    """Without a title, "Baker" or "Washington" is seldom anyone's surname."""
    return RARE if text[word.start].islower() else _UNFAMILIAR
