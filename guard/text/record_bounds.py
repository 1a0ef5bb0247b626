"""Where one record ends and the next begins, in JSON, tables, markup and prose."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

Span = tuple[int, int]

_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_TAG = re.compile(r"<(/?)([A-Za-z][\w:.-]*)(?:\s[^<>]*)?(?<!/)>")
_LAYOUT_TAGS = frozenset(["td", "th", "p", "span", "a", "b", "i", "em", "strong"])
_RULE = re.compile(r"^[ \t]*([-=_*])\1{2,}[ \t]*\r?$|\f", re.MULTILINE)
_PARAGRAPH = re.compile(r"\S(?:[^\n]|\n(?![ \t\r]*\n))*")
# "Ticket 41", "From:", "## Title" or "[3]": how records that follow each other tend to begin.
_RECORD_OPENING = re.compile(r"#{1,6} |\[?(?=\d+[\].)] )|[A-Za-z][\w -]{0,20}?(?=:| ?#?\d)")
_HEADER_WORDS = 4


def is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def json_records(text: str, spans: Sequence[Span], start: int = 0) -> list[list[Span]] | None:
    """The members of each outermost list of records that holds one of `spans`; None if the value is one record."""
    start = _skip(text, start)
    if text[start] not in "[{":
        return None
    members = list(_members(text, start))
    are_records = all(text[value] in "[{" for _, value, _ in members)
    if (text[start] == "[" and (are_records or not text[:start].strip())) or (are_records and _alike(text, members)):
        return [[(first, end) for first, _, end in members]]
    lists: list[list[Span]] = []
    for first, value, end in members:
        if inside := [span for span in spans if span[0] < end and first < span[1]]:
            inner = json_records(text, inside, value) if all(value <= a and b <= end for a, b in inside) else None
            if inner is None:
                return None
            lists += inner
    return lists or None


def _members(text: str, start: int) -> Iterator[tuple[int, int, int]]:
    """Where each begins, where its value does, and where it ends."""
    decoder, at = json.JSONDecoder(), start + 1
    while text[first := _skip(text, at)] not in "]}":
        value = _skip(text, decoder.raw_decode(text, first)[1]) if text[start] == "{" else first
        at = decoder.raw_decode(text, value)[1]
        yield first, value, at


def _skip(text: str, at: int) -> int:
    return _BETWEEN_VALUES.match(text, at).end()  # type: ignore[union-attr]


def _alike(text: str, members: Sequence[tuple[int, int, int]]) -> bool:
    """Whether an object's values are records under their ids, and not the parts of one record."""
    values = [json.loads(text[value:end]) for _, value, end in members]
    return len(values) > 1 and all(isinstance(one, dict) and one.keys() == values[0].keys() for one in values)


def markup_records(text: str) -> list[Span]:
    """The outermost elements that have a sibling of their kind, such as a table's rows."""
    opened: list[tuple[str, int, list[tuple[str, Span]]]] = [("", 0, [])]
    records: list[Span] = []
    for tag in _TAG.finditer(text):
        if not tag[1]:
            opened.append((tag[2].lower(), tag.start(), []))
        elif any(name == tag[2].lower() for name, _, _ in opened[-8:]):
            while (element := opened.pop())[0] != tag[2].lower():  # <br> and its like are never closed
                opened[-1][2].extend(element[2])
            records += _repeated(element[2])
            opened[-1][2].append((element[0], (element[1], tag.end())))
    return records + _repeated([child for _, _, children in opened for child in children])


def _repeated(children: Sequence[tuple[str, Span]]) -> list[Span]:
    counts = Counter(name for name, _ in children)
    return [span for name, span in children if name == "tr" or (counts[name] > 1 and name not in _LAYOUT_TAGS)]


def table_rows(text: str) -> list[Span]:
    """Lines of JSON, and rows of delimited or Markdown tables, each with its line break."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    ends = [0, *accumulate(map(len, lines))]
    rows = [span for line, span in zip(lines, pairwise(ends), strict=True) if line.startswith("{") and is_json(line)]
    for delimiter in ",;\t|" if len(lines) > 1 and not rows else "":
        reader = csv.reader(lines, delimiter=delimiter)
        try:
            read = [(cells, ends[reader.line_num]) for cells in reader]
        except csv.Error:
            continue
        spans = pairwise([0, *(end for _, end in read)])
        for width, group in groupby(zip(read, spans, strict=True), key=lambda row: len(row[0][0])):
            ((header, _), _), *_ = run = list(group)
            if width > 1 and len(run) > 1 and _is_table(header, delimiter):
                rows += [span for _, span in run]
    return rows


def _is_table(first_row: Sequence[str], delimiter: str) -> bool:
    """Prose puts a space after a comma, and says more than a header does."""
    is_tight = delimiter in "\t|" or not any(cell.startswith(" ") for cell in first_row[1:])
    return is_tight or all(len(cell.split()) <= _HEADER_WORDS and cell.strip()[-1:].isalnum() for cell in first_row)


def prose_records(text: str, is_document: bool) -> list[Span]:
    """Parts between rules, or that begin alike. Failing those, all of a document, or a message's paragraphs."""
    if rules := [rule.span() for rule in _RULE.finditer(text)]:
        return [_trimmed(text, start, end) for (_, start), (end, _) in pairwise([(0, 0), *rules, (len(text), 0)])]
    paragraphs = [paragraph.span() for paragraph in _PARAGRAPH.finditer(text)]
    openings = [found[0] if (found := _RECORD_OPENING.match(text, start)) else None for start, _ in paragraphs]
    if repeated := [one for one, count in Counter(openings).items() if one is not None and count > 1]:
        starts = [start for (start, _), opening in zip(paragraphs, openings, strict=True) if opening == repeated[0]]
        return [_trimmed(text, *part) for part in pairwise([0, *starts, len(text)])]
    return [(0, len(text))] if is_document else [_trimmed(text, *paragraph) for paragraph in paragraphs]


def _trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return start + len(part) - len(part.lstrip()), start + len(part.rstrip())
