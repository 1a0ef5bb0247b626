"""Taking a person out of a text. One of a list of like records goes alone, and anything else goes whole."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, compress, pairwise

from guard.policy.mentions import Mentions
from guard.policy.sentence_hold import ends_a_sentence
from guard.policy.verdict import Hit
from guard.text import record_bounds as bounds
from guard.text.record_bounds import Records
from probes.datasets.header_names import words_in

REDACTED, _REDACTED_JSON = "[removed]", '{"removed": true}'
# What an API says of its own reply. Any other key beside a list may be about the person in it.
_ENVELOPE_WORDS = frozenset(
    "api code columns count cursor done elapsed error errors etag fields found has id incomplete items kind last "  # noqa: SIM905
    "limit link links max meta metadata more ms next num object offset ok out page pages pagination paging per prev "
    "previous query records request result results returned row rows score self shards size sort source start status "
    "success table timed token took total truncated type url version warnings".split()
)
_DEEPEST = 16

_Cut = tuple[int, int, str]


def redact(text: str, hits: Sequence[Hit], is_document: bool = True) -> str:
    """JSON, tables and markup stay valid.

    Prose that `is_document`, as a tool's result is, goes whole unless it has parts. A message loses paragraphs.
    """
    if not hits:
        return text
    mentions = Mentions(text, ((hit.place.start, hit.place.end) for hit in hits))
    if bounds.is_json(text):
        cuts = _from_json(mentions, len(text) - len(text.lstrip()), 0)
        return _REDACTED_JSON if cuts is None else _cut(text, cuts)
    for lists in (bounds.markup_lists(text, False), bounds.markup_lists(text, True), bounds.tables(text)):
        if (cuts := _from_lists(mentions, lists)) is not None:
            return _cut(text, cuts)
    return _cut(text, _from_prose(mentions) if is_document else _from_message(mentions))


def redact_parts(texts: Sequence[str], hits: Sequence[Sequence[Hit]], is_document: bool) -> list[str]:
    """For the text blocks of one message. Where a block goes whole, they are a list of records too."""
    redacted = [redact(text, own, is_document) for text, own in zip(texts, hits, strict=True)]
    gone = [at for at, text in enumerate(redacted) if hits[at] and text.strip() in (REDACTED, _REDACTED_JSON)]
    if not gone or len(texts) == 1:
        return redacted
    joined, starts = "".join(texts), [0, *accumulate(map(len, texts))]
    spans = ((starts[at] + hit.place.start, starts[at] + hit.place.end) for at in gone for hit in hits[at])
    blocks = Records(list(pairwise(starts)), _cells_of_block)
    about = Mentions(joined, spans).about_the_person(blocks) or [True] * len(texts)
    return [REDACTED if about[at] and at not in gone else text for at, text in enumerate(redacted)]


def _cells_of_block(block: str) -> list[bounds.Cell]:
    return bounds.json_cells(block) if bounds.is_json(block) else bounds.prose_cells(block)


def _from_json(mentions: Mentions, start: int, depth: int) -> list[_Cut] | None:
    """None if the value at `start` is one record."""
    text = mentions.text
    if text[start] not in "[{" or depth > _DEEPEST:
        return None
    places = list(bounds.json_members(text, start))
    if text[start] == "[" or (len(places) > 1 and all(text[value] == "{" for _, value, _ in places)):
        spans = [(first, end) for first, _, end in places]
        keys = (frozenset(key for key, _ in bounds.json_cells(text[first:end])) for first, end in spans)
        if text[start] == "[" or len(set(keys)) == 1:
            if not spans or (about := mentions.about_the_person(Records(spans, bounds.json_cells))) is None:
                return None
            kept = (text[first:end] for (first, end), is_gone in zip(spans, about, strict=True) if not is_gone)
            return [(spans[0][0], spans[-1][1], ", ".join(kept))]
    cuts = []
    for first, value, end in places:
        if not (inside := mentions.between(first, end)):
            if not _ENVELOPE_WORDS.issuperset(words_in(text[first:value]) or [""]):
                return None
        elif inside[0][0] < value or (inner := _from_json(mentions, value, depth + 1)) is None:
            return None
        else:
            cuts += inner
    return cuts or None


def _from_lists(mentions: Mentions, lists: Iterable[Records]) -> list[_Cut] | None:
    """None unless every hit is in one of like records, and the text around the lists is not about the person."""
    cuts, listed = list[_Cut](), list[_Cut]()
    for records in lists:
        listed.append((start := records.spans[0][0], end := records.spans[-1][1], " "))
        if mentions.between(start, end):
            cuts += [(*span, "") for span in compress(records.spans, mentions.about_the_person(records) or ())]
    removed = Mentions(mentions.text, (cut[:2] for cut in cuts))
    if not all(removed.between(start, start + 1) and removed.between(end - 1, end) for start, end in mentions.spans):
        return None
    return None if mentions.describes_them(_cut(mentions.text, listed)) else cuts


def _from_prose(mentions: Mentions) -> list[_Cut]:
    parts, first = bounds.prose_parts(mentions.text)
    about = None if mentions.between(0, first) else mentions.about_the_person(Records(parts, bounds.prose_cells))
    if about is None or mentions.describes_them(mentions.text[:first]) or _opens_as_a_page(mentions):
        return [(0, len(mentions.text), REDACTED)]
    return [(*part, REDACTED) for part in compress(parts, about)]


def _opens_as_a_page(mentions: Mentions) -> bool:
    """Under a title with the name, and with no other title of its kind."""
    title = next((line for line in mentions.text[:1000].split("\n") if any(map(str.isalnum, line))), "")
    start, mark = mentions.text.index(title), title.partition(" ")[0]
    is_named = mentions.is_title(start, start + len(title))
    return is_named and f"\n{mark} " not in mentions.text[start:]


def _from_message(mentions: Mentions) -> list[_Cut]:
    parts, first = bounds.prose_parts(mentions.text)
    if parts and not mentions.between(0, first):
        return _from_prose(mentions)
    cuts: list[_Cut] = []
    for start, end in bounds.paragraphs(mentions.text):
        lines = mentions.text[start:end]
        is_heading = lines.endswith(":") or ("\n" not in lines and not ends_a_sentence(lines))
        if mentions.is_title(start, end) or (mentions.between(start, end) and is_heading):
            return [*cuts, (start, len(mentions.text), REDACTED)]
        if mentions.between(start, end) or mentions.describes_them(lines):
            cuts.append((start, end, REDACTED))
    return cuts


def _cut(text: str, cuts: Sequence[_Cut]) -> str:
    kept, position = [], 0
    for start, end, instead in sorted(cuts):
        if start >= position:
            kept += [text[position:start], instead]
        position = max(position, end)
    return "".join(chain(kept, [text[position:]]))
