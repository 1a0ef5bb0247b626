"""The subjects of a bundle of format 1 or 2. Only hashes of their whole identifiers are left, so they match exactly."""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Self

from guard.bundle.models import Models
from guard.bundle.store import Bundle
from guard.detectors.base import Detector, Session, TextContext
from guard.policy.verdict import Hit, Place
from guard.subjects.identifiers import Identifier, Subject, is_long, words_of
from guard.subjects.roster import identifier_hash
from guard.text.hashing import keyed_hash
from guard.text.words import Word, settled_words, split_words
from probes.progress import warn

_MOST_WORDS = 12  # in an identifier
_MOST_REORDERED = 4


class ExactNames(Detector):
    name = "names"
    reads = frozenset(["prompt", "turn_boundary", "reply"])

    def __init__(self, bundle: Bundle) -> None:
        roster, listed = bundle.json("subjects"), bundle.tensors("list")
        self._key, self._owners = bytes.fromhex(roster["key"]), defaultdict[int, list[str]](list)
        for entry in roster["entries"]:
            for number in entry["identifiers"]:
                self._owners[number].append(entry["request"])
        self._ids = {id for ids in self._owners.values() for id in ids}
        # The list also has names that were found in text, and does not say whose they are.
        self._list_key, self._listed = bytes(listed["key"].tolist()), frozenset(listed["hashes"].tolist())
        self._withdrawn: frozenset[str] = frozenset()
        self._taken_over: dict[str, frozenset[int]] = {}  # by a request, whose exceptions then hold

    @classmethod
    def load(cls, bundle: Bundle, models: Models) -> Self | None:
        if "list" not in bundle.manifest.files:
            return None
        warn(
            f"{bundle.folder} is from an earlier release, so its own subjects match only as they were written. "
            "`fit --previous` with their list adds typos, disguises and titles, and so does importing that list."
        )
        return cls(bundle)

    def open(self, context: TextContext) -> Session:
        return ExactSession(self, context)

    def with_subjects(self, added: Sequence[Subject], removed: Collection[str] = ()) -> Self:
        changed, own = copy.copy(self), [one for one in added if one.id in self._ids]
        changed._withdrawn = self._withdrawn.union(removed).difference(one.id for one in own)
        changed._taken_over = self._taken_over | {one.id: self._hashes(one) for one in own}
        return changed

    def covers(self, subject_id: str) -> bool:
        return subject_id in self._ids and subject_id not in self._withdrawn

    def owners(self, words: Sequence[str]) -> list[str]:
        """An empty id stands for an identifier whose subject is not known."""
        is_listed = any(
            keyed_hash(self._list_key, entry) in self._listed
            for entry in (f"={''.join(words)}", f"= {' '.join(words)}")
        )
        if not (is_listed or is_long(words)):  # "Ann Ex" is no "annex"
            return []
        turns = range(len(words) if is_listed and len(words) <= _MOST_REORDERED else 1)
        hashes = [identifier_hash(self._key, [*words[cut:], *words[:cut]]) for cut in turns]
        if not (found := [(id, number) for number in hashes for id in self._owners.get(number, ())]):
            return [""] * is_listed
        return [id for id, one in found if id not in self._withdrawn and one not in self._taken_over.get(id, ())]

    def _hashes(self, subject: Subject) -> frozenset[int]:
        forms = (form for one in (*subject.identifiers, Identifier("name", subject.label)) for form in one.forms)
        return frozenset(identifier_hash(self._key, words_of(form)) for form in forms)


class ExactSession(Session):
    detector: ExactNames
    _recent: tuple[Word, ...] = ()
    _unsettled, _settled = "", 0

    def feed(self, piece: str) -> list[Hit]:
        words, length = settled_words(text := self._unsettled + piece)
        hits = list(self._hits(words))
        self._unsettled, self._settled = text[length:], self._settled + length
        self.safe_until = self._recent[0].start if self._recent else self._settled
        return hits

    def close(self) -> list[Hit]:
        return list(self._hits(split_words(self._unsettled)))

    def is_quick(self, piece: str) -> bool:
        return True

    def _hits(self, words: list[Word]) -> Iterator[Hit]:
        for text, start, end in words:
            self._recent = run = (
                *self._recent[1 - _MOST_WORDS :],
                Word(text, start + self._settled, end + self._settled),
            )
            for at, first in enumerate(run):
                for id in dict.fromkeys(self.detector.owners([word.text for word in run[at:]])):
                    yield Hit(
                        "names", id or None, 1.0, Place(self.context.field, first.start, run[-1].end), listed=True
                    )
