"""What a record's cells and running text may identify its subject by."""

import re
from dataclasses import replace

from guard.subjects.identifier_patterns import cell_identifiers, locality_of, shaped_identifiers
from guard.subjects.identifiers import Identifier
from guard.subjects.proper_nouns import Mention, proper_nouns
from guard.text.vocabulary import english_zipf, is_name
from guard.text.words import fold
from probes.datasets.records import Record

_OTHER_NAME_FOLLOWS = (
    r"(?i:a\.?k\.?a\.?|alias|n[ée]e|formerly|known as|goes by|(?:pen|maiden|birth|stage|former) name(?: is| was| of)?"
    r"|pseudonym|under the name)[\s:,\"“']+"
)
_SOMEONE_ELSES_COLUMN = re.compile(
    r"(?i)manager|supervisor|assign(?:ee|ed)|agent|owner|emergency|next.of.kin|referr|(?:ed|en).by\b|colleague"
)
_FUNCTION_WORD = 5.5  # on the Zipf scale


def mentions_in(record: Record) -> tuple[Mention, ...]:
    if not (record.other or record.passages):
        return ()
    cells = {column: cell for column, cell in record.other.items() if not _SOMEONE_ELSES_COLUMN.search(column)}
    mentions = [
        Mention(_placed(one, cells)) for column, cell in cells.items() for one in cell_identifiers(column, cell)
    ]
    for passage in (*record.passages, *(cell for cell in cells.values() if len(cell.split()) > 6)):
        # A line break after a word of a sentence only wraps it, and can fall inside a name.
        rest = re.sub(r"[^\S\n]+", " ", re.sub(r"(?m)(^.{50,}\w)\n", r"\1 ", passage))
        shaped = []
        for identifier, (start, end) in shaped_identifiers(rest):
            shaped.append(Mention(identifier))
            rest = rest[:start] + "," * (end - start) + rest[end:]
        nouns = list(proper_nouns(rest))
        mentions += _without_other_people(shaped + nouns, record, passage) if record.subject else shaped + nouns
    return tuple(mention for mention in mentions if mention.identifier.forms)


def _placed(identifier: Identifier, cells: dict[str, str]) -> Identifier:
    if identifier.kind != "address":
        return identifier
    return replace(identifier, locality=f"{identifier.locality} {locality_of(cells)}".strip())


def _without_other_people(mentions: list[Mention], record: Record, passage: str) -> list[Mention]:
    """A colleague or a relative in someone's record has not asked to be forgotten, and nor has their mailbox."""
    own = [set(fold(name)) for name in (record.subject, *record.aliases)]

    def is_someone_else(one: Identifier) -> bool:
        if one.kind != "name" and not (one.kind == "phrase" and _has_given_name(one.words)):
            return False
        is_variant = any(words <= set(one.words) or words >= set(one.words) for words in own)
        return not is_variant and not re.search(_OTHER_NAME_FOLLOWS + re.escape(one.text), passage)

    others = {mention.identifier for mention in mentions if is_someone_else(mention.identifier)}
    their_words = {word for one in others for word in one.words if len(word) > 2}.difference(*own)

    def is_theirs(one: Identifier) -> bool:
        if one.kind == "email":
            return any(word in "".join(fold(one.text.partition("@")[0])) for word in their_words)
        return one in others or (one.kind == "phrase" and their_words.issuperset(one.words))

    return [mention for mention in mentions if not is_theirs(mention.identifier)]


def _has_given_name(words: tuple[str, ...]) -> bool:
    """As "Hope Varrowick" and "Manager Tomas Brixley" do, whose everyday word makes them look like phrases."""
    return 1 < len(words) < 4 and is_name(words[-2:-1], "first") and english_zipf(words[-1]) < _FUNCTION_WORD
