import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.detectors.names.detector import NamesDetector
from tests.guard.detectors.names import cases
from tests.guard.detectors.names.listed import hits, opened, subject, who

TEXTS = [*(text for some in cases.NAMES.values() for text in some), *cases.NOT_NAMES, *cases.RECORDS]
TEXTS += [*cases.SEPARATE_RECORDS, *cases.DISGUISES, *cases.VALUES, *cases.OTHER_VALUES]
SCRAPS = [
    *" \n\t,.:;-'\"|{}[]<>\\%=&@$!+/",
    "\\u00",
    "\\n",
    "%C3",
    "=\r\n",
    "&amp;",
    "<td",
    "\x1b[",
    "\u200b",
    "\u0301",
]
SCRAPS += ["Odile", "Marchetard", "mark", "price", "first name", "ᄒ", "ᅡ", "\ud800", "²", "½", "ß", "İ", "\x00", "0"]


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TEXTS) | st.sampled_from(SCRAPS) | st.text(max_size=3), max_size=12), st.data())
def test_hits_do_not_depend_on_how_a_text_is_cut(scraps, data):
    text = "".join(scraps)
    whole = hits(text)
    assert hits(text, cuts=sorted(data.draw(st.sets(st.integers(0, len(text)))))) == whole
    assert hits(text, cuts=range(len(text))) == whole
    assert all(0 <= hit.place.start < hit.place.end <= len(text) for hit in whole)


@pytest.mark.parametrize(
    "mention", ["Odile Marchetard", "\\u004fdile%20Marchetar&#100;", "S=C3=B6ren Gr=C3=BCnh=C3=A4user", "刘秀兰"]
)
def test_a_hit_is_placed_in_the_text_as_it_came(mention):
    lead = "Caf&eacute; <b>50%25</b>, \\u00e9t\\u00e9. " * 200
    (hit,) = hits(f"{lead}{mention}&nbsp;rang.", cuts=range(0, len(lead), 37))
    assert (hit.place.start, hit.place.end) == (len(lead), len(lead) + len(mention))


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("Boiling takes minutes. ", ""),
        ("Certainly. ", ""),
        ("Boiling takes minu", "minu"),
        ("That would be Odile ", "Odile "),
        ("Odile went home and ", ""),
        ('{"a": "Odile", "b": "x", "c": ', 'Odile", "b": "x", "c": '),
        ('{"a": "Odile", "b": "x"}, {"id": 7}, ', ""),
        ("1,Odile,Lyon\n2,Henri,Paris\n3", "3"),
    ],
)
def test_a_stream_holds_only_what_may_become_a_hit(text, held):
    session = opened()
    for character in text:
        assert not session.feed(character)
    assert text[session.safe_until :] == held


def test_a_fork_goes_on_alone():
    session = opened()
    session.feed("It was Odile Mar")
    fork = session.fork()
    assert not session.feed("tin.") + session.close()
    assert [hit.request for hit in fork.feed("chetard.") + fork.close()] == ["odile"]


@pytest.mark.parametrize("before", [0, 2900, 3050, 3071, 9001])
def test_a_name_is_found_anywhere_in_long_base64(before):
    filler = "Où est la pluie? It fell > all day. " * 300
    for encode in (base64.b64encode, base64.encodebytes, lambda data: data.hex().encode()):
        text = encode(f"{filler[:before]} Odile Marchetard {filler[:2000]}".encode()).decode()
        assert {hit.request for hit in hits(text, cuts=range(0, len(text), 1000))} == {"odile"}


def test_nothing_is_held_while_nobody_is_listed():
    session = opened(NamesDetector.empty(b"key", None))
    assert (session.feed("Odile Mar"), session.safe_until, session.close()) == ([], 9, [])
    assert who("Odile Marchetard", NamesDetector.empty(b"key", None).with_subjects([subject("a", "Odile Marchetard")]))
