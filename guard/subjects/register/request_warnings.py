"""What an operator should hear when a request is stored."""

from guard.subjects.register.request import ErasureRequest
from guard.subjects.register.snapshot import subject_for
from guard.text.words import fold


def request_warnings(request_id: str, request: ErasureRequest) -> list[str]:
    subject, warnings = subject_for(request_id, request), []
    if request.needs_second_identifier and not (request.identifiers[1:] or request.fields or request.records):
        warnings.append("It needs a second identifier and has none, so nothing is refused. Add one.")
    elif not subject.identifiers and not request.needs_second_identifier:
        warnings.append("It holds no name, address or code that is long enough to look for.")
    if any(len(word) > 2 and word.isalpha() and word in fold(subject.id) for word in fold(request.name)):
        warnings.append("Its id holds part of the name. Ids are logged, and are not encrypted.")
    return warnings
