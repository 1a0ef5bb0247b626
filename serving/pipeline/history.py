"""Dropping the turns that were refused, so that one refusal does not end a chat.

Only what is left is forwarded, and it is scored as it is forwarded. So a wrong guess here, or a forged refusal, can
cost a caller some context and can never bring text to the model unchecked.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from guard.cache import Cache
from guard.policy.verdict import Hit
from guard.text.conversation import Conversation
from serving.errors import Json
from serving.routes.exchanges import exchanges_of

REMEMBERED_REFUSALS = 200_000  # two entries for each


class History:
    """One request's earlier turns. `refusals` holds keyed hashes of what this process has refused.

    Agent frameworks raise on a refusal and keep the turn without it, so only that memory shows what happened.
    """

    def __init__(self, body: Json, field: str | None, sentence: str, refusals: Cache[bool]) -> None:
        messages = body.get(field or "")
        is_readable = field and isinstance(messages, list) and all(isinstance(one, dict) for one in messages)
        self._body, self._field, self._refusals = body, field, refusals
        self._messages: list[Json] = body[field] if field and is_readable else []
        self._exchanges = exchanges_of(self._messages, sentence)
        self._dropped = {at for turn in self._turns_ending_in("refusal") for at in turn}

    @property
    def body(self) -> Json:
        kept = [self._messages[position] for position in self._kept_positions()]
        return self._body | {self._field: kept} if self._field and self._dropped else self._body

    def drop_refused(self, conversation: Conversation, hits: Sequence[Hit]) -> bool:
        """Drops the turns that seem to have been refused before and account for `hits`, which were found in `body`."""
        blamed = self._blamed(conversation, hits)
        dropped = {at for turn in self._turns_ending_in("apology") if blamed is None or blamed & turn for at in turn}
        for at, is_same_chat in self._remembered():
            # The cause can lie further back, as when a person is added to the register in the middle of a chat.
            causes = {one for one in blamed or () if one == at or (is_same_chat and one < at)}
            dropped |= causes | {at} if causes or blamed is None else set()
        is_news, self._dropped = not dropped <= self._dropped, self._dropped | dropped
        return is_news

    def remember_refusal(self) -> None:
        for key in self._keys[-1] if self._keys else ():
            self._refusals.put(key, True)

    @cached_property
    def _keys(self) -> list[tuple[bytes, bytes]]:
        """Of each exchange alone, for clients that trim their history, and with all that came before it."""
        keys, chat = [], b""
        for exchange in self._exchanges:
            own = self._refusals.key(exchange.asked)
            keys.append((own, chat := self._refusals.key((chat + own).hex())))
        return keys

    def _remembered(self) -> Iterator[tuple[int, bool]]:
        known = [(bool(self._refusals.get(own)), bool(self._refusals.get(chat))) for own, chat in self._keys]
        moves_on = max((at for at, one in enumerate(self._exchanges) if not one.only_urges), default=0)
        for at, exchange in enumerate(self._exchanges[:-1]):
            was_refused, is_same_chat = known[at]
            # Words that look like an answer are the client's own only if the chat is plainly stuck.
            is_stuck = is_same_chat and at > 0 and known[at - 1][1]
            if was_refused and {"none": at < moves_on, "answer": is_stuck}.get(exchange.ending, True):
                yield at, is_same_chat

    def _turns_ending_in(self, ending: str) -> Iterator[set[int]]:
        """A turn takes in the unanswered exchanges before it."""
        start = 0
        for at, exchange in enumerate(self._exchanges):
            if exchange.ending == ending and (ending == "refusal" or at < len(self._exchanges) - 1):
                yield set(range(start, at + 1))
            start = start if exchange.ending == "none" else at + 1

    def _blamed(self, conversation: Conversation, hits: Sequence[Hit]) -> set[int] | None:
        """The exchanges with a hit. None if the hits are on several turns together, so that any may be the cause."""
        fields = {text.field for text in conversation.texts if text.kind == "prompt"}
        if not any(hit.place.field in fields for hit in hits):
            return None
        owners = {position: at for at, exchange in enumerate(self._exchanges) for position in exchange.positions}
        kept, places = self._kept_positions(), (re.match(rf"{self._field}\[(\d+)]", hit.place.field) for hit in hits)
        positions = {kept[int(place[1])] for place in places if place and kept}
        return {owners[position] for position in positions if position in owners}

    def _kept_positions(self) -> list[int]:
        gone = {position for at in self._dropped for position in self._exchanges[at].positions}
        return [position for position in range(len(self._messages)) if position not in gone]
