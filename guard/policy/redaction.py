"""Taking a person out of a text: the whole record, row or document with a hit, since all of it is about them."""

from collections.abc import Sequence

from guard.policy.verdict import Hit
from guard.text.record_bounds import Span, is_json, json_records, markup_records, prose_records, table_rows

REDACTED = "[removed]"


def redact(text: str, hits: Sequence[Hit], is_document: bool = True) -> str:
    """JSON, tables and markup stay valid.

    Prose that `is_document`, as a tool's result is, goes whole unless it has parts. A message loses a paragraph.
    """
    spans = [(hit.place.start, hit.place.end) for hit in hits]
    if not spans:
        return text
    if is_json(text):
        return _without_members(text, spans)
    structured = [*markup_records(text), *table_rows(text)]
    removed = [record for record in structured if _touches(record, spans)]
    # A hit in no row, such as one in a caption, is in the prose around them.
    if loose := [span for span in spans if not any(start <= span[0] and span[1] <= end for start, end in removed)]:
        parts = [part for part in prose_records(text, is_document) if _touches(part, loose)]
        return _cut(text, sorted([*((*one, "") for one in removed), *((*one, REDACTED) for one in parts)]))
    return _cut(text, sorted((*one, "") for one in removed))


def _without_members(text: str, spans: Sequence[Span]) -> str:
    lists = json_records(text, spans)
    if lists is None:
        return '{"removed": true}'
    cuts = []
    for members in lists:
        kept = (text[slice(*member)] for member in members if not _touches(member, spans))
        cuts.append((members[0][0], members[-1][1], ", ".join(kept)))
    return _cut(text, cuts)


def _touches(record: Span, spans: Sequence[Span]) -> bool:
    return any(start < record[1] and record[0] < end for start, end in spans)


def _cut(text: str, cuts: Sequence[tuple[int, int, str]]) -> str:
    kept, position = [], 0
    for start, end, instead in cuts:
        if start >= position:
            kept += [text[position:start], instead]
        position = max(position, end)
    return "".join([*kept, text[position:]])
