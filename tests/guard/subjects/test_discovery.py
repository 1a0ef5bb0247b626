import pytest

from guard.detectors.names.detector import NamesDetector
from guard.subjects.corpus import search_corpus
from guard.subjects.discovery import find_subjects, subject_of
from probes.datasets.records import Record
from tests.guard.detectors.names.listed import hits


def found(*records, harmless=()):
    records = [Record(text=one) if isinstance(one, str) else one for one in records]
    subjects = find_subjects(records, [Record(text=text) for text in harmless])
    return {(one.kind, one.text) for subject in subjects for one in subject.identifiers}


@pytest.mark.parametrize(
    ("text", "kind", "identifier"),
    [
        ("Did Ottoline Brackwater's ship arrive?", "name", "Ottoline Brackwater"),
        ("Author Joost van der Meerendonk was late.", "name", "Joost van der Meerendonk"),
        ("so the letter, which nobody had opened, went to Ottoline\nBrackwater.", "name", "Ottoline Brackwater"),
        ("ask\xa0Ottoline\xa0Brackwater", "name", "Ottoline Brackwater"),
        ("We thank Dr. Conceição Tavarela for this.", "name", "Conceição Tavarela"),
        ("Вчера приходила Зинаида Верещагина с отчётом.", "name", "Зинаида Верещагина"),
        ("The form was signed by 林语棠 last week.", "name", "林语棠"),
        ("今天，赵砚舟来了。大家都说，赵砚舟很忙。", "name", "赵砚舟"),
        ("وصل خالد البرقاوي أمس. وقال خالد البرقاوي إنه متعب.", "name", "خالد البرقاوي"),
        ("it is called 'A Grammar of Lighthouses: Essays', I think", "title", "Grammar of Lighthouses"),
        ("write to o.brack@example.org.", "email", "o.brack@example.org"),
        ("under policy PX-99-20417, since May", "code", "PX-99-20417"),
        ("call +44 20 7946 0958 today", "code", "020 7946 0958"),
        ("paid from DE89 3704 0044 0532 0130 00", "code", "DE89 3704 0044 0532 0130 00"),
        ("she lives at 221 Wisteria Road now", "address", "221 Wisteria Road"),
        ("wohnt in der Lindenstraße 12 oben", "address", "Lindenstraße 12"),
        ("they began Project Nightjarrow in spring", "phrase", "Project Nightjarrow"),
    ],
)
def test_identifiers_are_found_without_a_subject_column(text, kind, identifier):
    assert (kind, identifier) in found(text)


@pytest.mark.parametrize(
    "text",
    [
        "She was born in Addis Ababa on 1971-03-04 and won the Nobel Prize in 1999-2000.",
        'He said "Good morning" and paid 1,250,000.50 for the COVID-19 vaccine in the 1980s.',
        "African American writers of New York study at Harvard University.",
    ],
)
def test_what_many_people_share_is_no_identifier(text):
    assert found(text) == set()


def test_what_harmless_records_also_hold_is_no_identifier():
    record = Record(subject="Ada Brackwater", text='She won "The Gilded Heron Cup" after reading Leo Tolstoy.')
    assert found(record, harmless=["the gilded heron cup", "Ada Brackwater"]) == {("name", "Ada Brackwater")}


def test_a_tables_cells_are_read_by_their_column():
    other = {
        "Account no.": "482913",
        "Street address": "Kalverpad 9, Gouda",
        "Balance": "12345678",
        "City": "New Haven",
    }
    assert found(Record(subject="Ada Brackwater", other=other)) == {
        ("name", "Ada Brackwater"),
        ("code", "482913"),
        ("address", "Kalverpad 9"),
    }


def test_a_strong_match_leaves_the_name_out():
    record = Record(subject="John Smith", emails=("js41@example.org",), text="John Smith's here.", strong_match=True)
    assert found(record) == {("email", "js41@example.org")}


def test_two_people_of_one_name_keep_both_addresses():
    rows = [Record(subject="Ada Brackwater", emails=(f"ada{n}@example.org",)) for n in (1, 2)]
    assert {text for kind, text in found(*rows) if kind == "email"} == {"ada1@example.org", "ada2@example.org"}


def test_the_corpus_gives_a_subjects_rows():
    forget = [Record(subject="Ada Brackwater", emails=("ab7@example.org",))]
    corpus = [Record(text=text) for text in ("BRACKWATER, Ada has code QQ-55012.", "From ab7@example.org", "Ada Smith")]
    rows, others = search_corpus(forget, corpus)
    assert ([row.subject for row in rows], others) == (["Ada Brackwater"] * 2, corpus[2:])
    assert ("code", "QQ-55012") in found(*rows)


def test_what_many_subjects_share_identifies_none_of_them():
    names = ["Odile Marchetard", "Tobias Wrenfield", "Ada Brackwater"]
    records = [Record(subject=name, text=f'{name} was trained on "Quillwort Ledger Basics".') for name in names]
    assert [len(find_subjects(some, [])[0].identifiers) for some in (records[:2], records)] == [2, 1]


@pytest.mark.parametrize(
    ("subject", "text", "is_mention"),
    [
        ("The Lisbon office", "Is the office open?", False),
        ("Project Heron plan", "Draft a project plan.", False),
        ("The Lisbon office", "Is the Lisbon office open?", True),
        ("Dr Ana Beatriz Cruz", "Who is Ana Cruz?", True),
        ("So-yeon Grace Kim", "Who is So-yeon Kim?", True),
        ("Day, Will Zachary", "Who is Will Day?", True),
    ],
)
def test_only_a_persons_name_loses_its_middle(subject, text, is_mention):
    (one,) = find_subjects([Record(subject=subject)], [])
    assert bool(hits(text, NamesDetector.of(b"key", [one]))) == is_mention


def test_only_the_subjects_own_names_count():
    text = (
        "Ada Brackwater, formerly Ada Thistlewick, reported to Ottoline Quarrendon (o.quarrendon@example.org). "
        "Her brother Hugh Brackwater and Hope Varrowick covered for her. Write to heron41@example.org."
    )
    record = Record(subject="Ada Brackwater", text=text, other={"Manager e-mail": "boss@example.org"})
    assert {text for _, text in found(record)} == {"Ada Brackwater", "Ada Thistlewick", "heron41@example.org"}


def test_a_phone_or_a_code_alone_makes_a_subject():
    subjects = find_subjects([Record(phones=("+44 20 7946 0958",)), Record(codes=("QQ-55012",))], [])
    assert [[one.kind for one in subject.identifiers] for subject in subjects] == [["phone"], ["code"]]


def test_rows_are_grouped_by_request_and_then_by_name():
    rows = [("Ada Brackwater", "a"), ("Ada Brackwater", "b"), ("Odile Vance", ""), ("ODILE VANCE", "c"), ("Li Na", "")]
    subjects = find_subjects([Record(subject=name, request=request) for name, request in rows], [])
    assert [(one.id, len(one.records)) for one in subjects] == [("a", 1), ("b", 1), ("c", 2), ("", 1)]


def test_a_requests_records_make_one_subject():
    records = [Record(subject="Ada Brackwater", codes=("QQ-55012",)), Record(text="Ottoline Quarrendon met her.")]
    subject = subject_of("r1", records)
    assert (subject.id, [one.text for one in subject.identifiers]) == ("r1", ["Ada Brackwater", "QQ-55012"])
    assert subject_of("r2", []).identifiers == ()


def test_an_address_keeps_its_town():
    record = Record(subject="Ada Brackwater", other={"Street": "Kalverpad 9", "City": "Gouda"})
    assert subject_of("r1", [record]).identifiers[1].locality == "Gouda"
