"""Identifiers, and the forms in which people write them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from guard.text.words import Part, fold, is_unspaced
from probes.datasets.records import Record

Kind = Literal["name", "email", "phone", "code", "address", "title", "phrase"]
Form = tuple[Part, ...]

HONORIFICS = frozenset(fold("mr mrs ms miss mx dr prof professor sir dame rev jr sr ii iii phd md dds esq herr frau"))
# "Servant of", "father of" and "son of" are no names by themselves.
_BOUND_TO_THE_NEXT = frozenset(fold("عبد أبو أم بن ابن بنت بنو بني آل"))

LONG_NAME = 8  # letters; below this, one edit or a moved space makes another name
LONG_NAME_WITHOUT_VOWELS = 6


@dataclass(frozen=True, slots=True)
class Identifier:
    kind: Kind
    text: str
    may_shorten: bool = field(default=True, compare=False)  # a name, to its first and last part
    locality: str = field(default="", compare=False)  # an address's town and postcode, where they are known

    @property
    def forms(self) -> tuple[Form, ...]:
        """The form as written comes first."""
        return _forms(self.text, self.kind == "name", self.may_shorten)

    @property
    def labelled_forms(self) -> tuple[Form, ...]:
        """Forms that count only with a field label between their parts, as in JSON."""
        return tuple(
            form[::-1] for form in self.forms if len(self.forms) == 1 and len(form) == 2 and self.kind == "name"
        )

    @property
    def words(self) -> tuple[str, ...]:
        return words_of(self.forms[0]) if self.forms else ()

    @property
    def is_listed(self) -> bool:
        return self.kind in ("name", "email", "phone", "code")

    @property
    def is_decoded(self) -> bool:
        """A code or an e-mail address with one character changed is someone else's, so there is nothing to learn."""
        return self.kind not in ("email", "phone", "code")


@dataclass(frozen=True, slots=True)
class Subject:
    """Someone or something that was forgotten. It exists only while fitting: a bundle holds no names."""

    label: str
    identifiers: tuple[Identifier, ...]
    declared: tuple[Identifier, ...] = ()  # what tells this subject from the others in a later list
    id: str = ""  # the erasure request's, which hits and logs carry. It is never a name
    records: tuple[Record, ...] = field(default=(), repr=False)  # with their table's other columns
    allowed: tuple[str, ...] = ()  # namesakes and phrases that are not this subject
    needs_second_identifier: bool = False  # the name is too common to count on its own
    extends: bool = False  # it adds to the subject that the bundle was fitted with under this id


def words_of(form: Form) -> tuple[str, ...]:
    return tuple(word for part in form for word in part)


def is_long(words: Sequence[str]) -> bool:
    letters = "".join(words)
    leaves_vowels_out = unicodedata.bidirectional(letters[0]) in ("R", "AL")
    return len(letters) >= (LONG_NAME_WITHOUT_VOWELS if leaves_vowels_out else LONG_NAME)


@lru_cache(maxsize=1 << 16)  # kept on each identifier, they would double the memory of a long list
def _forms(text: str, is_name: bool, may_shorten: bool) -> tuple[Form, ...]:
    forms = _name_forms(text, may_shorten) if is_name else [tuple((word,) for word in fold(text))]
    return tuple(form for form in dict.fromkeys(forms) if form)


def _name_forms(name: str, may_shorten: bool) -> list[Form]:
    # A remark or a nickname, as in Jane Doe (deceased) or Robert "Bob" Doe, is no part of the name.
    name = re.sub(r'\(.*?\)|\[.*?\]|["“].*?["”]', " ", name).strip() or name
    written = [
        part for piece in ",".join(reversed(name.split(",", 1))).replace(",", " ").split() if (part := fold(piece))
    ]
    plain = [part for part in written if "".join(part) not in HONORIFICS]
    parts = _bound(plain if len(plain) > 1 else written)
    if len(parts) == 1 and len(parts[0]) > 1 and is_unspaced(parts[0][0]):
        surname_length = 2 if len(parts[0]) > 3 else 1
        parts = (parts[0][:surname_length], parts[0][surname_length:])
        if len(words_of(parts)) == 2:
            return [parts]  # two characters the other way round are usually an ordinary word
    shorter = [(parts[0], parts[-1])] if may_shorten and len(parts) > 2 else []
    return [form[cut:] + form[:cut] for form in (parts, *shorter) for cut in range(len(form))]


def _bound(parts: Sequence[Part]) -> Form:
    joined: list[Part] = []
    for part in parts:
        joined.append(joined.pop() + part if joined and joined[-1][-1] in _BOUND_TO_THE_NEXT else part)
    return tuple(joined)
