"""Phone numbers and codes, as whole values: never a piece of an amount, a time, a hash or a longer number."""

import re
from collections.abc import Iterator

from guard.detectors.names.index.layout import IndexEntry
from guard.detectors.names.index.subject_entries import MIN_PHONE_DIGITS, code_opening, punctuation, split_country
from guard.detectors.names.index.writer import word_starts
from guard.detectors.names.matchers.window import TokenMatch, TokenWindow
from guard.detectors.names.text.tokens import END, Token

_ENDS_A_VALUE = re.compile(r"[^-./_() #:]|[.:] |.{4}")
_NO_JOINT = re.compile(r"[^-.:]|..")
_CURRENCY = re.compile(r"[$€£¥₹]")
_DATE = re.compile(r"\d{4}([-/.])\d\d\1\d\d|\d\d([-/.])\d\d\2\d{4}")
_JOINTS = frozenset("-.:")
_SHORTEST_CODE, _LONGEST_CODE, _LONGEST_PHONE = 4, 128, 18
_REGROUPED_DIGITS = 8  # a shorter number in other groups is more likely two numbers


def numbers(window: TokenWindow, first: int) -> Iterator[TokenMatch]:
    index, token, before = window.index, window.tokens[first], window.at(first - 1)
    if token.literal[0].isdigit() and _continues(before, token):
        return
    value, last, may_be_code = token.literal, first, window.lexicon.has_codes
    # A number that is spelt out digit by digit is read from its start.
    may_be_phone = window.lexicon.has_phones and not (
        len(value) == 1 == len(before.literal) and token.gap == " " and before.literal.isdigit()
    )
    while True:
        may_be_code = may_be_code and len(value) <= _LONGEST_CODE
        may_be_phone = may_be_phone and value.isdecimal() and len(value) <= _LONGEST_PHONE
        found = _phones(window, value, first, last) if may_be_phone and len(value) >= MIN_PHONE_DIGITS else []
        if may_be_code and len(value) >= _SHORTEST_CODE:
            found += [one for one in index.find(index.hash.of(f"#{value}")) if _is_code(window, one, first, last)]
            may_be_code = index.has_prefix(code_opening(value))
        if found and _ends_here(window, first, last):
            yield from (TokenMatch(entry.subject, first, last) for entry in found)
        if not (may_be_code or may_be_phone) or (token := window.at(last + 1, _ENDS_A_VALUE)) is END:
            return
        value, last = value + token.literal, last + 1
        is_word = token.literal.isalpha() and token.gap == " " and not token.raw.isupper()
        if is_word and not (may_be_code and index.has_prefix(f"#{value}")):
            return


def _continues(before: Token, token: Token) -> bool:
    """Whether the token goes on with the number or the hash before it."""
    if token.gap not in _JOINTS or before.literal.isalpha() or before is END:
        return False
    return before.literal[-1].isdigit() or token.gap == "-"


def _ends_here(window: TokenWindow, first: int, last: int) -> bool:
    token, after = window.tokens[last], window.at(last + 1, _NO_JOINT)
    if not token.literal[-1].isdigit():
        return True
    if window.tokens[first].literal.isdigit() and _is_amount(window, first, last):
        return False
    return after is END or not (_continues(token, after) and after.literal[0].isdigit())


def _is_amount(window: TokenWindow, first: int, last: int) -> bool:
    if _CURRENCY.search(window.tokens[first].gap.rstrip()[-1:]):
        return True
    gap = window.gap_before(last + 1)
    if gap == "," and len(window.at(last + 1).literal) == 2:
        gap = window.gap_before(last + 2)
    return _CURRENCY.match(gap.lstrip()) is not None


def _written(window: TokenWindow, first: int, last: int) -> str:
    return "".join(token.gap + token.literal for token in window.tokens[first : last + 1])[
        len(window.tokens[first].gap) :
    ]


def _is_code(window: TokenWindow, entry: IndexEntry, first: int, last: int) -> bool:
    groups, written = [token.literal for token in window.tokens[first : last + 1]], _written(window, first, last)
    if first == last or not "".join(groups).isdigit():
        return True
    if word_starts(groups) == entry.data[0] and (
        window.index.hash.part(punctuation(written)) == entry.data[1] or len(groups) > 2
    ):
        return True
    return len("".join(groups)) >= _REGROUPED_DIGITS and not _is_amount_or_time(written)


def _is_amount_or_time(written: str) -> bool:
    return ":" in written or re.fullmatch(r"[\d ]+\.\d+", written) is not None or _DATE.match(written) is not None


def _phones(window: TokenWindow, digits: str, first: int, last: int) -> list[IndexEntry]:
    index, token, before = window.index, window.tokens[first], window.at(first - 1)
    is_international = token.gap.rstrip("( ").endswith("+") or digits.startswith("00")
    digits = digits.removeprefix("011") if len(digits) > 12 and not is_international else digits
    digits = digits.lstrip("0")
    # The whole of an international number was tried from its country code.
    after_country = before.gap.rstrip("(").endswith("+") or (
        before.literal.startswith("00") and len(before.literal) <= 5
    )
    is_tail = (
        after_country and before.literal.isdigit() and len(before.literal) <= 5 and not _ENDS_A_VALUE.search(token.gap)
    )
    found = [
        one for one in index.find(index.hash.of(f"+{digits}")) if not ((is_international or is_tail) and one.data[0])
    ]
    if (is_international or len(digits) > 9) and (number := split_country(digits))[0]:
        countries = (number[0], 0) if is_international or len(digits) > 10 else number[:1]
        found += [one for one in index.find(index.hash.of(f"+{number[1]}")) if one.data[0] in countries]
    return found if found and (is_international or not _is_amount_or_time(_written(window, first, last))) else []
