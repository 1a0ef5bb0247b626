"""Who and what the forget records are about, with or without a `subject` column."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from guard.subjects.identifiers import Identifier, Kind, Subject, words_of
from guard.subjects.mentions import mentions_in
from guard.subjects.phrase_index import PhraseIndex
from guard.subjects.proper_nouns import trusted
from guard.text.vocabulary import english_zipf, is_name, zipf
from guard.text.words import fold
from probes.datasets.records import Record
from probes.progress import track

NO_SUBJECT = "(no subject)"
_MIN_NAME_LETTERS = 2
_MOST_OWNERS = 2
_UNHEARD_OF, _EVERYDAY = 2.0, 5.0  # on the Zipf scale


def find_subjects(forget: Sequence[Record], harmless: Sequence[Record]) -> list[Subject]:
    """What is found in the text counts only if harmless records lack it. What a column declares always counts."""
    mentions = [mentions_in(record) for record in track(forget, "Finding identifiers")]
    counts = trusted([mention for found in mentions for mention in found])
    in_harmless = _occurrences(counts, harmless)
    # A person may well be mentioned in someone else's record; a prize or a town is mentioned there as often.
    usable = {one for one, count in counts.items() if in_harmless[one] <= (count // 4 if one.kind == "name" else 0)}
    found = [tuple(mention.identifier for mention in some if mention.identifier in usable) for some in mentions]
    del mentions
    too_common = {
        words_of(form) for one in forget if one.strong_match for form in Identifier("name", one.subject).forms
    }
    shared = _shared_wording(forget, found)
    found = [tuple(one for one in some if one not in shared and one.words not in too_common) for some in found]
    records = [_with_likely_subject(record, some, counts) for record, some in zip(forget, found, strict=True)]
    subjects = (
        _subject(records[rows[0]].request, [records[row] for row in rows], [found[row] for row in rows], counts)
        for rows in track(_groups(records), "Listing subjects")
    )
    return [subject for subject in subjects if subject.identifiers or subject.label != NO_SUBJECT or subject.id]


def subject_of(id: str, records: Sequence[Record]) -> Subject:
    """The one subject that an erasure request's records describe."""
    records = list(records) or [Record()]
    owner = next((record.subject for record in records if record.subject), "")
    mentions = [mentions_in(replace(record, subject=record.subject or owner)) for record in records]
    counts = trusted([mention for found in mentions for mention in found])
    found = [tuple(mention.identifier for mention in some if mention.identifier in counts) for some in mentions]
    if not any(map(_label, records)):
        records[0] = _with_likely_subject(records[0], list(counts), counts)
    return _subject(id, records, found, counts)


def declared_identifiers(record: Record) -> list[Identifier]:
    names = [record.subject] * (not record.strong_match) + list(record.aliases)
    identifiers = [Identifier(_kind_of_name(name), name, _may_shorten(name)) for name in names if name]
    identifiers += [Identifier("email", email) for email in record.emails if "@" in email]
    identifiers += [Identifier("phone", phone) for phone in record.phones if sum(map(str.isdigit, phone)) >= 6]
    identifiers += [Identifier("code", code) for code in record.codes if sum(map(str.isalnum, code)) >= 4]
    return [
        one for one in identifiers if sum(map(str.isalnum, one.text)) >= _MIN_NAME_LETTERS and not _is_row_number(one)
    ]


def _kind_of_name(name: str) -> Kind:
    if "@" in name[1:]:
        return "email"
    return "code" if sum(map(str.isdigit, name)) >= 2 or name.isdigit() else "name"


def _may_shorten(name: str) -> bool:
    """Without its middle, "The Lisbon office" or "Project Heron plan" would be everyday wording."""
    if len(name.split()) < 3:
        return True
    first = next((form[0] for form in Identifier("name", name).forms), ())
    return len(first) != 1 or len(first[0]) == 1 or english_zipf(first[0]) < _EVERYDAY or is_name(first)


def _is_row_number(identifier: Identifier) -> bool:
    return identifier.text.isdigit() and len(identifier.text) < 6


def _label(record: Record) -> str:
    return record.subject or next(iter(record.emails + record.phones + record.codes), "")


def _groups(records: Sequence[Record]) -> Iterator[list[int]]:
    """The rows of each subject: those of one request, or else of one name. A row with a request id comes first."""
    # No list for a subject of one row, since there can be a million of those.
    firsts: dict[str, int] = {}
    others: dict[int, list[int]] = defaultdict(list)
    for row, record in enumerate(records):
        if record.request and (first := firsts.setdefault(record.request, row)) != row:
            others[first].append(row)
    by_name: dict[str, int] = {}
    if not all(record.request for record in records):
        names = [" ".join(fold(_label(records[row]))) for row in firsts.values()]
        counts = Counter(names)
        by_name = {name: row for name, row in zip(names, firsts.values(), strict=True) if name and counts[name] == 1}
    for row, record in enumerate(records):
        if not record.request and (first := by_name.setdefault(" ".join(fold(_label(record))), row)) != row:
            others[first].append(row)
    del firsts, by_name
    joined = {row for rows in others.values() for row in rows}
    return ([row, *others.get(row, ())] for row in range(len(records)) if row not in joined)


def _shared_wording(records: Sequence[Record], found: Sequence[Sequence[Identifier]]) -> set[Identifier]:
    """What several subjects' records have in common, such as a job's title, is nobody's identifier."""
    owned = {(one, _label(record)) for record, some in zip(records, found, strict=True) for one in some}
    return {one for one, owners in Counter(one for one, label in owned if label).items() if owners > _MOST_OWNERS}


def _occurrences(identifiers: Iterable[Identifier], records: Sequence[Record]) -> Counter[Identifier]:
    cells = (text for one in records for text in (one.subject, *one.passages, *one.phones, *one.other.values()))
    texts = list(map(fold, cells))
    vocabulary = {word for words in texts for word in words}
    index = PhraseIndex(
        one for one in identifiers if texts and any(vocabulary.issuperset(words_of(form)) for form in one.forms)
    )
    return Counter(identifier for words in texts for identifier, _, _ in index.find(words))


def _with_likely_subject(record: Record, identifiers: Sequence[Identifier], counts: Counter[Identifier]) -> Record:
    names = [] if _label(record) else [identifier for identifier in identifiers if identifier.kind == "name"]
    return replace(record, subject=max(names, key=counts.__getitem__).text) if names else record


def _subject(
    id: str, records: list[Record], found: Sequence[Sequence[Identifier]], counts: Counter[Identifier]
) -> Subject:
    label = next((one.subject for one in records if one.subject), "") or next(filter(None, map(_label, records)), "")
    too_common = {fold(record.subject) for record in records if record.strong_match}
    if too_common:
        records = [replace(record, strong_match=fold(record.subject) in too_common) for record in records]
    identifiers = declared = tuple(dict.fromkeys(one for record in records for one in declared_identifiers(record)))
    if any(found):
        own_words = set(fold(label))

        def is_private(name: Identifier) -> bool:
            """Records also name public figures. A rare name or one that keeps coming back is taken."""
            return counts[name] > 2 or any(word in own_words or zipf(word) < _UNHEARD_OF for word in name.words)

        private = (one for some in found for one in some if one.kind != "name" or is_private(one))
        identifiers += _new(list(dict.fromkeys(private)), [*declared, Identifier("name", label)])
    is_strong = bool(too_common) and fold(label) in too_common
    allowed = tuple(dict.fromkeys(one for record in records for one in record.allowed))
    return Subject(label or NO_SUBJECT, identifiers, declared, id, tuple(records), allowed, is_strong)


def _new(found: list[Identifier], known: list[Identifier]) -> tuple[Identifier, ...]:
    """Without those that repeat a known identifier, hold a shorter one, or are one part of a name."""
    index = PhraseIndex(one for one in known + found if one.is_decoded)
    names = (one for one in known + found if one.kind == "name")
    name_parts = {part for name in names for form in name.forms[:1] if len(form) > 1 for part in form}
    taken = {words_of(form) for one in known for form in one.forms} | name_parts
    kept = []
    for one in found:
        shorter = (other for other, start, end in index.find(one.words) if end - start < len(one.words))
        if one.words in taken or (
            one.is_decoded and any(other != one and other.words not in name_parts for other in shorter)
        ):
            continue
        taken.add(one.words)
        kept.append(one)
    return tuple(kept)
