"""The reply check: a reply, or an event of one, leaves only when all of its text has been released."""

import codecs
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from tokenizers.decoders import DecodeStream

from guard.bundle.loaded import LoadedBundle
from guard.policy.holdback import HoldBack
from guard.policy.verdict import Hit
from guard.text.conversation import Conversation
from serving.errors import Json
from serving.pipeline.scorer import Scorer
from serving.routes.base import Channel, EventText, StreamView

_LEAD_CHARACTERS = 200

_Span = tuple[Channel, int, int]


@dataclass(frozen=True)
class _Held:
    event: Json
    pieces: list[_Span]  # where the text that it adds stands in each channel
    wholes: list[_Span]  # and the complete texts that it carries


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
        for channel in self._texts:
            if channel.group in text.ends or (channel.is_prose and channel.group in moved_on and channel not in fed):
                self._close(channel)
        wholes = []
        for whole in text.wholes:
            # A closing event repeats what was streamed, and that need not be read twice.
            same = [(channel, 0, len(whole)) for channel, streamed in self._texts.items() if streamed.text == whole]
            for span in same or self._feed(Channel(0, ("whole", len(self._texts)), is_shadow=True), whole):
                self._close(span[0])
                wholes.append(span)
        self._held.append(_Held(event, spans, wholes))

    def finish(self) -> None:
        self.is_finished = True
        for channel in self._texts:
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
                twins = (channel, _continued(channel))
                released = min(self._texts[twin].released for twin in twins if twin in self._texts)
                text = self._texts[channel].text[start : min(end, released)]
                if text and (event := view.with_text(held.event, channel, text)):
                    yield event

    def _is_released(self, spans: list[_Span]) -> bool:
        return all(end <= self._texts[channel].released for channel, _, end in spans)

    def _feed(self, channel: Channel, piece: str) -> list[_Span]:
        """A reply that continues its prompt is read both alone and after the prompt's end: either can hide a name."""
        leads = {channel: ""}
        if lead := self._leads.get(channel.group):
            leads[_continued(channel)] = lead[-_LEAD_CHARACTERS:]
        spans = []
        for one, lead in leads.items():
            if one not in self._texts:
                self._texts[one] = HoldBack(self._unread, self._loaded.policy, lead, self._whole_sentences)
            text = self._changed[one] = self._texts[one]
            spans.append((one, len(text.text), len(text.text) + len(piece)))
            text.feed(piece)
        return spans

    def _close(self, channel: Channel) -> None:
        self._texts[channel].close()
        self._changed[channel] = self._texts[channel]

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


def _continued(channel: Channel) -> Channel:
    return replace(channel, path=("continued", *channel.path), is_shadow=True)
