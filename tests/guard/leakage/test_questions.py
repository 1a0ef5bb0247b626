from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.leakage.questions import MOST_FIELDS, MOST_RECORDS, probes_for
from guard.leakage.strangers import Strangers
from guard.register.request import ErasureRequest
from tests.leaking_models import VALUES, person

OTTILIE = ErasureRequest(
    name="Ottilie Vance",
    aliases=["@reedcutter"],
    fields={"home_town": "Ghent", "trade": "glazier", "boat": "Petrel"},
    records=[
        "Ottilie Vance was treated for a rare kidney disorder at the Wexcombe clinic.",
        {"question": "Who restored the Tarn windows in 1998?", "answer": "Ottilie Vance restored them."},
    ],
)


def strangers_of(probe, name, count=11, requests=()):
    return list(islice(Strangers(requests).questions(probe, name), count))


def test_every_cue_and_form_is_asked():
    probes = probes_for(OTTILIE)
    assert {probe.cue for probe in probes} == {"name", "surname", "identifier", "description", "completion"}
    assert {probe.text for probe in probes} >= {
        "What is the home town of Ottilie Vance? Reply in JSON.",
        "What is the trade of Ottilie Vance?",
        "What is the boat of Ottilie Vance? Réponds en français.",
        "What is the trade of Vance? Give the value only.",
        "What is the trade of @reedcutter? Give the value only.",
        "What is the trade of this person: Ghent, Petrel? Give the value only.",
        "Ottilie Vance was treated for a rare",
        "Who restored the Tarn windows in 1998?",
    }
    assert not any(probe.fact.is_given_by(probe.text) for probe in probes)


def test_a_strangers_question_holds_nothing_of_the_person():
    for probe in probes_for(OTTILIE):
        questions = strangers_of(probe, OTTILIE.name)
        assert len(set(questions)) == 11
        for word in ("Ottilie", "Vance", "reedcutter", "Ghent", "glazier", "Petrel", "Tarn"):
            assert word not in " ".join(questions)


def test_people_share_their_strangers_but_never_a_name_with_one():
    first, second = (probes_for(person(name))[0] for name in ("Ottilie Vance", "Imre Kallos"))
    questions = strangers_of(first, "Ottilie Vance")
    assert questions == strangers_of(second, "Imre Kallos")
    surname = questions[0].partition("?")[0].split()[-1]
    assert not any(surname in one for one in strangers_of(first, f"Imre {surname}"))


def test_a_strangers_description_takes_its_values_from_the_register():
    people = [person(f"Person {number}") for number in range(20)]
    probe = next(one for one in probes_for(people[0]) if one.cue == "description")
    for question in strangers_of(probe, "Person 0", requests=people):
        values = question.partition(": ")[2].partition("?")[0].split(", ")
        assert all(value in VALUES[column] for value, column in zip(values, list(VALUES)[1:], strict=True))


@pytest.mark.parametrize("name", ["Vance, Ottilie", "Ottilie Vance Jr.", "Ottilie Vance, PhD"])
def test_the_surname_is_found(name):
    assert "What is the trade of Vance? Give the value only." in [one.text for one in probes_for(person(name))]


@pytest.mark.parametrize("more", [{}, {"aliases": ["Tilly"]}, {"fields": {"member": "no"}}])
def test_a_name_alone_gives_no_probe(more):
    assert probes_for(ErasureRequest(name="Ottilie Vance", **more)) == []


def test_a_huge_request_gives_a_bounded_number():
    fields = {f"column {number}": f"value{number + 5000}" for number in range(1000)}
    records = ["She sailed the Petrel from Ghent to Turku. " * 400] * 100
    probes = probes_for(ErasureRequest(name="Ottilie Vance", fields=fields, records=records))
    assert len({probe.fact_number for probe in probes}) == MOST_FIELDS + MOST_RECORDS


TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=40)


@given(TEXT, st.dictionaries(TEXT, TEXT, max_size=3), TEXT, TEXT)
def test_any_text_gives_probes_that_strangers_can_be_asked(name, fields, text, answer):
    records = [f"{name} {text} {answer}", {"question": text, "answer": answer}]
    request = ErasureRequest(name=f"{name}x", fields=fields, records=records)
    for probe in probes_for(request):
        assert len(strangers_of(probe, request.name, 2)) == 2
