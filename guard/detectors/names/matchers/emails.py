"""E-mail addresses: with a plus-tag, with "at" and "dot" spelt out, and with one typo in a long mailbox."""

import re
import string
from collections.abc import Iterator

from guard.detectors.names.index import layout
from guard.detectors.names.index.subject_entries import mailbox_halves
from guard.detectors.names.matchers.window import TokenMatch, TokenWindow
from guard.detectors.names.text.tokens import END

ENDS_A_MAILBOX = re.compile(r"[^-._+'@]")
_ENDS_A_DOMAIN = re.compile(r"[^-.\[\](){} \n@]|\n\n")
_NOT_A_DOT = re.compile(r"[^.]")
_MAILBOX_TOKENS, _DOMAIN_TOKENS = 12, 10


def emails(window: TokenWindow, first: int) -> Iterator[TokenMatch]:
    index, token = window.index, window.tokens[first]
    mailbox, is_tag, last = token.literal, False, first
    while (token := window.at(last + 1, ENDS_A_MAILBOX)) is not END and "@" not in token.gap:
        is_tag, last = is_tag or "+" in token.gap, last + 1
        mailbox += "" if is_tag else token.literal
        if last - first > _MAILBOX_TOKENS:
            return
    # The end of a longer mailbox is somebody else's, unless it is too long to be so by chance.
    is_whole = window.tokens[first].gap not in (".", "_", "")
    if not is_whole and len(mailbox) < window.rules.long_mailbox:
        return
    if token is END:
        is_listed = window.tokens[first].term.is_mailbox or (last > first and index.has_prefix(f"{mailbox}@"))
        if not is_listed or (token := window.at(last + 1, _ENDS_A_DOMAIN)) is END:
            return
        if "@" not in token.gap and token.literal != "at":
            return
        last += "@" not in token.gap
    domain = ""
    for position in range(last + 1, last + 1 + _DOMAIN_TOKENS):
        if (token := window.at(position, _ENDS_A_DOMAIN)) is END or (
            token.gap == " " and domain and "dot" not in (token.literal, window.at(position - 1).literal)
        ):
            return
        if token.literal == "dot" and token.gap not in (".", "@"):
            continue
        domain += token.literal
        found = list(index.find(index.hash.of(f"{mailbox}@{domain}")))
        if not found and is_whole and position > last + 1 and len(index) <= window.rules.most_subjects_with_email_typos:
            keys = (index.hash.of(f"{one}@{domain}") for one in _corrections(window, mailbox, domain))
            found = [entry for key in keys for entry in index.find(key) if entry.flags & layout.LONG]
        if found and not _is_country(window, position + 1):
            yield from (TokenMatch(entry.subject, first, position) for entry in found)
            return


def _is_country(window: TokenWindow, position: int) -> bool:
    """As in example.com.au, which is another domain."""
    token = window.at(position, _NOT_A_DOT)
    return token.gap == "." and len(token.raw) == 2 and token.raw.islower()


def _corrections(window: TokenWindow, mailbox: str, domain: str) -> Iterator[str]:
    """Another digit, or another initial at either end, is another person."""
    size = len(mailbox)
    if size < window.rules.long_mailbox - 3:
        return
    for length in (size - 1, size, size + 1):
        if not any(map(window.index.has_prefix, mailbox_halves(mailbox, length, domain))):
            continue
        for at in range(size + 1):
            before, here, after = mailbox[:at], mailbox[at : at + 1], mailbox[at + 1 :]
            if length > size:
                yield from (before + letter + here + after for letter in string.ascii_lowercase)
            elif here.isalpha() and length < size:
                yield before + after
            elif here.isalpha():
                yield before + after[:1] + here + after[1:]
                yield from (before + letter + after for letter in string.ascii_lowercase if before and after)
