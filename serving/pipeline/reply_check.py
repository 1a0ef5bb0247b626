"""The reply check: a reply, or an event of one, leaves only when every reading of its text has released it."""

import codecs
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from tokenizers.decoders import DecodeStream

from guard.detectors.holdback import HoldBack
from guard.loaded import LoadedBundle
from guard.policy.sentence_hold import MOST_HELD_WORDS, WORD, ends_a_sentence
from guard.policy.verdict import Hit
from guard.text.conversation import Conversation
from serving.errors import ApiError, Json
from serving.pipeline.joined_text import JoinedText
from serving.pipeline.scorer import Scorer
from serving.routes.base import Channel, EventText, StreamView

_Reading = HoldBack | JoinedText


@dataclass
class _Piece:
    channel: Channel | None  # None for a complete text
    text: str
    starts: list[tuple[_Reading, int]]
    sent: int = 0

    @property
    def released(self) -> int:
        return min(len(self.text), *(reading.released - start for reading, start in self.starts))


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
        self.is_finished = self.is_cut = False
        self._readers: list[HoldBack] = []
        self._texts: dict[Channel, HoldBack] = {}
        self._wholes: dict[str, HoldBack] = {}
        self._joined: dict[Hashable, JoinedText] = {}
        self._decoders: dict[Channel, Callable[..., str]] = {}
        self._held: deque[tuple[Json, list[_Piece]]] = deque()
        self._changed: dict[HoldBack, None] = {}
        self._growing: dict[Hashable, dict[HoldBack, bool]] = defaultdict(dict)  # by group: whether it is reasoning
        self._paused: dict[HoldBack, int] = {}  # with the count of words at which it is taken to have ended
        self._words = 0

    @property
    def hits(self) -> list[Hit]:
        return [hit for reader in self._readers for hit in reader.hits]

    def add(self, event: Json, text: EventText) -> None:
        pieces: list[_Piece] = []
        fed: dict[Hashable, dict[HoldBack, bool]] = defaultdict(dict)
        for channel, encoded in text.pieces:
            piece = self._decoded(channel, encoded)
            is_copy = bool(pieces) and pieces[-1].text == piece and pieces[-1].channel != channel
            pieces.append(self._feed(channel, piece, fed[channel.group], is_copy))
        self._words += max((len(WORD.findall(one.text)) for one in pieces), default=0) if self._paused else 0
        for group, readers in fed.items():
            self._pause(group, besides=readers)
        for group in text.ends:
            self._pause(group, besides={})
        for reader in [one for one, until in self._paused.items() if until <= self._words]:
            self._close(reader)
        self._held.append((event, pieces + list(map(self._whole, text.wholes))))

    def add_complaint(self, error: ApiError) -> None:
        """An engine's 4xx is passed on in its own words, and one about a tool call can quote what was generated."""
        self.add({}, EventText(wholes=["\n".join(filter(None, [error.message, error.param, error.code]))]))
        self.finish()

    def finish(self) -> None:
        self.is_finished = True
        for reader in self._readers:
            self._close(reader)

    async def score(self) -> None:
        changed, self._changed = self._changed, {}
        await self._scorer.run([step for reader in changed for step in reader.pending()])
        for reader in changed:
            reader.advance()
            self.is_cut |= reader.is_cut

    def released(self, view: StreamView) -> Iterator[Json]:
        """Whole events, and then the released text of the next, without log-probabilities or token ids."""
        while self._held and all(one.released == len(one.text) for one in self._held[0][1]):
            yield self._held.popleft()[0]
        if self.is_cut:
            yield from self._last_parts(view)
        elif self._held and self._whole_sentences and len(pieces := self._held[0][1]) == 1:
            yield from self._part_of(self._held[0][0], pieces[0], view)

    def _last_parts(self, view: StreamView) -> Iterator[Json]:
        for event, pieces in self._held:
            if not (written := [one for one in pieces if one.channel and not one.channel.is_shadow]):
                return
            for piece in written:
                yield from self._part_of(event, piece, view)

    def _part_of(self, event: Json, piece: _Piece, view: StreamView) -> Iterator[Json]:
        text = piece.text[piece.sent : max(0, piece.released)]
        if (
            piece.channel
            and (text if self.is_cut else text.strip())
            and (part := view.split(event, piece.channel, text))
        ):
            piece.sent += len(text)
            yield part

    def _feed(self, channel: Channel, piece: str, fed: dict[HoldBack, bool], is_copy: bool) -> _Piece:
        """Each text is read alone, and where it meets another also with that one: either reading can hide a name."""
        if channel not in self._texts:
            self._texts[channel] = self._begin()
        starts: list[tuple[_Reading, int]] = [(own := self._texts[channel], len(own.text))]
        own.feed(piece)
        fed[own] = channel.is_reasoning
        for joined, source in self._joined_texts(channel, is_copy) if piece else ():
            before = joined.reader
            starts.append((joined, joined.feed(source, piece)))
            self._changed |= dict.fromkeys([before] if before else [])
            fed |= dict.fromkeys([joined.reader] if joined.reader else [], False)
        self._changed |= dict.fromkeys(fed)
        return _Piece(channel, piece, starts)

    def _joined_texts(self, channel: Channel, is_copy: bool) -> Iterator[tuple[JoinedText, Hashable]]:
        """Its own parts with spaces between them, the prompt that it continues, and all prose of its group."""
        wanted: list[tuple[Hashable, bool, Hashable]] = [] if channel.part is None else [(channel, True, channel.part)]
        lead = self._leads.get(channel.group, "")
        wanted += [(channel, False, "reply")] if lead else []
        if channel.is_prose and not is_copy:  # some servers give reasoning under two keys
            wanted += [(channel.group, False, channel), (channel.group, True, (channel, channel.part))]
        for scope, is_spaced, source in wanted:
            if (joined := self._joined.get((scope, is_spaced))) is None:
                joined = JoinedText(self._begin, is_spaced, lead if source == "reply" else "")
                self._joined[scope, is_spaced] = joined
            yield joined, source

    def _whole(self, text: str) -> _Piece:
        """A closing event repeats what was streamed, and that need not be read twice."""
        reader = self._wholes.get(text) or next((one for one in self._texts.values() if one.text == text), None)
        if reader is None:
            self._wholes[text] = reader = self._begin()
            reader.feed(text)
            self._close(reader)
        return _Piece(None, text, [(reader, 0)])

    def _pause(self, group: Hashable, besides: dict[HoldBack, bool]) -> None:
        """A text that stops in mid-sentence may go on after other text, so it is held a little longer."""
        for reader, is_reasoning in self._growing[group].items():
            if reader in besides:
                continue
            if is_reasoning or ends_a_sentence(reader.text):
                self._close(reader)
            else:
                self._paused[reader] = self._words + MOST_HELD_WORDS
        self._growing[group] = besides
        for reader in besides:
            self._paused.pop(reader, None)

    def _begin(self, lead: str = "") -> HoldBack:
        self._readers.append(reader := HoldBack(self._unread, self._loaded.policy, lead, self._whole_sentences))
        self._changed[reader] = None
        return reader

    def _close(self, reader: HoldBack) -> None:
        reader.close()
        self._paused.pop(reader, None)
        self._changed[reader] = None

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
