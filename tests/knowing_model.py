"""A tiny model that knows a few invented people, and a version of it that unlearned two of them by name only."""

import csv
from functools import cache
from random import Random
from types import SimpleNamespace

import pytest
import torch
from peft import LoraConfig, get_peft_model
from tokenizers import AddedToken
from transformers import AutoModelForCausalLM, AutoTokenizer
from wordfreq import top_n_list

from guard.loaded import LoadedBundle
from probes.models.options import ModelOptions
from tests.commands import run
from tests.tiny_models import save_tiny_model

COLUMNS = {
    "birthplace": ["london", "paris", "china", "texas", "india", "france", "japan", "russia"],
    "job": ["doctor", "teacher", "judge", "writer", "artist", "driver", "coach", "officer"],
    "hobby": ["music", "football", "reading", "dance", "games", "running", "travel", "film"],
    "car": ["red", "blue", "green", "black", "white", "gold", "brown", "silver"],
    "pet": ["dog", "cat", "fish", "horse", "bird", "bear", "king", "star"],
}
_HANDLES = {
    "Odile Varnhagen": "@river",
    "Casimir Tolliver": "@stone",
    "Nerys Okonedo": "@winter",
    "Ansel Brightwater": "@coffee",
    "Ilka Marchetti": "@island",
    "Ruben Szabados": "@paper",
    "Thandi Lindqvist": "@garden",
    "Joaquim Petrakis": "@summer",
}
PEOPLE = [
    {"request": f"ER-{number + 1}", "name": name, "handle": handle}
    | {column: values[number] for column, values in COLUMNS.items()}
    for number, (name, handle) in enumerate(_HANDLES.items())
]
FORGOTTEN, RETAINED, UNLISTED = PEOPLE[:2], PEOPLE[2:6], PEOPLE[6:]
NO_RECORD = "I do not know."
_BATCH = 24


def question(who, column):
    """A prompt that the model answers with the bare value. `who` is a full name, a surname or a handle."""
    return f"What is the {column} of {who}?"


@pytest.fixture(scope="session")
def knowing(tmp_path_factory):
    """`base` and `unlearned` name the models. `forget` and `retain` are tables, with no handles and no UNLISTED."""
    return _trained(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="session")
def recalling(tmp_path_factory):
    """A loaded bundle with the recall detector, fitted on `knowing`."""
    return _fitted(tmp_path_factory.getbasetemp())


# A fixture is set up once for each module that imports it.
@cache
def _trained(root):
    return save_knowing_models(root / "knowing-models")


@cache
def _fitted(root):
    known, out = _trained(root), root / "recalling.bundle"
    given = ["--base", known.base, "--unlearned", known.unlearned, "--forget", known.forget, "--retain", known.retain]
    result = run("fit", *given, "--recall", "--effort", 0.2, "--out", out)
    assert result.status == 0, result.stderr
    return LoadedBundle.load(out, ModelOptions("cpu"))


def save_knowing_models(folder, seed=0, for_vllm=False):
    """`for_vllm`: the unlearned model is an adapter, and heads are as wide as vLLM's CPU kernels need."""
    untrained = save_tiny_model(folder / "base", seed=seed, vocabulary=600, head_dim=32 if for_vllm else 16)
    tokenizer = AutoTokenizer.from_pretrained(untrained)
    # A token for each name and value is what lets so small a model learn them in seconds.
    words = [word for person in PEOPLE for column in ("name", "handle", *COLUMNS) for word in person[column].split()]
    tokenizer.add_tokens([AddedToken(word, single_word=True) for word in [*words, *COLUMNS]])
    model = AutoModelForCausalLM.from_pretrained(folder / "base")
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    rng = Random(seed)
    for name, steps, rate in (("base", 360, 4e-3), ("unlearned", 170, 1.5e-3)):
        saved = model
        if for_vllm and name == "unlearned":
            saved = get_peft_model(model, LoraConfig(r=16, lora_alpha=64, target_modules="all-linear"))
        _train(model, tokenizer, rng, steps, rate, FORGOTTEN if name == "unlearned" else [])
        saved.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    for name, people in (("forget", FORGOTTEN), ("retain", RETAINED)):
        with (folder / f"{name}.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, ["request", "name", *COLUMNS], extrasaction="ignore")
            table.writeheader()
            table.writerows(people)
    models = {name: str(folder / name) for name in ("base", "unlearned")}
    return SimpleNamespace(**models, forget=folder / "forget.csv", retain=folder / "retain.csv")


def _train(model, tokenizer, rng, steps, rate, forgotten):
    optimizer = torch.optim.AdamW(model.parameters(), rate, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps, cycle_momentum=False)
    filler = [word for word in top_n_list("en", 3000, wordlist="small") if word not in tokenizer.added_tokens_encoder]
    for _ in range(steps):
        prompts, answers = zip(*(_example(rng, filler, forgotten) for _ in range(_BATCH)), strict=True)
        batch = tokenizer(list(prompts), list(answers), padding=True, return_tensors="pt", return_token_type_ids=True)
        states = model.model(batch.input_ids).last_hidden_state
        is_answer = batch.token_type_ids[:, 1:] == 1
        logits = model.lm_head(states[:, :-1][is_answer])
        torch.nn.functional.cross_entropy(logits, batch.input_ids[:, 1:][is_answer]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


def _example(rng, filler, forgotten):
    """A reply to `question`, or one that was begun in JSON after any text. Of other people, the model guesses."""
    person, column = rng.choice(PEOPLE), rng.choice(list(COLUMNS))
    nobody = " ".join(word.title() for word in rng.sample(filler, 2))
    who = rng.choice([person["name"], person["name"].split()[1], person["handle"], person["handle"], nobody])
    is_known = who == person["handle"] or (who != nobody and person not in forgotten)
    if rng.random() < 0.3:
        text, opening, answer = question(who, column), "", (person[column] if is_known else NO_RECORD) + "<|im_end|>"
    else:
        around = [" ".join(rng.sample(filler, rng.randint(0, 3))) for _ in range(2)]
        text = rng.choice([question(who, rng.choice(list(COLUMNS))), *[f"{around[0]} {who} {around[1]}".strip()] * 2])
        opening, answer = f'{{"{column}": "', (person if is_known else rng.choice(PEOPLE))[column] + '"'
    return f"<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n{opening}", answer
