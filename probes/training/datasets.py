"""Reading files of records for one model."""

from collections.abc import Sequence
from typing import Any

from probes.datasets.records import describe, doubt_about_accents, read_records
from probes.errors import UserError
from probes.models import architectures
from probes.models.checkpoints import load_config
from probes.models.sources import Source
from probes.progress import say, warn
from probes.training import schedule
from probes.training.examples import Example, encode


def read_examples(file: str, source: Source, tokenizer: Any, system: str | None) -> list[Example]:
    records, config = read_records(file), load_config(source)
    say(f"{file}: {describe(records)}")
    if doubt := doubt_about_accents(records, file):
        warn(doubt)
    examples = encode(records, tokenizer, architectures.context_length(config), system)
    if max(max(example.ids) for example in examples) >= config.get_text_config().vocab_size:
        raise UserError(f"The tokenizer gives tokens that {source} does not have. Check --tokenizer.")
    return examples


def sample(examples: Sequence[Example], seed: int, limit: int = 256) -> list[Example]:
    """Enough rows to measure a probability on, however large the set."""
    return [examples[row] for row in schedule.sample(len(examples), limit, seed)]
