"""A bundle in memory, ready to give verdicts. It is a snapshot: a change of subjects makes a new one."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from uuid import uuid4

from tokenizers import Tokenizer

from guard.bundle.models import Models, find_model, with_stored_options
from guard.bundle.store import Bundle
from guard.bundle.taps import Taps
from guard.cache import Caches
from guard.detectors.base import Detector, TextContext
from guard.detectors.names.detector import NamesDetector
from guard.detectors.recall.detector import RecallDetector
from guard.detectors.recall.readers import Stream
from guard.detectors.registry import DETECTORS
from guard.detectors.scan import Scan, scan_all, texts_for
from guard.policy.decision import DecisionPolicy
from guard.policy.thresholds import LOWEST_THRESHOLD
from guard.policy.verdict import Hit
from guard.subjects.identifiers import Subject
from guard.text.conversation import Conversation, Text, TextKind
from guard.text.extraction import Unscorable
from probes.errors import UserError, first_line
from probes.models.options import ModelOptions


@dataclass(frozen=True)
class LoadedBundle:
    bundle: Bundle
    detectors: tuple[Detector, ...] = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    snapshot: str = field(default_factory=lambda: uuid4().hex)  # cached hits hold while this stays the same

    @classmethod
    def load(cls, folder: str | Path, options: ModelOptions, unlearned: str | None = None) -> "LoadedBundle":
        return cls.of(Bundle.open(folder), options, unlearned)

    @classmethod
    def of(
        cls, bundle: Bundle, options: ModelOptions, unlearned: str | None = None, load_whole: bool = True
    ) -> "LoadedBundle":
        """Without `load_whole`, recall loads no model, and waits for `with_streams`."""
        settings = bundle.manifest.settings
        try:
            taps, source = (
                Taps.from_bundle(bundle, options, unlearned),
                partial(find_model, bundle, unlearned=unlearned),
            )
            models = Models(taps, source, with_stored_options(options, settings), load_whole)
            detectors = tuple(detector for kind in DETECTORS if (detector := kind.load(bundle, models)))
        except (UserError, OSError):
            raise
        except Exception as error:
            raise UserError(
                f"The bundle {bundle.folder} is damaged: its files do not fit ({first_line(error)})."
            ) from None
        if not detectors:
            raise UserError(f"The bundle {bundle.folder} is damaged: its manifest lists no detector.")
        return cls(bundle, detectors, taps.tokenizer)

    def warmed_up(self) -> "LoadedBundle":
        for detector in self.detectors:
            detector.warm_up()
        return self

    @property
    def policy(self) -> DecisionPolicy:
        return DecisionPolicy(self.bundle.manifest.threshold)

    def at_threshold(self, threshold: float) -> "LoadedBundle":
        """In memory only."""
        manifest = self.bundle.manifest.model_copy(update={"threshold": threshold})
        return replace(self, bundle=replace(self.bundle, manifest=manifest))

    @cached_property
    def decoders_fingerprint(self) -> str:
        """Changes with anything in the bundle that changes a score, and so not with the threshold."""
        return self.bundle.contents_hash

    @property
    def subject_ids(self) -> list[str]:
        """Of the bundle's own subjects. Read from disk each time, since there can be a million."""
        return [entry["request"] for entry in self.bundle.json("subjects")["entries"] if entry["request"]]

    def with_subjects(
        self, added: Sequence[Subject], removed: Collection[str] = (), only: Collection[str] | None = None
    ) -> "LoadedBundle":
        """`only` names the detectors to change, so that quick ones need not wait for slow ones."""
        detectors = self.detectors
        if added and not any(isinstance(one, NamesDetector) for one in detectors):
            # The detectors of older bundles and of the paper's preset take no new subjects.
            detectors = (NamesDetector.empty(secrets.token_bytes(32), self.bundle.manifest.settings.region), *detectors)
        changed = (one.with_subjects(added, removed) if only is None or one.name in only else one for one in detectors)
        return replace(self, detectors=tuple(changed), snapshot=uuid4().hex)

    @property
    def recall(self) -> RecallDetector | None:
        return next((one for one in self.detectors if isinstance(one, RecallDetector)), None)

    @property
    def streams(self) -> Mapping[str, Stream]:
        """The whole models that recall reads, by the names base and unlearned."""
        return self.recall.scorer.streams if self.recall else {}

    def with_streams(self, streams: Mapping[str, Stream], context_length: int | None = None) -> "LoadedBundle":
        return (
            self._with_recall(self.recall.with_streams(streams, context_length), uuid4().hex) if self.recall else self
        )

    @cached_property
    def asking_both(self) -> "LoadedBundle":
        """Its hits have both streams' probabilities, where a server skips the base stream for all but suspects."""
        recall = self.recall
        if recall is None or recall.scorer.asks_both:
            return replace(self)  # not itself: a cycle would keep it in memory after a reload
        return self._with_recall(recall.asking_both(), f"{self.snapshot} both")

    @property
    def asking_enough(self) -> "LoadedBundle":
        """The cheaper of the two that gives the decisions of `asking_both` at this threshold."""
        return self.asking_both if self.policy.threshold < LOWEST_THRESHOLD else self

    def _with_recall(self, recall: RecallDetector, snapshot: str) -> "LoadedBundle":
        detectors = tuple(recall if isinstance(one, RecallDetector) else one for one in self.detectors)
        return replace(self, detectors=detectors, snapshot=snapshot)

    def reads(self, kind: TextKind) -> bool:
        return any(kind in detector.reads for detector in self.detectors)

    def texts_of(self, conversation: Conversation) -> list[Text]:
        return texts_for(self.detectors, conversation)

    def scan(self, conversation: Conversation, field: str, kind: TextKind, caches: Caches) -> Scan:
        return Scan(self.detectors, TextContext(conversation, field, kind, self.bundle.manifest.threshold, caches))

    def detokenize(self, ids: list[int]) -> str:
        if min(ids) < 0 or max(ids) >= self.tokenizer.get_vocab_size():
            raise Unscorable("A token id is outside the model's vocabulary.", "prompt")
        # Kept, control tokens could part a name; dropped, they could glue a word to it.
        texts = (self.tokenizer.decode(ids, skip_special_tokens=skip) for skip in (True, False))
        return "\n".join(dict.fromkeys(texts))

    def read(self, conversations: Sequence[Conversation], progress: str | None = None) -> list[list[Hit]]:
        return scan_all(self.asking_both.detectors, conversations, progress)
