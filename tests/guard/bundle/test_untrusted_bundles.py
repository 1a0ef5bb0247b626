"""A bundle reads nothing outside its folder, runs no code, and names its damage."""

import os
import shutil
import tracemalloc

import pytest

from guard.bundle.store import Blob, Bundle
from guard.text.words import split_words
from tests.commands import run
from tests.stress.released import BUNDLE
from unlearn_guard import Guard, UserError


@pytest.fixture
def released(tmp_path):
    return Bundle.open(shutil.copytree(BUNDLE, tmp_path / "bundle"))


@pytest.mark.parametrize("instead", ["link", "pipe"])
def test_a_listed_file_must_be_a_file_inside_the_folder(instead, released, tmp_path):
    file = released.folder / released.manifest.files["list"]
    outside = file.rename(tmp_path / "outside")
    file.symlink_to(outside) if instead == "link" else os.mkfifo(file)
    with pytest.raises(UserError, match="not a file inside it"):
        Guard.load(released.folder)


def test_a_tap_cannot_name_a_kernel_on_the_hub(released):
    released.with_blob("base.config", Blob.of_json(released.json("base.config") | {"attn_implementation": "a/b"}))
    with pytest.raises(UserError, match="code from the hub"):
        Guard.load(released.folder)


def test_a_file_that_is_not_json_is_named(released):
    released.with_blob("calibration", Blob(b"{", "json"))
    assert "calibration file is not JSON" in run("tune", released.folder).stderr


def test_a_text_of_few_words_takes_little_memory():
    text = "é" + "." * 100_000
    tracemalloc.start()
    split_words(text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30 * len(text)
