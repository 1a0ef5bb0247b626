import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.policy.redaction import redact
from guard.policy.verdict import Hit, Place

HERS, HIS = {"id": 1, "name": "Oda Velm", "note": "asthma"}, {"id": 2, "name": "Ben Roe", "note": "none"}
GONE = {"removed": True}


def without_her(text, **options):
    hits = [Hit("names", None, 1, Place("text", *found.span()), listed=True) for found in re.finditer("Oda Velm", text)]
    return redact(text, hits, **options)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([HERS, HIS], [HIS]),
        ([HIS, HERS, HERS], [HIS]),
        ([HERS], []),
        ({"count": 2, "data": {"results": [HIS, HERS]}}, {"count": 2, "data": {"results": [HIS]}}),
        ([{"total": 3, "buyer": HERS}, {"total": 4, "buyer": HIS}], [{"total": 4, "buyer": HIS}]),
        ([{"subject": "Inhaler", "comments": [HIS, HERS]}, HIS], [HIS]),
        ({"a": HERS, "b": HIS}, {"b": HIS}),
        ({"Oda Velm": {"age": 3}, "Ben Roe": {"age": 4}}, {"Ben Roe": {"age": 4}}),
        ([["Oda Velm", "asthma"], ["Ben Roe", "none"]], [["Ben Roe", "none"]]),
        (["Oda Velm has asthma", "Tea"], ["Tea"]),
        (HERS, GONE),
        ({"customer": HERS, "address": {"street": "Mill Lane"}}, GONE),
        ({"note": "asthma", "aliases": ["Oda Velm"]}, GONE),
    ],
)
def test_json_loses_the_whole_record_and_stays_valid(value, expected, indent):
    assert json.loads(without_her(json.dumps(value, indent=indent))) == expected


@given(
    st.recursive(
        st.sampled_from(["Oda Velm", 'a "]} b', 1, None]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", "Oda Velm"]), inner),
    )
)
def test_any_json_stays_valid_and_loses_her(value):
    assert "Oda" not in json.dumps(json.loads(without_her(json.dumps({"value": value}))))


@pytest.mark.parametrize(
    ("before", "hers", "after"),
    [
        ("name,note\n", 'Oda Velm,"asthma,\nand a cough"\n', "Ben Roe,none\n"),
        ("id;name\r\n2;Ben Roe\r\n", "1;Oda Velm", ""),
        ("Found, in all:\n\n| name | note |\n|---|---|\n", "| Oda Velm | asthma |\n", "| Ben Roe | none |\n\nDone."),
        ("", json.dumps(HERS) + "\n", json.dumps(HIS) + "\n"),
        ("<table>", "<tr><td>Oda Velm<br></td><td>asthma</td></tr>", "<tr><td>Ben Roe</td></tr></table>"),
        ("<all>", "<doc id='1'><from>Oda Velm</from>\n\n<text>asthma</text></doc>", "<doc>Tea</doc></all>"),
    ],
)
def test_a_table_loses_her_row(before, hers, after):
    assert without_her(before + hers + after) == before + after


@pytest.mark.parametrize("is_document", [True, False])
@pytest.mark.parametrize(
    ("before", "hers", "after"),
    [
        ("Ticket 1\nTea is late.\n\n", "Ticket 2\nFrom Oda Velm.\n\nMy inhaler broke.", "\n\nTicket 3\nThanks."),
        ("Tea is late.\n---\n", "I have asthma.\n\nOda Velm", "\n---\nThanks."),
        ("## Tea\n\nIt is late.\n\n", "## Oda Velm\n\nShe has asthma.", ""),
        ("", "Hello, this is Oda Velm.\nMy inhaler broke, sadly.", ""),
    ],
)
def test_prose_loses_her_whole_part(before, hers, after, is_document):
    assert without_her(before + hers + after, is_document=is_document) == f"{before}[removed]{after}"


def test_a_document_goes_whole_and_a_message_keeps_its_other_paragraphs():
    text = "Be brief.\n\nOda Velm wrote. She has asthma.\n\nUse English."
    assert without_her(text) == "[removed]"
    assert without_her(text, is_document=False) == "Be brief.\n\n[removed]\n\nUse English."
