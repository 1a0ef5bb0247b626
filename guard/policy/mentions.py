"""Which members of a list of records are about a person with a hit. In doubt, they are."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, islice

import regex

from guard.text.record_bounds import Cell, Records, Span, prose_cells
from probes.datasets.cells import looks_like_name
from probes.datasets.column_roles import IDENTIFIERS, NAMES
from probes.datasets.header_names import known_role, likely_role
from probes.datasets.known_names import usual_role

# Wording that goes on about someone who was named elsewhere. Model-written.
_DESCRIBES = re.compile(
    r"(?i)\b(?:s?he|hers?|his|him|(?:the|this) (?:patient|customer|person|employee|client)\b(?!s))\b"
    r"|\b(?:born|(?:date of )?birth\w*|dob|aged?|address|phone|e-?mail|salary|diagnos\w+|occupation|job|lives|works)"
    r"\W{0,4}?(?::|\d|\b(?:in|at|as|on|with)\b)"
)
_FULL_NAME = regex.compile(r"\b(\p{Lu}\p{Ll}++) \p{Lu}\p{Ll}")
_LONE_NAME = regex.compile(r"\b(?<!\p{Lu}\p{Ll}{2,30} )\p{Lu}\p{Ll}++(?=['’]s| \p{Ll})")
_WORDS_BESIDE_A_TITLE = 2
_SAMPLE = 200


class Mentions:
    """The hits in one text."""

    def __init__(self, text: str, spans: Iterable[Span]) -> None:
        self.text, self.spans = text, sorted(spans)
        self._starts, self._ends = [one[0] for one in self.spans], list(accumulate((one[1] for one in self.spans), max))

    @cached_property
    def _name_parts(self) -> set[str]:
        names = map(str.split, {self.text[start:end] for start, end in self.spans})
        return {word for words in names if len(words) <= 4 for word in words}

    def between(self, start: int, end: int) -> list[Span]:
        return self.spans[bisect_right(self._ends, start) : bisect_left(self._starts, end)]

    def about_the_person(self, records: Records) -> list[bool] | None:
        """For each of them. None if they are no like records, but the parts of one."""
        text, (spans, cells) = self.text, records
        hits = [next(iter(self.between(*span)), None) for span in spans]
        unnamed = (span for span, hit in zip(spans, hits, strict=True) if not hit)
        others = [cells(text[start:end]) for start, end in islice(unnamed, _SAMPLE)]
        columns: dict[str, bool] = {}  # where someone's name stands alone: whether the others have a person there too
        for (start, end), hit in zip(spans, hits, strict=True):
            mention, own = (text[slice(*hit)], cells(text[start:end])) if hit else ("", [])
            if (key := _key_of_bare(mention, own)) is not None and key not in columns:
                columns[key] = _holds_people(key, mention, own, others)
        if not all(columns.values()):
            return None
        pairs = zip(spans, hits, strict=True)
        return [bool(hit) or self._refers_to_them(cells(text[start:end]), columns) for (start, end), hit in pairs]

    def is_title(self, start: int, end: int) -> bool:
        """Whether it holds little besides the name, so that what follows it is about the person."""
        hits, cells = self.between(start, end), prose_cells(self.text[start:end])
        return bool(hits) and _key_of_bare(self.text[slice(*hits[0])], cells) is not None

    def describes_them(self, text: str) -> bool:
        if any(name in self._name_parts for name in _LONE_NAME.findall(text)):
            return True
        found = _DESCRIBES.search(text)
        before = _FULL_NAME.findall(text, 0, found.start()) if found else ()
        return bool(found) and not any(usual_role(given) == "first" for given in before)

    def _refers_to_them(self, cells: Sequence[Cell], columns: Collection[str]) -> bool:
        joined = " \n".join(text for _, text in cells)
        if not columns:
            return self.describes_them(joined)
        has_own_person = any(key in columns and text.strip() not in ("", "null") for key, text in cells)
        return not has_own_person or not self._name_parts.isdisjoint(_LONE_NAME.findall(joined))


def _key_of_bare(mention: str, cells: Sequence[Cell]) -> str | None:
    """Of the cell that holds the mention and little else. None where it stands in running text."""
    for key, text in cells:
        if mention in text:
            beside = re.findall(r"\w+", text.replace(mention, " ", 1)[:200])
            return (
                key if len(beside) <= _WORDS_BESIDE_A_TITLE and not (len(beside) > 1 and text[-1].islower()) else None
            )
    return next((key for key, text in cells if len(text.strip()) > 1 and text.strip() in mention), None)


def _holds_people(key: str, mention: str, own: Sequence[Cell], others: Sequence[Sequence[Cell]]) -> bool:
    # In "Name | Oda Velm" the label stands beside the value, and the other rows have other labels.
    labels = {cell for cell in own if _is_for_people(cell[1].strip(" *:"))}
    if labels - {cell for other in others for cell in other}:
        return False
    if _is_for_people(key):
        return True
    values = [next((text.strip() for its, text in other if its == key), "") for other in others]
    values = [value for value in values if value != key and value.strip("-: ")]  # a header, and the rule under it
    alike = sum(_is_like(mention, value) for value in values)
    # Where members have only that cell, a place or a job can pass for a name.
    return alike == len(others) if len(own) == 1 else 2 * alike > len(values) or not others


def _is_for_people(label: str) -> bool:
    return len(label) < 40 and (known_role(label) or likely_role(label)) in (*NAMES[1:], *IDENTIFIERS)


def _is_like(mention: str, value: str) -> bool:
    if "@" in mention:
        return "@" in value
    if any(map(str.isdigit, mention)):
        return sum(map(str.isdigit, value)) >= 5 and abs(len(value) - len(mention)) <= 3
    return looks_like_name(value, min(2, len(mention.split()))) and "first" in map(usual_role, value.split())
