"""Decoded text as tokens, each with the punctuation before it. The tokens are the same however the text is cut."""

import copy
import re
from functools import lru_cache

import regex

from guard.detectors.names.index.lexicon import BLANK, Lexicon, Term
from guard.detectors.names.text.escapes import ESCAPED_BLANKS
from guard.detectors.names.text.spelling import folded

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{Alphabetic}}\p{{Nd}}]--[{_UNSPACED}]]"
_INVISIBLE = r"\p{M}\p{Cf}\p{Default_Ignorable_Code_Point}\x00-\x08\x7f"
_CHUNK = regex.compile(
    rf"(?V1)({_LETTER}[{_LETTER}[[{_INVISIBLE}]--[{_UNSPACED}]]]{{0,127}}"
    rf"|[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?|[{_UNSPACED}])"
)
_ASCII_CHUNK = re.compile(r"([A-Za-z0-9][A-Za-z0-9\x00-\x08\x7f]{0,127})")
_PIECE = regex.compile(r"\d+|\p{Lu}[\p{Lu}\p{M}]*(?![\p{Ll}\p{M}])|\p{Lu}?[^\p{Lu}\d]+|\p{Lu}")
_ASCII_PIECE = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_HASH = re.compile(r"(?i:0x[0-9a-f]+|[0-9a-f]*(?:[0-9][a-f]+[0-9]|[a-f][0-9]+[a-f])[0-9a-f]*)")
_TWO_WORDS = re.compile(r"[A-Z][a-z]{2,}[A-Z][a-z]{4}|[a-z]{9}")
_LEET = re.compile(r"[0134578]*[^\W\d](?:[^\W\d]|[0134578]){0,22}")
_NUMBERED_WORD = re.compile(r"\D{3,}\d+|\d+\D{3,}|\d+(?:st|nd|rd|th|s|am|pm)")
_LEET_LETTERS = [str.maketrans("0345781", "oeastb" + tall) for tall in "il"]  # a 1 can stand for either
_LETTER_OF_BLANK = {mark: letter for letter, mark in ESCAPED_BLANKS.items()}
_PLAIN_GAP = str.maketrans(
    dict(zip("\x11\x13\u2028\u2029\x85，、：；（）｜＠．＋", "\n\t\n\n\n,,:;()|@.+", strict=True))
    | dict.fromkeys("‘’`´", "'")
    | dict.fromkeys("“”„«»", '"')
    | dict.fromkeys("‐‑‒–−－", "-")
    | dict.fromkeys("\xa0\u2007\u2009\u202f\u3000・·", " ")
    | dict.fromkeys("\r\x12\\\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\xad", "")
)
_LONGEST_GAP, _LONG_HASH = 64, 12


class Token:
    __slots__ = ("end", "gap", "is_odd", "literal", "raw", "start", "term")

    def __init__(self, term: Term, raw: str, gap: str, start: int, end: int) -> None:
        self.term, self.raw, self.gap, self.start, self.end = term, raw, gap, start, end
        self.literal = term.text  # folded, but with any leetspeak left as it stands
        self.is_odd = False  # it starts a run of mixed case or digits, which may be Base64 or hexadecimal

    @property
    def is_capital(self) -> bool:
        """True too in scripts without case."""
        return self.term is not BLANK and not self.raw[0].islower()

    @property
    def is_caseless(self) -> bool:
        return self.raw.lower() == self.raw.upper()


END = Token(BLANK, "", "\n\n", 0, 0)


class Tokeniser:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._terms: dict[str, Term] = {}  # of this text, since the lexicon remembers only dictionary words
        self._unfinished, self._blank = "", ""
        self.settled = 0  # characters that are in a token or a gap
        self.gap = "\n"  # since the last token. It only ever grows at its end

    def feed(self, piece: str, is_last: bool = False) -> list[Token]:
        text = self._unfinished + piece
        *parts, rest = (_ASCII_CHUNK if text.isascii() else _CHUNK).split(text)
        self._unfinished = ""
        if parts and not is_last and not rest:
            self._unfinished, rest = parts.pop(), parts.pop()
        elif not is_last and rest[-1:].isalpha():
            self._unfinished, rest = rest[-1], rest[:-1]
        tokens: list[Token] = []
        position, known, terms = self.settled, self._lexicon.dictionary_terms, self._terms
        for before, chunk in zip(parts[::2], parts[1::2], strict=True):
            start = position + len(before)
            position, gap = start + len(chunk), before
            if before != " " or self.gap:
                gap, blank = _gap(self.gap, before), before[-1:] or self._blank
                self.gap = self._blank = ""
                if blank in _LETTER_OF_BLANK and (term := self._after_backslash(_LETTER_OF_BLANK[blank], chunk)):
                    tokens.append(Token(term, chunk, "/", start, position))
                    continue
            if (term := known.get(chunk) or terms.get(chunk)) and term is not BLANK:
                tokens.append(Token(term, chunk, gap, start, position))
            else:
                tokens += [token for token in self._tokens_of(chunk, gap, start) if token.literal]
        self.settled, self.gap, self._blank = position + len(rest), _gap(self.gap, rest), rest[-1:] or self._blank
        return tokens

    def term(self, word: str) -> Term:
        """Of one word, or of several that were joined."""
        term = self._lexicon.dictionary_terms.get(word) or self._terms.get(word) or self._terms.get(f" {word}")
        if term is None:
            if len(self._terms) > 1 << 14:
                self._terms.clear()
            # `feed` takes what it finds under the word itself for one token.
            is_one_token = word.isalpha() and (word[1:].islower() or word.isupper() or word == word.lower())
            term = self._terms[word if is_one_token else f" {word}"] = self._lexicon.term(word, is_one_token)
        return term

    def copy(self) -> "Tokeniser":
        return copy.copy(self)

    def _after_backslash(self, letter: str, chunk: str) -> Term | None:
        is_part = self._lexicon.is_part
        is_path = chunk.islower() and is_part(folded(letter + chunk)) and not is_part(folded(chunk))
        return self.term(letter + chunk) if is_path else None

    def _tokens_of(self, chunk: str, gap: str, start: int) -> list[Token]:
        end = start + len(chunk)
        is_word = chunk.isalpha()
        if is_word and (chunk[1:].islower() or chunk.isupper() or chunk == chunk.lower()):
            return [Token(self.term(chunk), chunk, gap, start, end)]
        whole = Token(BLANK, chunk, gap, start, end)
        whole.literal = literal = folded(chunk)
        whole.is_odd = len(chunk) >= (12 if literal.isdigit() else 4)
        if literal.isdigit() or not literal:
            return [whole]
        if len(literal) >= _LONG_HASH and _HASH.fullmatch(literal):
            return [whole]
        if plain := self._whole_word(chunk, literal):
            whole.term = self.term(plain)
            return [whole]
        if _HASH.fullmatch(literal):
            whole.is_odd = False
            return [whole]
        pieces = (_ASCII_PIECE if chunk.isascii() and chunk.isalnum() else _PIECE).findall(chunk)
        if len(pieces) > max(3, len(chunk) // 3) and not _TWO_WORDS.search(chunk):
            whole.term = self.term(chunk) if is_word and len(chunk) <= 24 else BLANK
            return [whole]
        tokens = []
        for piece in pieces:
            token = Token(BLANK if piece.isdigit() else self.term(piece), piece, gap, start, start + len(piece))
            token.literal, gap, start = folded(piece), "", token.end
            tokens.append(token)
        tokens[0].is_odd = whole.is_odd and len(pieces) > 1
        return tokens

    def _whole_word(self, chunk: str, literal: str) -> str:
        """The one word that a chunk of mixed case or with digits stands for, as McAdam and R0bert do."""
        if literal.isalpha():
            return literal if self._lexicon.is_part(literal) else ""
        if not _LEET.fullmatch(literal):
            return ""
        readings = [literal.translate(letters) for letters in _LEET_LETTERS]
        is_doubtful = _NUMBERED_WORD.fullmatch(literal) or _HASH.fullmatch(literal) or chunk[1:] != chunk[1:].lower()
        return next(filter(self._lexicon.is_part, readings), "" if is_doubtful else readings[0])


def _gap(earlier: str, text: str) -> str:
    return (_short_gap if len(text) <= _LONGEST_GAP else _short_gap.__wrapped__)(earlier, text)


@lru_cache(maxsize=4096)
def _short_gap(earlier: str, text: str) -> str:
    return re.sub("   +", "  ", earlier + text.translate(_PLAIN_GAP))[:_LONGEST_GAP]
