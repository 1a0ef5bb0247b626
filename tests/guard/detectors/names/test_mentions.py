import pytest

from tests.guard.detectors.names import cases
from tests.guard.detectors.names.listed import who


@pytest.mark.parametrize(("id", "text"), [(id, text) for id, texts in cases.NAMES.items() for text in texts])
def test_a_name_is_found_as_people_write_it(id, text):
    assert who(text) == {id}


@pytest.mark.parametrize("text", cases.RECORDS + cases.DISGUISES + cases.VALUES)
def test_an_identifier_is_found_as_programs_write_it(text):
    assert len(who(text)) == 1


@pytest.mark.parametrize("text", cases.NOT_NAMES + cases.SEPARATE_RECORDS + cases.OTHER_VALUES)
def test_other_people_and_ordinary_text_pass(text):
    assert who(text) == set()
