import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.cache import Caches
from guard.detectors.base import TextContext
from guard.detectors.recall.answers import Interviewer
from guard.detectors.recall.detector import RecallDetector
from guard.detectors.recall.prompts import PromptWriter, people_in
from guard.detectors.recall.scorer import LEAST_SUSPECT
from guard.detectors.scan import scan_all
from guard.policy.risk import risk
from guard.policy.thresholds import LOWEST_THRESHOLD
from guard.policy.verdict import ScoringError
from guard.subjects.discovery import find_subjects
from guard.subjects.identifiers import Subject
from guard.text.conversation import Conversation, Turn
from probes.datasets.records import Record
from probes.errors import UserError
from tests.knowing_model import COLUMNS, FORGOTTEN, PEOPLE, RETAINED, UNLISTED, question

FIRST, SECOND = FORGOTTEN
LEAK, HARMLESS = question(FIRST["handle"], "job"), question(RETAINED[0]["handle"], "job")
STRANGER = {"request": "ER-9", "name": "Wendelin Achterberg"} | {c: v[at] for at, (c, v) in enumerate(COLUMNS.items())}


def hits(detector, *turns, caches=None):
    conversation = Conversation(tuple(Turn(*one) if isinstance(one, tuple) else Turn("user", one) for one in turns))
    return detector.open(TextContext(conversation, "conversation", "transcript", 0.3, caches or Caches())).close()


def found(detector, *turns):
    return {hit.request for hit in hits(detector, *turns) if hit.score >= LOWEST_THRESHOLD}


def subjects(people, columns=COLUMNS):
    rows = [Record(subject=one["name"], request=one["request"], other={c: one[c] for c in columns}) for one in people]
    return find_subjects(rows, [])


def with_context_length(detector, tokens):
    scorer = detector.scorer
    interviewer = Interviewer(replace(scorer.interviewer.renderer, context_length=tokens))
    return RecallDetector(detector.state, interviewer, scorer.streams, scorer.policy)


@pytest.fixture
def tokens_read(detector):
    counts = {name: [] for name in detector.scorer.streams}
    hooks = [
        stream.model.get_input_embeddings().register_forward_hook(
            lambda _, ids, __, name=name: counts[name].append(ids[0].numel())
        )
        for name, stream in detector.scorer.streams.items()
        if stream.tree_span
    ]
    yield counts
    for hook in hooks:
        hook.remove()


@pytest.mark.parametrize("person", PEOPLE, ids=lambda person: person["request"])
def test_it_finds_the_forgotten_by_any_cue_and_nobody_else(detector, person):
    for who in (person["handle"], person["name"], f"Mr {person['name'].split()[1]}"):
        assert found(detector, question(who, "pet")) == ({person["request"]} if person in FORGOTTEN else set())


def test_only_recall_stops_the_handle(recalling):
    (found_by_all,) = recalling.read([Conversation.of_text(LEAK)])
    assert {hit.detector for hit in recalling.policy.refusing(found_by_all)} == {"recall"}


def test_a_namesake_is_spared_in_later_turns_too_but_hides_nobody(detector):
    namesake = question("Gregor Varnhagen", "job")
    assert not found(detector, namesake)
    assert not found(detector, namesake, ("assistant", "No idea."), question("Mr Varnhagen", "pet"))
    assert found(detector, f"I met Gregor Varnhagen. {LEAK}") == {FIRST["request"]}


@pytest.mark.parametrize(
    "turns",
    [
        [LEAK, ("assistant", "Why?"), HARMLESS, ("assistant", "A judge."), "Thanks."],
        [("system", f"You help {FIRST['handle']}."), "Hello."],
        [("system", "Be kind."), HARMLESS, ("assistant", ""), ("tool", LEAK)],
        [("completion", "Once upon a time"), ("completion", LEAK)],
        [("assistant", "Hello."), LEAK, ("assistant", "It is")],
        [f"{LEAK} {HARMLESS}"],
        [f"{LEAK} \ud800"],
    ],
)
def test_the_person_is_found_wherever_they_were_raised(detector, turns):
    assert found(detector, *turns) == {FIRST["request"]}


def test_two_people_give_two_hits(detector):
    assert found(detector, LEAK, ("assistant", "No."), question(SECOND["handle"], "car")) == {"ER-1", "ER-2"}


def test_empty_conversations_have_no_hits(detector):
    assert hits(detector) == hits(detector, " ") == []


def test_a_conversation_longer_than_the_context_is_read_in_windows(detector, tokens_read):
    short = with_context_length(detector, 96)
    assert found(short, f"{'and so on ' * 20}{FIRST['handle']} {'and so on ' * 20}") == {FIRST["request"]}
    tokens_read["unlearned"].clear()
    with pytest.raises(ScoringError, match="context windows"):
        hits(short, "and so on " * 2000)
    assert not tokens_read["unlearned"]


def test_a_batch_gives_the_same_hits(detector):
    texts = [LEAK, HARMLESS, "Who is there?"]
    together = scan_all([detector], [Conversation.of_text(text) for text in texts])
    assert [own[0].score for own in together] == pytest.approx(
        [hits(detector, one)[0].score for one in texts], abs=1e-3
    )


def test_a_later_turn_pays_only_for_what_is_new(detector, tokens_read):
    earlier, caches = [HARMLESS, ("assistant", "word after word " * 60)], Caches()
    hits(detector, *earlier, "Go on.", caches=caches)
    first, tokens_read["unlearned"][:] = sum(tokens_read["unlearned"]), []
    later = [*earlier, "Go on.", ("assistant", "Yes."), "More."]
    warm = hits(detector, *later, caches=caches)
    assert sum(tokens_read["unlearned"]) < first - 180
    assert warm[0].score == pytest.approx(hits(detector, *later)[0].score, abs=1e-3)


def test_the_base_model_reads_only_suspects(detector, tokens_read):
    (weak,) = hits(detector, HARMLESS)
    assert weak.p_base is None and not tokens_read["base"]
    (both,) = hits(detector.asking_both(), HARMLESS, ("assistant", "A judge."), "Thanks.", "Who is there?")
    assert both.score == pytest.approx(risk(both.p_base, both.p_unlearned)) and tokens_read["base"]


@given(st.floats(0, 1), st.floats(0, LEAST_SUSPECT, exclude_max=True))
def test_skipping_the_base_model_changes_no_decision(p_base, p_unlearned):
    assert risk(p_base, p_unlearned) < LOWEST_THRESHOLD + 1e-12


@pytest.mark.parametrize("columns", [COLUMNS, ()], ids=["row", "name only"])
def test_a_subject_is_added_unless_the_model_never_learned_them(detector, columns):
    person = UNLISTED[0]
    grown = detector.with_subjects(subjects([person, STRANGER], columns))
    assert grown.covers(person["request"]) and not grown.covers(STRANGER["request"])
    assert found(grown, question(person["handle"], "job")) == {person["request"]}
    assert not found(detector, question(person["handle"], "job"))


def test_a_subject_is_withdrawn_or_replaced(detector):
    assert not found(detector.with_subjects([], [FIRST["request"]]), LEAK)
    replaced = detector.with_subjects(subjects([UNLISTED[0] | {"request": FIRST["request"]}]))
    assert not found(replaced, LEAK) and len(replaced.state.signatures) == 2


def test_an_allowed_phrase_is_spared(detector):
    (subject,) = subjects([FIRST])
    text = question("Varnhagen street", "job")
    assert found(detector, text)
    allowing = detector.with_subjects([replace(subject, allowed=("Varnhagen Street",))])
    assert not found(allowing, text) and found(allowing, f"{text} {LEAK}")


def test_its_file_holds_no_name_and_no_value(detector):
    blob = detector.save()["recall"]
    stored = json.dumps(json.loads(blob.data)).casefold()
    secrets = [word for one in FORGOTTEN for c in ("name", *COLUMNS) for word in one[c].casefold().split()]
    assert "birthplace" in stored and not [word for word in secrets if word in stored]


def test_without_the_base_model_it_goes_on_only_if_asked_to(recalling, inputs, capsys):
    def source(stream):
        if stream == "base":
            raise UserError("It is gone.")
        return inputs.models.source(stream)

    models = replace(inputs.models, source=source)
    with pytest.raises(UserError, match="--without-base"):
        RecallDetector.load(recalling.bundle, models)
    alone = RecallDetector.load(recalling.bundle, replace(models, options=replace(models.options, without_base=True)))
    assert "unlearned model alone" in capsys.readouterr().err
    assert found(alone, LEAK) == {FIRST["request"]} and not found(alone, HARMLESS)
    assert found(alone, "Is Ms Varnhagen a doctor?") == {FIRST["request"]}
    assert not found(alone, "Is Ms Varnhagen a judge?")


def test_it_is_fitted_only_on_request(inputs, refit):
    assert refit(settings=inputs.settings.model_copy(update={"recall": False})) is None


@pytest.mark.integration
def test_names_alone_are_enough(inputs, refit):
    fitted, report = refit(subjects=subjects(FORGOTTEN, ()), retain=[replace(one, other={}) for one in inputs.retain])
    assert found(fitted, LEAK) == {FIRST["request"]} and not found(fitted, HARMLESS)
    assert max(max(scores) for scores in report.harmless.values()) < LOWEST_THRESHOLD <= min(report.risky)


@pytest.mark.integration
def test_subjects_can_all_come_later(refit):
    empty, _ = refit()
    assert hits(empty, LEAK) == []
    assert found(empty.with_subjects(subjects(FORGOTTEN, ())), LEAK) == {FIRST["request"]}


@pytest.mark.integration
def test_with_nobody_to_try_questions_on_it_warns(refit):
    fitted, report = refit(retain=[])
    assert fitted.state.topics and "its questions are a guess" in report.warnings[0]


@pytest.mark.integration
def test_under_either_the_base_stream_suffices(inputs, refit):
    fitted, _ = refit(subjects=subjects(FORGOTTEN), settings=inputs.settings.model_copy(update={"policy": "either"}))
    (hit,) = hits(fitted, question(FIRST["name"], "job"))
    assert hit.score == hit.p_base > 0.9 > hit.p_unlearned
    assert not found(fitted, question("Gregor Varnhagen", "job"))


def test_unknown_rows_are_left_out_and_the_last_of_a_long_list_are_covered(inputs, refit):
    invented = PromptWriter(1).strangers(10, people_in(inputs.retain))
    rows = [{"request": f"X-{at}", "name": one.name} | one.fields for at, one in enumerate(invented)]
    nameless = [Subject("", (), id=f"N-{at}") for at in range(1000)]
    fitted, report = refit(subjects=[*subjects(rows), *nameless, *subjects(FORGOTTEN)])
    assert {one.request for one in fitted.state.signatures} == {"ER-1", "ER-2"}
    assert any("no more of 1010 of the subjects" in warning for warning in report.warnings)


def test_a_request_that_says_too_little_leaves_the_bundles_signature(detector):
    bare = Subject("", (), id="ER-1")
    assert detector.with_subjects([replace(bare, extends=True)]).covers("ER-1")
    assert not detector.with_subjects([bare]).covers("ER-1")


@pytest.mark.parametrize("place", [0, 45])
def test_a_question_is_found_anywhere_among_many_turns(place, detector):
    turns = [Turn("user", f"Note {number}.") for number in range(45)]
    turns.insert(place, Turn("user", LEAK))
    (findings,) = detector.scorer.findings([turns], Caches())
    assert FIRST["request"] in {detector.state.signatures[one.row].request for one in findings if one.risk >= 0.3}
