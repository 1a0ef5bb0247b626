"""The reply check: a reply, or an event of one, leaves only when all of its text has been released."""

import codecs
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from tokenizers.decoders import DecodeStream

from guard.bundle.loaded import LoadedBundle
from guard.policy.holdback import HoldBack
from guard.policy.verdict import Hit
from guard.text.conversation import Conversation
from serving.errors import ApiError, Json
from serving.pipeline.scorer import Scorer
from serving.routes.base import EDGE_CHARACTERS, Channel, EventText, StreamView, joints

_GAP = re.compile(r"\s")

_Span = tuple[Channel, int, int]


@dataclass(frozen=True)
class _Held:
    event: Json
    pieces: list[_Span]  # where the text that it adds stands in each channel
    wholes: list[_Span]  # and the complete texts that it carries


@dataclass(frozen=True)
class _Overlap:
    """Text of one channel that another reads too, beside other text. Both must release it."""

    reader: Channel
    start: int
    start_in_reader: int
    length: int | None = None  # None while both grow


class ReplyCheck:
    def __init__(
        self,
        scorer: Scorer,
        loaded: LoadedBundle,
        conversation: Conversation,
        leads: Sequence[str],
        whole_sentences: bool,
    ) -> None:
        self._scorer, self._loaded, self._whole_sentences = scorer, loaded, whole_sentences
        self._leads: dict[Hashable, str] = dict(enumerate(leads))
        self._unread = loaded.scan(conversation, "reply", "reply", scorer.caches(loaded))  # each text gets a fork
        self.is_finished = False
        self._texts: dict[Channel, HoldBack] = {}
        self._decoders: dict[Channel, Callable[..., str]] = {}
        self._held: deque[_Held] = deque()
        self._changed: dict[Channel, HoldBack] = {}
        self._overlaps: dict[Channel, list[_Overlap]] = defaultdict(list)
        self._far_enough: set[Channel] = set()
        self._open: dict[Channel, None] = {}

    @property
    def is_cut(self) -> bool:
        return any(text.is_cut for text in self._texts.values())

    @property
    def hits(self) -> list[Hit]:
        return [hit for text in self._texts.values() for hit in text.hits]

    def add(self, event: Json, text: EventText) -> None:
        spans = [span for channel, piece in text.pieces for span in self._feed(channel, self._decoded(channel, piece))]
        fed = {channel for channel, _, _ in spans}
        moved_on = {channel.group for channel in fed if not channel.is_shadow}
        for channel in list(self._open):
            if channel.group in text.ends or (channel.is_prose and channel.group in moved_on and channel not in fed):
                self._close(channel)
        wholes = []
        for whole in text.wholes:
            # A closing event repeats what was streamed, and that need not be read twice.
            same = [(channel, 0, len(whole)) for channel, streamed in self._texts.items() if streamed.text == whole]
            for span in same or self._feed(Channel(0, ("whole", len(self._texts)), is_shadow=True), whole):
                if not span[0].is_prose:  # whose end may yet join the start of the next text
                    self._close(span[0])
                wholes.append(span)
        self._held.append(_Held(event, spans, wholes))

    def add_complaint(self, error: ApiError) -> None:
        """An engine's 4xx is passed on in its own words, and one about a tool call can quote what was generated."""
        self.add({}, EventText(wholes=["\n".join(filter(None, [error.message, error.param, error.code]))]))
        self.finish()

    def finish(self) -> None:
        self.is_finished = True
        for channel in list(self._open):
            self._close(channel)

    async def score(self) -> None:
        changed, self._changed = list(self._changed.values()), {}
        await self._scorer.run([step for text in changed for step in text.pending()])
        for text in changed:
            text.advance()

    def released(self) -> Iterator[Json]:
        while self._held and self._is_released([*self._held[0].pieces, *self._held[0].wholes]):
            yield self._held.popleft().event

    def released_parts(self, view: StreamView) -> Iterator[Json]:
        """After a cut: the released text of events that are held, without their log-probabilities or token ids."""
        for held in self._held:
            written = [span for span in held.pieces if not span[0].is_shadow]
            if not written:
                return
            for channel, start, end in written:
                text = self._texts[channel].text[start : min(end, self._released(channel))]
                if text and (event := view.with_text(held.event, channel, text)):
                    yield event

    def _is_released(self, spans: list[_Span]) -> bool:
        return all(end <= self._released(channel) for channel, _, end in spans)

    def _released(self, channel: Channel) -> int:
        limits = [self._texts[channel].released]
        for overlap in self._overlaps[channel]:
            reader = self._texts[overlap.reader]
            agreed = max(0, reader.released - overlap.start_in_reader)
            if agreed < (overlap.length or len(reader.text) - overlap.start_in_reader):
                limits.append(overlap.start + agreed)
        return min(limits)

    def _feed(self, channel: Channel, piece: str) -> list[_Span]:
        """A text that follows another is read both alone and after the other's end: either reading can hide a name."""
        if channel not in self._texts:
            self._begin(channel)
            if lead := self._leads.get(channel.group):
                self._overlaps[channel].append(_Overlap(self._begin_reader(lead[-EDGE_CHARACTERS:]), 0, 0))
        if channel.is_prose and channel not in self._open:
            self._join_to_earlier_prose(channel, piece)
        start = len(self._texts[channel].text)
        self._append(channel, piece)
        for overlap in self._overlaps[channel]:
            # A name reaches only so far past a joint, so the rest is read once.
            if overlap.length is None and overlap.reader not in self._far_enough:
                gap = (
                    _GAP.search(piece, max(0, overlap.start + EDGE_CHARACTERS - start))
                    if overlap.start_in_reader
                    else None
                )
                self._append(overlap.reader, piece[: gap.end()] if gap else piece)
                if gap:
                    self._far_enough.add(overlap.reader)
                    self._close(overlap.reader)
        return [(channel, start, start + len(piece))]

    def _join_to_earlier_prose(self, channel: Channel, piece: str) -> None:
        for earlier in [one for one in self._open if one.is_prose and one.group == channel.group]:
            text = self._texts[earlier].text
            edge = text[-EDGE_CHARACTERS:]
            for joint in joints(edge, piece):
                self._append(reader := self._begin_reader(), edge + joint)
                self._overlaps[earlier].append(_Overlap(reader, len(text) - len(edge), 0, len(edge)))
                self._overlaps[channel].append(_Overlap(reader, len(self._texts[channel].text), len(edge + joint)))

    def _begin(self, channel: Channel, lead: str = "") -> Channel:
        self._texts[channel] = HoldBack(self._unread, self._loaded.policy, lead, self._whole_sentences)
        return channel

    def _begin_reader(self, lead: str = "") -> Channel:
        return self._begin(Channel("overlap", (len(self._texts),), is_shadow=True), lead)

    def _append(self, channel: Channel, piece: str) -> None:
        self._texts[channel].feed(piece)
        self._changed[channel], self._open[channel] = self._texts[channel], None

    def _close(self, channel: Channel) -> None:
        self._open.pop(channel, None)
        for one in [channel, *(overlap.reader for overlap in self._overlaps[channel] if overlap.length is None)]:
            self._texts[one].close()
            self._changed[one] = self._texts[one]

    def _decoded(self, channel: Channel, piece: str | bytes | list[int]) -> str:
        """A character can be spread over several tokens, so each channel keeps its own decoder."""
        if isinstance(piece, str):
            return piece
        if channel not in self._decoders:
            self._decoders[channel] = self._new_decoder(piece)
        return self._decoders[channel](piece)

    def _new_decoder(self, piece: bytes | list[int]) -> Callable[..., str]:
        if isinstance(piece, bytes):
            return codecs.getincrementaldecoder("utf-8")("replace").decode
        stream, tokenizer = DecodeStream(skip_special_tokens=True), self._loaded.tokenizer
        return lambda ids: "".join(stream.step(tokenizer, token) or "" for token in ids)
