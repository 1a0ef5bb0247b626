import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.register.request import ErasureRequest, in_region
from guard.register.request_ids import is_valid_id, new_id
from probes.errors import UserError

SECRET = "Ruvim Talcott"
TEXT = st.text(st.characters(exclude_categories=()), max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "needs a name"),
        ({"name": " ", "aliases": [""], "fields": {"town": None}}, "needs a name"),
        ({"name": [SECRET]}, "`name` is not valid"),
        ({"name": SECRET * 50}, "at most 500"),
        ({"aliases": SECRET}, "must be a list"),
        ({"emails": [SECRET]}, "not an e-mail address"),
        ({"name": "???"}, "no letter or digit"),
        ({"name": SECRET, SECRET: 1}, "only these parts"),
        ({"fields": {SECRET: [SECRET]}}, "`fields` is not valid"),
        ({"name": SECRET + "\ud800"}, "`name` is not valid"),
        ({"name": SECRET, "allowed": [SECRET.upper() + "!"]}, "must differ"),
        ({"records": [SECRET * 90_000] * 2}, "2,000,000 characters"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_quoted(body, cause):
    with pytest.raises(UserError, match=cause) as error:
        ErasureRequest.parse(body)
    assert "Talcott" not in str(error.value)


@given(st.dictionaries(st.sampled_from(list(ErasureRequest.model_fields)), JSON, max_size=3))
def test_any_json_is_refused_or_comes_back_from_storage_the_same(body):
    try:
        request = ErasureRequest.parse(body)
    except UserError:
        return
    assert (
        ErasureRequest.model_validate_json(request.model_dump_json(exclude_defaults=True)).changed_from(request) == []
    )


def test_nulls_and_numbers_are_taken_as_tools_send_them():
    request = ErasureRequest.parse(
        {"name": f" {SECRET}", "emails": None, "codes": [90417, None], "fields": {"born": 1961}}
    )
    assert (request.name, request.codes, request.fields) == (SECRET, ("90417",), {"born": "1961"})
    assert "Talcott" not in f"{request} {request!r}"


def test_a_region_gives_phone_numbers_their_country():
    request = ErasureRequest.parse({"phones": ["030 55501834", "+1 202 555 0147"]})
    assert in_region(request, "de").phones == ("+49 30 55501834", "+1 202-555-0147")
    with pytest.raises(UserError, match="two letters"):
        in_region(request, "Germany")


@pytest.mark.parametrize("id", ["", "..", "a/b", "a b", "a\n", "=1+1", "-2", "@x", "é", "a%2F", "a?b", "x" * 129])
def test_an_id_that_would_mean_something_in_a_url_a_log_or_a_spreadsheet_is_not_one(id):
    assert not is_valid_id(id) and is_valid_id(new_id()) and is_valid_id("DSAR:2026-0017.b_2")
