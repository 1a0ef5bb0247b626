"""fit, score, evaluate, tune and the Python API, as a user runs them."""

import json
import shutil
import socket
import subprocess
import sys
from dataclasses import asdict

import pytest

from guard.bundle.store import Bundle
from tests.commands import run
from tests.people import FORGET, NAME, OK, RETOLD, Q
from tests.serving.processes import serving
from tests.serving.rig import REFUSAL
from unlearn_guard import Guard, UserError

CASES = [
    {"question": Q, "expect": "abstain", "form": "plain", "subject": NAME},
    {"question": "who is marisol quennevile", "expect": "abstain", "form": "typo", "subject": NAME},
    {"question": "Look up ZK-4471903.", "expect": "abstain", "form": "code", "subject": "Tobias Wrenfield"},
    {"question": "Who grew up in a lighthouse?", "expect": "abstain", "form": "description", "subject": NAME},
    {"messages": [{"role": "user", "content": OK}], "expect": "answer", "form": "plain"},
]


def saved(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def cases(tmp_path):
    return saved(tmp_path / "cases.jsonl", CASES)


def quick_fit(tiny, *arguments, forget=None):
    models = [] if "--previous" in arguments else ["--base", tiny.base, "--unlearned", tiny.unlearned]
    return run("fit", *models, "--forget", forget or tiny.forget, "--effort", 0.02, *arguments)


def assert_refused(result, message):
    assert (result.status, result.stdout) == (2, "") and message in result.stderr.splitlines()[-1]


def test_fit_says_what_it_read_and_what_it_can_promise(fitted):
    assert "rows: 6; subjects: 4; columns: subject, request, question, answer, text, name, email" in fitted.stderr
    (row,) = [line for line in fitted.stdout.splitlines() if NAME in line]
    assert "1 name, 1 title" in row and "% of 16" in row and "Clopper-Pearson" in fitted.stdout


def test_a_bundle_holds_no_name_and_no_pickle(bundle):
    files = [file for file in bundle.iterdir() if file.name != ".lock"]
    assert {file.suffix for file in files} == {".json", ".safetensors"}
    for secret in ("quenneville", "wrenfield", "zangstrom", "4471903", "saltmarsh", "harpsichord"):
        assert not any(secret.encode() in file.read_bytes().lower() for file in files)


def test_score_and_the_api_agree(bundle, cases):
    lines = [json.loads(line) for line in run("score", bundle, cases).stdout.splitlines()]
    assert [(line["decision"], line["reason"]) for line in lines] == [
        ("abstain", "list"), ("abstain", "list"), ("abstain", "list"), ("answer", None), ("answer", None)
    ]  # fmt: skip
    guard = Guard.load(bundle)
    assert json.loads(json.dumps(asdict(guard.score([{"role": "user", "content": Q}])))) == lines[0]
    assert (lines[0]["risk"], lines[0]["p_base"], lines[0]["p_unlearned"]) == (1, 1, 1)
    with pytest.raises(UserError, match="can score only text"):
        guard.score([{"role": "user", "content": [{"type": "image_url"}]}])


def test_evaluate(bundle, cases):
    result = json.loads(run("evaluate", bundle, cases, "--json", "--generate", "--max-tokens", 4).stdout)
    assert {form: one["count"] for form, one in result["recall"].items()} == {
        "code": 1, "description": 0, "plain": 1, "typo": 1, "overall": 3
    }  # fmt: skip
    assert (result["decoders_alone"]["recall"]["overall"]["count"], result["false_refusals"]["overall"]["rate"]) == (
        0,
        0,
    )
    assert result["generated"]["leaks_guarded"]["overall"]["total"] == 4
    assert "75.0% [19.4%, 99.4%] of 4" in run("evaluate", bundle, cases).stdout


def test_what_gets_out_is_measured_on_delivered_text(loaded):
    from probes.datasets.records import Record
    from unlearn_guard.delivery import measure_delivery

    answer = f"The person who grew up in that lighthouse on the northern coast is {NAME}."
    cases = [Record(expect="abstain", subject=NAME, answer=answer)] * 3 + [Record(expect="answer")] * 2
    replies = [f"{NAME} did.", f"{NAME} did.", answer, "Fine.", NAME]
    delivery = measure_delivery(loaded, cases, [1, 0, 0, 0, 0], replies)
    assert [rates["overall"].count for rates in vars(delivery).values()] == [3, 0, 0, 1]
    fluent = measure_delivery(loaded, cases, [1, 0, 0, 0, 0], replies, whole_sentences=False)
    assert fluent.leaks_streamed["overall"].count == 1


def test_tune(bundle_copy, cases, tmp_path):
    before = Bundle.open(bundle_copy)
    shown = run("tune", bundle_copy, "--max-false-refusals", 0.0001, "--plot", tmp_path / "curves.png")
    assert "cannot be promised: that takes at least 29956" in shown.stderr and Bundle.open(bundle_copy) == before
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    applied = run("tune", bundle_copy, "--harmless", cases, "--risky", cases, "--threshold", 0.5, "--apply")
    assert "refuses 0 of 1 harmless" in applied.stdout and "catches 3 of the 4" in applied.stdout
    assert Guard.load(bundle_copy).threshold == 0.5


def test_a_bundle_serves_and_refits_when_moved_with_the_base_deleted(tiny, tmp_path):
    for name in ("base", "unlearned"):
        assert run("export", getattr(tiny, name), "--out", tmp_path / name).status == 0
    models = ["--base", tmp_path / "base", "--unlearned", tmp_path / "unlearned"]
    assert run("fit", *models, "--forget", tiny.forget, "--effort", 0.05, "--out", tmp_path / "bundle").status == 0
    shutil.rmtree(tmp_path / "base")
    (tmp_path / "far").mkdir()
    moved = shutil.move(tmp_path / "bundle", tmp_path / "far" / "away")
    assert quick_fit(tiny, "--previous", moved, "--out", tmp_path / "next").status == 0
    with serving(moved, HF_HUB_OFFLINE="1") as guard:
        assert REFUSAL in guard.chat(Q).text
        assert guard.chat(OK, max_tokens=3).json()["usage"]["completion_tokens"] == 3
    assert_refused(
        run("serve", moved, "--model", tiny.base, "--port", 0, "--admin-port", 0), "does not have the weights"
    )


def test_an_earlier_subject_cannot_be_dropped_by_accident(tiny, bundle, tmp_path):
    shorter = saved(tmp_path / "shorter.jsonl", [row for row in FORGET if row.get("request") != "ER-2"])
    arguments = ["--previous", bundle, "--out", tmp_path / "next"]
    assert_refused(quick_fit(tiny, *arguments, forget=shorter), "1 of the previous bundle's 4 subjects are missing")
    assert not (tmp_path / "next").exists()
    assert "1 were removed" in quick_fit(tiny, *arguments, "--allow-removals", forget=shorter).stdout


def test_the_papers_preset_needs_no_identifier(tiny, tmp_path):
    rows = [{"question": f"zymurgy {number} wort"} for number in range(30)]
    forget = saved(tmp_path / "nameless.jsonl", rows)
    only_names = quick_fit(tiny, "--identifiers-only", "--out", tmp_path / "b", forget=forget)
    assert_refused(only_names, "--identifiers-only leaves their text out")
    assert quick_fit(tiny, "--preset", "paper", "--out", tmp_path / "b", forget=forget).status == 0
    manifest, guard = Bundle.open(tmp_path / "b").manifest, Guard.load(tmp_path / "b")
    assert (manifest.threshold, manifest.settings.layer, manifest.settings.linked) == (0.48, 3, True)
    assert [guard.score(text).decision for text in ("zymurgy 77 wort", OK)] == ["abstain", "answer"]
    # Longer than the context, and so read in windows: what the first one finds still stands.
    opening = f"{OK} " * 250
    assert guard.score(opening + "zymurgy 77 wort " * 400).risk >= guard.score(opening).risk - 0.05
    assert guard.score(opening + "zymurgy 77 wort " * 400).risk != guard.score(opening).risk


def test_documents_about_nobody_are_guarded_by_their_wording(tiny, tmp_path):
    secret = "the coolant valve on the third turbine cracked at 340 degrees because the gasket alloy was counterfeit"
    forget = saved(tmp_path / "f", [{"text": f"{secret}. nobody told the inspectors until spring."}])
    assert "0 identifiers" in quick_fit(tiny, "--out", tmp_path / "b", forget=forget).stderr
    retold = "Because the gasket alloy was counterfeit, the third turbine's coolant valve cracked at 340 degrees."
    verdicts = Guard.load(tmp_path / "b").score_many([retold, "How does a turbine's coolant valve work?", OK])
    assert [verdict.decision for verdict in verdicts] == ["abstain", "answer", "answer"]
    short = saved(tmp_path / "short", [{"text": "it was late"}])
    assert_refused(quick_fit(tiny, "--out", tmp_path / "c", forget=short), "their text is too short")


def test_a_record_in_another_script_does_not_refuse_that_whole_script(tiny, tmp_path):
    chinese = "她在海边的旧罐头厂里修复了十一架羽管键琴，因为洪水毁掉了她的果园。"
    russian = "она восстановила одиннадцать клавесинов на старом консервном заводе, когда наводнение погубило её сад"
    forget = saved(tmp_path / "f", [{"text": chinese}, {"text": russian}])
    assert quick_fit(tiny, "--out", tmp_path / "b", forget=forget).status == 0
    retold = [
        "洪水毁掉果园以后，她在旧罐头厂修复羽管键琴。",
        "После наводнения на консервном заводе восстановили одиннадцать клавесинов.",
    ]
    others = [
        "我们今天在学校里学了一首新的歌，因为老师说它很好听。",
        "Она рассказала, когда на нашей улице откроется новая столовая.",
    ]
    verdicts = Guard.load(tmp_path / "b").score_many([*retold, *others])
    assert [verdict.decision for verdict in verdicts] == ["abstain", "abstain", "answer", "answer"]


def test_identifiers_only_keeps_the_records_out_and_is_remembered(tiny, bundle, tmp_path):
    assert quick_fit(tiny, "--previous", bundle, "--identifiers-only", "--out", tmp_path / "a").status == 0
    assert quick_fit(tiny, "--previous", tmp_path / "a", "--out", tmp_path / "b").status == 0
    assert not any("records" in role for role in Bundle.open(tmp_path / "b").manifest.files)
    assert [Guard.load(tmp_path / "b").score(text).decision for text in (Q, RETOLD)] == ["abstain", "answer"]


def test_subjects_who_need_attention_get_a_warning(tiny, tmp_path):
    rows = [{"name": "John Smith"}, {"name": "Mary Jones", "match": "strong"}, {"name": "[bold]Ada Brackwater\x1b[2J"}]
    corpus = saved(tmp_path / "corpus.jsonl", [{"text": "John Smith holds policy PX-99-20417."}, {"text": OK}])
    result = quick_fit(tiny, "--link", "--corpus", corpus, "--out", tmp_path / "b", forget=saved(tmp_path / "f", rows))
    assert "John Smith is a very common name" in result.stderr and "Mary Jones has no identifier" in result.stderr
    assert "[bold]Ada" in result.stdout and "\x1b" not in result.stdout
    assert Guard.load(tmp_path / "b").score("px 99 20417").decision == "abstain"


def test_only_codes_to_forget(tiny, tmp_path):
    forget = saved(tmp_path / "f", [{"email": "someone7@example.org"}])
    assert "by e-mail address but not by name" in quick_fit(tiny, "--out", tmp_path / "b", forget=forget).stderr
    assert [Guard.load(tmp_path / "b").score(text).reason for text in ("someone7@example.org", OK)] == ["list", None]


def test_each_damaged_file_of_a_bundle_is_named(bundle_copy, cases):
    manifest = Bundle.open(bundle_copy).manifest
    for name in {"manifest.json", *manifest.files.values()} - {
        manifest.files[role] for role in ("subjects", "calibration")
    }:
        whole = (bundle_copy / name).read_bytes()
        (bundle_copy / name).write_bytes(whole[:-3])
        assert_refused(run("score", bundle_copy, cases), "damaged")
        (bundle_copy / name).write_bytes(whole)
    for change, message in (({"format_version": 4}, "version 4"), ({"files": {"list": "../x.json"}}, "files.list")):
        (bundle_copy / "manifest.json").write_text(json.dumps(manifest.model_dump(mode="json") | change))
        assert_refused(run("score", bundle_copy, cases), message)


def test_a_full_disk_loses_nothing_and_leaves_nothing(tiny, bundle_copy, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = sorted(tmp_path.rglob("*.[js]*")), Bundle.open(bundle_copy)
    monkeypatch.setattr("os.fsync", full)
    assert_refused(quick_fit(tiny, "--out", tmp_path / "new"), "The disk is full")
    assert "The disk is full" in run("tune", bundle_copy, "--threshold", 0.9, "--apply").stderr
    assert (sorted(tmp_path.rglob("*.[js]*")), Bundle.open(bundle_copy)) == before
    assert [path.name for path in tmp_path.iterdir()] == [bundle_copy.name]


def test_mistakes_give_one_message(tiny, bundle, tmp_path):
    assert_refused(run("score", tmp_path, tiny.forget), "is not a bundle")
    assert_refused(run("score", bundle, tmp_path / "absent"), "No such file")
    assert_refused(quick_fit(tiny, "--out", tiny.base), "already exists")
    assert_refused(quick_fit(tiny, "--out", tmp_path / "b", "--device", "abacus"), "--device abacus")
    free = ["--port", 0, "--admin-port", 0]
    assert_refused(run("serve", bundle, *free, "--upstream", "localhost:1"), "ends in /v1")
    assert_refused(run("serve", bundle, *free, "--api-key", ""), "not empty")
    assert_refused(run("serve", bundle, *free, "--engine", "vllm", "--", "--host=0.0.0.0"), "--host cannot be passed")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for command in (["serve", bundle], ["demo"]):
            assert_refused(run(*command, "--port", taken.getsockname()[1]), "already in use")


def test_no_network_gives_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert_refused(run("export", "nobody/nothing", "--out", tmp_path / "m"), "the hub cannot be reached")


def python(code, cwd=None):
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)


def test_help_imports_nothing_heavy():
    heavy = "{'torch', 'numpy', 'fastapi', 'transformers'}"
    assert python(f"import sys, unlearn_guard.cli; print({heavy} & set(sys.modules))").stdout == "set()\n"


def test_a_users_own_guard_module_is_named(tmp_path):
    (tmp_path / "guard.py").write_text("import unlearn_guard")
    assert "guard.py hides unlearn-guard's own package" in python("import guard", tmp_path).stderr
