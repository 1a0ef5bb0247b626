import json

import pytest

from guard.subjects import roster as rosters
from guard.subjects.discovery import find_subjects
from probes.datasets.records import Record


@pytest.mark.parametrize("count", [0, 2, 5])
def test_the_file_holds_every_entry(count, monkeypatch):
    monkeypatch.setattr(rosters, "_ENTRIES_AT_ONCE", 2)
    subjects = find_subjects([Record(codes=(f"QQ-5501{number}",)) for number in range(count)], [])
    registered = find_subjects([Record(subject="Ada Brackwater", request="r1")], [])
    stored = json.loads(rosters.roster_json(b"k", subjects, registered))
    entries = {"entries": rosters.roster(b"k", subjects), "registered_entries": rosters.roster(b"k", registered)}
    assert stored == {"key": "6b", "registered": ["r1"], **entries}


def test_a_phone_that_was_once_an_unknown_column_is_still_there():
    earlier = find_subjects([Record(subject="Ada Brackwater", other={"phone": "+44 20 7946 0958"})], [])
    entries = rosters.roster(b"k", earlier)
    for phones, missing in ((("+44 20 7946 0958",), []), ((), entries)):
        now = find_subjects([Record(subject="Ada Brackwater", phones=phones)], [])
        assert rosters.missing_from(entries, b"k", now) == missing
