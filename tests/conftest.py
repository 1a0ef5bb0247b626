"""One tiny model pair and one bundle fitted on it, shared by the whole suite."""

import json
import os
import shutil
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from tests.commands import run
from tests.knowing_model import knowing, recalling  # noqa: F401
from tests.people import FORGET, RETAIN
from tests.tiny_models import save_tiny_adapter, save_tiny_model

# Tiny models gain nothing from more threads, and lose much on a busy machine. The variable reaches subprocesses.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    base = save_tiny_model(folder / "base")
    adapter = save_tiny_adapter(base, folder / "adapter", lora_alpha=0.05)
    for name, rows in (("forget", FORGET), ("retain", RETAIN)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    files = {name: folder / f"{name}.jsonl" for name in ("forget", "retain")}
    return SimpleNamespace(base=str(base), unlearned=f"{base}+{adapter}", **files)


@pytest.fixture(scope="session")
def fitted(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("fitted") / "guard.bundle"
    models = ["--base", tiny.base, "--unlearned", tiny.unlearned]
    result = run("fit", *models, "--forget", tiny.forget, "--retain", tiny.retain, "--effort", 0.4, "--out", out)
    assert result.status == 0, result.stderr
    return SimpleNamespace(folder=out, stdout=result.stdout, stderr=result.stderr)


@pytest.fixture(scope="session")
def bundle(fitted):
    return fitted.folder


@pytest.fixture
def bundle_copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy.bundle")


@pytest.fixture(scope="session")
def loaded(bundle):
    from guard.loaded import LoadedBundle
    from probes.models.options import ModelOptions

    return LoadedBundle.load(bundle, ModelOptions(device="cpu"))
