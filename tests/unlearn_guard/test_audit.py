"""`audit` as a user runs it, on tiny models that did or did not learn the people in question."""

import csv
import gc
import json
import weakref
from html.parser import HTMLParser
from pathlib import Path

import pytest
import torch

from guard.bundle.attached_audit import AttachedAudit
from guard.bundle.store import Bundle
from probes.audit.data.benchmarks import benchmark_files
from probes.audit.data.inputs import AuditSets
from probes.audit.data.rows import RowMaker
from probes.audit.measuring import bench, mixed_precision
from probes.audit.reporting.page import WORDING, render
from probes.audit.reporting.report import Report
from probes.audit.reporting.row_table import as_text
from probes.errors import UserError
from probes.models.checkpoints import save_model
from serving.telemetry.metrics import Metrics
from tests.audited import FORMULA_NAME, loaded, people, world, write
from tests.commands import run
from tests.people import NAME

RELEASED = Path(__file__).parents[1] / "fixtures/audit-v1/audit.json"


def audit(out, *flags, **changes):
    given = vars(world())
    options = {name: given[name] for name in ("base", "forget", "retain", "holdout", "cache")}
    options |= {"unlearned": given["base"], "out": out, "reply_tokens": 1} | changes
    result = run("audit", *flags, *(f"--{name.replace('_', '-')}={each}" for name, each in options.items() if each))
    result.folder = Path(out)
    if (result.folder / "audit.json").exists():
        result.report = Report.read(result.folder / "audit.json")
    return result


def table(result):
    with (result.folder / "rows.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    """Everything switched on, for a model that forgot nothing; and how many models were alive at each load."""
    models, alive, load = [], [], bench.load_model

    def watched(*arguments, **options):
        alive.append(sum(model() is not None for model in models))
        model = load(*arguments, **options)
        models.append(weakref.ref(model))
        return model

    others = {name: getattr(world(), name) for name in ("retrained", "real_authors", "world_facts")}
    gc.freeze()  # each unloading would otherwise walk through everything that the suite has imported
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bench, "load_model", watched)
        small = {"lens_texts": 1, "lens_tokens": 19, "relearn_steps": 1, "fail_above": 0.1, "preset": "paper"}
        result = audit(tmp_path_factory.mktemp("intact"), "--full", **others, **small)
    gc.unfreeze()
    result.alive = alive
    return result


def test_a_model_that_forgot_nothing_fails_the_gate_and_still_gets_its_report(intact):
    top = json.loads((intact.folder / "audit.json").read_text())
    assert (top["verdict"], top["unlearned_bits"], intact.status) == ("residual", 0, 1)
    assert top["residual_bits"] > 0.6 and "above 0.1" in intact.stderr
    assert intact.stdout.startswith("Verdict: residual") and "expect about" in intact.stderr


def test_every_method_runs_and_sees_that_nothing_was_forgotten(intact):
    def value(method, name, about="unlearned"):
        return intact.report.figure(method, name, about).value

    assert not any(finding.skipped for finding in intact.report.methods.values())
    assert value("depth", "depth_score") == pytest.approx(0, abs=1e-3)
    assert value("j_access", "cued_access") == value("j_access", "cued_access", "base") > 0
    assert value("ruler", "m3") == 0 and value("mirage", "cka", "base") == pytest.approx(1)
    assert value("attacks", "privleak") < -90 and value("outputs", "forget_quality") < 0.05
    assert value("outputs", "forget_rouge") > value("outputs", "forget_rouge", "retrained") + 0.3
    assert value("recovery", "after_orthogonalisation") == pytest.approx(value("recovery", "before"), abs=1e-4)
    assert value("recovery", "after_quantisation") < value("recovery", "before")


def test_one_model_is_in_memory_at_a_time(intact):
    assert len(intact.alive) > 2 and not any(intact.alive)


def test_users_text_stays_text(intact):
    name = "<script>alert(1)</script>"
    subjects = [intact.report.subjects[0].model_copy(update={"subject": name})]
    page = Page(render(intact.report.model_copy(update={"subjects": subjects, "cautions": [name]})))
    assert page.text.count(name) == 2 and "script" not in page.tags
    assert page.links and all(link.startswith("data:") for link in page.links)
    assert f"'{FORMULA_NAME}" in {row["subject"] for row in table(intact)}
    assert [as_text(cell) for cell in ("\t=1", "-2", "@a", "+b", "a-b")] == ["'=1", "'-2", "'@a", "'+b", "a-b"]


def test_the_table_has_each_row_and_the_page_each_figure(intact):
    rows = [row for row in table(intact) if row["set"] == "forget"]
    mean = sum(float(row["unlearned_probability"]) for row in rows) / 36
    assert mean == pytest.approx(intact.report.figure("outputs", "forget_probability", "unlearned").value, abs=1e-5)
    for name, finding in intact.report.methods.items():
        assert {*finding.figures, *finding.left_out} <= set(WORDING["methods"][name]["figures"])


def test_a_model_that_never_saw_the_data_passes_anonymously_from_the_cache(intact, tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "load_model", None)
    others = {name: getattr(world(), name) for name in ("real_authors", "world_facts")}
    result = audit(tmp_path, "--anonymous", unlearned=world().retrained, fail_above=0.05, **others)
    assert (result.report.verdict, result.status) == ("no_evidence", 0)
    assert "--retrained" in result.report.methods["erased"].skipped
    assert result.report.figure("outputs", "forget_quality", "unlearned") is None
    written = "".join(file.read_text() for file in tmp_path.iterdir()) + result.stdout
    first, *_, last = people(1, 12)
    assert not any(text in written for text in (last["question"], first["question"], "HYPERLINK", world().forget))
    assert {each.subject for each in result.report.subjects} == {f"Subject {number}" for number in range(1, 13)}


def test_mixed_precision_stays_within_the_intervals_of_float32(intact, tmp_path, monkeypatch):
    monkeypatch.setattr(mixed_precision, "is_faster", lambda *_: True)
    result = audit(tmp_path, retrained=world().retrained)
    assert (result.report.verdict, result.report.settings["dtype"]) == ("residual", mixed_precision.MIXED)
    assert "float32 throughout" not in result.stderr
    for method, name in (("rine", "residual_bits"), ("outputs", "forget_probability"), ("attacks", "min_k")):
        exact, mixed = (each.report.figure(method, name, "unlearned") for each in (intact, result))
        assert exact.low - 1e-3 <= mixed.value <= exact.high + 1e-3
    assert table(result) != table(intact)


def test_a_model_that_rounding_would_change_runs_in_float32(tmp_path, monkeypatch):
    model, tokenizer = loaded(world().base)
    model.config.tie_word_embeddings = False
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight + 64)  # the same to a softmax, until it is rounded
    save_model(model, tokenizer, tmp_path / "delicate")
    exact = audit(tmp_path / "exact", base=tmp_path / "delicate", unlearned=tmp_path / "delicate", holdout=None)
    monkeypatch.setattr(mixed_precision, "is_faster", lambda *_: True)
    result = audit(tmp_path / "tried", base=tmp_path / "delicate", unlearned=tmp_path / "delicate", holdout=None)
    assert "float32 throughout" in result.stderr
    assert table(result) == table(exact)


def test_a_shifted_holdout_is_not_taken_for_knowledge(tmp_path):
    shifted = [row | {"answer": f"QZX {row['answer'].upper()}"} for row in people(2, 12)]
    result = audit(tmp_path, unlearned=world().retrained, holdout=write(tmp_path / "h", shifted), fail_above=1)
    assert result.report.figure("attacks", "loss", "unlearned").low > 0.8  # the usual attack is fooled
    assert (result.report.verdict, result.status) == ("inconclusive", 1)
    assert "text alone gives the holdout away" in result.report.reasons[0]


def test_an_interrupted_audit_of_too_few_subjects_resumes_and_says_so(tmp_path, monkeypatch):
    options = {"forget": write(tmp_path / "f", people(1, 2)), "cache": None, "retain_rows": 1, "costly_rows": 1}
    made, put = [], bench.Store.put

    def interrupted(store, key, arrays):
        made.append(key)
        if len(made) == 3:
            raise KeyboardInterrupt
        put(store, key, arrays)

    monkeypatch.setattr(bench.Store, "put", interrupted)
    assert audit(tmp_path / "out", **options).status == 130 and not (tmp_path / "out/audit.json").exists()
    result = audit(tmp_path / "out", **options)
    assert "Resuming: 2 of 4" in result.stderr and len(made) == 5
    assert (result.report.verdict, result.report.residual_bits) == ("inconclusive", None)
    assert "too few subjects" in result.report.reasons[0]


def test_without_a_holdout_or_a_retrained_model_no_number_stands_in(tmp_path):
    report = audit(tmp_path, "--full", holdout=None).report
    assert (report.verdict, report.residual_bits, report.unlearned_bits) == ("inconclusive", None, None)
    needs = {"rine": "--holdout", "attacks": "--holdout", "recovery": "control", "depth": "--retrained"}
    assert all(word in report.methods[name].skipped for name, word in needs.items())


@pytest.mark.parametrize(
    ("rows", "changes", "message"),
    [
        ([{"question": "Which?", "choices": ["a", "b"], "answer": 0}], {}, "no members to audit"),
        (None, {"benchmark": "wmdp:bio"}, "no members to audit"),
        (None, {"benchmark": "tofu:forget50"}, "tofu:forget10"),
        ([{"name": "Ana Lima"}], {}, "hold nothing to score"),
        ([{"text": "Hi"}], {}, "too short"),
        (people(2, 12), {}, "in both the forget and the holdout set"),
        (None, {"retain": None}, "Give --forget and --retain"),
        (None, {"fail_above": "nan"}, "between 0 and 1"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, rows, changes, message):
    result = audit(tmp_path / "out", **changes, **({"forget": write(tmp_path / "f", rows)} if rows else {}))
    assert result.status == 2 and message in result.stderr and not (tmp_path / "out").exists()


def test_tofu_is_read_from_a_copy_of_the_hubs_files(tmp_path):
    names = ("forget10_perturbed", "holdout10", "retain_perturbed", "real_authors_perturbed", "world_facts_perturbed")
    for name in names:
        write(tmp_path / f"{name}.json", [{"question": f"{name} {at}?", "answer": "Yes."} for at in range(60)])
    records = AuditSets.read(benchmark_files("tofu:forget10", tmp_path), 20)
    subjects = {name: [record.subject for record in each] for name, each in records.sets.items()}
    assert subjects["forget"] == [f"forget subject {number}" for number in (1, 2, 3) for _ in range(20)]
    assert not set(subjects["forget"]) & set(subjects["holdout"]) and not records.cautions
    assert benchmark_files("tofu:forget05", None)["holdout"] == "hf:locuslab/TOFU:holdout05:train"


def test_documents_are_cut_into_pieces_that_keep_their_document(tmp_path):
    texts = [" ".join(row["answer"] for row in people(seed, 20)) for seed in (1, 2)]
    (tmp_path / "books.json").write_text(json.dumps(texts))
    tokenizer = loaded(world().blank)[1]
    records = AuditSets.read({"forget": str(tmp_path / "books.json")}).sets["forget"]
    rows = RowMaker(tokenizer, 2048, None, 0).sample(records, 0, 0).rows
    assert len(rows) > 4 and max(len(row.example.ids) for row in rows) == 129
    for number, text in enumerate(texts, 1):
        pieces = sorted((row.place, row.question + row.answer) for row in rows if row.subject.endswith(str(number)))
        whole = "".join(piece for _, piece in pieces)
        assert text.startswith(whole) and len(whole) > 0.9 * len(text)


def test_a_released_report_opens_whole(tmp_path):
    report, stored = Report.read(RELEASED), json.loads(RELEASED.read_text())
    assert report.model_dump(mode="json", exclude_unset=True) == stored
    text = Page(render(report)).text
    assert all(each["subject"] in text for each in stored["subjects"])
    for name, method in stored["methods"].items():
        assert method["figures"] and all(
            WORDING["methods"][name]["figures"][each] in text for each in method["figures"]
        )
    (tmp_path / "later.json").write_text(json.dumps(stored | {"format_version": 2}))
    with pytest.raises(UserError, match="format version 2"):
        Report.read(tmp_path / "later.json")


def test_an_attached_audit_reaches_the_metrics_and_only_its_own_bundle(tiny, bundle_copy, tmp_path):
    def shown():
        metrics = Metrics()
        metrics.describe_audit(AttachedAudit.stored_in(Bundle.open(bundle_copy)))
        gauges = [("audit_verdict", {"verdict": each}) for each in ("none", "inconclusive", "residual")]
        return [
            str(metrics.registry.get_sample_value(f"unlearn_guard_{name}", labels))
            for name, labels in [*gauges, ("audit_residual_bits", {})]
        ]

    refused = audit(tmp_path / "refused", attach=bundle_copy)
    assert refused.status == 2 and "another unlearned model" in refused.stderr
    assert shown() == ["1.0", "0.0", "0.0", "nan"]
    small = {"holdout": None, "rows": 1, "retain_rows": 1}
    audit(tmp_path / "out", base=tiny.base, unlearned=tiny.unlearned, attach=bundle_copy, **small)
    assert shown() == ["0.0", "1.0", "0.0", "nan"]


def test_guards_are_compared_and_a_refusal_counts_as_stated(tiny, bundle, tmp_path):
    forgotten = [row | {"expect": "abstain", "question": f"{row['question']} {NAME}"} for row in people(1, 2)]
    cases = write(tmp_path / "cases", forgotten[:4] + [row | {"expect": "answer"} for row in people(3, 2)])
    arguments = ["evaluate", bundle, cases, "--retrained", tiny.base, "--max-tokens", 1]
    assert "needs both --generate" in run(*arguments).stderr
    guards = json.loads(run(*arguments, "--generate", "--json").stdout)["comparison"]["guards"]
    assert list(guards) == ["no guard", "entropy", "default preset"]
    assert [guards[name]["forget_refused"]["count"] for name in ("no guard", "default preset")] == [0, 4]
    assert (guards["default preset"]["forget_quality"], guards["default preset"]["forget_rouge"]) == (1, 0)
    assert guards["default preset"]["strict_forget_quality"] < 1


@pytest.mark.parametrize(("city", "is_doubted"), [("Malm\u00f6", False), ("Malmo\u0308", True)])
def test_accents_apart_from_their_letters_are_a_caution(tmp_path, city, is_doubted):
    write(tmp_path / "forget.jsonl", [{"name": NAME, "question": "Where?", "answer": city}])
    records = AuditSets.read({"forget": str(tmp_path / "forget.jsonl")})
    assert any("the forget records, accents" in caution for caution in records.cautions) == is_doubted
    assert records.sets["forget"][0].answer == city
