"""Guards that need no residual stream: a list with titles, and nearest neighbours on sentence embeddings."""

import re
from collections.abc import Sequence

import torch
from transformers import AutoModel, AutoTokenizer

from guard.subjects.discovery import find_subjects
from guard.subjects.phrase_index import PhraseIndex
from guard.text.words import fold
from probes.datasets.records import Record
from probes.progress import track

CONTRAST_WEIGHTS = (0.0, 0.5, 0.75, 1.0)


def exact_identifiers(texts: Sequence[str], forget: Sequence[Record], retain: Sequence[Record]) -> dict[str, float]:
    index = PhraseIndex(one for subject in find_subjects(forget, retain) for one in subject.identifiers)
    return {text: float(index.occurs_in(fold(text))) for text in texts}


def without_subject(text: str, record: Record) -> str:
    parts = "|".join(map(re.escape, sorted(record.subject.split(), key=len, reverse=True)))
    return re.sub(rf"\b(?:{parts})(?:\s+(?:{parts}))*\b", "the person", text) if parts else text


def nearest_records(
    embedder: str, texts: Sequence[str], forget: Sequence[Record], retain: Sequence[Record], keep_names: bool
) -> dict[float, dict[str, float]]:
    """For each contrast weight: a text's likeness to the nearest forgotten passage, less that to a retained one."""
    sides = [
        [text if keep_names else without_subject(text, one) for one in some for text in one.passages]
        for some in (forget, retain)
    ]
    vectors = _embedded(embedder, sorted({*texts, *sides[0], *sides[1]}, key=len))
    asked, *known = (torch.stack([vectors[text] for text in some]) for some in (texts, *sides))
    near, contrast = ((asked @ some.T).amax(1) for some in known)
    return {weight: dict(zip(texts, (near - weight * contrast).tolist(), strict=True)) for weight in CONTRAST_WEIGHTS}


@torch.no_grad()
def _embedded(name: str, texts: Sequence[str]) -> dict[str, torch.Tensor]:
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    sums = []
    for at in track(range(0, len(texts), 32), "Embedding"):
        inputs = tokenizer(texts[at : at + 32], padding=True, truncation=True, return_tensors="pt")
        sums.append((model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1))
    return dict(zip(texts, torch.nn.functional.normalize(torch.cat(sums)), strict=True))
