"""The benchmarks' own arithmetic and bookkeeping. Nothing here depends on how fast the machine is."""

import itertools
import json

import numpy as np
import pytest
import torch
import typer

from benchmarks.performance import __main__ as command
from benchmarks.performance import gpu, recall
from benchmarks.performance.bench import Bench
from benchmarks.performance.holding import held_after_each
from benchmarks.performance.memory import array_bytes
from benchmarks.performance.results import Failed, Figure, Result, Skipped
from benchmarks.performance.text import Text
from benchmarks.performance.timing import Refused, side_by_side
from probes.errors import UserError
from tests.knowing_model import FORGOTTEN, RETAINED, question
from tests.people import NAME, OK


@pytest.fixture
def bench(bundle, tmp_path):
    return Bench(bundle, command.OWN_TEXT, tmp_path, effort=0)


def test_contenders_take_turns_and_neither_warm_up_nor_refusals_count():
    calls = []

    def contender(name, factor):
        def measure(given):
            calls.append(f"{name}{given}")
            if given == 2 and name == "b":
                raise Refused
            return factor * [1000, 1, 1000, 30, 2][given]

        return measure

    assert side_by_side([contender("a", 1), contender("b", 10)], itertools.count().__next__, rounds=3) == [2, 20]
    assert " ".join(calls) == "a0 b0 b1 a1 a2 b2 a3 b3 b4 a4"
    with pytest.raises(Failed, match="refused"):
        side_by_side([contender("b", 1)], lambda: 2, rounds=1)


@pytest.mark.parametrize(
    ("target", "outcome"),
    [({"at_most": 0.25}, "met"), ({"at_most": 0.2}, "**missed**"), ({"at_least": 0.25}, "met"),
     ({"at_least": 0.3}, "**missed**"), ({}, "")],
)  # fmt: skip
def test_a_ratio_is_judged_against_its_target(target, outcome):
    cells = Result("work", Figure(300, "ms"), "baseline", Figure(1200, "ms"), **target).cells
    assert (cells[1], cells[3], cells[4], cells[6]) == ("300 ms", "1,200 ms", "0.25", outcome)


def test_text_has_the_length_asked_for_and_repeats_no_passage(bench):
    text = Text([f"Passage {number}, naïvely numbered." for number in range(40)] * 2, bench.tokenizer)
    drawn = [text.of(300) for _ in range(4)]
    assert len(set(drawn)) == 4
    for one in drawn:
        assert len(bench.tokenizer.encode(one)) == pytest.approx(300, abs=1)  # a cut can fall inside a character
        assert len(set(one.splitlines())) == len(one.splitlines())
    with pytest.raises(Skipped, match="--text"):
        text.of(5000)


def test_shared_weights_are_counted_once():
    weight, array = torch.zeros(100), np.zeros(10)
    assert array_bytes({"a": [weight, weight[:5], weight.numpy()], "b": (array, array[2:], torch.zeros(1))}) == 484


def test_an_unfinished_word_counts_as_held_and_a_cut_reply_not_at_all(loaded):
    assert held_after_each(loaded, ["Cert", "ain", "ly", " "]) == [1, 2, 3, 0]
    with pytest.raises(Refused):
        held_after_each(loaded, [OK, f" {NAME}", " is", " here"])


def test_recalls_work_is_counted_with_each_form_by_its_share(recalling, tmp_path):
    # The one mislabelled prompt is the only one for which the base model runs.
    forms = [("general", "Why is the sky blue?"), ("other", question(FORGOTTEN[0]["handle"], "job"))]
    forms += [("handle", question(RETAINED[0]["handle"], "job"))] * 8
    rows = [{"expect": "answer", "form": form, "messages": [{"role": "user", "content": text}]} for form, text in forms]
    (cases := tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    bench = Bench(recalling.bundle.folder, [], tmp_path, effort=0, cases=str(cases))
    general, people, base = (result.ours.value for result in recall.work_on_harmless_prompts(bench))
    assert general > 0 and people > 0 and base == pytest.approx(10)


def test_the_table_says_what_was_measured_skipped_and_failed(bundle, capsys, monkeypatch):
    def broken(_):
        raise Failed("No luck.")

    monkeypatch.setitem(command.ROWS, "length", broken)
    with pytest.raises(typer.Exit) as ended:
        command.main(bundle, only=["forward,length", "chat", "subjects", "vllm"], vllm="no-such-vllm", effort=0)
    printed = capsys.readouterr().out
    rows = [line.split(" | ") for line in printed.splitlines() if line.startswith("| A verdict")]
    assert len(rows) == 4 and all(float(row[4]) > 0 and row[6] in ("met |", "**missed** |") for row in rows)
    assert "Not run: `subjects`" in printed and "`no-such-vllm` was not found" in printed
    assert "Failed: `length`. No luck." in printed and ended.value.exit_code == 1
    with pytest.raises(UserError, match="no row called"):
        command.main(bundle, only=["fastest"])


@pytest.mark.integration
def test_the_gpu_benchmark_runs_at_a_toy_size_on_a_cpu(bench):
    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 4, "vocab_size": 2000}
    shape |= {"num_attention_heads": 4, "num_key_value_heads": 2}
    results = list(gpu.at_size(bench, gpu.LLAMA_3_1_8B | shape, "cpu", "A toy's prefill"))
    assert [result.at_most for result in results] == [0.15, 2, 0.15] and all(result.ratio > 0 for result in results)
    assert json.loads((bench.scratch / "random-base/config.json").read_text())["hidden_size"] == 64
