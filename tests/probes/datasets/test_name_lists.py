"""A list of names with no header is a list of people."""

import io
import json

import openpyxl
import pytest

from probes.datasets.records import parse_records
from probes.errors import UserError

NAMES = ["Ilse Varnholt", "Zoë Ångström-Diallo", "Quillon van der Vasterby", "李海澜", "Ada Winterhalder"]


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([row])
    book.save(file)
    return file.getvalue()


def subjects(data):
    return [
        one.subject for one in parse_records(data if isinstance(data, bytes) else data.encode(), "list", warn=print)
    ]


@pytest.mark.parametrize(
    "written",
    [
        "\n".join(NAMES),
        "\r\n\r\n".join(NAMES).encode("utf-16"),
        "People to forget:\n" + "".join(f"- {name}\n" for name in NAMES) + "Total: 5",
        "".join(f"{number}. {name}\n" for number, name in enumerate(NAMES, 1)),
        "".join(f'"{name}";;\n' for name in NAMES),
        json.dumps(NAMES),
        workbook(["Erasure list", *NAMES]),
    ],
    ids=["lines", "utf-16", "bullets", "numbers", "quotes", "json", "xlsx"],
)
def test_everyone_is_read_by_name(written):
    assert subjects(written) == NAMES


@pytest.mark.parametrize(
    "names",
    [["Ilse Varnholt"], ["ilse varnholt", "ada winterhalder"], ["VARNHOLT, ILSE", "KRANZLER, BO"], ["Иван Петров"] * 2],
)
def test_however_the_names_are_written(names):
    assert subjects("\n".join(names)) == names


def test_names_on_one_line():
    assert subjects("Ilse Varnholt, Bo Kranzler, Ada Winterhalder") == ["Ilse Varnholt", "Bo Kranzler", NAMES[-1]]


def test_a_name_with_something_after_it_is_not_guessed_at():
    with pytest.raises(UserError, match="line 1: it is unclear what follows the name"):
        subjects("Ada Winterhalder, Ghent\nIlse Varnholt, Oban")


@pytest.mark.parametrize(
    "text", ["Tell me a joke\nWrite a poem", "Who is Ada Lovelace?\nAda Lovelace?", "Hello\nThanks"]
)
def test_short_prompts_are_no_names(text):
    assert subjects(text) == ["", ""]
