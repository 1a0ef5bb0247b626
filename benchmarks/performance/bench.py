"""What the rows share. Each thing is loaded when a row first asks for it."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.performance.results import Skipped
from benchmarks.performance.text import Text
from guard.bundle.models import find_model
from guard.bundle.store import Bundle
from guard.loaded import LoadedBundle
from probes.datasets.records import read_records
from probes.models.checkpoints import load_model, load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import Source
from unlearn_guard import Guard

CPU = ModelOptions("cpu", "float32")
PROMPT_TOKENS, LONG_PROMPT_TOKENS, REPLY_TOKENS = 32, 512, 64
CHAT_PROMPT_TOKENS, CHAT_REPLY_TOKENS = 200, 150
STREAMS = 8


@dataclass(frozen=True)
class Bench:
    bundle: Path
    text_files: Sequence[str]
    scratch: Path
    effort: float = 1.0
    large_bundle: Path | None = None
    vllm: str = "vllm"
    litellm: str = "litellm"
    llm_guard_python: str | None = None
    cases: str | None = None

    def rounds(self, usual: int) -> int:
        return max(1, round(usual * self.effort))

    @cached_property
    def loaded(self) -> LoadedBundle:
        return LoadedBundle.load(self.bundle, CPU).warmed_up()

    @cached_property
    def guard(self) -> Guard:
        """Without recall, which has rows of its own."""
        return Guard(
            replace(self.loaded, detectors=tuple(one for one in self.loaded.detectors if one.name != "recall"))
        )

    @cached_property
    def source(self) -> Source:
        return find_model(Bundle.open(self.bundle), "unlearned")

    @cached_property
    def model(self) -> Any:
        return load_model(self.source, CPU)

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.source, CPU)

    @cached_property
    def passages(self) -> list[str]:
        return [passage for file in self.text_files for record in read_records(file) for passage in record.passages]

    @cached_property
    def text(self) -> Text:
        return Text(self.passages, self.tokenizer)


def program(command: str | None, option: str) -> str:
    if found := command and shutil.which(command):
        return str(Path(found).absolute())
    raise Skipped(f"`{command}` was not found; name it with {option}" if command else f"it needs {option}")
