"""Titles, rare phrases and street addresses, word by word."""

import re
from collections.abc import Iterator

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import IndexEntry
from guard.detectors.names.index.lexicon import BLANK
from guard.detectors.names.matchers.context import RECORD_BREAK
from guard.detectors.names.matchers.window import TokenMatch, TokenWindow
from guard.detectors.names.text.tokens import END, Token

_TOWN_TOKENS = 8
_ENDS_AN_ADDRESS = re.compile(rf"[!?]|\n\s*\n|{RECORD_BREAK.pattern}")
_PART_OF_A_NUMBER = frozenset([".", ",", ":"])


def phrases(window: TokenWindow, first: int) -> Iterator[TokenMatch]:
    index, token = window.index, window.tokens[first]
    if token.term is BLANK and token.gap in _PART_OF_A_NUMBER and window.at(first - 1).literal.isdigit():
        return
    keys, last = [0], first
    while token is not END:
        keys = [layout.chained(key, part) for part in _parts(window, token) for key in keys]
        for entry in (entry for key in keys for entry in index.find(key)):
            if entry.kind == layout.PHRASE or _is_in_town(window, entry, last):
                yield TokenMatch(entry.subject, first, last, is_exact=False)
        if not (keys := [key for key in keys if index.prefixes.get(key)]):
            return
        token, last = window.at(last + 1, RECORD_BREAK), last + 1


def _parts(window: TokenWindow, token: Token) -> set[int]:
    term, part = token.term, window.index.hash.part
    if term is BLANK:
        return {part(token.literal)}
    parts = {term.part}
    if term.text in window.rules.street_words:
        parts.add(part(window.rules.street_words[term.text]))
    elif term.zipf < window.rules.rare_zipf:
        parts.update(one for one, way, _ in term.loose if way == layout.TYPO)
    return parts


def _is_in_town(window: TokenWindow, address: IndexEntry, last: int) -> bool:
    """True unless the text goes on to name a town, and it is not the listed one."""
    rules, has_town, is_introduced = window.rules, False, False
    for position in range(last + 1, last + 1 + _TOWN_TOKENS * bool(address.data)):
        token = window.at(position, _ENDS_AN_ADDRESS)
        text = token.literal
        if token is END or (token.gap == ". " and window.at(position - 1).literal not in rules.street_words):
            break
        if window.index.hash.part(text) in address.data:
            return True
        is_postcode = (len(text) > 2 or not token.gap) and any(map(str.isdigit, text))
        if is_postcode or text in rules.address_links or token.gap.lstrip(".") in (",", ", "):
            is_introduced = is_introduced or has_town or not is_postcode or len(text) > 3
        if is_postcode or len(text) <= 2 or text in rules.address_links or text in rules.address_units:
            continue
        if not token.is_capital:
            break
        has_town = has_town or token.term.zipf < rules.function_word_zipf
    return not (has_town and is_introduced)
