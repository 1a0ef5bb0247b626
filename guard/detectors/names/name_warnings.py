"""What an operator should know about a subject's names before relying on them."""

from collections.abc import Sequence

from guard.subjects.identifiers import Identifier, Subject
from guard.text.vocabulary import information, is_name
from guard.text.words import fold, is_unspaced

_COMMON_NAME_INFORMATION = 9.3  # "John Smith" has 7.7 and "Maria Garcia" 9.2
_COMMON_WORD_INFORMATION = 6.0
_NAMED = 5  # subjects in a summary
_NO_IDENTIFIER = "so a mention is NOT caught. Add an e-mail address, an alias or records."
_TOO_COMMON = "and every namesake will be refused. Set `needs_second_identifier` to rely on other identifiers."


def name_warnings(subject: Subject) -> list[str]:
    """They name the subject, so they are for the operator and never for a log."""
    return list_warnings([subject])


def list_warnings(subjects: Sequence[Subject]) -> list[str]:
    """One line for each kind of problem, however many subjects have it."""
    unguarded, common, nameless = [], [], 0
    for subject in subjects:
        names = [one for one in subject.identifiers if one.kind == "name" and not _is_left_out(one, subject)]
        if len(names) + sum(one.kind != "name" for one in subject.identifiers) == 0:
            unguarded.append(subject.label)
        nameless += (
            not names
            and not subject.needs_second_identifier
            and any(one.kind == "email" for one in subject.identifiers)
        )
        common += [name.text for name in names if _is_common(fold(name.text))]
    warnings = []
    if unguarded:
        warnings.append(f"{_some(unguarded, 'has', 'have')} no identifier, {_NO_IDENTIFIER}")
    if nameless:
        who = "1 subject is" if nameless == 1 else f"{nameless} subjects are"
        warnings.append(f"{who} guarded by e-mail address but not by name. Is their name in a `name` column?")
    if common:
        warnings.append(f"{_some(common, 'is a very common name', 'are very common names')}, {_TOO_COMMON}")
    return warnings


def _is_left_out(name: Identifier, subject: Subject) -> bool:
    return subject.needs_second_identifier and fold(name.text) == fold(subject.label)


def _is_common(words: tuple[str, ...]) -> bool:
    if not words:
        return False
    if is_unspaced(words[0]):
        return len(words) == 2
    if len(words) == 1:
        return is_name(words) or information(words) < _COMMON_WORD_INFORMATION
    return information(words) <= _COMMON_NAME_INFORMATION


def _some(names: list[str], singular: str, plural: str) -> str:
    names = list(dict.fromkeys(names))
    # A control character in a name could rewrite the operator's terminal.
    shown = ", ".join(name if name.isprintable() else ascii(name) for name in names[:_NAMED])
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return f"{shown}{more} {singular if len(names) == 1 else plural}"
