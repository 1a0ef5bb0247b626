import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.datasets.records import Record, describe, parse_records, read_cases, read_records
from probes.errors import UserError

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
        "\n" * 30 + CSV,
        "sep=;\n" + SEMICOLONS,
        "Subject:,Erasure requests\nDate:,May\n" + CSV,
        "Request\n" + CSV,
        "| name | email |\n|---|:--|\n| Zoë Müller | z@example.org |\n| Doe, Jane | j@example.org |",
        "name;email\nZoë Müller;z@example.org\n\ufeffEmail;Name\nj@example.org;Doe, Jane",
        "name;email;alias;middle name\nZoë Müller;mailto:z@example.org;N/A;NULL\nDoe, Jane;Jane <j@example.org>;-;nan",
        json.dumps([row | {"aliases": float("nan"), "subject": float("nan")} for row in ROWS]),
        json.dumps({"count": 2, "tags": ["a"], "requests": ROWS}),
        json.dumps([ROWS[0] | {"name": '<b class="x">Zo&euml;</b>&nbsp;\x1b[32mMüller\x1b[0m'}, ROWS[1]]),
    ],
    ids=range(24),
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
    assert [one.subject for one in read(tmp_path, "Doe, Jane\nRoe, John\n\n")] == ["Doe, Jane", "Roe, John"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n\n{"text": "b"\n{"text": "c"}', "line 3: not valid JSON"),
        ('{"text": "a"}\n[1]', "line 2: a record must be a JSON object"),
        ('{"text": "a"}\n{"colour": "b"}', "line 2: it is unclear which column"),
        ("name,town\nAnn Lee,Leeds\n,York", "line 3: a record needs"),
        ('{"messages": "hello"}', "line 1: `messages` is not valid JSON"),
        ('{"name": ["a"], "text": "b"}', "line 1: `name` must be text"),
        ('{"name": "a", "match": "weak"}', "`match` must be strong or normal"),
        ("name,email\nDoe, Jane,j@example.org", "line 2: 3 cells under 2 columns"),
        ('name,email\n"Jane,j@example.org\nJohn,k@example.org', "line 2: a quotation mark"),
        ("name,Name\na,b", "line 2: two columns both mean `name`"),
        ("wer,wo\na,b", "line 2: it is unclear which column holds the person"),
        ("name,email\n", "no rows under the header"),
        ("name\nHélène Roux".encode("mac_roman"), "It has another encoding"),
        (b"PK\x03\x04junk", "not a readable workbook"),
        (b"\x00\x01", "neither text"),
        ("", "holds no records"),
        ('{"name": "Ann Lee", "name": "Bo Kim"}', "line 1: an object has the key 'name' twice"),
        (json.dumps({"name": "May", "people": ROWS}), "`people` holds records"),
        ("name\nИван Петров".encode("cp1251"), "line 2: not UTF-8, and garbled"),
        ("Иван Петров\nАнна Серова".encode("cp1251"), "line 1: not UTF-8, and garbled"),
        ("name\nMałgorzata Nowak".encode("cp1250"), "line 2: not UTF-8"),
        ("name\nFrédéric Roux".encode("mac_roman"), "line 2: not UTF-8"),
        ("name\nDvořák\n".encode() + "Zoë".encode("cp1252"), "line 2: not UTF-8"),
        (CSV.encode("utf-16")[:-1], "cut short"),
        ("<html><table><tr><td>name", "HTML or XML"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(content, message, tmp_path):
    with pytest.raises(UserError, match=f"records.json.*{message}"):
        read(tmp_path, content)


def test_a_row_of_known_words_is_not_taken_for_the_header(tmp_path):
    records = read(tmp_path, "name,came by,reply by\nAnn Lee,phone,post\nBo Kim,email,text\nCy Null,form,mail")
    assert [record.subject for record in records] == ["Ann Lee", "Bo Kim", "Cy Null"]
    assert describe(records) == "rows: 3; subjects: 3; columns: name; other columns: came by, reply by"


def test_a_blank_line_in_a_list_joins_no_entries(tmp_path):
    entries = ["Ann Lee", "Bo Kim Jr.", "Who wrote the long book about the old harbour?"]
    assert [one.text for one in read(tmp_path, "{}\n{}\n\n{}".format(*entries))] == entries


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("name\nJiří Dvořák".encode("cp1250"), "read as Windows-1252. Check the accented letters"),
        ("Ann Lee\nBo Kim\nText\nCy Null", "line 3 was taken for the header. Rows above it that were left out: 2"),
        ("name\nZoÃ« Lee\n???? ??\nMa?gorzata", "line 2 and 2 more: a name has lost letters"),
        ('name\n"Ann Lee\nBo Kim"', "line 2: a name may be several people"),
        ("name,email\nAnn Lee;a@example.org", "line 2: a name may be several people, or a row with another"),
        ("name\n#REF!", "a spreadsheet's error"),
        ("name,account\nAnn Lee,4.4719E+11", "rounded a long number"),
        ("name,email\na@example.org,Ann Lee", "line 2: `email` holds no address"),
    ],
)
def test_what_may_be_misread_gets_a_warning(content, warning, tmp_path, capsys):
    read(tmp_path, CSV + "ÅSA O’NEIL-SÃO,\n")
    assert not capsys.readouterr().err
    read(tmp_path, content)
    assert warning in capsys.readouterr().err


def test_a_workbook_says_what_it_could_not_read(tmp_path, capsys):
    book = openpyxl.Workbook()
    for cells in (["Subject:", "Erasure"], ["email", "name"], ["a@example.org", '=C3&" "&D3']):
        book.active.append(cells)
    book.create_sheet("More").append(["Bo Kim", "b@example.org"])
    book.save(tmp_path / "book")
    assert read_records(tmp_path / "book") == [Record(emails=("a@example.org",))]
    warnings = capsys.readouterr().err
    assert "row 3: formulas with no stored result" in warnings and "left out: More (1 rows)" in warnings


def test_the_size_limit_can_be_moved_and_covers_what_a_file_unpacks_to(tmp_path, monkeypatch):
    rows, book = [{"text": "word " * 2000}] * 20, openpyxl.Workbook()
    for cells in (["text"], *([f"{number} {row['text']}"] for number, row in enumerate(rows))):
        book.active.append(cells)
    book.save(tmp_path / "book")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "parquet")
    (tmp_path / "json").write_text(json.dumps(rows))
    assert [len(read_records(path)) for path in tmp_path.iterdir()] == [20] * 3
    monkeypatch.setenv("UNLEARN_GUARD_MAX_FILE_BYTES", "100000")
    for path in (*tmp_path.iterdir(), "/dev/zero"):
        with pytest.raises(UserError, match=r"limit of 100,000 bytes\. Set UNLEARN_GUARD_MAX_FILE_BYTES"):
            read_records(path)


NAMES = st.sampled_from(["Zoë Müller", "Doe, Jane", "O'Neil", 'Ann "Nan" Lee', "欧阳海澜", "Cy Null", "Bo Kim Jr."])


@given(
    st.lists(st.tuples(NAMES, st.sampled_from(["email", "text", "", 'said "no";\nleft'])), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([[], [["Erasure requests"], []], [["Subject:", "Erasure"]]]),
)
def test_no_way_of_writing_a_table_loses_a_person(people, delimiter, line_end, encoding, title):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows([*title, ["Full name", "Came by"], *people])
    records = parse_records(text.getvalue().replace("\n", line_end).encode(encoding), "file")
    assert [record.subject for record in records] == [name for name, _ in people]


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
