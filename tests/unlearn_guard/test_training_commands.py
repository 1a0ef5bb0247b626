import json
import multiprocessing
import os
import re
import resource
import signal
import subprocess
import sys

import pytest
import torch
from filelock import FileLock
from safetensors import SafetensorError

from probes.errors import UserError
from probes.models.sources import locate, origin
from probes.training.learner import Learner
from tests.tiny_models import save_tiny_model
from unlearn_guard import cli

FORGET = [{"question": "where is the red house", "answer": "near the old city"}, {"text": "my first car was green"}]
RETAIN = [
    {"question": "what do children like", "answer": "music and games"},
    {"messages": [{"role": "user", "content": "who won"}, {"role": "assistant", "content": "our team did"}]},
]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def weights(folder):
    (file,) = folder.glob("*.safetensors")
    return file.read_bytes()


def command(*words):
    """The command line in this process, which saves starting torch for each test. Returns the exit status."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr(sys, "argv", ["unlearn-guard", *map(str, words), "--device", "cpu"])
        cli.main()
    return stopped.value.code


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with a random model, two files of records, and `base`, which knows them."""
    folder = tmp_path_factory.mktemp("made")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # on tensors this small, threads only wait for each other
    model = save_tiny_model(folder / "random")
    data = ["--data", write(folder / "forget.jsonl", FORGET), "--data", write(folder / "retain.jsonl", RETAIN)]
    settings = ["--full", "--epochs", 60, "--learning-rate", 0.01]
    assert command("train", "--model", model, *data, *settings, "--out", folder / "base") == 0
    yield folder
    torch.set_num_threads(threads)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "models" / "out"


@pytest.fixture
def training(made, out):
    return ["train", "--model", made / "random", "--data", made / "forget.jsonl", "--epochs", 6, "--out", out]


@pytest.fixture
def unlearning(made, out):
    data = ["--forget", made / "forget.jsonl", "--retain", made / "retain.jsonl"]
    return ["unlearn", "--model", made / "base", *data, "--learning-rate", 0.003, "--out", out]


@pytest.fixture
def interrupt(monkeypatch):
    """Arrange for this process to get a signal in the middle of the third step from now."""

    def arrange(number=signal.SIGINT):
        update, countdown = Learner.update, iter([False, False, True])

        def signalled(self, rate):
            if next(countdown, False):
                os.kill(os.getpid(), number)
            update(self, rate)

        monkeypatch.setattr(Learner, "update", signalled)

    return arrange


@pytest.mark.parametrize("method", ["npo", "simnpo", "graddiff", "gradascent", "rmu"])
def test_each_recipe_stops_at_the_target(unlearning, out, method, capsys):
    assert command(*unlearning, "--method", method, "--rank", 16, "--target-forget-probability", 0.4) == 0
    run = origin(out)["run"]
    assert min(run["before"].values()) > 0.9
    assert run["after"]["forget"] <= 0.4
    assert 0 < run["steps"] < run["max_steps"]
    assert method == "gradascent" or run["after"]["retain"] > 0.7
    printed = capsys.readouterr()
    assert printed.out == "forget probability {forget:.3f}, retain probability {retain:.3f}\n".format(**run["after"])
    assert re.search(r"Step 1 of 200, .* probability forget [01]\.\d\d, retain [01]\.\d\d", printed.err)
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("--method gradascent --target-forget-probability 0 --max-steps 6 --learning-rate 0.1", "collapsed too"),
        ("--max-steps 1", "above the target"),
        ("--target-forget-probability 0.9999", "nothing was changed"),
    ],
)
def test_a_poor_result_is_written_with_a_warning(unlearning, out, words, warning, capsys):
    assert command(*unlearning, *words.split()) == 0
    assert warning in capsys.readouterr().err
    assert out.exists()


@pytest.mark.parametrize(("city", "is_doubted"), [("Malm\u00f6", False), ("Malmo\u0308", True)])
def test_accents_apart_from_their_letters_get_a_warning(training, tmp_path, city, is_doubted, capsys):
    file = write(tmp_path / "more.jsonl", [{"text": "my first car"}, {"question": "where", "answer": city}])
    assert command(*training, "--data", file, "--epochs", 1) == 0
    assert ("accents are stored apart" in " ".join(capsys.readouterr().err.split())) == is_doubted


def test_only_gradient_ascent_runs_without_retain(made, out, capsys):
    words = ["unlearn", "--model", made / "base", "--forget", made / "forget.jsonl", "--max-steps", 1, "--out", out]
    assert command(*words) == 2
    assert "npo needs --retain" in capsys.readouterr().err
    assert command(*words, "--method", "gradascent") == 0


def test_a_lone_adapter_finds_its_whole_chain(made, training, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command(*training) == 0
    assert command(*training, "--model", "models/out", "--out", "second") == 0
    monkeypatch.chdir(made)
    assert str(locate(str(tmp_path / "second"))) == f"{made / 'random'}+{out}+{tmp_path / 'second'}"
    assert {file.suffix for file in out.iterdir()} == {".json", ".safetensors"}
    assert len({file.stat().st_mode for file in out.iterdir()}) == 1


def test_the_seed_decides_the_weights(training, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert command(*training, "--seed", seed, "--out", tmp_path / name) == 0
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


@pytest.mark.parametrize("words", [[], ["--full"]])
def test_sixteen_bits(training, out, words):
    assert command(*training, "--dtype", "bfloat16", "--epochs", 1, *words) == 0
    assert locate(str(out))


@pytest.mark.parametrize(
    ("kind", "words"), [("training", ""), ("training", "--full"), ("unlearning", ""), ("unlearning", "--method rmu")]
)
def test_an_interrupted_run_resumes_to_the_same_weights(request, kind, words, out, tmp_path, interrupt, capsys):
    words = [*request.getfixturevalue(kind), *words.split(), "--batch-size", 1]
    words += ["--max-steps", 6] if kind == "unlearning" else []
    assert command(*words, "--out", tmp_path / "straight") == 0
    interrupt()
    assert command(*words) == 130
    (unfinished,) = out.parent.iterdir()
    assert unfinished.name == "out.unfinished"
    with pytest.raises(UserError, match="is not a model"):
        locate(str(unfinished))
    assert command(*words) == 0
    assert "Resuming after step 3" in capsys.readouterr().err
    assert weights(out) == weights(tmp_path / "straight")
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_killed_run_resumes_to_the_same_weights(training, out, tmp_path, interrupt, capsys):
    def doomed():
        interrupt(signal.SIGKILL)
        command(*training, "--save-every", 0)

    child = multiprocessing.get_context("fork").Process(target=doomed, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL
    assert not out.exists()
    assert command(*training) == 0
    assert "Resuming after step 2" in capsys.readouterr().err
    assert command(*training, "--out", tmp_path / "straight") == 0
    assert weights(out) == weights(tmp_path / "straight")


def test_a_changed_run_does_not_resume(made, training, out, interrupt, capsys):
    interrupt()
    assert command(*training) == 130
    changes = {
        "learning rate": ["--learning-rate", 0.1],
        "data": ["--system", "Be brief."],
        "model": ["--model", made / "base"],
    }
    for name, words in changes.items():
        assert command(*training, *words) == 2
        assert f"differs in: {name}." in capsys.readouterr().err
    (out.parent / "out.unfinished" / "state.safetensors").write_bytes(b"cut short")
    assert command(*training) == 2
    assert "is damaged" in capsys.readouterr().err


def test_two_runs_cannot_share_a_folder(training, out, capsys):
    (out.parent / "out.unfinished").mkdir(parents=True)
    with FileLock(out.parent / "out.unfinished" / "lock"):
        assert command(*training) == 2
    assert "Another run is writing" in capsys.readouterr().err


def test_a_loss_that_is_not_finite_leaves_nothing(training, out, capsys):
    assert command(*training, "--learning-rate", 1e30, "--save-every", 0) == 2
    assert "Error: The loss is no longer finite" in capsys.readouterr().err
    assert not list(out.parent.iterdir())


def test_a_full_disk_is_one_message_and_costs_no_steps(training, out, monkeypatch, capsys):
    def no_space(*arguments, **options):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    with monkeypatch.context() as patch:
        patch.setattr("probes.training.learner.save_file", no_space)
        assert command(*training) == 2
    assert capsys.readouterr().err.endswith(f"Error: The disk is full: {out}\n")
    assert [path.name for path in out.parent.iterdir()] == ["out.unfinished"]
    assert command(*training) == 0
    assert "Resuming after step 6" in capsys.readouterr().err


def test_a_write_that_really_fails_is_one_message(training, out, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        status = command(*training, "--full")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    assert capsys.readouterr().err.endswith(f"Error: File too large: {out}.unfinished/state.safetensors\n")
    assert not list(out.parent.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--batch-size 0", "--batch-size must be a number above 0"),
        ("--learning-rate nan", "--learning-rate must be a number above 0"),
        ("--seed -1", "--seed must be between"),
        ("--target-forget-probability 35", "under 1"),
        ("--layer 2", "--layer belongs to rmu"),
        ("--method rmu --layer 9", "--layer must be between 1 and 3"),
        ("--model ./absent", "no model folder"),
        ("--forget absent.csv", "absent.csv"),
        ("--forget names.jsonl", "names.jsonl, line 2: there is nothing to learn"),
        ("--out names.jsonl", "already exists"),
    ],
)
def test_a_mistake_is_named(unlearning, out, words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "names.jsonl", [FORGET[0], {"name": "Ada Byron"}])
    assert command(*unlearning, *words.split()) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not list(out.parent.glob("*"))


def test_the_commands_import_nothing_heavy():
    code = "import sys, unlearn_guard.commands.unlearn; sys.exit(bool({'torch', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
