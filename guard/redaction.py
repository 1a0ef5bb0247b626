"""Taking the sentences with a hit out of a text. The name alone would not do: its sentence is the record."""

import re
from bisect import bisect_left, bisect_right

from guard.readers import LISTED, Reading
from guard.rule import Rule

REDACTED = "[removed]"
# A full stop after a capital is an initial's. A quotation mark beside a colon or a comma is JSON's.
_BOUNDARY = re.compile(r'(?<![A-Z])[.!?]+\s+|[。！？]|\n|\\n|"\s*[:,]\s*"?|\{\s*"|"\s*[}\]]')


def redact(text: str, reading: Reading, rule: Rule) -> str:
    boundaries = [(0, 0), *(match.span() for match in _BOUNDARY.finditer(text)), (len(text), len(text))]
    starts, ends = zip(*boundaries, strict=True)
    kept, position = [], 0
    for last in rule.hits(reading.scores).nonzero()[0].tolist():
        first = max(0, last + 1 - max(2, int(reading.scores[last, LISTED])))
        start = ends[bisect_right(ends, reading.spans[first][0]) - 1]
        end = starts[bisect_left(starts, reading.spans[last][1])]
        if start >= position:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*kept, text[position:]])
