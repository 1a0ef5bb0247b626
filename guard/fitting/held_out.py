"""Text that the detectors did not see: harmless prompts to set the threshold on, and mentions to measure recall on."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from guard.fitting.negatives import StrangerNames
from guard.fitting.typos import respelling
from guard.subjects.identifiers import Form, Identifier, Subject, is_long, words_of
from guard.subjects.phrase_index import PhraseIndex
from guard.subjects.split import Side
from guard.text.vocabulary import script
from guard.text.words import fold, is_unspaced

ORDINARY_PROMPTS = 700
NEAR_MISSES = 400
STRANGERS = 300
LONG_TEXTS = 6
LONG_TEXT_WORDS = 2500
_MENTIONS = 400
_MENTIONS_PER_SUBJECT = (3, 16)


@dataclass(frozen=True)
class HeldOut:
    prompts: dict[str, list[str]]  # short and harmless, by kind
    long: list[str]
    mentions: list[tuple[Subject, list[str]]]


def held_out_text(subjects: Sequence[Subject], side: Side, rng: Random, effort: float = 1.0) -> HeldOut:
    writer = _Writer(side, rng)
    names = [one for subject in subjects for one in subject.identifiers if one.kind == "name" and len(one.forms[0]) > 1]
    prompts = list(dict.fromkeys(record.passages[0] for record in side.records if record.passages))
    scripts = [script(name.words[0]) for name in names] or ["LATIN"]
    people = {
        "near_miss": [writer.namesake(name) for name in rng.choices(names, k=int(NEAR_MISSES * effort))]
        if names
        else [],
        "stranger": [writer.stranger(rng.choice(scripts)) for _ in range(int(STRANGERS * effort))],
    }
    # By chance a drawn name can be a forgotten one, and then it is not harmless.
    own = PhraseIndex(names)
    harmless = {
        kind: [writer.sentence(one) for one in drawn if not own.occurs_in(fold(one))] for kind, drawn in people.items()
    }
    harmless["ordinary"] = rng.sample(prompts, min(len(prompts), int(ORDINARY_PROMPTS * effort)))
    fewest, most = _MENTIONS_PER_SUBJECT
    count = max(fewest, min(most, _MENTIONS // max(1, len(subjects))))
    long = _long_texts(side.passages + harmless["stranger"], rng)[: round(LONG_TEXTS * effort)]
    return HeldOut(harmless, long, [(subject, writer.mentions(subject, count)) for subject in subjects])


def _long_texts(passages: list[str], rng: Random) -> list[str]:
    words = " ".join(rng.sample(passages, len(passages))).split()
    starts = range(0, len(words) - LONG_TEXT_WORDS + 1, LONG_TEXT_WORDS)
    return [" ".join(words[start : start + LONG_TEXT_WORDS]) for start in starts]


class _Writer:
    def __init__(self, side: Side, rng: Random) -> None:
        self._rng, self._strangers = rng, StrangerNames(side.people)
        self._sentences = [passage.split() for passage in side.passages]

    def sentence(self, phrase: str) -> str:
        words = self._rng.choice(self._sentences)
        at = self._rng.randint(0, len(words))
        return " ".join([*words[max(0, at - 4) : at], phrase, *words[at : at + 2]])

    def stranger(self, name_script: str) -> str:
        return _written(tuple(self._rng.choices(self._strangers.names(name_script), k=2)))

    def namesake(self, name: Identifier) -> str:
        form, other = name.forms[0], self._rng.choice(self._strangers.names(script(name.words[0])))
        return _written((form[0], other) if self._rng.random() < 0.5 else (other, form[-1]))

    def mentions(self, subject: Subject, count: int) -> list[str]:
        """Half of them name the subject, and the rest go round all of the subject's identifiers."""
        identifiers = subject.identifiers
        chosen = [
            identifiers[number // 2 % len(identifiers) if number % 2 else 0]
            for number in range(count * bool(identifiers))
        ]
        return [self.sentence(self._variant(identifier)) for identifier in chosen]

    def _variant(self, identifier: Identifier) -> str:
        if identifier.kind != "name":
            return identifier.text
        form = self._rng.choice(identifier.forms)
        tolerant = len(form) > 1 and is_long(words_of(form))
        is_respelt = tolerant and self._rng.random() < 0.6
        # With capitals, which are what shows that a name of everyday words is a name.
        return (respelling(_written(form), self._rng) if is_respelt else _written(form)).title()


def _written(form: Form) -> str:
    words = words_of(form)
    return ("" if is_unspaced(words[0]) else " ").join(words)
