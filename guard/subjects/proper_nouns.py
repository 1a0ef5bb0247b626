"""Names and rare phrases in running text: by capitals where the script has them, by name lists where it does not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from guard.subjects.identifiers import HONORIFICS, Identifier
from guard.text.sentences import split_sentences
from guard.text.vocabulary import RARE, english_zipf, information, is_name, zipf
from guard.text.words import fold

_PARTICLES = "van|von|der|den|de|del|della|la|le|da|di|do|dos|du|bin|bint|ibn|ben|al|el|ter"
_CAPITALISED = r"(?:(?:al|el|d)['’-])?\p{Lu}(?:\.(?= \p{Lu})|[\p{L}\p{M}]*(?:(?:-|['’](?!s\b))[\p{L}\p{M}]+)*)"
_RUN = regex.compile(
    rf"(?<![\p{{L}}--\p{{Lo}}]){_CAPITALISED}(?: (?:(?:{_PARTICLES}|of|the) )*{_CAPITALISED})*", regex.V1
)
_SYLLABIC_RUN = regex.compile(r"[\p{Han}\p{Hangul}]+")
_CASELESS_WORD = r"[[\p{Lo}\p{M}]--[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]]+"
_CASELESS_RUN = regex.compile(rf"{_CASELESS_WORD}(?: {_CASELESS_WORD})+", regex.V1)
_BEFORE_PLACE = regex.compile(r"\b(?:in|from|near|at|across|city of|en|à|aus|em|в|из) (?:the )?\Z", regex.IGNORECASE)
# Many people share a prize, a school or a town, so these say little unless a rare word comes with them.
_SHARED_THINGS = frozenset(
    fold(
        "award awards prize medal university college institute school academy society association foundation city "
        "republic states kingdom festival museum library hospital war times church street road avenue island river"
    )
)
_ROLES = HONORIFICS | set(fold("author writer customer client patient employee student doctor judge captain dear"))
_FAMILIAR = 3.3
_EVERYDAY = 4.0
_SENTENCE_OPENER = 5.0
_MIN_PHRASE_INFORMATION = 13.0


@dataclass(frozen=True)
class Mention:
    identifier: Identifier
    after_preposition: bool = False  # as places usually are
    must_recur: bool = False  # too weak a sign to trust once


def proper_nouns(text: str) -> Iterator[Mention]:
    sentence_starts = {sentence[0].start for sentence in split_sentences(text)}
    for run in _RUN.finditer(text):
        before = text[max(0, run.start() - 16) : run.start()]
        is_owner = text[run.end() : run.end() + 2] in ("'s", "’s")
        opens_sentence = run.start() in sentence_starts or before.rstrip(" \"'“(").endswith(":")
        pieces = _without_lead(run[0].split(), opens_sentence and run[0] != text)
        if mention := _classified(pieces, _BEFORE_PLACE.search(before) is not None and not is_owner, is_owner):
            yield mention
    is_embedded = len(regex.findall(r"\p{Ll}", text)) > len(regex.findall(r"\p{Lo}", text))
    for run in _SYLLABIC_RUN.finditer(text):
        if 2 <= len(run[0]) <= 4 and (is_embedded or run[0] == text):
            yield Mention(Identifier("name", run[0]))
        else:
            yield from _syllabic_names(run[0])
    for run in _CASELESS_RUN.finditer(text):
        if len(run[0].split()) <= 5 and (is_embedded or run[0] == text):
            yield Mention(Identifier("name", run[0]))
        else:
            yield from _caseless_names(run[0].split())


def trusted(mentions: Sequence[Mention]) -> Counter[Identifier]:
    """The identifiers that the whole file bears out, with how often each is mentioned."""
    counts = Counter(mention.identifier for mention in mentions)
    as_place = Counter(mention.identifier for mention in mentions if mention.after_preposition)
    weak = {mention.identifier for mention in mentions if mention.must_recur}
    weak -= {mention.identifier for mention in mentions if not mention.must_recur}
    kept = Counter(
        {one: count for one, count in counts.items() if as_place[one] <= count / 2 and (count > 1 or one not in weak)}
    )
    for one in weak & set(kept):
        # Of 李明 and 李明华, the longer is the name only if the shorter is hardly ever seen without it.
        shorter = Identifier("name", one.text[:-1])
        if _SYLLABIC_RUN.fullmatch(one.text) and shorter in counts:
            kept.pop(shorter if counts[one] > 0.7 * counts[shorter] else one, None)
    return kept


def _without_lead(pieces: list[str], opens_sentence: bool) -> list[str]:
    """Drop what is capitalised only because it opens the sentence, and titles such as "Author" or "Dr"."""
    while len(pieces) > 1:
        part, rest = fold(pieces[0]), [fold(piece) for piece in pieces[1:]]
        frequency = zipf("".join(part))
        name_follows = len(rest) > 1 and not any(map(_is_ordinary, rest))
        is_opener = opens_sentence and frequency >= _SENTENCE_OPENER and (name_follows or not is_name(part, "first"))
        is_role = name_follows and (
            _is_ordinary(part) or (opens_sentence and frequency >= _FAMILIAR and not is_name(part))
        )
        is_given_name = is_name(part, "first") and frequency < 5.6
        if not ("".join(part) in _ROLES or ((is_opener or is_role) and not is_given_name) or pieces[0].islower()):
            break
        pieces, opens_sentence = pieces[1:], False
    return pieces


def _classified(pieces: list[str], after_preposition: bool, is_owner: bool) -> Mention | None:
    text = " ".join(pieces)
    words, parts = fold(text), [fold(piece) for piece in pieces if not regex.fullmatch(_PARTICLES, piece)]
    if len(parts) <= 1:
        is_coined = len(words) == 1 and len(words[0]) >= 6 and zipf(words[0]) == 0 and not is_name(words)
        return Mention(Identifier("phrase", text), after_preposition, must_recur=True) if is_coined else None
    is_shared = bool(_SHARED_THINGS & set(words))
    has_rare_word = min(map(zipf, words)) < RARE
    has_surname = is_owner or has_rare_word or is_name(parts[-1]) or zipf(words[-1]) < _FAMILIAR
    # Beside a rare word, one that is everyday only in another language is likelier a name than a noun.
    has_noun = any(_is_ordinary(part) and (not has_rare_word or english_zipf(part[0]) >= _FAMILIAR) for part in parts)
    if len(parts) <= 5 and len("".join(words)) > 3 and has_surname and not is_shared and not has_noun:
        return Mention(Identifier("name", text), after_preposition)
    if has_rare_word:
        return Mention(Identifier("phrase", text))
    if len(parts) > 2 and not is_shared and information(words) >= _MIN_PHRASE_INFORMATION:
        return Mention(Identifier("phrase", text), must_recur=True)
    if len(parts) == 2 and is_owner and not is_shared and is_name(parts[0], "first"):
        return Mention(Identifier("name", text))
    return None


def _is_ordinary(part: tuple[str, ...]) -> bool:
    return len(part) == 1 and len(part[0]) > 1 and zipf(part[0]) >= _EVERYDAY and not is_name(part)


def _syllabic_names(run: str) -> Iterator[Mention]:
    """A known surname and one or two characters more, where that cuts through no dictionary word."""
    for start in range(len(run) - 1):
        surname = next((n for n in (2, 1) if is_name(tuple(run[start : start + n]), "last")), 0)
        in_word = zipf(run[start : start + 2]) > 3.5 or (start > 0 and zipf(run[start - 1 : start + 1]) > 3.5)
        if not surname or (surname == 1 and in_word):
            continue
        for end in range(start + surname + 1, min(start + surname + 2, len(run)) + 1):
            is_known = end - start > 2 and is_name(tuple(run[start + surname : end]), "first")
            is_grammar = zipf(run[end - 1]) > 6.2 or (end < len(run) and zipf(run[end - 1 : end + 1]) > 4.5)
            if is_known or not is_grammar:
                yield Mention(Identifier("name", run[start:end]), must_recur=not is_known)


def _caseless_names(pieces: list[str]) -> Iterator[Mention]:
    """A given name followed by a surname or by an uncommon word."""
    parts = [fold(piece) for piece in pieces]
    for index in range(len(parts) - 1):
        first, second = parts[index : index + 2]
        if first and second and is_name(first, "first") and zipf(first[0]) < 6 and zipf(second[0]) < 5.5:
            is_known = is_name(second, "last") or zipf(second[0]) < RARE
            if is_known or is_name(second) or zipf(second[0]) < _EVERYDAY + 0.5:
                yield Mention(Identifier("name", " ".join(pieces[index : index + 2])), must_recur=not is_known)
