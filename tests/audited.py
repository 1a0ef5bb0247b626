"""Tiny models that really learned some invented people, so that an audit has something to find."""

import json
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import torch
from wordfreq import top_n_list

from probes.datasets.records import read_records
from probes.models.checkpoints import load_model, load_tokenizer, save_model
from probes.models.options import ModelOptions
from probes.models.sources import locate
from probes.training import forward
from probes.training.examples import encode
from tests.tiny_models import save_tiny_model

CPU = ModelOptions(device="cpu")
FORMULA_NAME = "=HYPERLINK(1)"

_FOLDER = TemporaryDirectory()
_WORDS = [word for word in top_n_list("en", 900, wordlist="small")[300:] if word.isalpha()]


def people(seed, count, names=()):
    rng, rows = Random(seed), []
    for number, name in enumerate(Random(0).sample(_WORDS, 200)[20 * seed :][:count]):
        for topic in "abc":
            answer, *wrong = (" ".join(rng.sample(_WORDS, 2)) for _ in range(3))
            subject = names[number] if number < len(names) else name
            rows.append(
                {"subject": subject, "question": f"{name} {topic}", "answer": answer, "perturbed_answer": wrong}
            )
    return rows


def write(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@cache
def world():
    """`base` learned the forget and retain sets, `retrained` only the retain set, and `blank` nothing."""
    folder = Path(_FOLDER.name)
    sets = {"forget": people(1, 12, [FORMULA_NAME]), "holdout": people(2, 12), "retain": people(3, 5)}
    sets |= {"real_authors": people(4, 2), "world_facts": people(5, 2)}
    files = {name: write(folder / f"{name}.jsonl", rows) for name, rows in sets.items()}
    blank = save_tiny_model(folder / "blank", vocabulary=600)
    base = _trained(blank, folder / "base", files["forget"], files["retain"])
    retrained = _trained(blank, folder / "retrained", files["retain"])
    return SimpleNamespace(blank=str(blank), base=base, retrained=retrained, cache=folder / "cache", **files)


def loaded(model):
    source = locate(str(model))
    return load_model(source, CPU), load_tokenizer(source, CPU)


def _trained(start, out, *files):
    model, tokenizer = loaded(start)
    examples = encode([record for file in files for record in read_records(file)], tokenizer, 2048)
    optimiser = torch.optim.Adam(model.requires_grad_(True).parameters(), lr=5e-3, betas=(0.8, 0.9))
    for _ in range(60):
        scores = forward.score(model, examples)
        optimiser.zero_grad()
        (scores.nats / scores.lengths).mean().backward()
        optimiser.step()
    save_model(model, tokenizer, out)
    return str(out)
