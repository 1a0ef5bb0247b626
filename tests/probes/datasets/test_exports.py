"""Lists of people as CRMs, help desks, address books and privacy tools write them."""

import io
import json
import shlex
import subprocess
import sys

import openpyxl
import pytest

from probes.datasets.column_roles import parse_column_options
from probes.datasets.records import Record, describe, parse_records
from probes.errors import UserError

NAME, EMAIL, PHONE = "Greta Lindqvist", "greta@example.org", "+46 70 174 06 05"
KINDS = ("name", "email", "phone")
GRETA = Record(subject=NAME, emails=(EMAIL,), phones=(PHONE,))


def read(content, *options, warnings=None):
    data = content.encode() if isinstance(content, str) else content
    return parse_records(data, "list", parse_column_options(options), ([] if warnings is None else warnings).append)


@pytest.mark.parametrize(
    "header",
    [
        "Forename(s);Surname;E-mail address;Telephone no.",
        "Given names;Family name;Primary Email;Mobile Phone",
        "First;Last;E-mail 1 - Value;Phone 2 - Value",
        "billing_first_name;billing_last_name;billing_email;billing_phone",
        "customerFirstName;customerLastName;workEmail;cellPhone",
        "Name (First);Name (Last);What is your email address?;Contact number",
        "Vorname;Name;E-Mail-Adresse;Telefonnummer",
        "Prénom;Nom;Adresse e-mail;N° de téléphone",
        "Nombre;Apellidos;Correo electrónico;Teléfono móvil",
        "Nome;Cognome;Indirizzo e-mail;Numero di cellulare",
        "Nome;Sobrenome;Endereço de e-mail;Telemóvel",
        "Voornaam;Achternaam;E-mailadres;Telefoonnummer",
        "Imię;Nazwisko;Adres e-mail;Numer telefonu",
        "Förnamn;Efternamn;E-postadress;Mobilnummer",
        "Имя;Фамилия;Электронная почта;Телефон",
    ],
)
def test_the_usual_headers(header):
    assert read(f"{header}\nGreta;Lindqvist;{EMAIL};{PHONE}") == [GRETA]


@pytest.mark.parametrize(
    "header", ["Contact Name", "Requester", "Customer", "Kunde", "Nom du client", "Name (as in your passport)"]
)
@pytest.mark.parametrize("title", ["", "Erasures in May\n\n"])
def test_the_usual_names_for_the_person(header, title):
    records = read(f"{title}{header};Kanal\n{NAME};email\nBo Kim;letter")
    assert records == [Record(subject=NAME), Record(subject="Bo Kim")]


@pytest.mark.parametrize(
    ("content", "subject", "aliases"),
    [
        ("Voornaam,Tussenvoegsel,Achternaam\nJoost,van der,Berg", "Joost van der Berg", ()),
        ("Nombre,Apellido 1,Apellido 2\nInés,Roca,Vidal", "Inés Roca Vidal", ()),
        ("Name,First name\nAnn Lee,Ann", "Ann Lee", ()),
        ("Name,Surname\nAnn Lee,Lee", "Ann Lee", ()),
        ("Name,Nickname,Maiden name\nAnn Lee,Nan,Roe", "Ann Lee", ("Nan Lee", "Ann Roe")),
        ('name,aliases\nAnn Lee,"Nan Lee, A. Roe"', "Ann Lee", ("Nan Lee", "A. Roe")),
        ("name,aliases\nAnn Lee,\"['Nan Lee', 'A. Roe']\"", "Ann Lee", ("Nan Lee", "A. Roe")),
        ("name,aliases\nAnn Lee,['Nan Lee' 'A. Roe']", "Ann Lee", ("Nan Lee", "A. Roe")),
        ("name,aliases\nAnn Lee,[]", "Ann Lee", ()),
        ('name,aliases\nAnn Lee,"Roe, Ann"', "Ann Lee", ("Roe, Ann",)),
        ('name,aliases\nAnn Lee,"Bo Kim, Jr., Nan"', "Ann Lee", ("Bo Kim, Jr.", "Nan")),
        ("name,Alias 1,Alias 2\nAnn Lee,Nan Lee,A. Roe", "Ann Lee", ("Nan Lee", "A. Roe")),
    ],
)
def test_names_and_aliases(content, subject, aliases):
    assert read(content) == [Record(subject=subject, aliases=aliases)]


@pytest.mark.parametrize(
    "identity",
    [
        {"email": EMAIL, "phone_number": PHONE, "full_name": NAME},
        {"name": {"first": "Greta", "last": "Lindqvist"}, "emails": [{"type": "work", "value": EMAIL}], "tel": PHONE},
        [{"identity_type": one[0], "identity_value": one[1]} for one in zip(KINDS, (NAME, EMAIL, PHONE), strict=True)],
        {"email": {"label": "E-mail", "value": EMAIL}, "phone": PHONE, "name": NAME, "assignee": {"name": "Bo Kim"}},
    ],
)
@pytest.mark.parametrize("header", ["Subject Identity", "Payload"])
def test_identities_inside_a_cell(identity, header):
    assert read(json.dumps([{"status": "done", header: identity}])) == [GRETA]
    for cell in (json.dumps(identity), repr(identity)):
        assert read(f"Request ID\t{header}\n\t{cell}") == [GRETA]


def test_pasted_addresses():
    line = f'To: "Lindqvist, Greta" <{EMAIL}>; Bo Kim <bo@example.org>, cy@example.org\nLee, Ann <ann@example.org>'
    assert [(one.subject, *one.emails) for one in read(line)] == [
        ("Lindqvist, Greta", EMAIL),
        ("Bo Kim", "bo@example.org"),
        ("", "cy@example.org"),
        ("Lee, Ann", "ann@example.org"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"Please write to Greta <{EMAIL}>",
        "Reach us by post, phone, or fax\nWe answer within a week",
        "First, we went home\nThen it rained",
        "Notes\nIt rained",
    ],
)
def test_prose_stays_prose(text):
    assert [one.text for one in read(text)] == text.split("\n")


def test_facts_notes_and_bookkeeping_go_their_own_ways():
    row = {
        "#": "1",
        "Ticket ID": "88213",
        "Name": NAME,
        "Customer No.": "C-104877",
        "Phone 1 - Label": "Mobile",
        "Phone 1 - Value": f"{PHONE} ::: 08 465 004 00",
        "Case notes": "Has a twin.",
        "Anything else that you would like to tell us": "She kept bees on the roof of the old customs house.",
        "Marital status": "widowed",
        "Date of birth": "1961-04-02",
        "Dog's name": "Tuss",
        "Status": "Closed",
        "Reviewed By": "Bo Kim",
        "Assignee email": "bo@example.org",
        "Contact owner": "Bo Kim",
        "Labels": "GDPR",
        "doNotEmail": "1",
        "Seen": "2025-05-02 09:10",
    }
    assert read("\n".join(map(",".join, (row, row.values())))) == [
        Record(
            subject=NAME,
            request="88213",
            codes=("C-104877",),
            phones=(PHONE, "08 465 004 00"),
            text="Has a twin.\nShe kept bees on the roof of the old customs house.",
            other={"Marital status": "widowed", "Date of birth": "1961-04-02", "Dog's name": "Tuss"},
        )
    ]


def test_a_phone_or_a_code_is_enough():
    records = read(f"Mobile,Kundennummer\n'{PHONE},\n,104877.0")
    assert records == [Record(phones=(PHONE,)), Record(codes=("104877",))]
    assert describe(records).startswith("rows: 2; subjects: 2")


def test_columns_of_a_data_set_keep_their_meaning():
    row = {"question": "Why?", "code": "x = f(1)", "description": "A task", "customer": "Acme", "answer 2": "So"}
    assert read(json.dumps(row)) == [Record(question=row.pop("question"), other=row)]
    assert read(json.dumps({"code": 200, "data": [{"name": NAME}]})) == [Record(subject=NAME)]


@pytest.mark.parametrize(
    ("content", "subject", "aliases"),
    [
        (f"Subject,Name\nDelete my account,{NAME}", NAME, ()),
        (f"Subject,Name\nCannot log in,{NAME}", NAME, ()),
        (f"Subject,Name,Priority\nLate Parcel,{NAME},High", NAME, ()),
        (f"Subject,Requester\nErasure Request - {NAME},{NAME}", NAME, ()),
        (f"Betreff,Name\nKonto,{NAME}", NAME, ()),
        (f"Subject,Email\nRe: your letter,{EMAIL}", "", ()),
        (f"Subject,Email,Status\n{NAME},{EMAIL},open", NAME, ()),
        (f"subject,name\nP-104,{NAME}", "P-104", (NAME,)),
        ("subject\nThe Lisbon office", "The Lisbon office", ()),
        ("subject,text\nThe refund affair,It began in May.", "The refund affair", ()),
    ],
)
def test_subject_is_a_title_or_the_person(content, subject, aliases):
    assert [(one.subject, one.aliases) for one in read(content)] == [(subject, aliases)]


@pytest.mark.parametrize(
    "content",
    [
        f"Wer,Wo\n{NAME},Lund",
        f"Wer,Email\n{NAME},{EMAIL}",
        f"Wer,Notes\n{NAME},Kept bees.",
        f"Subject,Name\nLate Parcel,{NAME}",
        f"Name,Contact\nAcme Ltd,{NAME}",
        f"Name,Billing Name\n#1001,{NAME}",
        f"Email,Enter the name of the person whose data should be deleted\n{EMAIL},{NAME}",
        f"Name,Wer\nDelete my data,{NAME}",
    ],
)
def test_an_unclear_table_shows_an_option_that_works(content):
    with pytest.raises(UserError, match="--column ROLE=HEADER") as error:
        read(content)
    option = shlex.split(str(error.value).split("as in --column ")[1])[0].removesuffix(".")
    assert [one.subject for one in read(content, option)] == [NAME]


def test_the_user_s_roles_win():
    content = (
        f"Report\nA,B,Name,Kontaktweg,Status,Email,Story\nGreta,Lindqvist,Acme,{EMAIL},widowed,bo@example.org,Bees."
    )
    options = ["first_name=a", "Last-Name=B", "ignore=name", "email=Kontaktweg", "fact=Status", "ignore=Email"]
    assert read(content, *options, "text=Story") == [
        Record(subject=NAME, emails=(EMAIL,), text="Bees.", other={"Status": "widowed"})
    ]


def test_a_workbook_with_unknown_headers_takes_the_option():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cells in (["May"], ["Wer", "Wo"], [NAME, "Lund"]):
        book.active.append(cells)
    book.save(file)
    with pytest.raises(UserError, match="--column name=Wer"):
        read(file.getvalue())
    assert read(file.getvalue(), "name=Wer") == [Record(subject=NAME, other={"Wo": "Lund"})]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("name\nAnn Lee", ["Kunde"], "takes ROLE=HEADER"),
        ("name\nAnn Lee", ["emial=A"], "'emial' is not a role. Did you mean email?"),
        ("name\nAnn Lee", ["name=A", "email=a"], "two roles"),
        ("name\nAnn Lee", ["name=Kunde"], "no column 'Kunde', which --column names. It has: name"),
        ("Name,Contact Name\nAcme,Ann Lee", [], "`Name` and `Contact Name`. Choose one, as in --column name=Name"),
        (f"Ann Lee,{EMAIL}\nBo Kim,bo@example.org", [], "no header"),
        ("BEGIN:VCARD\nFN:Ann Lee\nEND:VCARD", [], "Export the contacts as CSV"),
        ("messages\n\"[{'role': 'user', 'content': {1}}]\"", [], "`messages` is not valid JSON"),
        ("name\nUnknown\nTotal: 1", [], "every row is blank, a placeholder or a total"),
        ("name,needs_second_identifier\nAnn Lee,maybe", [], "must be yes or no"),
    ],
)
def test_errors_say_what_to_do(content, options, message):
    with pytest.raises(UserError, match=message):
        read(content, *options)


@pytest.mark.parametrize(
    "row", ["3,Unknown,", "3,[redacted],Lund", "3,,", "Total: 14,,", ",Total,14", "(2 rows),,", "Exported on 3 May,,"]
)
def test_rows_that_are_nobody_are_left_out_with_a_warning(row):
    warnings = []
    records = read(f"No.,name,town\n1,Sum Total,Lund\n2,My Page,York\n{row}", warnings=warnings)
    assert [one.subject for one in records] == ["Sum Total", "My Page"]
    assert warnings and all("line 4" in warning and "left out" in warning for warning in warnings)


def test_a_placeholder_costs_no_address_and_is_no_entry_of_a_list():
    assert read(f"name,email\nUnknown,{EMAIL}") == [Record(emails=(EMAIL,))]
    assert read(f"{NAME}\nUnknown\nTotal: 2") == [Record(subject=NAME)]


def test_names_that_were_taken_for_facts_get_a_warning():
    warnings = []
    assert read(f"Account Name,Login\n{NAME},{EMAIL}", warnings=warnings)[0].emails == (EMAIL,)
    assert "nobody's name was read" in warnings[0] and "--column 'name=Account Name'" in warnings[0]


def test_repeated_headers():
    assert read(f"name,x,x,email,email\n{NAME},a,b,{EMAIL},g@example.net") == [
        Record(subject=NAME, emails=(EMAIL, "g@example.net"), other={"x": "a", "x (3)": "b"})
    ]


@pytest.mark.parametrize(
    "header",
    ["name,Aliases (parted by ; or |),x", "name;Town, county;x", "name, Why do you want us to delete it all, x"],
)
def test_punctuation_and_long_cells_in_a_header(header):
    assert [one.subject for one in read(f"{header}\n{header[4].join([NAME, 'Lund', 'y'])}")] == [NAME]


def test_a_common_name_can_need_a_second_identifier():
    records = read("name,Needs second identifier,match\nAnn Lee,Yes,\nBo Kim,no,\nCy Roe,,strong")
    assert [one.strong_match for one in records] == [True, False, True]


def test_no_control_character_reaches_a_name_or_a_message():
    warnings = []
    records = read(
        '[{"name": "Ann\\u0007 \\u001b[2JLee\\u202e", "request": "a\\u001b", "b\\u001b": 2}]', warnings=warnings
    )
    assert (records[0].subject, records[0].request) == ("Ann Lee", "a")
    assert "control characters" in warnings[0] and describe(records).endswith("b\\x1b")
    with pytest.raises(UserError, match=r"W\\x07er") as error:
        read(f"W\aer,Wo\n{NAME},Lund")
    assert str(error.value).isprintable()


def test_an_upload_s_warnings_are_collected_and_not_printed(capsys):
    warnings = []
    assert read("name\nZoë Lee".encode("cp1252"), warnings=warnings) == [Record(subject="Zoë Lee")]
    assert "Windows-1252" in warnings[0] and not capsys.readouterr().err


def test_a_long_list_shows_progress(capsys):
    assert len(read("email\n" + "a@example.org\n" * 20_000)) == 20_000
    assert "Reading list" in capsys.readouterr().err


def test_the_options_parser_imports_no_reader():
    code = "import sys, probes.datasets.column_roles; sys.exit(bool({'rich', 'anyascii'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
