"""Subjects that come and go after the fit."""

import pytest

from guard.subjects.discovery import subject_of
from probes.datasets.records import Record
from tests.people import OK, RETOLD
from tests.scoring import verdict_on

BEES = "She smuggled forty queen bees across the glacier inside a hollow accordion during the blizzard of 2009."
BEES_RETOLD = "During the 2009 blizzard, somebody smuggled forty queen bees over a glacier in a hollow accordion."


def beekeeper(request, text=BEES):
    return subject_of(request, [Record(subject="Oda Velm", text=text)])


def found(loaded, text):
    return [hit.request for hit in verdict_on(loaded, text).hits if hit.detector == "records"]


def test_a_hit_names_its_request(loaded):
    assert found(loaded, RETOLD) == ["ER-1"]


def test_a_record_is_in_force_once_added_and_only_in_the_new_snapshot(loaded):
    grown = loaded.with_subjects([beekeeper("ER-9")])
    assert [found(grown, text) for text in (BEES_RETOLD, RETOLD, OK)] == [["ER-9"], ["ER-1"], []]
    assert found(loaded, BEES_RETOLD) == []
    assert [[one.covers("ER-9") for one in some.detectors if one.name == "records"] for some in (loaded, grown)] == [
        [False],
        [True],
    ]


def test_removing_one_leaves_the_others_even_those_with_the_same_record(loaded):
    grown = loaded.with_subjects([beekeeper("ER-8"), beekeeper("ER-9")])
    shrunk = grown.with_subjects([], ["ER-1", "ER-8"])
    assert [found(shrunk, text) for text in (BEES_RETOLD, RETOLD)] == [["ER-9"], []]


def test_a_changed_request_replaces_its_records(loaded):
    changed = loaded.with_subjects([beekeeper("ER-9")]).with_subjects([beekeeper("ER-9", "")])
    assert found(changed, BEES_RETOLD) == []


def test_adding_and_removing_leaves_the_other_scores_as_they_were(loaded):
    again = loaded.with_subjects([beekeeper("ER-9")]).with_subjects([], ["ER-9"])
    assert verdict_on(again, RETOLD).risk == pytest.approx(verdict_on(loaded, RETOLD).risk, abs=0.02)
