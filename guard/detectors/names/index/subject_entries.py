"""The entries for a subject's identifiers, kind by kind."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import phonenumbers

from guard.detectors.names.index import layout
from guard.detectors.names.index.name_entries import add_name, is_everyday
from guard.detectors.names.index.writer import IndexWriter, word_starts
from guard.detectors.names.text.spelling import folded
from guard.subjects.guardable import without_extension
from guard.subjects.identifiers import Identifier, Subject, is_long
from guard.text.words import fold, is_unspaced

MIN_PHONE_DIGITS = 6
_LOOKS_LIKE_A_PHONE = re.compile(r"(?:\+|\(?0)[\d ().-]{8,}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}")
_NUMBERED_CODE = re.compile(r"[A-Za-z]+[-/_ ]?([\d-]{7,})")
_GERMAN_STREET = re.compile(r"(.{3,})(?:strasse|str)")
_TYPO_LETTERS = 5  # in a shorter word of a title, one edit makes another word


def add_subject(writer: IndexWriter, subject: Subject) -> None:
    writer.begin_subject(subject.id)
    for one in subject.identifiers:
        match one.kind:
            case "name" if subject.needs_second_identifier and fold(one.text) == fold(subject.label):
                pass
            case "name":
                add_name(writer, one.text, one.may_shorten)
                if not one.may_shorten:
                    _add_phrase(writer, _words(one.text))
            case "email":
                _add_email(writer, one.text)
            case "phone":
                _add_phone(writer, one.text)
            case "code":
                _add_code(writer, one.text)
            case "address":
                _add_address(writer, one)
            case "title" | "phrase":
                words = _words(one.text)
                _add_phrase(writer, words if any(map(is_unspaced, words)) else words[: writer.rules.title_words])
    for phrase in subject.allowed:
        writer.verbatim(_words(phrase), layout.ALLOWED)
    writer.end_subject(subject.id)


def mailbox_halves(mailbox: str, length: int, domain: str) -> tuple[str, str]:
    """One edit to a mailbox of that length leaves one of these alone."""
    half = (length - 1) // 2
    return f"{length}[{mailbox[:half]}@{domain}", f"{length}]{mailbox[-half:]}@{domain}"


def _words(text: str) -> list[str]:
    return [folded(word) for word in fold(text)]


def _add_phrase(writer: IndexWriter, words: Sequence[str]) -> None:
    if words:
        writer.verbatim(words, layout.VERBATIM, layout.LONG * is_long(words))
    if len(words) > 1 and not any(map(is_unspaced, words)):
        writer.post(_chain(writer, words), layout.PHRASE)


def _chain(writer: IndexWriter, words: Sequence[str]) -> int:
    key = 0
    for word in words:
        if key:
            writer.additions.prefixes.add(key)
        key = layout.chained(
            key, writer.word(word) if len(word) >= _TYPO_LETTERS and word.isalpha() else writer.hash.part(word)
        )
    writer.plain_pair(words)
    writer.prefix(layout.HAS_PHRASES)
    return key


def _add_address(writer: IndexWriter, address: Identifier) -> None:
    words = _words(address.text)
    if any(map(is_unspaced, words)):
        writer.verbatim(words, layout.VERBATIM)
        return
    town = sorted({writer.hash.part(word) for word in _words(address.locality) if len(word) > 2})
    for form in _street_forms([writer.rules.street_words.get(word, word) for word in words]):
        writer.post(_chain(writer, form), layout.ADDRESS, data=town)


def _street_forms(words: list[str]) -> Iterator[list[str]]:
    forms = [words]
    for at, word in enumerate(words):
        if street := _GERMAN_STREET.fullmatch(word):
            spellings = ([street[1] + "strasse"], [street[1] + "str"], [street[1], "strasse"])
            forms = [[*words[:at], *one, *words[at + 1 :]] for one in spellings]
    for form in filter(None, forms):
        yield form
        if form[-1].isdigit() and len(form) > 1:
            yield [form[-1], *form[:-1]]


def _add_email(writer: IndexWriter, address: str) -> None:
    written, _, domain = address.strip().removeprefix("mailto:").rpartition("@")
    mailbox, domain = folded(written.partition("+")[0]) or folded(written), folded(domain)
    if not mailbox or not domain:
        return
    writer.post(
        writer.hash.of(f"{mailbox}@{domain}"), layout.EMAIL, layout.LONG * (len(written) >= writer.rules.long_mailbox)
    )
    writer.prefix(f"{mailbox}@")
    writer.prefix(layout.HAS_EMAILS)
    if len(written) >= writer.rules.long_mailbox and writer.subject < writer.rules.most_subjects_with_email_typos:
        for half in mailbox_halves(mailbox, len(mailbox), domain):
            writer.prefix(half)


def _add_phone(writer: IndexWriter, text: str) -> None:
    """Under its national number without leading zeros, with its country code, or 0 where that is unknown."""
    text = without_extension(text)
    digits = "".join(filter(str.isdecimal, folded(text)))
    has_country = text.lstrip(" ('").lower().removeprefix("tel:").startswith(("+", "＋")) or digits.startswith("00")
    # A spreadsheet drops the plus, so a long number is also read as if it had one.
    is_international = has_country or (len(digits) > 10 and digits[0] != "0")
    numbers = [split_country(digits.lstrip("0"))] if is_international else []
    if not has_country:
        numbers.append(_national(digits, writer.region))
    for country, significant in numbers:
        for spelling in {significant, (_trunk_prefix(country) + significant).lstrip("0")}:
            if len(spelling) >= MIN_PHONE_DIGITS:
                writer.post(writer.hash.of(f"+{spelling}"), layout.PHONE, data=[country])
                writer.prefix(layout.HAS_PHONES)


def split_country(digits: str) -> tuple[int, str]:
    """An international number's country code, or 0 if it begins with none, and the rest without leading zeros."""
    for size in range(1, min(3, len(digits)) + 1):
        if (country := int(digits[:size])) in phonenumbers.COUNTRY_CODE_TO_REGION_CODE:
            return country, digits[size:].lstrip("0")
    return 0, digits


def _national(digits: str, region: str | None) -> tuple[int, str]:
    with suppress(phonenumbers.NumberParseException):
        if region and phonenumbers.is_possible_number(number := phonenumbers.parse(digits, region.upper())):
            return number.country_code or 0, str(number.national_number)
    return 0, digits.lstrip("0")


@cache
def _trunk_prefix(country: int) -> str:
    """What is dialled before a number inside its country, unless that is the country code again."""
    prefix = phonenumbers.ndd_prefix_for_region(phonenumbers.region_code_for_country_code(country), True) or ""
    return "" if prefix == str(country) else prefix


def _add_code(writer: IndexWriter, text: str) -> None:
    if _LOOKS_LIKE_A_PHONE.fullmatch(text):
        _add_phone(writer, text)
    if not (words := _words(text)):
        return
    if not any(word.isdigit() for word in words):
        writer.verbatim(words, layout.VERBATIM, layout.IS_NAME | layout.EVERYDAY * is_everyday(words, writer.rules))
        return
    writer.post(
        writer.hash.of("#" + "".join(words)),
        layout.CODE,
        data=[word_starts(words), writer.hash.part(punctuation(text))],
    )
    writer.prefix(layout.HAS_CODES)
    for size in range(4, len(value := "".join(words)), 4):
        writer.prefix(code_opening(value[:size]))
    for count in range(1, len(words)):
        if not words[count - 1].isdigit():
            writer.prefix("#" + "".join(words[:count]))
    if number := _NUMBERED_CODE.fullmatch(text):
        _add_code(writer, number[1])


def code_opening(value: str) -> str:
    """The key of a code's beginning, which is stored at every fourth character."""
    return f"#{value[: len(value) // 4 * 4]}…"


def punctuation(code: str) -> str:
    return re.sub(r"\w", "", code.strip())
