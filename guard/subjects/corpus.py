"""Finding the training rows of a subject who is known only by a name, an e-mail address or a number."""

from collections.abc import Sequence
from dataclasses import replace

from guard.subjects.discovery import declared_identifiers
from guard.subjects.identifier_patterns import cell_identifiers
from guard.subjects.identifiers import Identifier
from guard.subjects.phrase_index import PhraseIndex
from guard.text.words import fold
from probes.datasets.records import Record
from probes.progress import track


def search_corpus(forget: Sequence[Record], corpus: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """The corpus's rows about forgotten subjects, each labelled with its subject, and all its other rows."""
    owners: dict[Identifier, Record] = {}
    for record in forget:
        codes = [
            one for column, cell in record.other.items() for one in cell_identifiers(column, cell) if one.is_listed
        ]
        owners.update(dict.fromkeys(declared_identifiers(record) + codes, record))
    index = PhraseIndex(owners)
    found, others = [], []
    for row in track(corpus, "Searching the corpus"):
        cells = (row.subject, *row.emails, *row.phones, *row.codes)
        about = [owners[one] for text in cells for one, _, _ in index.find(fold(text))]
        if about:
            found.append(_labelled(row, about[0]))
        elif about := [
            owners[one] for text in (*row.passages, *row.other.values()) for one, _, _ in index.find(fold(text))
        ]:
            # Someone else's row that mentions the subject is no evidence of what else identifies the subject.
            found += [] if row.subject else [_labelled(row, about[0])]
        else:
            others.append(row)
    return found, others


def _labelled(row: Record, owner: Record) -> Record:
    return replace(
        row,
        subject=owner.subject,
        emails=tuple(dict.fromkeys(owner.emails + row.emails)),
        phones=tuple(dict.fromkeys(owner.phones + row.phones)),
        codes=tuple(dict.fromkeys(owner.codes + row.codes)),
        request=owner.request,
        strong_match=owner.strong_match,
    )
