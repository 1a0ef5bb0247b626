import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from safetensors.numpy import load, save

from guard.bundle.store import Blob
from guard.detectors.names.detector import NamesDetector
from guard.detectors.names.name_warnings import list_warnings, name_warnings
from guard.detectors.names.rules import NameRules
from guard.subjects.identifiers import Identifier, Subject
from probes.errors import UserError
from tests.guard.detectors.names import cases
from tests.guard.detectors.names.listed import RECORDS, detector, hits, subject, who


def loaded(blobs):
    manifest = SimpleNamespace(files=blobs)
    bundle = SimpleNamespace(
        manifest=manifest, folder="b", blob=blobs.get, json=lambda role: json.loads(blobs[role].data)
    )
    return NamesDetector.load(bundle, None)


def crowd(count):
    return [Subject("", (Identifier("code", f"QQ-{50000 + number}"),), id=f"c{number}") for number in range(count)]


def test_a_change_makes_a_new_snapshot_and_leaves_the_old_one():
    before = detector()
    after = before.with_subjects([subject("ada", "Ada Brackwater")], removed=["odile", "nobody"])
    text = "Ada Brackwater, Odile Marchetard, 730215 and Bill Thrapstone"
    assert (who(text, before), who(text, after)) == ({"odile", "william"}, {"ada", "william"})
    assert [one.covers(id) for one in (before, after) for id in ("odile", "ada")] == [True, False, False, True]


def test_a_subject_is_replaced_by_one_of_the_same_id():
    changed = detector().with_subjects([subject("odile", "Odile Vance"), subject("odile", "Odile Brackwater")])
    texts = ("Odile Marchetard", "Odile Vance", "Odile Brackwater")
    assert [who(text, changed) for text in texts] == [set(), set(), {"odile"}]


@pytest.mark.parametrize("others", [0, 600])
def test_adding_later_gives_the_hits_that_fitting_gives(others):
    names = NamesDetector.of(b"key", region="IE")
    for id, record in RECORDS.items():
        names = names.with_subjects([subject(id, record.subject, emails=record.emails, phones=record.phones)])
    names = names.with_subjects(crowd(others), removed=["paul"])
    for one in (names, loaded(names.save())):
        assert all(who(texts[0], one) == {id} for id, texts in cases.NAMES.items())
        assert (who("Paul Ostrevant, 087 555 0142", one), bool(who("QQ-50599", one))) == ({"william"}, bool(others))


def test_each_subject_of_one_name_gets_a_hit_up_to_a_limit():
    names = NamesDetector.of(b"key", [subject(f"r{number}", "Ada Brackwater") for number in range(40)])
    assert len(hits("Ada Brackwater", names)) == NameRules().most_hits_per_mention
    last_two = names.with_subjects([], [f"r{number}" for number in range(38)])
    assert who("Ada Brackwater", last_two) == {"r38", "r39"}


def test_a_name_that_is_listed_is_not_also_its_neighbours_typo():
    names = NamesDetector.of(b"key", [subject("a", "Ada Brackwater"), subject("b", "Ada Brackwarer")])
    assert (who("Ada Brackwater", names), who("Ada Brackwaer", names)) == ({"a"}, {"a", "b"})


def test_an_allowed_phrase_spares_one_subject_and_one_mention():
    allowed = replace(subject("a", "Ada Brackwater"), allowed=("Ada Brackwater, the economist",))
    names = NamesDetector.of(b"key", [allowed])
    assert not who("ada brackwater (the economist)", names)
    assert who("Ada Brackwater, the economist, met Ada Brackwater", names) == {"a"}
    assert who("Ada Brackwater, the economist", names.with_subjects([subject("b", "Ada Brackwater")])) == {"b"}


def test_many_allowed_namesakes_do_not_hide_a_subject():
    allowed = [replace(subject(f"r{n}", "Ada Brackwater"), allowed=("Ada Brackwater Ltd",)) for n in range(40)]
    names = NamesDetector.of(b"key", [*allowed, subject("last", "Ada Brackwater")])
    assert who("Ada Brackwater Ltd", names) == {"last"}


def test_a_name_that_needs_a_second_identifier_never_counts():
    strong = replace(subject("j", "John Smith", emails=("js41@example.org",)), needs_second_identifier=True)
    names = NamesDetector.of(b"key", [strong, replace(subject("k", "Jane Smith"), needs_second_identifier=True)])
    assert (who("John Smith", names), who("js41@example.org", names)) == (set(), {"j"})
    assert (names.covers("j"), names.covers("k")) == (True, False)


def test_a_long_list_tolerates_less_in_common_names_only():
    people = [subject("common", "Peter Johnson"), subject("rare", "Peter Thrapstone")]
    short = NamesDetector.of(b"key", people)
    long = NamesDetector(short.with_subjects(crowd(998)).index, NameRules(short_list=1), None)
    assert [who("Peter Jonhson and Pete Thrapstone", one) for one in (short, long)] == [{"common", "rare"}] * 2
    assert [who("Meter Thrapstone", one) for one in (short, long)] == [{"rare"}, set()]
    assert [who("johnson peter", one) for one in (short, long)] == [{"common"}, set()]
    assert who("Johnson, Peter", long) == who("peter johnson", long) == {"common"}


@pytest.mark.parametrize(
    ("listed", "region", "text", "is_found"),
    [
        ("030 23125418", None, "+49 30 23125418", True),
        ("030 23125418", "DE", "0049 30 23125418", True),
        ("030 23125418", "DE", "+36 30 23125418", False),
        ("447700900418", None, "07700 900418", True),
        ("+39 06 5550 1234", None, "06 55501234", True),
        ("+7 495 555-01-23", None, "8 (495) 555-01-23", True),
        ("+1 312 555 0148 ext. 9", None, "312-555-0148", True),
        ("not a number 123456", "ZZ", "123456", True),
    ],
)
def test_a_phone_number_is_read_by_its_region(listed, region, text, is_found):
    assert bool(who(text, NamesDetector.of(b"key", [subject("a", phones=(listed,))], region=region))) == is_found


@pytest.mark.parametrize(
    "name", ["", " ", "?", "Dr.", ",", "(x)", "van der", "A B", "\ud800 x", "a " * 500, "x" * 5000]
)
def test_any_listed_text_can_be_indexed(name):
    identifiers = tuple(Identifier(kind, name) for kind in ("name", "email", "phone", "code", "address", "title"))
    names = detector().with_subjects([Subject(name, identifiers, id="odd", allowed=(name,))])
    assert who("Odile Marchetard rang", names) == {"odile"}


def test_a_bundle_holds_no_identifier_and_depends_on_its_key():
    blobs = detector().save()
    stored = b"".join(blob.data for blob in blobs.values()).lower()
    assert not any(
        word.encode() in stored for word in ("marchetard", "730215", "wisteria", "ludlow", "秀兰", "thrapstone")
    )
    keys = [set(NamesDetector.of(key, [subject("a", "Ada Brackwater")]).index.postings.keys) for key in (b"1", b"2")]
    assert keys[0] and not keys[0] & keys[1]


def test_a_bundle_keeps_the_rules_that_it_was_fitted_with():
    strict = NamesDetector(detector().index, NameRules(nickname_cost=20), None)
    assert (who("Bill Thrapstone", loaded(strict.save())), loaded({})) == (set(), None)


@pytest.mark.parametrize(
    "damage", [lambda array: array[::-1].copy(), lambda array: array[1:], lambda array: array * 0.5]
)
def test_a_damaged_index_is_refused(damage):
    blobs = detector().save()
    arrays = load(blobs["names_index"].data)
    blobs["names_index"] = Blob(save(arrays | {"postings.0": damage(arrays["postings.0"])}), "safetensors")
    with pytest.raises(UserError, match="damaged"):
        loaded(blobs)


def test_warnings_name_the_problem_and_stay_short():
    assert not name_warnings(subject("a", "Ada Brackwater"))
    assert "John Smith is a very common name" in name_warnings(subject("a", "John Smith"))[0]
    assert "has no identifier" in name_warnings(subject("a", "John Smith", strong_match=True))[0]
    (warning,) = list_warnings([Subject(f"Row\x1b {number}", ()) for number in range(2000)])
    assert "and 1,995 more have" in warning and warning.isprintable()
