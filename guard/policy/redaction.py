"""Taking the sentences with a hit out of a text. The name alone would not do: its sentence is the record."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from guard.policy.decision import Rule
from guard.readings import LISTED, Reading, Span

REDACTED = "[removed]"
# A full stop after a capital is an initial's. A quotation mark beside a colon or a comma is JSON's.
_BOUNDARY = re.compile(r'(?<![A-Z])[.!?]+\s+|[。！？]|\n|\\n|"\s*[:,]\s*"?|\{\s*"|"\s*[}\]]')


def redact(text: str, reading: Reading, rule: Rule) -> str:
    boundaries = [(0, 0), *(match.span() for match in _BOUNDARY.finditer(text)), (len(text), len(text))]
    starts, ends = zip(*boundaries, strict=True)
    kept, position = [], 0
    for first, last in sorted(_hit_spans(reading, rule)):
        start, end = ends[bisect_right(ends, first) - 1], starts[bisect_left(starts, last)]
        if start >= position:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*kept, text[position:]])


def _hit_spans(reading: Reading, rule: Rule) -> Iterator[Span]:
    hits = rule.hits(reading.scores)
    for row in hits.nonzero()[0].tolist():
        if row < reading.word_count:
            first = max(0, row + 1 - max(2, int(reading.scores[row, LISTED])))
            yield reading.spans[first][0], reading.spans[row][1]
        else:
            yield reading.spans[row]
