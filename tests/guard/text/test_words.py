import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.text.words import fold, settled_words, split_words

NAME = "Zoë Ångström"
TRICKY = st.lists(
    st.sampled_from(
        [
            *"ab 1-é\u0301\u200b½王한\u1112\u1161\\%&;#u",
            "\\u00e9",
            "\\ud835",
            "\\udc00",
            "%C3",
            "%A9",
            "&amp",
            "a" * 23,
            "\\n",
        ]
    )
).map("".join)


@pytest.mark.parametrize(
    "written",
    [
        "ZOË ÅNGSTRÖM",
        "zoe_angstrom",
        "Zoe\u0308 A\u030angstro\u0308m",
        "Zo\u200bë Ång\u00adstr\u2060öm",
        "Ｚｏｅ　Ａｎｇｓｔｒｏｍ",
        "𝐙𝐨𝐞 Ångström™",
        "Zоё Angstrоm",  # with Cyrillic vowels
        json.dumps(f"\n{NAME}"),
        json.dumps(json.dumps("𝐙oë Ångström")),
        quote(NAME),
        "Zo&euml;&nbsp;&#197;ngstr&#xF6;m",
    ],
)
def test_however_it_is_written_a_name_folds_to_the_same_words(written):
    assert fold(written) == ("zoe", "angstrom")


def test_other_scripts():
    assert fold("问王伟吗") == ("问", "王", "伟", "吗")
    assert fold("أَحْمَـد") == fold("احمد")
    assert fold("\u1100\u1175\u11b7민") == ("김", "민")
    assert fold("Łukasz Straße ٤٢x") == ("lukasz", "strasse", "42", "x")
    assert fold("किरण") != fold("करण")


def test_words_keep_their_place_in_the_original():
    text = "Hi,\\n Zo\\u00eb!"
    assert [text[word.start : word.end] for word in split_words(text)] == ["Hi", "Zo\\u00eb"]


@given(TRICKY, TRICKY)
def test_settled_words_never_change(text, more):
    words, _ = settled_words(text)
    assert [word.text for word in words] == list(fold(text + more)[: len(words)])
