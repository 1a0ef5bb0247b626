"""Taking the sentences with a hit out of a text. The name alone would not do: its sentence is the record."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from guard.policy.verdict import Hit

REDACTED = "[removed]"
# A full stop after a capital is an initial's. A quotation mark beside a colon or a comma is JSON's.
_BOUNDARY = re.compile(r'(?<![A-Z])[.!?]+\s+|[。！？]|\n|\\n|"\s*[:,]\s*"?|\{\s*"|"\s*[}\]]')


def redact(text: str, hits: Sequence[Hit]) -> str:
    boundaries = [(0, 0), *(match.span() for match in _BOUNDARY.finditer(text)), (len(text), len(text))]
    starts, ends = zip(*boundaries, strict=True)
    kept, position = [], 0
    for first, last in sorted((hit.place.start, hit.place.end) for hit in hits):
        start, end = ends[bisect_right(ends, first) - 1], starts[bisect_left(starts, last)]
        if start >= position:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*kept, text[position:]])
