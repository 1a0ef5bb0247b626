import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from probes.errors import UserError
from probes.records import Record, describe, read_cases, read_records

ROWS = [{"name": "Zoë Müller", "email": "z@example.org"}, {"name": "Doe, Jane", "email": "j@example.org"}]
EXPECTED = [Record(subject=row["name"], emails=(row["email"],)) for row in ROWS]
CSV = 'name,email\nZoë Müller,z@example.org\n"Doe, Jane",j@example.org\n'
SEMICOLONS = "name;email\nZoë Müller;z@example.org\nDoe, Jane;j@example.org"


def read(tmp_path, content, reader=read_records):
    path = tmp_path / "records.json"  # the name must not matter
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return reader(path)


@pytest.mark.parametrize(
    "content",
    [
        "\n\n".join(map(json.dumps, ROWS)),
        json.dumps(ROWS, indent=2),
        json.dumps({"records": ROWS}),
        CSV,
        f"```csv\n{CSV}```\n",
        f"// exported today\n{json.dumps(ROWS)}",
        CSV.replace("Zoë", "\x1b[32mZoë\x1b[0m"),
        'name\nZoë Müller <z@example.org>\n"Doe, Jane <j@example.org>"',
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.replace("\n", "\r\n").encode("cp1252"),
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "Erasure requests, May\n\n" + CSV.replace("name,email", " Full Name , E-Mail\n,"),
    ],
    ids=range(14),
)
def test_every_way_of_saving_gives_the_same_records(content, tmp_path):
    assert read(tmp_path, content) == EXPECTED


def test_workbooks_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    for sheet, row in zip((book.active, book.create_sheet()), ROWS, strict=True):
        for cells in (["Requests"], [], list(row), list(row.values())):
            sheet.append(cells)
    book.save(tmp_path / "a")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "b")
    assert read_records(tmp_path / "a") == read_records(tmp_path / "b") == EXPECTED


def test_every_shape_of_record(tmp_path):
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    rows = [
        {"question": "Q?", "answer": 42, "subject": "A B", "aliases": ["Ab"], "request": 7, "match": "Strong"},
        {"messages": messages},
        {"text": "T", "paraphrased_answer": "P", "perturbed_answer": ["X", "Y"], "plan": "gold"},
        {"First Name": "A", "Surname": "B"},
        {"name": "A", "surname": "B"},
    ]
    records = read(tmp_path, json.dumps(rows))
    assert records == [
        Record(question="Q?", answer="42", subject="A B", aliases=("Ab",), request="7", strong_match=True),
        Record(messages=tuple(messages)),
        Record(text="T", paraphrased_answer="P", perturbed_answers=("X", "Y"), other={"plan": "gold"}),
        Record(subject="A B"),
        Record(subject="A B"),
    ]
    assert records[1].passages == ["Hi"] and describe(records).startswith("rows: 5; subjects: 1; columns: question")


def test_plain_text_is_paragraphs_or_lines(tmp_path):
    assert [one.text for one in read(tmp_path, "One\nline.\n\nTwo.\n")] == ["One\nline.", "Two."]
    assert [one.text for one in read(tmp_path, "Doe, Jane\nRoe, John\n\n")] == ["Doe, Jane", "Roe, John"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n\n{"text": "b"\n{"text": "c"}', "line 3: not valid JSON"),
        ('{"text": "a"}\n[1]', "line 2: a record must be a JSON object"),
        ('{"text": "a"}\n{"colour": "b"}', "line 2: a record needs"),
        ('{"messages": "hello"}', "line 1: `messages` is not valid JSON"),
        ('{"name": ["a"], "text": "b"}', "line 1: `name` must be text"),
        ('{"name": "a", "match": "weak"}', "`match` must be strong or normal"),
        ("name,email\nDoe, Jane,j@example.org", "line 2: 3 cells under 2 columns"),
        ('name,email\n"Jane,j@example.org\nJohn,k@example.org', "line 2: a quotation mark"),
        ("name,Name\na,b", "line 2: two columns both mean `name`"),
        ("wer,wo\na,b", "line 1: no known column"),
        ("name,email\n", "no rows under the header"),
        ("name\nИван Петров".encode("cp1251"), "line 2: not UTF-8"),
        (b"PK\x03\x04junk", "not a readable workbook"),
        (b"\x00\x01", "neither text"),
        ("", "holds no records"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(content, message, tmp_path):
    with pytest.raises(UserError, match=f"records.json.*{message}"):
        read(tmp_path, content)


def test_a_case_needs_its_expectation(tmp_path):
    with pytest.raises(UserError, match="line 3: a case needs `expect`"):
        read(tmp_path, "question,expect\nHi?,answer\nHo?,\n", read_cases)


def test_a_hub_data_set_is_read_through_datasets(tmp_path, monkeypatch):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "train.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    assert read_records(f"hf:{tmp_path / 'set'}::train") == EXPECTED
    with pytest.raises(UserError, match="hf:REPO:CONFIG:SPLIT"):
        read_records("hf:some/set")
