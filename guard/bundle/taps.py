"""Both models' first blocks and their tokenizer, as a bundle holds them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenizers import Tokenizer

from guard.bundle.manifest import Settings
from guard.bundle.models import find_model, with_stored_options
from guard.bundle.store import Blob, Bundle
from probes.activations.taps import Tap
from probes.activations.word_states import STREAMS, Streams
from probes.models.checkpoints import load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import Source

_EMBEDDINGS = ("embed_tokens.weight", "wte.weight", "embed_in.weight")


@dataclass(frozen=True)
class Taps:
    pair: Sequence[Tap]
    tokenizer: Tokenizer

    def __post_init__(self) -> None:
        self.pair[1].share_embeddings(self.pair[0])
        # The tokenizer's own cache keeps callers' words, in each thread, and outlives the tokenizer.
        if resize_cache := getattr(self.tokenizer.model, "_resize_cache", None):
            resize_cache(0)

    @classmethod
    def from_sources(cls, sources: Sequence[Source], layer: int, options: ModelOptions) -> "Taps":
        tokenizer = Tokenizer.from_str(load_tokenizer(sources[-1], options).backend_tokenizer.to_str())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return cls([Tap.from_source(source, layer, options) for source in sources], tokenizer)

    @classmethod
    def from_bundle(cls, bundle: Bundle, options: ModelOptions, unlearned: str | None = None) -> "Taps":
        settings = bundle.manifest.settings
        if settings.linked:
            sources = [find_model(bundle, stream, unlearned) for stream in STREAMS]
            return cls.from_sources(sources, settings.layer, with_stored_options(options, settings))
        pair = []
        for stream in STREAMS:
            tensors = bundle.tensors(f"{stream}.embeddings") | bundle.tensors(f"{stream}.blocks")
            pair.append(Tap.from_tensors(bundle.json(f"{stream}.config"), tensors, options))
        return cls(pair, Tokenizer.from_str(bundle.blob("tokenizer").data.decode()))

    def blobs(self) -> dict[str, Blob]:
        blobs = {"tokenizer": Blob(self.tokenizer.to_str().encode(), "json")}
        for stream, tap in zip(STREAMS, self.pair, strict=True):
            blocks = tap.tensors
            # In a file of their own, embeddings that both models share are stored once.
            embeddings = {name: blocks.pop(name) for name in _EMBEDDINGS if name in blocks}
            blobs[f"{stream}.config"] = Blob.of_json(tap.config)
            blobs |= {f"{stream}.embeddings": Blob.of_tensors(embeddings), f"{stream}.blocks": Blob.of_tensors(blocks)}
        return blobs

    def streams(self, settings: Settings) -> Streams:
        return Streams(self.pair, self.tokenizer, settings.before_text)
