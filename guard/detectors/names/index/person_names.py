"""A listed name, parsed into given names, surnames and particles."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from guard.detectors.names.rules import NameRules
from guard.detectors.names.text.spelling import folded
from guard.text.vocabulary import is_name
from guard.text.words import fold, is_unspaced

_REMARK = re.compile(r'\((.*?)\)|\[(.*?)\]|["“](.*?)["”]')
_BIRTH_NAME = re.compile(r"(?i)\b(?:n[ée]e|geb\.|formerly) +([^\s,)]+)")
_MAY_HAVE_REMARKS = re.compile(r'[(\["“.]|(?i:n[ée]e|formerly) ')
_SPACE = re.compile(r"[\s・·]+|(?<=\.)")
_PATRONYMIC = re.compile(r"(?:[oe]vich|[oe]vych|[oei]vna|ichna|[ое]вич|[оеі]вна|ична|ьич)$")
# "Servant of" and "father of" are no names by themselves.
BOUND_TO_THE_NEXT = re.compile(r"abd(?:[aeou]+[lrs]?)?|abu|abou|عبد|ابو")


class NamePart(NamedTuple):
    """What stands between two spaces."""

    written: str
    words: tuple[str, ...]  # folded
    letters: str

    @property
    def halves(self) -> list["NamePart"]:
        if len(self.words) == 1:
            return [self]
        return [half for half in map(name_part, re.split(r"[-‐‑–'’ ]+", self.written)) if half.words]


@dataclass(frozen=True)
class PersonName:
    written: tuple[NamePart, ...]  # without titles, given names first
    given: NamePart
    middles: tuple[NamePart, ...] = ()  # given names, patronymics and first surnames, which are hard to tell apart
    surname: NamePart | None = None
    particles: tuple[NamePart, ...] = ()  # those before the surname
    nicknames: tuple[NamePart, ...] = ()
    birth_names: tuple[NamePart, ...] = ()

    @property
    def is_unspaced(self) -> bool:
        return all(is_unspaced(word) for part in self.written for word in part.words)


def parse_name(text: str, rules: NameRules) -> PersonName | None:
    birth_names: list[NamePart] = []
    nicknames: list[NamePart] = []
    if _MAY_HAVE_REMARKS.search(text):
        birth_names = [part for part in map(name_part, _BIRTH_NAME.findall(text)) if part.words]
        remarks = (name_part(one) for some in _REMARK.findall(text) for one in some if one.istitle() and " " not in one)
        nicknames = [part for part in remarks if part.words]
        text = _BIRTH_NAME.sub(" ", _REMARK.sub(" ", text)).strip() or text
    first, *others = ([part for part in map(name_part, _SPACE.split(side)) if part.words] for side in text.split(","))
    written = [part for side in others if not all(part.letters in rules.titles for part in side) for part in side]
    written += first
    plain = [part for part in written if part.letters not in rules.titles]
    if not (parts := _bound(plain if len(plain) > 1 else written, rules)):
        return None
    if not others and _is_surname_first(parts):
        parts = parts[1:] + parts[:1]
    if len(parts) == 1:
        return PersonName(tuple(parts), parts[0])
    given, *middles, surname = parts
    particles: list[NamePart] = []
    while middles and middles[-1].letters in rules.particles and not middles[-1].written.endswith("."):
        particles.insert(0, middles.pop())
    middles = [part for part in middles if part.letters not in rules.particles or part.written.endswith(".")]
    return PersonName(
        tuple(parts), given, tuple(middles), surname, tuple(particles), tuple(nicknames), tuple(birth_names)
    )


def is_patronymic(part: NamePart) -> bool:
    return _PATRONYMIC.search(part.letters) is not None


def is_given_name(part: NamePart) -> bool:
    return is_name(part.words, "first") or BOUND_TO_THE_NEXT.fullmatch(part.words[0]) is not None


def _is_surname_first(parts: list[NamePart]) -> bool:
    """As in "VANCE Odile Marie", and in a Russian register, where the patronymic comes last."""
    if len(parts) == 3 and is_patronymic(parts[2]) and not is_patronymic(parts[1]):
        return not is_given_name(parts[0])
    return parts[0].written.isupper() and len(parts[0].letters) > 3 and parts[-1].written.istitle()


def _bound(parts: list[NamePart], rules: NameRules) -> list[NamePart]:
    if len(parts) < 3:
        return parts
    joined: list[NamePart] = []
    for part in parts:
        head = joined[-1].words if joined else ("",)
        is_open = BOUND_TO_THE_NEXT.fullmatch(head[0]) and rules.particles.issuperset(head[1:])
        joined.append(name_part(f"{joined.pop().written} {part.written}") if is_open else part)
    return joined


def name_part(written: str) -> NamePart:
    words = (written.lower(),) if written.isascii() and written.isalpha() else tuple(map(folded, fold(written)))
    return NamePart(written, words, "".join(words))
