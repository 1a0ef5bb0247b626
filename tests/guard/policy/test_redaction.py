import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.policy.redaction import redact, redact_parts
from guard.policy.verdict import Hit, Place

HERS, HIS = {"id": 1, "name": "Oda Velm", "note": "asthma"}, {"id": 2, "name": "Ben Roe", "note": "none"}
GONE = {"removed": True}


def hits_on_her(text):
    return [Hit("names", None, 1, Place("text", *found.span()), listed=True) for found in re.finditer("Oda Velm", text)]


def without_her(text, **options):
    return redact(text, hits_on_her(text), **options)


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
        (
            "<all>",
            "<doc id='1'><from>Oda Velm</from>\n\n<text>asthma</text></doc>",
            "<doc><from>Ben</from></doc></all>",
        ),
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


N = "Oda Velm"
AROUND_HER = {
    "a resource": {"resourceType": "Patient", "name": [{"text": N}], "birthDate": "1961"},
    "a bundle of resources": {"entry": [{"resource": {"name": [{"text": N}]}}, {"resource": {"birthDate": "1961"}}]},
    "a row": [N, "1961", "Head Nurse"],
    "pairs": [["name", N], ["born", "1961"]],
    "keys and values": [{"key": "Name", "value": N}, {"key": "Born", "value": "1961"}],
    "columns": {"name": [N, "Ben Roe"], "born": ["1961", "1970"]},
    "indexed columns": {"name": {"0": N, "1": "Ben Roe"}, "born": {"0": "1961", "1": "1970"}},
    "columns as lists": [[N, "Ben Roe"], ["1961", "1970"]],
    "sections": [{"type": "title", "text": N}, {"type": "body", "text": "1961, Oban"}],
    "chunks": [{"text": f"{N} came in for a visit today."}, {"text": "She was a child in 1961."}],
    "her surname": [HERS, {"id": 2, "name": "Ben Roe", "note": "Velm's son, since 1961"}],
    "a page": f"<html><title>{N}</title><ul><li>1961</li><li>Nurse</li></ul></html>",
    "a page with a list": f"<h1>{N}</h1><div><p>1961</p></div><div><p>Nurse</p></div>",
    "a card": f"<div><div>{N}</div><div>1961</div></div>",
    "an upright table": f"<table><tr><th>Name</th><td>{N}</td></tr><tr><th>Born</th><td>1961</td></tr></table>",
    "a Markdown table": f"| Field | Value |\n|---|---|\n| Name | {N} |\n| Born | 1961 |\n",
    "a table without a header": f"Name,{N}\nBorn,1961\n",
    "a table on its side": f"Name,Ben Roe,{N}\nBorn,1970,1961\n",
    "merged cells": f"name,visit\n{N},1960\n,1961\n",
    "a caption": f"Visits of {N}\n\nyear,ward\n1961,A\n1962,B\n",
    "an article": f"# {N}\n\n## Early life\n\nOban, 1961.\n\n## Career\n\nNursing.",
    "front matter": f"---\ntitle: {N}\n---\nOban, 1961.",
    "a form": f"## Name\n\n{N}\n\n## Year\n\n1961",
}


@pytest.mark.parametrize("is_document", [True, False])
@pytest.mark.parametrize("kind", AROUND_HER)
def test_what_describes_her_goes_with_her_name(kind, is_document):
    written = AROUND_HER[kind]
    left = without_her(written if isinstance(written, str) else json.dumps(written), is_document=is_document)
    assert "1961" not in left and "Oda" not in left


def test_text_blocks_go_together_unless_they_are_like_records():
    def left(*texts):
        return redact_parts(texts, list(map(hits_on_her, texts)), is_document=True)

    assert left(N, "Born 1961") == ["[removed]"] * 2
    assert left(json.dumps(HERS), json.dumps(HIS)) == [json.dumps(GONE), json.dumps(HIS)]
    assert left(f"name,note\n{N},asthma\nBen Roe,none\n", "2 rows") == ["name,note\nBen Roe,none\n", "2 rows"]
