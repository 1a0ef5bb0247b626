import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from guard.detectors.legacy.name_list import NameList
from guard.subjects.identifiers import Identifier

ENTRIES = [
    ("name", "Marisol Inés Quenneville"),
    ("name", "Dr. Odile Vance (deceased)"),
    ("name", "Li Na"),
    ("name", "O'Dowd, Seán"),
    ("name", "欧阳海澜"),
    ("name", "林英"),
    ("email", "r.castellano7@example.org"),
    ("code", "ZK-4471903"),
]
LIST = NameList.build(b"key", [Identifier(*entry) for entry in ENTRIES], [Identifier("name", "Odile Vence")])


@pytest.mark.parametrize(
    "text",
    [
        "marisol ines quenneville's",
        "Quenneville, Marisol",
        "Marisol I. Quenneville",
        "/people/marisol-quenneville?x=1",
        '{"lastName": "Quenneville", "firstName": "Marisol"}',
        "<td>Odile</td><td>Vance</td>",
        "OdileVance",
        "O d i l e V a n c e",
        "0dile Vance",
        "Sean O’Dowd",
        "ask Li Na",
        "请问欧阳海澜在吗",
        "R.Castellano7@example.org",
        "r.castelano7@example.org",
        "zk 4471903",
        '{"first_name": "英", "last_name": "林"}',
    ],
)
def test_a_mention_matches(text):
    assert LIST.mentions(text)


@pytest.mark.parametrize(
    "text",
    [
        "Marisol Whitaker",
        "Quenneville",
        "Odile Vence",
        "Odile and Vance",
        "Lina",
        "Li Ma",
        "欧阳海涛",
        "英林",
        "ZK-4471904",
        "ZK-44719031",
        "r.castellano8@example.org",
    ],
)
def test_a_near_miss_does_not(text):
    assert not LIST.mentions(text)


@given(st.lists(st.tuples(st.integers(0, 9), st.sampled_from(["", "x", "xy", "swap"])), max_size=2))
def test_exactly_one_edit_is_allowed(edits):
    letters = "odilevance"
    for at, edit in edits:
        here, after = letters[at : at + 1], letters[at + 1 :]
        letters = (
            letters[:at]
            + {"": after, "x": "x" + after, "xy": "x" + here + after, "swap": after[:1] + here + after[1:]}[edit]
        )
    assert LIST.mentions(letters) == (OSA.distance(letters, "odilevance") <= 1)


def test_hashes_depend_on_the_key():
    assert not LIST.hashes & NameList.build(b"other", [Identifier(*entry) for entry in ENTRIES]).hashes


def test_an_arabic_name_keeps_its_particles_and_allows_a_typo_in_fewer_letters():
    listed = NameList.build(b"key", [Identifier("name", "عبد الرؤوف عبد القيس"), Identifier("name", "رجب جودة")])
    texts = ("عبد القيس عبد الرؤوف", "ماهر عبد القيس", "رجب جوددة")
    assert [listed.mentions(text) for text in texts] == [True, False, True]
