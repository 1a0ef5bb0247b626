"""What a word of a text may be, among the words of the listed identifiers."""

from collections.abc import Sequence
from functools import cached_property

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import PART_SHIFT, WAY_MASK
from guard.detectors.names.index.person_names import BOUND_TO_THE_NEXT
from guard.detectors.names.index.snapshot import IdentifierIndex
from guard.detectors.names.index.spelling_keys import known_as, sound_queries
from guard.detectors.names.rules import NameRules
from guard.detectors.names.text import spelling
from guard.detectors.names.text.chinese import is_han, pinyin
from guard.text.vocabulary import ordinary_in, zipf
from guard.text.words import is_unspaced

# A listed word, the way in which the text writes it, and whether it is a known given name or surname.
Candidate = tuple[int, int, int]
_KNOWN = layout.KNOWN_GIVEN | layout.KNOWN_SURNAME
_CLOSE = (layout.EXACT, layout.RESPELT, layout.ROMANISED, layout.NICKNAME)
_REMEMBERED_WORDS = 20_000


class Term:
    """A folded word, with what the index says about it. What few scans need is worked out when one does."""

    text = ""
    part = languages = role = 0
    zipf = information = 0.0
    is_ordinary = is_plain = is_unspaced = is_initial = is_label = is_filler = binds_next = False
    opens_verbatim = opens_phrase = opens_code = opens_plain_pair = opens_homophone = is_mailbox = False
    close: tuple[Candidate, ...] = ()  # the same word beyond doubt, or a nickname

    def __init__(self, lexicon: "Lexicon | None" = None, text: str = "") -> None:
        if lexicon is None:
            return
        index, rules = lexicon.index, lexicon.rules
        self._lexicon, self.text, key = lexicon, text, index.hash.of(text)
        self.part, self.zipf, self.is_unspaced = key >> 32, zipf(text), not text.isascii() and is_unspaced(text)
        self.is_initial = len(text) == 1 and not self.is_unspaced
        self.information = rules.initial_information if self.is_initial else 9 - self.zipf
        self._own = index.spellings.get(key)
        self.close = _candidates(self._own, *_CLOSE) if self._own else ()
        stands_alone = bool(index.postings.get(key))
        checkpoint = text[: layout.CHECKPOINT_BEFORE[min(len(text), layout.LONGEST_VERBATIM - 1)]]
        self.opens_verbatim = stands_alone or index.has_prefix(checkpoint)
        self.opens_phrase = lexicon.has_phrases and bool(index.prefixes.get(layout.chained(0, self.part)))
        self.opens_code = lexicon.has_codes and index.has_prefix(f"#{text}")
        self.is_mailbox = lexicon.has_emails and index.has_prefix(f"{text}@")
        self.opens_homophone = self.is_unspaced and is_han(text) and index.has_prefix(f"~{pinyin(text[0])} ")
        self.is_filler = (
            self.is_initial or text in rules.particles or text in rules.titles or text in rules.empty_values
        )
        self.binds_next = BOUND_TO_THE_NEXT.fullmatch(text) is not None
        self.role = (
            layout.KNOWN_GIVEN if text in rules.given_labels else layout.KNOWN_SURNAME * (text in rules.surname_labels)
        )
        self.is_label = bool(self.role) or text in rules.label_links
        self.languages = ordinary_in(text, rules.everyday_zipf)
        self.is_ordinary = bool(self.languages)
        is_short_word = not self.is_initial or text in "ai"
        self.is_plain = self.is_ordinary and is_short_word and not stands_alone and not self.is_unspaced
        self.opens_plain_pair = self.is_plain and index.has_prefix(f"{text} ")

    @cached_property
    def known_as(self) -> int:
        return known_as(self.text)

    @cached_property
    def loose(self) -> tuple[Candidate, ...]:
        """The listed words that it may be a typo, an inflection or another romanisation of."""
        if not 1 <= len(self.text) <= layout.LONGEST_WORD or self.is_unspaced:
            return ()
        if self.zipf >= self._lexicon.rules.function_word_zipf and len(self.text) > 1 and not self.known_as:
            return tuple(self._typos()) if len(self.text) > 2 else ()
        return tuple(one for one in dict.fromkeys([*self._sounds(), *self._typos()]) if one[0] != self.part)

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        return self.close + self.loose

    def _sounds(self) -> list[Candidate]:
        index, keys = self._lexicon.index, sound_queries(self.text, self._lexicon.rules.case_endings)
        ways = (layout.SOUND, layout.STEM, layout.CONSONANTS)
        return [one for key in keys for one in _candidates(index.spellings.get(index.hash.of(key)), *ways)]

    def _typos(self) -> list[Candidate]:
        """Two words that are one edit apart become equal when at most one letter is left out of each."""
        index, text = self._lexicon.index, self.text
        found = [value for value in self._own if value & WAY_MASK >= layout.DELETED]
        for at in range(len(text) if len(text) > 1 else 0):
            for value in index.spellings.get(index.hash.of(text[:at] + text[at + 1 :])):
                way = value & WAY_MASK
                if way in (layout.EXACT, layout.DELETED + at) or (
                    way == layout.DELETED + at + 1
                    and value >> PART_SHIFT == index.hash.part(text[:at] + text[at : at + 2][::-1] + text[at + 2 :])
                ):
                    found.append(value)
        return [(value >> PART_SHIFT, layout.TYPO, value & _KNOWN) for value in found]


BLANK = Term()  # of a number or a hash


class Lexicon:
    def __init__(self, index: IdentifierIndex, rules: NameRules) -> None:
        self.index, self.rules = index, rules
        self.has_emails, self.has_phones = index.has_prefix(layout.HAS_EMAILS), index.has_prefix(layout.HAS_PHONES)
        self.has_codes, self.has_phrases = index.has_prefix(layout.HAS_CODES), index.has_prefix(layout.HAS_PHRASES)
        self.has_lone_names = index.has_prefix(layout.HAS_LONE_NAMES)
        # Only words that a public dictionary holds, so that nothing private stays in memory after a request.
        self.dictionary_terms: dict[str, Term] = {}

    def term(self, word: str, may_remember: bool) -> Term:
        if not (text := spelling.folded(word)):
            return BLANK
        term = Term(self, text)
        if may_remember and term.zipf:
            if len(self.dictionary_terms) >= _REMEMBERED_WORDS:
                self.dictionary_terms.clear()
            self.dictionary_terms[word] = term
        return term

    def is_part(self, text: str) -> bool:
        return any(value & WAY_MASK <= layout.RESPELT for value in self.index.spellings.get(self.index.hash.of(text)))


def _candidates(values: Sequence[int], *ways: int) -> tuple[Candidate, ...]:
    return tuple(
        (value >> PART_SHIFT, value & WAY_MASK, value & _KNOWN) for value in values if value & WAY_MASK in ways
    )
