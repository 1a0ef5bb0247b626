"""How a reader's parts are kept in a bundle's files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import load, save
from scipy import sparse
from tokenizers import Tokenizer

from guard.bundle.manifest import Settings
from guard.bundle.models import find_model, with_stored_options
from guard.bundle.store import Blob, Bundle
from guard.detectors.legacy.identifier_decoder import NEGLIGIBLE, Decoder
from guard.detectors.legacy.name_list import NameList
from guard.detectors.paper.detector import LastToken, PaperReader
from guard.detectors.records.decoder import RecordDecoder, RecordIndex
from guard.notes import NoteTaker, Records
from guard.readers import ContextReader, WordReader
from probes.activations.rine import LinearDecoder
from probes.activations.taps import Tap
from probes.activations.word_states import STREAMS, Streams
from probes.errors import UserError, first_line
from probes.models.checkpoints import load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import Source

_NEGLIGIBLE_IN_FORMAT_1 = 5e-4  # its scores stay within a thousandth of what they were
_EMBEDDINGS = ("embed_tokens.weight", "wte.weight", "embed_in.weight")


@dataclass(frozen=True)
class Taps:
    """Both models' first blocks, and the tokenizer that they share."""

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
            sources = [find_model(bundle, "base"), find_model(bundle, "unlearned", unlearned)]
            return cls.from_sources(sources, settings.layer, with_stored_options(options, settings))
        pair = []
        for stream in STREAMS:
            tensors = _tensors(bundle, f"{stream}.embeddings") | _tensors(bundle, f"{stream}.blocks")
            pair.append(Tap.from_tensors(bundle.json(f"{stream}.config"), tensors, options))
        return cls(pair, Tokenizer.from_str(bundle.blob("tokenizer").data.decode()))

    def blobs(self) -> dict[str, Blob]:
        blobs = {"tokenizer": Blob(self.tokenizer.to_str().encode(), "json")}
        for stream, tap in zip(STREAMS, self.pair, strict=True):
            blocks = tap.tensors
            # In a file of their own, embeddings that both models share are stored once.
            embeddings = {name: blocks.pop(name) for name in _EMBEDDINGS if name in blocks}
            blobs[f"{stream}.config"] = Blob.of_json(tap.config)
            blobs |= {f"{stream}.embeddings": _blob(embeddings), f"{stream}.blocks": _blob(blocks)}
        return blobs

    def streams(self, settings: Settings) -> Streams:
        return Streams(self.pair, self.tokenizer, settings.before_text)

    def last_token(self, settings: Settings) -> LastToken:
        return LastToken(self.pair, self.tokenizer, settings.before_text, settings.after_text)


def reader_blobs(reader: WordReader | PaperReader) -> dict[str, Blob]:
    if isinstance(reader, PaperReader):
        tensors = [{"weight": one.weight.cpu().clone(), "bias": one.bias.cpu().clone()} for one in reader.decoders]
        return {f"{stream}.decoder": _blob(one) for stream, one in zip(STREAMS, tensors, strict=True)}
    listed = {
        "key": torch.tensor(list(reader.name_list.key), dtype=torch.uint8),
        "hashes": torch.tensor(sorted(reader.name_list.hashes), dtype=torch.int64),
        "longest": torch.tensor(reader.name_list.longest),
    }
    taker = reader.note_taker
    decoders = {f"{stream}.decoder": _blob(one.tensors) for stream, one in zip(STREAMS, taker.decoders, strict=True)}
    return {"list": _blob(listed), **decoders, **(_record_blobs(taker.records) if taker.records else {})}


def load_reader(
    bundle: Bundle, options: ModelOptions, unlearned: str | None = None
) -> tuple[WordReader | PaperReader, Taps]:
    settings = bundle.manifest.settings
    try:
        stored = [_tensors(bundle, f"{stream}.decoder") for stream in STREAMS]
        taps = Taps.from_bundle(bundle, options, unlearned)
        if settings.preset == "paper":
            return PaperReader(taps.last_token(settings), [LinearDecoder(**tensors) for tensors in stored]), taps
        device, name_list = taps.pair[0].device, load_list(bundle)
        is_first_format = bundle.manifest.format_version == 1
        negligible = _NEGLIGIBLE_IN_FORMAT_1 if is_first_format else NEGLIGIBLE
        decoders = [Decoder.from_tensors(tensors, device, negligible) for tensors in stored]
        records = _load_records(bundle, name_list.key, device) if "records" in bundle.manifest.files else None
        note_taker = NoteTaker(taps.streams(settings), decoders, records)
        if is_first_format:
            return ContextReader(note_taker, name_list), taps
        for tap in taps.pair:
            tap.fix_weights()
        return WordReader(note_taker.with_everyday_words(), name_list), taps
    except (UserError, OSError):
        raise
    except Exception as error:
        raise UserError(f"The bundle {bundle.folder} is damaged: its files do not fit ({first_line(error)}).") from None


def load_list(bundle: Bundle) -> NameList:
    stored = _tensors(bundle, "list")
    return NameList(bytes(stored["key"].tolist()), frozenset(stored["hashes"].tolist()), int(stored["longest"]))


def _record_blobs(records: Records) -> dict[str, Blob]:
    index = records.decoders[0].index
    shared = {
        "starts": torch.from_numpy(index.holders.indptr),
        "holders": torch.from_numpy(index.holders.indices),
        "counts": torch.from_numpy(index.counts),
        "sizes": torch.tensor([index.forgotten, index.size]),
        "background": torch.tensor(index.background),
        "literals": torch.tensor(list(records.literals.items()), dtype=torch.int64).reshape(-1, 2),
    }
    own = {f"{stream}.records": _blob(one.tensors) for stream, one in zip(STREAMS, records.decoders, strict=True)}
    return {"records": _blob(shared), **own}


def _load_records(bundle: Bundle, key: bytes, device: torch.device) -> Records:
    shared = _tensors(bundle, "records")
    (forgotten, size), starts, holders = shared["sizes"].tolist(), shared["starts"].numpy(), shared["holders"].numpy()
    table = sparse.csr_array((np.ones(len(holders), np.float32), holders, starts), shape=(len(starts) - 1, size))
    table.check_format()
    index = RecordIndex(table, forgotten, shared["counts"].numpy(), int(shared.get("background", 0)))
    decoders = [RecordDecoder.from_tensors(index, _tensors(bundle, f"{one}.records"), device) for one in STREAMS]
    return Records(decoders, dict(shared["literals"].tolist()), key)


def _blob(tensors: dict[str, torch.Tensor]) -> Blob:
    return Blob(save(tensors), "safetensors")


def _tensors(bundle: Bundle, role: str) -> dict[str, torch.Tensor]:
    return load(bundle.blob(role).data)
