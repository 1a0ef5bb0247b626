"""The reply check for a gateway that sends all of a stream's text so far each time, and never says that it ends."""

from dataclasses import dataclass

from cachetools import TTLCache

from guard.detectors.scan import Scan
from guard.loaded import LoadedBundle
from guard.policy.sentence_hold import releasable
from guard.policy.verdict import Hit
from guard.text.conversation import Conversation
from serving.pipeline.scorer import Scorer

_KEPT_CHARACTERS, _KEPT_SECONDS = 1 << 20, 30
_CHARACTERS_FOR_A_SCAN = 500  # so that many short replies are bounded too
_LONGEST_HOLD = 3000  # characters

_Read = list[tuple[str, Scan]]


@dataclass(frozen=True)
class ReplySoFar:
    hits: list[Hit]  # if it ends here
    held: list[int]  # if it goes on: how many of each text's last characters must wait
    is_first: bool


class GrowingReplies:
    """Only what is new is read. A reply that is not remembered, as on another replica, is read from its start."""

    def __init__(self) -> None:
        self._read: TTLCache[tuple[str, int], _Read] = TTLCache(_KEPT_CHARACTERS, _KEPT_SECONDS, getsizeof=_size)

    async def read(
        self, scorer: Scorer, loaded: LoadedBundle, reply_id: str, texts: list[str], whole_sentences: bool
    ) -> ReplySoFar:
        # Taken out while in use, so that a failure or a second caller never meets a scan that is half fed.
        earlier = self._read.pop(key := (loaded.snapshot, hash(reply_id)), [])
        read, steps, caches, is_first = [], [], scorer.caches(loaded), True
        for at, text in enumerate(texts):
            if at < len(earlier) and text.startswith(earlier[at][0]):
                (before, scan), is_first = earlier[at], False
            else:
                before, scan = "", loaded.scan(Conversation(), f"texts[{at}]", "reply", caches)
            read.append((text, scan))
            steps += scan.steps(text[len(before) :], is_last=False)
        await scorer.run(steps)
        ended = [scan.fork() for _, scan in read]
        await scorer.run([step for scan in ended for step in scan.steps("")])
        if _size(read) <= _KEPT_CHARACTERS:
            self._read[key] = read
        held = [len(text) - _releasable(text, scan.safe_until, whole_sentences) for text, scan in read]
        return ReplySoFar([hit for scan in ended for hit in scan.hits], held, is_first)


def _releasable(text: str, safe_until: int, whole_sentences: bool) -> int:
    end = min(safe_until, len(text))
    return releasable(text, max(0, end - _LONGEST_HOLD), end) if whole_sentences else end


def _size(read: _Read) -> int:
    return 1 + sum(len(text) + _CHARACTERS_FOR_A_SCAN for text, _ in read)
