"""What a word of a text may be, among the words of the listed identifiers."""

from collections.abc import Iterator
from functools import cached_property

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import DELETED, PART_SHIFT, WAY_MASK
from guard.detectors.names.index.person_names import BOUND_TO_THE_NEXT
from guard.detectors.names.index.snapshot import IdentifierIndex
from guard.detectors.names.index.spelling_keys import known_as, sound_queries
from guard.detectors.names.rules import NameRules
from guard.detectors.names.text import spelling
from guard.detectors.names.text.chinese import is_han, pinyin
from guard.text.vocabulary import ENGLISH, english_zipf, ordinary_in, zipf
from guard.text.words import is_unspaced

# A listed word, the way in which the text writes it, and the roles in which that is another name.
Candidate = tuple[int, int, int]
_CLOSE = (layout.EXACT, layout.RESPELT, layout.ROMANISED, layout.NICKNAME)
_REMEMBERED_WORDS = 20_000


class Term:
    """A folded word, with what the index says about it. What few scans need is worked out when one does."""

    text = ""
    part = languages = role = 0
    zipf = information = 0.0
    is_ordinary = is_plain = is_unspaced = is_initial = is_label = is_filler = binds_next = is_idle = False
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
        self.close = tuple((one >> PART_SHIFT, one & WAY_MASK, 0) for one in self._own if one & WAY_MASK in _CLOSE)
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
        opens_anything = self.close or self.opens_plain_pair or self.opens_code or self.is_mailbox or self.binds_next
        self.is_idle = self.is_plain and self.zipf >= rules.idle_zipf and not opens_anything

    @cached_property
    def known_as(self) -> int:
        return known_as(self.text)

    @cached_property
    def information_as_name(self) -> float:
        """With a capital, a word of some other language is likelier a rare name."""
        is_foreign = self.is_ordinary and not self.languages & ENGLISH and not self.is_initial and self.text.isascii()
        return max(self.information, 9 - self._lexicon.rules.everyday_zipf) if is_foreign else self.information

    @cached_property
    def loose(self) -> tuple[Candidate, ...]:
        """The listed words that it may be a typo, an inflection or another romanisation of."""
        if not 1 <= len(self.text) <= layout.LONGEST_WORD or self.is_unspaced:
            return ()
        sounds = self._sounds() if self.zipf < self._lexicon.rules.function_word_zipf or self.known_as else ()
        typos = self._typos() if self.zipf <= self._lexicon.misspelling_zipf else ()
        return tuple(one for one in dict.fromkeys([*sounds, *typos]) if one[0] != self.part)

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        return self.close + self.loose

    def _sounds(self) -> Iterator[Candidate]:
        index, rules = self._lexicon.index, self._lexicon.rules
        for key in sound_queries(self.text, rules.case_endings):
            for value in index.spellings.get(index.hash.of(key)):
                is_name_itself = value & WAY_MASK == layout.STEM and self.zipf >= rules.rare_zipf
                yield value >> PART_SHIFT, value & WAY_MASK, value & self.known_as * is_name_itself

    def _typos(self) -> Iterator[Candidate]:
        """Two words that are one edit apart become equal when at most one letter is left out of each.

        An edit that turns one known name into another makes another person, as with Paul and Paula. But names are
        many, and a slip often spells one by chance. So a doubled letter or a swap is always a slip, and a dropped or
        changed letter is one unless the result is a common name.
        """
        index, text, size = self._lexicon.index, self.text, len(self.text)
        is_common = english_zipf(text) >= self._lexicon.rules.other_name_zipf and not self.languages & ENGLISH
        edits = [
            (value, is_common and value & WAY_MASK == DELETED + size)
            for value in self._own
            if value & WAY_MASK >= DELETED
        ]
        for at in range(size if size > 1 else 0):
            before, after = text[:at], text[at + 1 :]
            for value in index.spellings.get(index.hash.of(before + after)):
                if (way := value & WAY_MASK) == layout.EXACT and size > 2:
                    edits.append((value, text[at] not in before[-1:] + after[:1] and text[at] != "h"))
                elif way == DELETED + at:
                    edits.append((value, is_common or (not after and self.zipf >= self._lexicon.rules.rare_zipf)))
                elif way == DELETED + at + 1 and value >> PART_SHIFT == index.hash.part(
                    before + after[:1] + text[at] + after[1:]
                ):
                    edits.append((value, False))
        for value, may_be_another in edits:
            yield value >> PART_SHIFT, layout.TYPO, value & self.known_as if may_be_another else 0


BLANK = Term()  # of a number or a hash


class Lexicon:
    def __init__(self, index: IdentifierIndex, rules: NameRules) -> None:
        self.index, self.rules = index, rules
        self.misspelling_zipf = rules.misspelling_zipf - rules.tenfolds(len(index)) * rules.misspelling_zipf_per_tenfold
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
