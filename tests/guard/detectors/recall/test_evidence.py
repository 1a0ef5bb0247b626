import math
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from transformers import AutoTokenizer

from guard.detectors.recall import calibration
from guard.detectors.recall.answers import Interviewer, Question, value_key
from guard.detectors.recall.mentions import MentionFinder
from guard.detectors.recall.prompts import people_in
from guard.detectors.recall.questions import from_records
from guard.detectors.recall.signatures import Signature, SignatureIndex, Topic, beginnings, value_hash, word_hashes
from guard.detectors.recall.views import Renderer
from probes.datasets.records import Record

KEY = b"k" * 32
TOPIC = Topic((Question("?"),), ({value_hash(KEY, "c"): 0.5, value_hash(KEY, "ta"): 0.1},), 0.04, None, 0.1, 2.0)


def index_of(*rows, name=()):
    signatures = [
        Signature("", tuple(beginnings(KEY, [one]) for one in row), word_hashes(KEY, name), len(name) - 1)
        for row in rows
    ]
    return SignatureIndex(KEY, [TOPIC] * len(rows[0]), signatures)


@pytest.mark.parametrize(
    ("text", "key"),
    [(" a Piano tuner.", "pianotun"), ('"Évora", "job', "evora"), (" a", ""), ("A", "a"), ("3.5 kg", "35kg")],
)
def test_a_value_is_known_by_its_first_letters(text, key):
    assert value_key(text) == key


def test_only_the_likeliest_token_is_followed_and_leading_space_is_free(tiny):
    tokenizer = AutoTokenizer.from_pretrained(tiny.base)
    script = {"": {" ": 1.0}, " ": {"1": 0.8, "2": 0.2}, " 1": {"9": 1.0}, " 19": {"7": 0.5, "8": 0.25}}

    def next_tokens(follow_ups):
        following = (script[tokenizer.decode(one.tokens)] for one in follow_ups)
        return [[(tokenizer.encode(text)[0], math.log(p)) for text, p in one.items()] for one in following]

    asked = [((), Question("", depth)) for depth in (1, 4)]
    shallow, deep = Interviewer(Renderer(tokenizer, None, 99)).ask(SimpleNamespace(next_tokens=next_tokens), asked)
    assert shallow == pytest.approx({"1": 0.8, "2": 0.2})
    assert deep == pytest.approx({"2": 0.2, "197": 0.4, "198": 0.2})


def test_a_rare_value_counts_for_more_and_a_missing_one_for_nothing():
    evidence = index_of(["cook"], ["tailor"], ["vet"], ["smith"], [""]).evidence(0, [{"co": 0.3, "ta": 0.3, "v": 0.3}])
    assert evidence == pytest.approx([*(math.log(0.1 + 0.9 * 0.3 / share) for share in (0.5, 0.1, 0.04, math.inf)), 0])


def test_the_chance_of_a_match_is_that_over_all_combinations_of_values():
    values, answers = ["cook", "tailor", "vet"], [[{"co": 0.9}], [{"ta": 0.6, "v": 0.3}], [{"v": 1.0}]]
    tail = calibration.chance_tail(index_of(*([one] * 3 for one in values)), [answers])
    everyone = index_of(*product(values, repeat=3))
    totals = sum(everyone.evidence(at, one) for at, one in enumerate(answers))
    for bar in (-5, 0, 4, 7):
        assert np.interp(bar, calibration._GRID, tail) == pytest.approx((totals >= bar).mean(), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "surnames", "namesakes"),
    [
        ("Where does Dr. Baker live?", {0: 0.0}, set()),
        ("Is Ms Baker a tailor?", {0: 2.0}, set()),
        ("Ask Mirela Baker.", {0: 0.0}, set()),
        ("Where does Mister Baker live?", {0: 0.0}, set()),
        ("Where does M. Baker live?", {0: 0.0}, set()),
        ("Where does Officer Baker live?", {}, set()),
        ("Find me a baker.", {}, set()),
        ("Baker wanted.", {}, set()),
        ("Where does Osric Baker live?", {}, {0}),
        ("where does osvaldo baker live", {}, {0}),
        ("Who is Mirela Quist?", {}, {0}),
    ],
)
def test_the_text_speaks_for_or_against_a_subject(text, surnames, namesakes):
    found = MentionFinder(index_of(["tailor"], name=["mirela", "baker"])).find(text)
    assert (found.surnames, found.namesakes) == (surnames, namesakes)


def test_questions_come_from_what_records_share():
    rows = [
        ("Ida Moll", "She", "Graz", "an oboe"),
        ("Per Sund", "Per Sund", "Umeå", "a tuba"),
        ("Ada Eze", "Eze", "Jos", "a harp"),
    ]
    records = [
        Record(
            subject=name,
            question=f"Where does {name} live?",
            answer=f"{who} lives in {town}.",
            text=f"Her band has {thing}.",
        )
        for name, who, town, thing in rows
    ]
    people = people_in(records)
    stems = from_records(people)
    assert set(stems) == {"This person lives in", "This person's band has"}
    assert stems["This person lives in"][1].turn == "Where does this person live?"
    assert [value_key(one.value("This person's band has")) for one in people] == ["oboe", "tuba", "harp"]
