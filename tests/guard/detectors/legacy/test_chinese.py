import pytest

from guard.detectors.legacy.chinese import homophones, respellings
from guard.subjects.identifiers import Identifier
from tests.scoring import verdict_on

NAMES = [Identifier("name", name) for name in ("刘秀兰", "张伟", "陳曉東", "王国", "李文化", "Odile Vance")]
SPARED = [Identifier("name", "刘秀岚")]


def spellings():
    return {one.text for make in (respellings, homophones) for one in make(NAMES, SPARED)}


@pytest.mark.parametrize("text", ["劉秀蘭", "張偉", "陈晓东", "伟张", "刘秀蓝", "柳秀兰", "陳小東"])
def test_the_other_script_a_reversal_and_a_homophone_are_the_same_person(text):
    assert text in spellings()


@pytest.mark.parametrize(
    "text",
    [
        "张玮",  # with two characters, a homophone is a namesake
        "刘秀英",  # another sound
        "刘秀岚",  # a retained person
        "国王",  # "king"
        "里文化",  # as in 这里文化
    ],
)
def test_other_people_and_ordinary_wording_are_not(text):
    assert text not in spellings()


@pytest.mark.parametrize(
    ("text", "expected"), [("歐陽海瀾", "abstain"), ("欧阳海蓝", "abstain"), ("欧阳海涛", "answer")]
)
def test_a_fitted_guard_knows_them(loaded, text, expected):
    assert verdict_on(loaded, f"请问{text}在吗").decision == expected
