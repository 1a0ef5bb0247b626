"""Where one record ends and the next begins, in JSON, tables, markup and prose, and what cells each has."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

Span = tuple[int, int]
Cell = tuple[str, str]  # its key, header or tag, and its text as it is written


class Records(NamedTuple):
    """A list of them. Cells are parsed when they are needed, since a long table's would crowd the memory."""

    spans: Sequence[Span]
    cells: Callable[[str], list[Cell]]  # of one's text


_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_JSON_TOKEN = re.compile(r""""((?:[^"\\]++|\\.)*+)"(\s*:)?|[^\s,:\[\]{}"]++""")
_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]*+)(?:\s[^<>]*)?(?<!/)>")
_TEXT_NODE = re.compile(r"<(?:/?([A-Za-z][\w:.-]*+))?[^<>]*+>([^<]++)")
_LAYOUT_TAGS = frozenset(["td", "th", "p", "span", "a", "b", "i", "em", "strong", "dt", "dd"])
_RULE = re.compile(r"^[ \t]*([-=_*])\1{2,}[ \t]*\r?$|\f", re.MULTILINE)
_PARAGRAPH = re.compile(r"\S(?:[^\n]++|\n(?![ \t\r]*\n))*+")
# "Ticket 41", "From:", "## Title" or "[3]": how records that follow each other tend to begin.
_RECORD_OPENING = re.compile(r"#{1,6} |\[?(?=\d+[\].)] )|[A-Za-z][\w -]{0,20}?(?=:| ?#?\d)")
_LINE = re.compile(r".*\n|.+")
_HEADER_WORDS = 4


def is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def json_members(text: str, start: int) -> Iterator[tuple[int, int, int]]:
    """Of the object or list that opens at `start`: where each begins, where its value does, and where it ends."""
    decoder, at = json.JSONDecoder(), start + 1
    while text[first := _skip(text, at)] not in "]}":
        value = _skip(text, decoder.raw_decode(text, first)[1]) if text[start] == "{" else first
        at = decoder.raw_decode(text, value)[1]
        yield first, value, at


def json_cells(member: str) -> list[Cell]:
    """A value's key is the latest one before it, or else its place. The key of a whole member is a cell too."""
    cells, key = list[Cell](), ""
    for token in _JSON_TOKEN.finditer(member):
        if token[2] and token.start():
            key = token[1]
        else:
            cells.append((key or str(len(cells)), token[0] if token[1] is None else token[1]))
    return cells


def prose_cells(text: str) -> list[Cell]:
    return [("", text)]


def _skip(text: str, at: int) -> int:
    return _BETWEEN_VALUES.match(text, at).end()  # type: ignore[union-attr]


def markup_lists(text: str, only_tables: bool) -> Iterator[Records]:
    """The outermost elements that have a sibling of their kind, or the rows of the outermost tables."""
    opened: list[tuple[str, int, list[tuple[str, Span]]]] = [("", 0, [])]
    found: list[tuple[str, list[Span]]] = []
    for tag in _TAG.finditer(text):
        if not tag[1]:
            opened.append((tag[2].lower(), tag.start(), []))
        elif any(name == tag[2].lower() for name, _, _ in opened[-8:]):
            while (element := opened.pop())[0] != tag[2].lower():  # <br> and its like are never closed
                opened[-1][2].extend(element[2])
            if element[0] in ("thead", "tbody"):
                opened[-1][2].extend(element[2])
                continue
            found += _repeated(element[2])
            opened[-1][2].append((element[0], (element[1], tag.end())))
    found += _repeated([child for _, _, children in opened for child in children])
    until = 0
    for name, spans in sorted(found, key=lambda one: one[1]):
        if spans[0][0] >= until and (name == "tr" or not only_tables):
            until = spans[-1][1]
            yield _under_header(text, spans, _row_of_markup) if name == "tr" else Records(spans, _text_nodes)


def _text_nodes(element: str) -> list[Cell]:
    return [node for node in _TEXT_NODE.findall(element) if not node[1].isspace()]


def _row_of_markup(row: str) -> list[str]:
    return [text for _, text in _text_nodes(row)]


def _repeated(children: Sequence[tuple[str, Span]]) -> list[tuple[str, list[Span]]]:
    kinds = defaultdict(list)
    for name, span in children:
        kinds[name].append(span)
    return [(name, spans) for name, spans in kinds.items() if len(spans) > 1 and name not in _LAYOUT_TAGS]


def tables(text: str) -> Iterator[Records]:
    """Lines of JSON, and rows of delimited or Markdown tables, each with its line break."""
    if rows := [line.span() for line in re.finditer(r"(?m)^\{.*\n?", text) if is_json(line[0])]:
        yield Records(rows, json_cells)
    for delimiter in (one for one in "\t|;," if one in text and not rows):
        split = partial(_row_of_text, delimiter)
        for width, run in groupby(_delimited_rows(text, delimiter), key=itemgetter(0)):
            spans = [span for _, span in run]
            if width > 1 and len(spans) > 1 and _is_table(split(text[slice(*spans[0])]), delimiter):
                yield _under_header(text, spans, split)


def _delimited_rows(text: str, delimiter: str) -> Iterator[tuple[int, Span]]:
    """Each with its number of cells."""
    start = end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text):
            end = line.end()
            yield line[0]

    with suppress(csv.Error):
        for cells in csv.reader(lines(), delimiter=delimiter):
            yield len(cells), (start, end)
            start = end


def _row_of_text(delimiter: str, row: str) -> list[str]:
    return next(csv.reader(_LINE.findall(row), delimiter=delimiter), [])


def _under_header(text: str, spans: Sequence[Span], split: Callable[[str], Iterable[str]]) -> Records:
    """The first row may also be a record, so it is one of them."""
    headers = [cell.strip() for cell in split(text[slice(*spans[0])])]
    return Records(spans, lambda row: list(zip(headers, split(row), strict=False)))


def _is_table(first_row: Sequence[str], delimiter: str) -> bool:
    """Prose puts a space after a comma, and says more than a header does."""
    is_tight = delimiter in "\t|" or not any(cell.startswith(" ") for cell in first_row[1:])
    return is_tight or all(len(cell.split()) <= _HEADER_WORDS and cell.strip()[-1:].isalnum() for cell in first_row)


def prose_parts(text: str) -> tuple[list[Span], int]:
    """Parts between rules, or that begin alike, and where the first begins. What stands before it is about them all."""
    if rules := [rule.span() for rule in _RULE.finditer(text)]:
        return [_part(text, start, end) for (_, start), (end, _) in pairwise([(0, 0), *rules, (len(text), 0)])], 0
    found = paragraphs(text)
    openings = [opening[0] if (opening := _RECORD_OPENING.match(text, one[0])) else None for one in found]
    repeated = next((one for one, count in Counter(openings).items() if one is not None and count > 1), None)
    starts = [one[0] for one, its in zip(found, openings, strict=True) if its == repeated and its is not None]
    return [_part(text, *part) for part in pairwise([*starts, len(text)])], starts[0] if starts else len(text)


def paragraphs(text: str) -> list[Span]:
    return [_part(text, *paragraph.span()) for paragraph in _PARAGRAPH.finditer(text)]


def _part(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())
