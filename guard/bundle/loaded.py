"""A bundle in memory, ready to give verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from guard.bundle.store import Bundle
from guard.bundle.taps import load_reader
from guard.policy.decision import Rule
from guard.readers import Reader
from guard.readings import Reading
from guard.scoring import read_groups
from guard.text.extraction import Unscorable, conversation_texts
from probes.models.options import ModelOptions

Conversation = str | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class LoadedBundle:
    bundle: Bundle
    reader: Reader = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)

    @classmethod
    def load(cls, folder: str | Path, options: ModelOptions, unlearned: str | None = None) -> "LoadedBundle":
        return cls.of(Bundle.open(folder), options, unlearned)

    @classmethod
    def of(cls, bundle: Bundle, options: ModelOptions, unlearned: str | None = None) -> "LoadedBundle":
        reader, taps = load_reader(bundle, options, unlearned)
        return cls(bundle, reader, taps.tokenizer)

    @property
    def rule(self) -> Rule:
        return Rule(self.bundle.manifest.threshold, self.bundle.manifest.settings.policy)

    @cached_property
    def decoders_fingerprint(self) -> str:
        """Changes with anything that changes a probability, and so not with the threshold."""
        return self.bundle.contents_hash

    def detokenize(self, ids: list[int]) -> str:
        if min(ids) < 0 or max(ids) >= self.tokenizer.get_vocab_size():
            raise Unscorable("A token id is outside the model's vocabulary.", "prompt")
        # Kept, control tokens could part a name; dropped, they could glue a word to it.
        texts = (self.tokenizer.decode(ids, skip_special_tokens=skip) for skip in (True, False))
        return "\n".join(dict.fromkeys(texts))

    def read(self, conversations: Sequence[Conversation], progress: str | None = None) -> list[list[Reading]]:
        groups = [[one] if isinstance(one, str) else conversation_texts(one) for one in conversations]
        return read_groups(self.reader, groups, progress)
