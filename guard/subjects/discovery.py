"""Who and what the forget records are about, with or without a `subject` column."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from guard.subjects.identifier_patterns import cell_identifiers, shaped_identifiers
from guard.subjects.identifiers import Identifier, Kind, Subject, words_of
from guard.subjects.phrase_index import PhraseIndex
from guard.subjects.proper_nouns import Mention, proper_nouns, trusted
from guard.text.vocabulary import english_zipf, is_name, zipf
from guard.text.words import fold
from probes.datasets.records import Record

NO_SUBJECT = "(no subject)"
_MIN_NAME_LETTERS = 2
_MOST_OWNERS = 2
_UNHEARD_OF, _EVERYDAY = 2.0, 5.0  # on the Zipf scale


def find_subjects(forget: Sequence[Record], harmless: Sequence[Record]) -> list[Subject]:
    """What is found in the text counts only if harmless records lack it. What a column declares always counts."""
    mentions = [_mentions(record) for record in forget]
    counts = trusted([mention for found in mentions for mention in found])
    in_harmless = _occurrences(counts, harmless)
    # A person may well be mentioned in someone else's record; a prize or a town is mentioned there as often.
    usable = {one for one, count in counts.items() if in_harmless[one] <= (count // 4 if one.kind == "name" else 0)}
    usable -= _shared_wording(forget, mentions)
    found = [[mention.identifier for mention in some if mention.identifier in usable] for some in mentions]

    groups: dict[tuple[str, ...], list[tuple[Record, list[Identifier]]]] = defaultdict(list)
    for record, identifiers in zip(forget, found, strict=True):
        owner = record if record.subject or record.emails else _with_likely_subject(record, identifiers, counts)
        groups[fold(owner.subject or "".join(owner.emails[:1]))].append((owner, identifiers))
    everyone = [one for rows in groups.values() for record, _ in rows for one in declared_identifiers(record)]
    too_common = [Identifier("name", record.subject) for record in forget if record.strong_match]
    subjects = [_subject(rows, counts) for rows in groups.values()]
    return _without_redundant(subjects, set(everyone), too_common)


def declared_identifiers(record: Record) -> list[Identifier]:
    names = [record.subject] * (not record.strong_match) + list(record.aliases)
    identifiers = [Identifier(_kind_of_name(name), name, _may_shorten(name)) for name in names]
    identifiers += [Identifier("email", email) for email in record.emails if "@" in email]
    return [one for one in identifiers if len("".join(one.words)) >= _MIN_NAME_LETTERS and not _is_row_number(one)]


def _kind_of_name(name: str) -> Kind:
    if "@" in name:
        return "email"
    return "code" if sum(map(str.isdigit, name)) >= 2 or name.isdigit() else "name"


def _may_shorten(name: str) -> bool:
    """Without its middle, "The Lisbon office" or "Project Heron plan" would be everyday wording."""
    first = next((form[0] for form in Identifier("name", name).forms), ())
    return len(first) != 1 or len(first[0]) == 1 or english_zipf(first[0]) < _EVERYDAY or is_name(first)


def _is_row_number(identifier: Identifier) -> bool:
    return identifier.text.isdigit() and len(identifier.text) < 6


def _mentions(record: Record) -> list[Mention]:
    mentions = [Mention(one) for column, cell in record.other.items() for one in cell_identifiers(column, cell)]
    prose_cells = [cell for cell in record.other.values() if len(cell.split()) > 6]
    for passage in (*record.passages, *prose_cells):
        # A line break after a word of a sentence only wraps it, and can fall inside a name.
        rest = re.sub(r"[^\S\n]+", " ", re.sub(r"(?m)(^.{50,}\w)\n", r"\1 ", passage))
        for identifier, (start, end) in shaped_identifiers(rest):
            mentions.append(Mention(identifier))
            rest = rest[:start] + "," * (end - start) + rest[end:]
        mentions += proper_nouns(rest)
    return [mention for mention in mentions if mention.identifier.forms]


def _shared_wording(records: Sequence[Record], mentions: Sequence[list[Mention]]) -> set[Identifier]:
    """What several subjects' records have in common, such as a job's title, is nobody's identifier."""
    pairs = zip(records, mentions, strict=True)
    owned = {(mention.identifier, record.subject) for record, some in pairs if record.subject for mention in some}
    return {one for one, owners in Counter(one for one, _ in owned).items() if owners > _MOST_OWNERS}


def _occurrences(identifiers: Iterable[Identifier], records: Sequence[Record]) -> Counter[Identifier]:
    index = PhraseIndex(identifiers)
    texts = (text for record in records for text in (record.subject, *record.passages, *record.other.values()))
    return Counter(identifier for text in texts for identifier, _, _ in index.find(fold(text)))


def _with_likely_subject(record: Record, identifiers: list[Identifier], counts: Counter[Identifier]) -> Record:
    names = [identifier for identifier in identifiers if identifier.kind == "name"]
    return replace(record, subject=max(names, key=counts.__getitem__).text) if names else record


def _subject(rows: list[tuple[Record, list[Identifier]]], counts: Counter[Identifier]) -> Subject:
    first = rows[0][0]
    is_strong = any(record.strong_match for record, _ in rows)
    records = [replace(record, strong_match=is_strong) for record, _ in rows]
    declared = list(dict.fromkeys(one for record in records for one in declared_identifiers(record)))
    own_words = set(fold(first.subject))

    def is_private(name: Identifier) -> bool:
        """Records also name public figures. A relative, a rare name or one that keeps coming back is taken."""
        return counts[name] > 2 or any(word in own_words or zipf(word) < _UNHEARD_OF for word in name.words)

    found = [one for _, identifiers in rows for one in identifiers if one.kind != "name" or is_private(one)]
    label = first.subject or "".join(first.emails[:1]) or NO_SUBJECT
    requests = ", ".join(dict.fromkeys(record.request for record in records if record.request))
    identifiers = tuple(dict.fromkeys([*declared, *found]))
    return Subject(label, identifiers, tuple(declared), requests, tuple(records), needs_second_identifier=is_strong)


def _without_redundant(
    subjects: list[Subject], declared: set[Identifier], too_common: list[Identifier]
) -> list[Subject]:
    """Drop found identifiers that hold a shorter one, are one part of a name, or that `match: strong` rules out."""
    everything = list(dict.fromkeys(one for subject in subjects for one in subject.identifiers))
    index = PhraseIndex(one for one in everything if one.is_decoded)
    names = [one for one in everything if one.kind == "name"] + too_common
    name_parts = {part for name in names for form in name.forms[:1] if len(form) > 1 for part in form}
    taken = {words_of(form) for one in [*declared, *too_common] for form in one.forms}

    def is_new(one: Identifier) -> bool:
        if one in declared:
            return True
        if one.words in taken or one.words in name_parts:
            return False
        shorter = (other for other, start, end in index.find(one.words) if end - start < len(one.words))
        if one.is_decoded and any(other != one and other.words not in name_parts for other in shorter):
            return False
        taken.add(one.words)
        return True

    kept = {one for one in everything if is_new(one)}
    subjects = [replace(one, identifiers=tuple(filter(kept.__contains__, one.identifiers))) for one in subjects]
    return [subject for subject in subjects if subject.identifiers or subject.label != NO_SUBJECT]
