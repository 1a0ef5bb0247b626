"""The keys under which a listed word is stored, and those by which a word of a text looks for it."""

from collections.abc import Collection, Iterator

from guard.detectors.names.index import layout
from guard.detectors.names.text import spelling
from guard.text.vocabulary import is_name

_ARTICLE = "ال"
_MIN_SOUNDS, _MIN_CONSONANTS = 3, 2


def spelling_keys(written: str, text: str) -> Iterator[tuple[str, int]]:
    """For a listed word, as it was written and folded: each key with the way in which it comes from the word."""
    others = spelling.respellings(written)
    yield from ((other, layout.RESPELT) for other in others)
    yield from ((nickname, layout.NICKNAME) for nickname in spelling.nicknames_of(text))
    # A script without vowels is compared with all others, but no two others are compared without theirs.
    is_bare = spelling.omits_vowels(text)
    for sounds in {spelling.sound(one.removeprefix(_ARTICLE)) for one in (text, *others)}:
        if len(bare := spelling.consonants(sounds)) >= _MIN_CONSONANTS:
            yield f"{'>' if is_bare else '<'}{bare}", layout.CONSONANTS
        if not is_bare:
            yield f"~{spelling.sound_key(sounds)}", layout.SOUND
            yield from ((f"-{stem}", layout.STEM) for stem in spelling.stems(sounds))


def sound_queries(text: str, case_endings: Collection[str]) -> list[str]:
    sounds = spelling.sound(text.removeprefix(_ARTICLE))
    if spelling.omits_vowels(text):
        return [f"<{spelling.consonants(sounds)}"]
    if len(sounds) < _MIN_SOUNDS:
        return []
    stems = (f"-{stem}" for stem in spelling.without_endings(sounds, case_endings))
    return [f">{spelling.consonants(sounds)}", f"~{spelling.sound_key(sounds)}", *stems]


def known_as(text: str) -> int:
    return layout.KNOWN_GIVEN * is_name((text,), "first") | layout.KNOWN_SURNAME * is_name((text,), "last")
