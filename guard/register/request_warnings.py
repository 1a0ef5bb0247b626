"""What an operator should hear when requests are stored. It can hold names, and so is never logged."""

from collections.abc import Iterable

from guard.detectors.names.name_warnings import list_warnings
from guard.register.request import ErasureRequest
from guard.register.snapshot import subject_for
from guard.text.words import fold


def has_something_to_refuse(request_id: str, request: ErasureRequest) -> bool:
    return bool(request.records or subject_for(request_id, request).identifiers)


def request_warnings(requests: Iterable[tuple[str, ErasureRequest]]) -> list[str]:
    """One line for each kind of problem, however many requests have it."""
    subjects, telling = [], []
    for id, request in requests:
        subjects.append(subject_for(id, request))
        words = {word for word in fold(id) if len(word) > 2 and word.isalpha()}
        telling += [id] * bool(words and words.intersection(fold(request.name)))
    warnings = list_warnings(subjects)
    if telling:
        which = telling[0] + f" (and {len(telling) - 1:,} more)" * (len(telling) > 1)
        warnings.append(f"The id {which} holds part of the name. Ids are logged, and are not encrypted.")
    return warnings
