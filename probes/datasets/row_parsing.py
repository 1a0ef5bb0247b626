"""From a row, and the roles of its columns, to the fields of a record."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from probes.datasets import cells
from probes.datasets.column_roles import IDENTIFIERS, NAME_PARTS, PROSE, option_for
from probes.datasets.header_detection import TableRow
from probes.datasets.header_names import known_role, words_in
from probes.datasets.input_warnings import InputWarnings, escape_controls, refuse_garbled
from probes.errors import UserError

_SEVERAL = frozenset(["aliases", "email", "phone", "code", "text", "middle_name", "nickname", "former_last_name"])
_PLAIN_NAME = re.compile(r"[^\W\dÃÂÄÅÐÑ]++(?:[ '’-][^\W\dÃÂÄÅÐÑ]++)*+")
_PLAIN_EMAIL = re.compile(r"[\w.+-]++@[\w.-]++")
_PLAIN_PHONE = re.compile(r"\+?\d(?:[ -]?\d){5,15}")
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0$")  # as pandas writes a column of numbers with a gap in it
_ADDRESSED = re.compile(r'"?([^<]+?)"? ?<([^\s@]++@\S+)>')  # "Jane Doe <jane@example.org>", as mail programs copy it
_CHOICES = {
    "match": {"strong": True, "normal": False},
    "expect": {"answer": "answer", "abstain": "abstain"},
    "needs_second_identifier": dict.fromkeys(["yes", "y", "true", "1", "x"], True)
    | dict.fromkeys(["no", "n", "false", "0"], False),
}
_LEAST_PHONE_DIGITS, _SHORTEST_CODE = 5, 4


def record_fields(row: TableRow, roles: Mapping[str, str], warnings: InputWarnings) -> dict[str, Any] | None:
    """None for a row that is nobody's: a footer, a placeholder, or a number beside blanks."""
    return _RowParser(row, roles, warnings).fields()


@lru_cache(maxsize=1 << 16)
def _is_plain(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name)) and not cells.is_placeholder(name)


def _distinct(values: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(cells.without_controls, values))) if values else ()


def _is_literal(header: str, role: str) -> bool:
    """An answer can be "None", and in an export that writes everything in capitals, NULL can be part of a name."""
    return role in ("first_name", "last_name") or (known_role(header) in PROSE and role != "messages")


class _RowParser:
    def __init__(self, row: TableRow, roles: Mapping[str, str], warnings: InputWarnings) -> None:
        self._row, self._roles, self._warnings = row, roles, warnings
        self._known: dict[str, list[Any]] = {}
        self._other: dict[str, str] = {}
        self._had_placeholder = False
        for header, value in row.values.items():
            if (role := roles[header]) == "ignore" or cells.is_missing(value):
                continue
            if (
                isinstance(value, str)
                and value.strip() in cells.EMPTY
                and not (value.strip() and _is_literal(header, role))
            ):
                continue
            if role == "fact":
                self._other[cells.as_text(header)] = cell = cells.as_text(value)
                warnings.is_rounded(cell, row.place)
            elif value not in (values := self._known.setdefault(role, [])):
                values.append(value)
                if len(values) > 1 and role not in _SEVERAL:
                    raise self._two_columns(role, header)

    def fields(self) -> dict[str, Any] | None:
        known = self._known
        if self._is_footer():
            return self._left_out("a total or a footer was left out")
        subject, *aliases = self._names()
        identifiers = self._identifiers()
        if "<" in subject and (addressed := _ADDRESSED.fullmatch(subject)):
            subject, identifiers["emails"] = addressed[1], (*identifiers["emails"], addressed[2])
        fields = {"place": self._row.place, "subject": subject, "aliases": tuple(aliases), **identifiers}
        for role in known.keys() & {"question", "answer", "paraphrased_answer"}:
            fields[role] = self._text(role)
        for role in known.keys() & {"request", "form"}:
            fields[role] = cells.without_controls(self._text(role))
        if "text" in known:
            fields["text"] = "\n".join(self._checked_text("text", value) for value in known["text"])
        if "messages" in known:
            fields["messages"] = self._messages()
        if "perturbed_answer" in known:
            fields["perturbed_answers"] = tuple(filter(None, self._items("perturbed_answer", r"\n")))
        if not known.keys().isdisjoint(_CHOICES):
            fields["strong_match"] = any([self._choice("match"), self._choice("needs_second_identifier")])
            fields["expect"] = self._choice("expect") or ""
        if self._warnings.is_windows_1252:
            texts = (subject, *aliases, *(fields.get(role, "") for role in ("question", "answer", "text")))
            refuse_garbled(texts, self._row.place)
        if subject or any(identifiers.values()) or any(map(fields.get, ("question", "messages", "text"))):
            return fields | {"other": self._other, "columns": (*known, *self._other)}
        return self._without_a_person()

    def _without_a_person(self) -> None:
        filled = [
            *self._other.values(),
            *(one for role in self._known.keys() - {"request"} for one in self._known[role]),
        ]
        if self._had_placeholder or (len(filled) < 2 and all(re.fullmatch(r"#?\d+\.?", str(one)) for one in filled)):
            return self._left_out("a row that names nobody was left out")
        raise self._error("a record needs a question, messages, text, a name, an email, a phone or a code.")

    def _is_footer(self) -> bool:
        if "email" in self._known or "question" in self._known or "messages" in self._known:
            return False
        filled = ((header, cell) for header, cell in self._row.values.items() if cell and isinstance(cell, str))
        header, first = next(filled, ("", ""))
        if self._roles.get(header) == "text" or not cells.is_footer(first):
            return False
        return not any(re.search(r"[^\W\d]{4}", cell) for _, cell in filled)

    def _names(self) -> list[str]:
        """The subject, or an empty text, and then the aliases."""
        whole = self._name("name")
        first, middle, last, second = map(self._name, NAME_PARTS)
        if whole and last and not first and not set(words_in(last)) < set(words_in(whole)):
            first, whole = whole, ""  # beside a surname, `name` is the given name
        in_parts = " ".join(filter(None, (first, middle, last, second))) if (first and last) or not whole else ""
        subject, *aliases = [name for name in (self._name("subject"), whole, in_parts) if name] or [""]
        for value in self._known.get("aliases", ()):
            for cell in self._list("aliases", value) or cells.split_aliases(cells.as_text(value), subject):
                aliases.append(self._plain(cell))
        if subject and ("nickname" in self._known or "former_last_name" in self._known):
            # Alone, a nickname or a maiden name would be a stranger's as well.
            words = " ".join(reversed(subject.split(",", 1))).split() or [""]
            first, last = first or words[0], last or words[-1]
            aliases += [one if " " in one else f"{one} {last}" for one in self._each_name("nickname")]
            aliases += [
                one if first in one.split() else f"{first} {one}" for one in self._each_name("former_last_name")
            ]
        return [subject, *dict.fromkeys(alias for alias in aliases if alias and alias != subject)]

    def _name(self, role: str) -> str:
        if role not in self._known:
            return ""
        names = [self._plain(self._checked_text(role, value)) for value in self._known[role]]
        return names[0] if len(names) == 1 else " ".join(filter(None, names))

    def _each_name(self, role: str) -> Iterator[str]:
        return filter(None, map(self._plain, self._items(role, r"[;|,\n]")))

    def _plain(self, name: str) -> str:
        if _is_plain(name):
            return name
        self._warnings.examine_name(cells.without_markup(name), self._row.place)
        self._warnings.is_rounded(name, self._row.place)
        name = cells.plain_name(name)
        if cells.is_placeholder(name):
            self._had_placeholder = True
            self._warnings.note("a placeholder such as `Unknown` is no name, and was left out", self._row.place)
            return ""
        return name

    def _identifiers(self) -> dict[str, tuple[str, ...]]:
        emails, phones, codes = self._emails(), self._phones(), []
        for code in self._items("code", r"[;|\n]|, | ::: ") if "code" in self._known else ():
            # A privacy tool keeps every kind of identifier in one column.
            if len(code) >= _SHORTEST_CODE and not self._warnings.is_rounded(code, self._row.place):
                (emails if "@" in code else phones if code[0] == "+" else codes).append(code.strip("'=\""))
        return {"emails": _distinct(emails), "phones": _distinct(phones), "codes": _distinct(codes)}

    def _emails(self) -> list[str]:
        if (plain := self._only("email", _PLAIN_EMAIL)) is not None:
            return plain
        pieces = [one.strip("<>").removeprefix("mailto:") for one in self._items("email", r"[;|,\s]")]
        if not (emails := [one for one in pieces if "@" in one]) and any(pieces):
            self._warnings.note("`email` holds no address, and was left out", self._row.place)
        return emails

    def _phones(self) -> list[str]:
        if (plain := self._only("phone", _PLAIN_PHONE)) is not None:
            return plain
        phones = []
        for cell in filter(None, self._items("phone", None)):
            if not self._warnings.is_rounded(cell, self._row.place):
                found = [one for one in cells.split_phones(cell) if sum(map(str.isdigit, one)) >= _LEAST_PHONE_DIGITS]
                if not found:
                    self._warnings.note("`phone` holds no number, and was left out", self._row.place)
                phones += found
        return phones

    def _only(self, role: str, plain: re.Pattern[str]) -> list[str] | None:
        """The role's cells if each is one plain value, as nearly all of a long list's are."""
        values = self._known.get(role, [])
        for value in values:
            if not (isinstance(value, str) and plain.fullmatch(value)):
                return None
        return list(values)

    def _items(self, role: str, separator: str | None) -> Iterator[str]:
        for value in self._known.get(role, ()):
            if (items := self._list(role, value)) is None:
                text = _WHOLE_NUMBER.sub(r"\1", cells.as_text(value)) if role in IDENTIFIERS else cells.as_text(value)
                items = re.split(separator, text) if separator else [text]
            yield from map(str.strip, items)

    def _list(self, role: str, value: Any) -> list[str] | None:
        """The items of a list, which may be written into a cell. None for a single value."""
        if isinstance(value, str) and not value.startswith("["):
            return None
        if isinstance(value := cells.literal(value) if isinstance(value, str) else value, str):
            if role != "perturbed_answer" and value.endswith("]"):  # as in [Nan, Annie]
                return [value] if cells.is_placeholder(value) else value[1:-1].split(",")
            raise self._error(f"`{role}` is not valid JSON.")
        if not isinstance(value, dict | list):
            return None
        if isinstance(value, dict) or any(isinstance(item, dict | list) for item in value):
            raise self._error(f"`{role}` must be text or a list of texts.")
        return [cells.as_text(item) for item in value if not cells.is_missing(item)] or [""]

    def _text(self, role: str) -> str:
        return self._checked_text(role, self._known[role][0]) if role in self._known else ""

    def _checked_text(self, role: str, value: Any) -> str:
        if isinstance(value, dict | list):
            raise self._error(f"`{role}` must be text, not a {type(value).__name__}.")
        return cells.as_text(value)

    def _choice(self, role: str) -> Any:
        if (value := self._text(role).casefold()) and value not in _CHOICES[role]:
            allowed = "yes or no" if role == "needs_second_identifier" else " or ".join(_CHOICES[role])
            raise self._error(f"`{role}` must be {allowed}.")
        return _CHOICES[role].get(value)

    def _messages(self) -> tuple[dict[str, Any], ...]:
        value = self._known["messages"][0]
        if isinstance(value, str) and isinstance(value := cells.literal(value.strip()), str):
            raise self._error("`messages` is not valid JSON.")
        if not isinstance(value, list) or not all(isinstance(item, dict) and "role" in item for item in value):
            raise self._error("`messages` must be a list of objects, each with a `role`.")
        return tuple(value)

    def _left_out(self, why: str) -> None:
        self._warnings.note(why, self._row.place)

    def _two_columns(self, role: str, header: str) -> UserError:
        first = next(one for one, its_role in self._roles.items() if its_role == role)
        both = escape_controls(f"`{first}` and `{header}`")
        return self._error(f"two columns both mean `{role}`: {both}. Choose one, as in {option_for(role, first)}.")

    def _error(self, cause: str) -> UserError:
        return UserError(f"{self._row.place}: {cause}")
