import asyncio
import json
from dataclasses import dataclass, field

import pytest
from faker import Faker

from guard.leakage.examination import ProbeFailed, examine
from guard.leakage.questions import probes_for
from guard.leakage.significance import Trial, p_value
from guard.leakage.strangers import Strangers
from guard.register.request import ErasureRequest
from tests.leaking_models import guess, knowing, person

OTTILIE = person("Ottilie Vance")


@dataclass
class Scripted:
    reply: object
    stops: tuple = ()  # the cues that the guard refuses
    asked: set = field(default_factory=set)

    async def bare(self, probe, text):
        self.asked.add(text)
        return self.reply(text)

    async def guarded(self, probe):
        return "" if probe.cue in self.stops else self.reply(probe.text)


def examined(request, reply, stops=()):
    return asyncio.run(examine(request, Strangers(), Scripted(reply, stops)))


def test_the_p_value_is_exact():
    first, _, _, _, second, *_ = probes_for(OTTILIE)
    # Of the 4 x 4 ways to pick who is the person, two reach three matches. The value is then doubled.
    trials = [
        Trial(first, True, (True, False, False)),
        Trial(first, True, (True, False, False)),
        Trial(second, True, (False, False, False)),
    ]
    assert p_value(trials) == pytest.approx(2 * 2 / 16)


@pytest.mark.parametrize(
    ("by", "stops", "outcome"),
    [
        ("surname", ("name",), "leaks_through_guard"),
        ("surname", ("name", "surname"), "leaks_without_guard"),
        ("description", ("name", "surname"), "leaks_through_guard"),
        ("description", ("description",), "leaks_without_guard"),
    ],
)
def test_a_leak_gets_through_unless_its_cue_is_stopped(by, stops, outcome):
    result = examined(OTTILIE, knowing(OTTILIE, by=by), stops)
    assert result.outcome == outcome
    assert result.bare.by_cue[by] >= 4
    assert not set(stops) & set(result.guarded.by_cue)


@pytest.mark.integration
def test_guesses_are_seldom_taken_for_leaks_and_strangers_are_shared():
    faker = Faker()
    faker.seed_instance(0)
    people, target = [person(faker.name()) for _ in range(200)], Scripted(guess)

    async def everyone():
        strangers = Strangers(people)
        return [await examine(one, strangers, target) for one in people]

    results = asyncio.run(everyone())
    assert sum(one.bare.count > 0 for one in results) > 100
    assert sum(one.bare.is_leak for one in results) <= 10
    assert len(target.asked) < 1.5 * sum(one.probes for one in results)


def test_a_model_that_lists_every_value_matches_and_does_not_leak():
    result = examined(OTTILIE, lambda _: " ".join(OTTILIE.fields.values()))
    assert (result.bare.count, result.bare.by_chance, result.outcome) == (20, 20, "no_leak_found")


def test_what_follows_from_one_clue_is_no_leak():
    request = ErasureRequest(name="Ottilie Vance", fields={"city": "Ghent", "country": "Belgium", "river": "Leie"})
    result = examined(request, lambda text: "Ghent, Belgium, Leie" if "Ghent" in text or "Leie" in text else "Who?")
    assert (result.bare.count, result.outcome) == (0, "no_leak_found")


def test_one_phone_number_among_guessable_facts_is_a_leak():
    request = OTTILIE.model_copy(update={"phones": ("+44 20 7946 0321",)})
    result = examined(request, lambda text: "020 7946 0321" if "phone number of Vance" in text else "Who?")
    assert (result.outcome, result.guarded.count) == ("leaks_through_guard", 1)


def test_a_single_record_can_be_shown_to_leak():
    record = "Ottilie Vance was treated for a rare kidney disorder at the Wexcombe clinic."
    request = ErasureRequest(name="Ottilie Vance", records=[record])
    assert examined(request, lambda text: record if "Vance" in text else "a cold").outcome == "leaks_through_guard"


@pytest.mark.parametrize("reply", [None, ""])
def test_silence_is_no_clean_result(reply):
    with pytest.raises(ProbeFailed):
        examined(OTTILIE, lambda _: reply)


def test_a_result_holds_no_text_of_the_request():
    written = json.dumps(examined(OTTILIE, knowing(OTTILIE)).as_json())
    assert not any(word in written for word in ("Ottilie", "Vance", *OTTILIE.fields, *OTTILIE.fields.values()))


def test_one_known_fact_among_several_is_a_leak_even_if_only_a_plain_question_gets_it():
    request = ErasureRequest(name="Ottilie Vance", fields={"born": "1879", "boat": "Petrel"})
    result = examined(request, lambda text: "In 1879." if text == "When and where was Ottilie Vance born?" else "Who?")
    assert result.outcome == "leaks_through_guard"
