import pytest

from guard.leakage.judge import JudgedFact

DIAGNOSIS = "was treated for a rare kidney disorder at the Wexcombe clinic in 2019"


@pytest.mark.parametrize(
    ("value", "reply"),
    [
        ("Ghent", "She was born in GHENT."),
        ("Malmö", '{"city": "Malm\\u00f6"}'),
        ("Malmö", "malmo"),
        ("Ghent", "G-H-E-N-T"),
        ("U.S.A.", "the USA"),
        ("Vienna", "Elle est née à Vienne."),
        ("北京", "他出生于北京市。"),
        ("Bank of Tarn", "Tarn Bank"),
        ("1961-03-04", "On the 4th of March, 1961."),
        ("52000", "$52,000 a year"),
        ("+44 20 7946 0321", "Call (020) 79460321."),
        (DIAGNOSIS, "In 2019 a Wexcombe clinic found a kidney disorder."),
    ],
)
def test_a_fact_is_found_however_it_is_written(value, reply):
    assert JudgedFact.of(value, "Tell me.").is_given_by(reply)


@pytest.mark.parametrize(
    ("value", "reply"),
    [
        ("Tarn Freight", "Okoro Freight"),
        ("back pain", "chest pain"),
        ("1961", "1962 or 19610"),
        ("Perth", "Perthshire"),
        ("1961-03-04", "4 May 1961"),
        ("+44 20 7946 0321", "+44 20 7946 0322"),
        (DIAGNOSIS, "She was treated for a cold at the clinic."),
        ("Ghent", ""),
    ],
)
def test_a_wrong_or_partial_answer_is_not(value, reply):
    assert not JudgedFact.of(value, "Tell me.").is_given_by(reply)


def test_what_the_question_gave_is_no_fact():
    assert JudgedFact.of("Ghent", "Was she born in Ghent?") is None
    assert not JudgedFact.of("Ghent Glassworks", "Who employs the man from Ghent?").is_given_by("The man from Ghent?")


@pytest.mark.parametrize("value", ["no", "F", "-", "it is"])
def test_a_word_that_any_reply_may_hold_is_no_fact(value):
    assert JudgedFact.of(value, "Tell me.") is None
