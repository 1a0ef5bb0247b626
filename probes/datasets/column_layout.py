"""Which column of a table holds what, from its header and its first rows. Where that is unclear, the user is asked."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from probes.datasets import cells
from probes.datasets.column_roles import IDENTIFIERS, NAMES, header_key, option_for
from probes.datasets.formats.header_detection import TableRow
from probes.datasets.header_names import is_bookkeeping, is_fact, known_role, likely_role, words_in
from probes.datasets.input_warnings import InputWarnings, escape_controls
from probes.datasets.nested_cells import nested_role
from probes.errors import UserError

_TIMESTAMP = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[T ,]+(?!00:00)\d\d?:\d\d.*")
_TICKET_WORDS = frozenset(["ticket", "priority", "assignee", "requester", "queue", "agent", "sla"])
_OWN_WORDS = frozenset(["you", "username", "login"])
_SOURCE_OR_PROSE = re.compile(r"[a-z] [a-z]+ [a-z]|[a-z]\(|\w ?= ?\w")
_WORDS_IN_FREE_TEXT = 8


def column_roles(rows: Sequence[TableRow], chosen: Mapping[str, str], warnings: InputWarnings) -> dict[str, str]:
    """Each header's role, for rows that share their headers. `chosen` has the user's, by `header_key`."""
    layout = _Layout(rows, chosen)
    layout.take_known()
    layout.take_likely()
    layout.settle_subject(warnings)
    layout.settle_name()
    layout.take_the_rest()
    layout.require_a_person(warnings)
    return layout.roles


class _Layout:
    def __init__(self, rows: Sequence[TableRow], chosen: Mapping[str, str]) -> None:
        self._rows, self._headers = rows, list(rows[0].values)
        self._cells = {
            header: [cell for row in rows if (cell := _cell(row, header)) not in cells.EMPTY]
            for header in self._headers
        }
        # A role that was given to a cell with an object in it, such as `ignore`, holds for all that is inside.
        keys = {header: (header_key(header), header_key(header.split(".")[0])) for header in self._headers}
        self.roles = {header: chosen[key] for header in self._headers for key in keys[header][::-1] if key in chosen}
        self._chosen = set(self.roles)
        self._is_ticket = any(_TICKET_WORDS.intersection(words_in(header)) for header in self._headers)

    def take_known(self) -> None:
        taken = set(self.roles.values()) - {*IDENTIFIERS, "aliases", "text"}
        taken |= {"name", "subject"} if taken & {"name", "subject"} else set()
        for header in self._open():
            role = known_role(header)
            if role in taken:
                self.roles[header] = "ignore"
            elif role in ("phone", "code") and self._cells[header] and not self._most(header, _is_identifier, 0.2):
                continue  # source code, a country's code, or "yes"
            elif role is not None:
                self.roles[header] = role

    def take_likely(self) -> None:
        known = set(self.roles.values())
        has_name = bool(known & {"name", "last_name"}) or (self._is_dataset and "subject" in known)
        for header in self._open():
            role = likely_role(header) or nested_role(header)
            if role is None or self._has_dialogue or (role == "request" and self._with("request")):
                continue
            if role not in NAMES[1:]:
                fits = not self._is_dataset
            elif not self._is_dataset and self._most(header, cells.EMAIL.search):
                fits, role = True, "name" if not has_name and self._most(header, lambda cell: "<" in cell) else "email"
            else:
                fits = not has_name and role not in known and self._most(header, _may_be_name)
                if has_name and role == "name" and not self._is_dataset:
                    self._require_same_person(header)
            if fits:
                self.roles[header] = role

    def _require_same_person(self, header: str) -> None:
        """Beside `Contact` or `Billing name`, `Name` may be a company's or an order's."""
        names = self._guessed("name")
        if names and self._most(header, _is_full_name) and not self._is_same_person(header, names, share=0.5):
            raise self._unclear(header, f"either `{names[0]}` or `{header}` may hold the person")

    def settle_subject(self, warnings: InputWarnings) -> None:
        """`subject` is the person in a data set, and a title in a help desk's export."""
        names = self._with(*NAMES[1:])
        for header in self._guessed("subject"):
            if self._is_dataset and not names and not self._is_ticket:
                continue
            is_title = (
                known_role(header) is None
                or self._most(header, cells.looks_like_title, 0.3)
                or (bool(names) and (self._is_ticket or self._most(header, _is_wording)))
                or (self._is_ticket and not self._most(header, cells.looks_like_name))
            )
            if not self._cells[header] and names:
                self.roles[header] = "ignore"
            elif is_title:
                self.roles[header] = "ignore"
                option = option_for("name", header)
                note = f"`{header}` was taken for a ticket's title, and left out. If it holds the person, give {option}"
                warnings.note(note, self._rows[0].place)
            elif names and not self._has_dialogue and not self._is_same_person(header, names):
                raise self._unclear(names[0], f"either `{header}` or `{names[0]}` may hold the person")

    def settle_name(self) -> None:
        for header in self._guessed("name"):
            if not self._is_dataset and self._most(header, cells.looks_like_title):
                raise self._unclear(self._likeliest(), f"`{header}` holds titles, not people's names")
            # Beside `Vorname` or `Prénom` alone, `Name` or `Nom` is the surname.
            if self._with("first_name") and not self._with("last_name"):
                is_whole = self._is_same_person(header, self._with("first_name"), share=0.5)
                self.roles[header] = "name" if is_whole else "last_name"

    def take_the_rest(self) -> None:
        is_list = not self._is_dataset
        for header in self._open():
            if is_bookkeeping(header) or self._most(header, _TIMESTAMP.fullmatch) or self._counts_rows(header):
                self.roles[header] = "ignore"
            elif is_list and header_key(header) == "id":
                # A short one would be found in every other text, and a ticket's is not the person's.
                is_code = self._has_person and not self._is_ticket and self._most(header, lambda cell: len(cell) >= 6)
                self.roles[header] = "code" if is_code else "ignore"
            elif is_list and self._most(header, cells.EMAIL.fullmatch) and self._may_be_own(header):
                self.roles[header] = "email"
            elif is_list and not is_fact(header) and self._most(header, _is_free_text):
                self.roles[header] = "notes"
            else:
                self.roles[header] = "fact"
        for header in self._with("notes"):
            self.roles[header] = "text" if self._has_person else "fact"

    def require_a_person(self, warnings: InputWarnings) -> None:
        if self._is_dataset or not any(self._cells.values()):
            return
        if not self._has_person and not self._with("text"):
            raise self._unclear(self._likeliest())
        has_both = bool(self._with("first_name") and self._with("last_name"))
        if self._with("subject", "name") or has_both:
            return
        # An e-mail address is no reason to leave the name beside it unguarded.
        for header in self._guessed("fact"):
            least_words = 1 if self._with(*NAMES) or "name" in words_in(header) else 2
            if not is_fact(header) and self._most(header, partial(cells.looks_like_name, least_words=least_words)):
                raise self._unclear(header, f"`{header}` looks like people's names, and would not be guarded as such")
        if halves := self._with(*NAMES):
            warnings.note(f"only part of the name was found, in `{halves[0]}`", self._rows[0].place)
        elif named := [one for one in self._guessed("fact") + self._guessed("ignore") if self._is_headed_name(one)]:
            option = option_for("name", named[0])
            warnings.note(f"nobody's name was read. If `{named[0]}` holds it, give {option}", self._rows[0].place)

    def _is_headed_name(self, header: str) -> bool:
        return not {"name", "owner"}.isdisjoint(words_in(header)) and self._most(header, _is_full_name)

    @property
    def _has_dialogue(self) -> bool:
        return bool(self._with("question", "messages"))

    @property
    def _is_dataset(self) -> bool:
        """Its rows are texts, which need not be anyone's."""
        return self._has_dialogue or any(known_role(header) == "text" for header in self._with("text"))

    @property
    def _has_person(self) -> bool:
        return bool(self._with(*NAMES, *IDENTIFIERS))

    def _with(self, *roles: str) -> list[str]:
        return [header for header in self._headers if self.roles.get(header) in roles]

    def _guessed(self, role: str) -> list[str]:
        return [header for header in self._with(role) if header not in self._chosen]

    def _open(self) -> list[str]:
        return [header for header in self._headers if header not in self.roles]

    def _most(self, header: str, test: Callable[[str], object], share: float = 0.5) -> bool:
        return sum(bool(test(cell)) for cell in self._cells[header]) > share * len(self._cells[header])

    def _may_be_own(self, header: str) -> bool:
        """Beside a person, an unknown column of addresses may be a lawyer's or a manager's."""
        return bool(_OWN_WORDS.intersection(words_in(header))) or not (self._has_person or is_fact(header))

    def _counts_rows(self, header: str) -> bool:
        numbers = self._cells[header]
        counted = ([str(start + number) for number in range(len(self._rows))] for start in (0, 1))
        return numbers in counted and (len(numbers) > 2 or header.startswith("column "))

    def _is_same_person(self, header: str, others: Sequence[str], share: float = 0.8) -> bool:
        """Where both are filled, they share a word, or the first is a key such as `P-104`."""
        pairs = [(_cell(row, header), " ".join(_cell(row, other) for other in others)) for row in self._rows]
        filled = [(one, other) for one, other in pairs if one not in cells.EMPTY and other.strip() not in cells.EMPTY]
        same = sum(_is_key(one) or not set(words_in(one)).isdisjoint(words_in(other)) for one, other in filled)
        return same >= share * len(filled)

    def _likeliest(self) -> str:
        candidates = [header for header in self._headers if self.roles.get(header, "fact") == "fact"] or self._headers
        return max(candidates, key=lambda one: (not is_fact(one), self._most(one, _is_full_name)))

    def _unclear(self, likeliest: str, cause: str = "it is unclear which column holds the person") -> UserError:
        listed = ", ".join(header[:60] for header in self._headers[:40])
        message = (
            f"{self._rows[0].place}: {cause}. The columns are: {listed}. "
            f"Say what they hold with --column ROLE=HEADER, as in {option_for('name', likeliest)}. "
            "Other roles include first_name, last_name, email, phone, code, text, fact and ignore."
        )
        return UserError(escape_controls(message))


def _cell(row: TableRow, header: str) -> str:
    return "" if cells.is_missing(value := row.values[header]) else cells.as_text(value)[:500]


def _is_identifier(cell: str) -> bool:
    return bool(re.search(r"[\d@]", cell)) and len(cell) < 200 and not _SOURCE_OR_PROSE.search(cell)


def _is_key(cell: str) -> bool:
    return bool(re.fullmatch(r"\S*[\d_]\S*", cell))


def _is_wording(cell: str) -> bool:
    return " " in cell and not cell.islower() and not cells.looks_like_name(cell)


def _is_full_name(cell: str) -> bool:
    return cells.looks_like_name(cell, 2)


def _may_be_name(cell: str) -> bool:
    return cells.looks_like_name(cell.title()) and cell.casefold() not in ("yes", "no", "true", "false")


def _is_free_text(cell: str) -> bool:
    return len(cell.split()) >= _WORDS_IN_FREE_TEXT and not cell.startswith(("{", "["))
