"""Whether words that could be a name are used as one, by the punctuation and the words around them."""

import re

from guard.detectors.names.index.layout import KNOWN_GIVEN
from guard.detectors.names.index.lexicon import BLANK
from guard.detectors.names.matchers.window import TokenWindow
from guard.detectors.names.text.escapes import ROW
from guard.detectors.names.text.tokens import END, Token

# Between two objects, rows or items of a list. A table's cell can go on in the next row, after an empty cell.
RECORD_BREAK = re.compile(rf"{ROW}|[}}\])][\s,]*[{{\[(]|\|\s*\n\s*\|\s*[^|\s]|\n\s*[-*•] ")
NOT_A_SPACE = re.compile(r"[^ ]")
_SENTENCE_END = re.compile(r"[.!?…][\"')*]*\s|[。！？]|\n\s*\n")
_NEW_ROW = re.compile(r"\|\s*\n(?!\s*\|\s*\|)|\"\s*\n\s*\"")
_CELL_START = re.compile(r"[,;\t|]\"?$")
_FIELD_EDGE = re.compile(r"[\"'|\t\n,;:=<>/\x1d-\x1f]")
_SOFT = frozenset([" ", "", "-", "'", "_", "  "])


def is_name_like(window: TokenWindow, token: Token) -> bool:
    """Whether it would be read as part of somebody's name."""
    term = token.term
    if not token.is_capital or term.is_initial or term.is_unspaced or term.text in window.rules.titles:
        return False
    if token.is_caseless:
        return bool(term.known_as) and term.zipf < window.rules.function_word_zipf
    return not term.is_ordinary and (bool(term.known_as) or term.zipf < window.rules.everyday_zipf)


def name_precedes(window: TokenWindow, first: int) -> bool:
    return window.at(first).gap in (" ", "-") and is_name_like(window, window.at(first - 1))


def name_follows(window: TokenWindow, last: int) -> bool:
    return is_name_like(window, window.at(last + 1, NOT_A_SPACE))


def punctuation_cost(window: TokenWindow, first: int, last: int, is_reordered: bool) -> float | None:
    """What the gaps inside a mention cost it, or None if they part two records or two people."""
    tokens, cost = window.tokens, 0.0
    for position in range(first + 1, last + 1):
        gap, before = tokens[position].gap, tokens[position - 1].term
        if gap in _SOFT or before.is_initial or (gap == ". " and before.text in window.rules.particles):
            continue
        if "\n" in gap and ("|" in gap or '"' in gap or "\x1f" not in gap) and _parts_rows(window, first, last, gap):
            return None
        if _SENTENCE_END.search(gap):
            cost = window.rules.sentence_break_cost
        # In "Ada Vance, Odile Brack" the two words in the middle are nobody's name.
        # A rare word that opens a sentence, as in "Summarise Vance, Odile", is not enough for that.
        is_after_a_name = gap.strip(" .*") and name_precedes(window, first)
        follows_given_name = is_after_a_name and is_reordered and window.at(first - 1).term.known_as & KNOWN_GIVEN
        if follows_given_name or (is_after_a_name and name_follows(window, last)):
            return None
    if is_reordered and name_precedes(window, first) and name_follows(window, last):
        return None
    return cost


def _parts_rows(window: TokenWindow, first: int, last: int, gap: str) -> bool:
    if "|" in gap or '"' in gap:
        return _NEW_ROW.search(gap) is not None
    opening = window.at(first).gap
    if _CELL_START.search(opening):
        return True
    return opening == ", " and window.at(first - 1).is_capital and window.gap_before(last + 1).startswith(",")


def is_used_as_name(window: TokenWindow, first: int, last: int, is_reordered: bool = False) -> bool:
    """For a name that is made of ordinary words, as Will Page is."""
    rules, tokens = window.rules, window.tokens[first : last + 1]
    gaps = "".join(token.gap for token in tokens[1:])
    if tokens[0].term.is_unspaced:
        return not gaps.strip() and not _cuts_a_word(window, first, last)
    before, opening = window.at(first - 1), tokens[0].gap
    if not any(token.raw[0].islower() for token in (tokens[0], tokens[-1])):
        if not opening and before is not END and not before.term.is_unspaced:  # inside a program's identifier
            return False
        if first == last:
            return (before is not END and not _SENTENCE_END.search(opening)) or _is_whole_field(window, first, last)
        if is_reordered and gaps == " " and not tokens[0].raw.isupper():
            return _is_whole_field(window, first, last) or _has_cue(window, first, last)
        # In a headline or in capitals every word looks like a name.
        is_headline = (
            opening == " " and before.is_capital and before.term.is_ordinary and before.term.text not in rules.titles
        )
        after = window.at(last + 1, NOT_A_SPACE) if is_headline else END
        return not (after.is_capital and after.term.is_ordinary and len(after.raw) > 1) or _has_cue(window, first, last)
    if gaps in (".", "_", "-") and not is_reordered:
        return opening.endswith(("/", "@")) or window.gap_before(last + 1)[:1] == "@" or _has_cue(window, first, last)
    is_mixed = tokens[0].is_capital != tokens[-1].is_capital
    if gaps.strip() or is_reordered or (is_mixed and tokens[-1].is_capital):
        return False
    return _has_cue(window, first, last) or (first < last and _is_whole_field(window, first, last))


def _has_cue(window: TokenWindow, first: int, last: int) -> bool:
    rules, opening = window.rules, window.at(first).gap
    before = window.at(first - 1).term.text if opening in (" ", ". ", ": ") else ""
    if before in rules.determiners and opening == " ":
        return False
    if before in rules.titles:
        return True
    is_noun = window.at(first - 1).gap == " " and window.at(first - 2).term.text in rules.determiners
    is_cue = (before in rules.person_before or before in rules.weak_person_before) and opening != ". " and not is_noun
    if is_cue and before not in rules.weak_person_before:
        return True
    after, closing = window.at(last + 1), window.gap_before(last + 1)
    if first == last:
        return False
    if (closing == "'" and after.term.text == "s") or (closing == " " and after.term.text in rules.person_after):
        return True
    if is_cue and window.at(first - 2).term.text in rules.contact_verbs:
        return True
    asks_who = window.at(first - 2).term.text in rules.question_words
    return is_cue and (asks_who or window.at(first - 2) is END) and before not in ("to", "of", "for")


def _is_whole_field(window: TokenWindow, first: int, last: int) -> bool:
    opening = window.at(first).gap
    if not _FIELD_EDGE.search(opening[-2:]) or opening.endswith(", "):
        return False
    return _FIELD_EDGE.match(window.gap_before(last + 1).lstrip("?. ")) is not None


def _cuts_a_word(window: TokenWindow, first: int, last: int) -> bool:
    """Whether a character at either end belongs to a common word with its neighbour."""
    for at in (first, last + 1):
        left, right = window.at(at - 1), window.at(at, re.compile("."))
        is_touching = left.term is not BLANK and right.term is not BLANK and not right.gap
        if is_touching and window.tokeniser.term(left.literal + right.literal).zipf >= window.rules.other_name_zipf:
            return True
    return False
