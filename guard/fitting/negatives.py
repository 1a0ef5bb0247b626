"""Other people's names, which the detectors must leave alone."""

from collections import defaultdict
from collections.abc import Iterable

from guard.subjects.identifiers import Identifier, Part
from guard.text import vocabulary


class StrangerNames:
    """Name parts by script: Faker's, and those of the `known` people."""

    def __init__(self, known: Iterable[Identifier]) -> None:
        self._names: dict[str, list[Part]] = defaultdict(list)
        own = {part for one in known for form in one.forms[:1] for part in form}
        for part in sorted({*vocabulary.names("first"), *vocabulary.names("last"), *own}):
            self._names[vocabulary.script(part[0])].append(part)

    def names(self, script: str) -> list[Part]:
        return self._names.get(script) or self._names["LATIN"]
