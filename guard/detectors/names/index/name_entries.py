"""The entries for one name: its letters in a row in each order, and each pair of a given name and a surname."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_

from guard.detectors.names.index import layout
from guard.detectors.names.index.person_names import (
    BOUND_TO_THE_NEXT,
    NamePart,
    PersonName,
    is_given_name,
    is_patronymic,
    parse_name,
)
from guard.detectors.names.index.writer import IndexWriter
from guard.detectors.names.rules import NameRules
from guard.detectors.names.text import chinese
from guard.detectors.names.text.spelling import folded, omits_vowels, respellings
from guard.subjects.identifiers import is_long
from guard.text.vocabulary import ordinary_in, zipf

Choice = tuple[NamePart, float, int]  # a part that can stand for the given name or the surname, its cost and flags
_MOST_MIDDLES = 4


def add_name(writer: IndexWriter, text: str, may_shorten: bool = True) -> None:
    if (name := parse_name(text, writer.rules)) is None:
        return
    if name.is_unspaced:
        _add_unspaced(writer, name)
        return
    shared, size = 0, 0
    for parts, flags in _orders(name, may_shorten):
        if len(words := _words(parts)) != size:
            shared = layout.LONG * is_long(words) | layout.EVERYDAY * is_everyday(words, writer.rules)
        writer.verbatim(words, layout.VERBATIM, flags | shared | layout.IS_NAME)
        size = len(words)
    if name.surname is None:
        if is_long(name.given.words) and zipf(name.given.letters) < writer.rules.rare_zipf:
            writer.post(layout.pair_key(_part(writer, name.given), 0), layout.PAIR, layout.LONG)
            writer.prefix(layout.HAS_LONE_NAMES)
    elif may_shorten:
        _add_pairs(writer, name, name.surname)


def add_retained(writer: IndexWriter, text: str) -> None:
    if name := parse_name(text, writer.rules):
        for parts, _ in _orders(name, may_shorten=True):
            writer.verbatim(_words(parts), layout.RETAINED)


def is_everyday(words: Sequence[str], rules: NameRules) -> bool:
    """Whether some one language has them all as ordinary words."""
    languages = ordinary_in(words[0], rules.everyday_zipf)
    return bool(languages and reduce(and_, (ordinary_in(word, rules.everyday_zipf) for word in words[1:]), languages))


def _words(parts: Sequence[NamePart]) -> list[str]:
    return [word for part in parts for word in part.words]


def _orders(name: PersonName, may_shorten: bool) -> Iterator[tuple[Sequence[NamePart], int]]:
    yield name.written, 0
    if name.surname is None:
        return
    family = len(name.particles) + 1
    yield name.written[-family:] + name.written[:-family], layout.REORDERED
    if name.middles and may_shorten:
        yield (name.given, *name.particles, name.surname), layout.SHORTENED
        yield (*name.particles, name.surname, name.given), layout.SHORTENED | layout.REORDERED
        yield (*name.written[1:], name.given), layout.REORDERED


def _add_pairs(writer: IndexWriter, name: PersonName, surname: NamePart) -> None:
    rules, letters = writer.rules, "".join([part.letters for part in name.written])
    shared = layout.LONG * (len(letters) + 2 * omits_vowels(letters) >= rules.typo_letters)
    own: list[int] = []
    if len(name.written) + len(name.given.words) + len(surname.words) > 4:  # more than two plain words
        flags, own = _other_words(writer, name, surname)
        shared |= flags
    givens = list(_givens(name, rules))
    for family, family_cost, family_flags in _surnames(name, surname, rules):
        last = _part(writer, family)
        if name.particles:
            writer.alias("".join(_words((*name.particles, family))), family.letters, layout.RESPELT)
        for given, cost, flags in givens:
            if given != family or given == name.given:
                key = layout.pair_key(_part(writer, given), last)
                writer.post(key, layout.PAIR, flags | shared | family_flags, cost + family_cost, own)
        if 9 - zipf(family.letters) + rules.initial_information >= rules.base_bar + rules.initial_cost:
            for letter in _initials(name.given):
                key, flags = layout.pair_key(writer.name_word(letter, letter), last), layout.NOT_FIRST_GIVEN
                writer.post(key, layout.PAIR, flags | shared | family_flags, rules.initial_cost + family_cost / 2, own)


def _other_words(writer: IndexWriter, name: PersonName, surname: NamePart) -> tuple[int, list[int]]:
    """Flags for what may stand between a given name and a surname, and the name's own words and initials."""
    halves = [half for part in (name.given, *name.middles, surname) for half in _telling_halves(part, writer.rules)]
    own = {_part(writer, part) for part in (*name.middles, *halves)} if len(halves) > 2 else set()
    own |= {writer.hash.part(letter) for part in halves[1:-1] for letter in _initials(part)}
    has_particle = len(halves) < sum(len(part.halves) for part in name.written)
    middles = (is_given_name(one) or is_patronymic(one) or len(one.letters) == 1 for one in name.middles)
    has_middle = len(name.given.halves) > 1 or any(middles)
    return layout.HAS_PARTICLE * has_particle | layout.HAS_MIDDLE * has_middle, sorted(own)


def _givens(name: PersonName, rules: NameRules) -> Iterator[Choice]:
    yield name.given, 0.0, 0
    yield from ((nickname, 0.0, 0) for nickname in name.nicknames[:_MOST_MIDDLES])
    if len(halves := name.given.halves) > 1 and is_given_name(halves[0]) and len(halves[0].letters) > 3:
        yield halves[0], rules.half_name_cost, 0
    if len(halves) > 1 and BOUND_TO_THE_NEXT.fullmatch(halves[0].letters):
        yield halves[-1], rules.half_name_cost, 0
    for middle in name.middles[:_MOST_MIDDLES]:
        if len(name.given.letters) == 1 and len(middle.letters) > 1:
            yield middle, 0.0, 0
        elif is_given_name(middle) and not is_patronymic(middle) and len(middle.letters) > 1:
            yield middle, rules.middle_as_given_cost, layout.NOT_FIRST_GIVEN


def _surnames(name: PersonName, surname: NamePart, rules: NameRules) -> Iterator[Choice]:
    yield from ((one, 0.0, 0) for one in (surname, *name.birth_names[:_MOST_MIDDLES]))
    if (halves := _telling_halves(surname, rules)) != [surname]:
        for half in halves[:_MOST_MIDDLES]:
            yield half, rules.half_name_cost * (len(halves) > 1), layout.NOT_LAST_SURNAME * (half != halves[-1])
    for middle in name.middles[-2:]:
        if not is_given_name(middle) and not is_patronymic(middle) and len(middle.letters) > 2:
            yield middle, rules.half_name_cost, layout.NOT_LAST_SURNAME


def _telling_halves(part: NamePart, rules: NameRules) -> list[NamePart]:
    halves = part.halves
    return [half for half in halves[:-1] if half.letters not in rules.particles] + halves[-1:]


def _initials(part: NamePart) -> set[str]:
    return {one[0] for one in (part.letters, *(() if part.letters.isascii() else respellings(part.written)))}


def _part(writer: IndexWriter, part: NamePart) -> int:
    return writer.name_word(part.written, part.letters)


def _add_unspaced(writer: IndexWriter, name: PersonName) -> None:
    """With a character dropped or replaced it is someone else's name, so only the slips that people make are taken."""
    rules, words = writer.rules, _words(name.written)
    letters = "".join(words)
    is_han = chinese.is_han(letters) and len(words) <= chinese.LONGEST_NAME
    is_everyday = is_han and len(words) == 2 and chinese.chance(letters) >= rules.reversal_chance
    writer.verbatim(words, layout.VERBATIM, layout.IS_NAME | layout.EVERYDAY * is_everyday)
    cut = len(name.written[0].words) if len(name.written) > 1 else 1 + (len(words) > 3)
    surname, given = "".join(words[:cut]), "".join(words[cut:])
    if not given:
        return
    slips = [[*words[cut:], *words[:cut]]]
    for at in range(1, len(words) if 2 < len(words) <= chinese.LONGEST_NAME else 0):
        slips += [[*words[: at - 1], words[at], words[at - 1], *words[at + 1 :]]]
        slips += [[*words[:at], *words[at - 1 :]]] * (at > 1)
    for slip in slips:
        is_rare = chinese.chance("".join(slip)) < rules.reversal_chance if is_han else len(words) > 2
        if is_rare:
            writer.verbatim(slip, layout.VERBATIM, layout.IS_NAME | layout.SHORTENED)
    if is_han and len(words) > 2:
        sounds = [f"{chinese.pinyin(word)} " for word in words]
        writer.post(writer.hash.of("~" + "".join(sounds)), layout.HOMOPHONE, data=map(writer.hash.part, words))
        for count in range(1, len(sounds)):
            writer.prefix("~" + "".join(sounds[:count]))
    writer.post(layout.pair_key(writer.word(given), writer.word(surname)), layout.PAIR)
    # Folding drops the marks that tell kana apart.
    written = [part.written for part in name.written] if len(name.written) == 2 else [surname, given]
    for text, as_written in zip((surname, given), written, strict=True):
        for romanised in chinese.romanisations(as_written):
            writer.alias(folded(romanised), text, layout.ROMANISED)
