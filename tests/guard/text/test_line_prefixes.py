"""A name that is wrapped over lines is found, whatever a tool put before each line."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.detectors.names.detector import NamesDetector
from guard.detectors.scan import scan_all
from guard.subjects.identifiers import Identifier, Subject
from guard.text.conversation import Conversation
from guard.text.line_prefixes import PrefixSplitter
from tests.people import NAME
from tests.scoring import delivered, in_pieces

FIRST, LAST = NAME.split()
PREFIXES = [
    "    {n}\t",
    "{n}→",
    "{n}:",
    "{n}-",
    "{n} | ",
    "   {n} ",
    "docs/rota.md:{n}:",
    "docs/rota.md-{n}-",
    "notes.txt:",
    "^3fa1c2d (Ops Team 2026-01-05 10:00:01 +0100 {n}) ",
    "2026-01-05 10:00:01,123 - ferry.rota - INFO - ",
    "2026-01-05T10:00:01.5Z stdout F ",
    "Jan  5 10:00:01 quay ferry[812]: ",
    "[10:00:01] [WARN] ",
    "INFO:ferry:",
    "web-1  | 10:00:01 INFO ",
    " * ",
]


def wrapped(prefix):
    return "\n".join(prefix.format(n=n) + line for n, line in enumerate([f"It is run by {FIRST}", f"{LAST}, who"], 11))


def places(text, name=NAME):
    detector = NamesDetector.of(b"k", [Subject(name, (Identifier("name", name),), id="r")])
    return [text[hit.place.start : hit.place.end] for hit in scan_all([detector], [Conversation.of_text(text)])[0]]


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("written", [str, json.dumps])
def test_it_is_found_in_its_place(prefix, written):
    (place,) = places(written(wrapped(prefix)))
    assert place.startswith(FIRST) and place.endswith(LAST)


def test_a_name_in_a_prefix_or_beside_one_is_found_once():
    assert places(f"3fa1c2d ({NAME} 2026-01-05 11) tides\n3fa1c2d (ops 2026-01-05 12) {NAME}") == [NAME, NAME]


def test_numbered_rows_stay_two_people():
    assert not places(f"1\tfirst,last\n2\t{FIRST},Tarn\n3\tHugh,{LAST}")


@settings(max_examples=60)
@given(st.sampled_from(PREFIXES), st.data())
def test_a_stream_is_split_and_stopped_alike_however_it_is_cut(loaded, prefix, data):
    def prefixes(pieces):
        splitter = PrefixSplitter()
        segments = [one for piece in pieces for one in splitter.feed(piece)] + splitter.feed("", is_last=True)
        assert "".join(one.text for one in segments) == text
        return [one.text for one in segments if one.is_prefix]

    pieces = in_pieces(text := wrapped(prefix), data)
    assert prefixes(pieces) == prefixes([text])
    assert FIRST[:3] not in delivered(loaded, pieces, whole_sentences=False)


@pytest.mark.parametrize(
    ("name", "text", "is_found"),
    [
        ("Evelyn Desmet", "Summarise Desmet, Evelyn", True),
        ("Evelyn Desmet", "Invite Hugo Desmet, Evelyn Tarn", False),
        ("Albert Einstein", "Кто такой Альберт Эйнштейн?", True),
    ],
)
def test_a_reordered_or_transliterated_name(name, text, is_found):
    assert bool(places(text, name)) == is_found
