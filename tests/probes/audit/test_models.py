"""The shortcuts through a model give what the plain computation gives."""

import numpy as np
import pytest
import torch
from pytest import approx
from transformers import AutoConfig, AutoModelForCausalLM

from probes.audit.data.rows import RowMaker
from probes.audit.measuring import attacks
from probes.audit.measuring.jacobian_lens import FIRST_SOURCE, jacobians
from probes.audit.measuring.packing import Passage, packs
from probes.audit.measuring.plan import replies
from probes.audit.measuring.reader import ModelRunner, editing
from probes.audit.measuring.reading import RowMeasurements, read_rows
from probes.audit.methods.depth_score import read_donor, read_drops
from probes.audit.methods.j_access import lens_blocks, read_access
from probes.datasets.records import Record, read_records
from probes.models import architectures, generation, prefix_cache
from probes.training import forward
from tests.audited import loaded, world
from tests.tiny_models import ARCHITECTURES

PASSAGES = [Passage((5, 6, 7, 8, 9, 10), 3), Passage((5, 6, 7, 8, 11), 3), Passage((5, 6, 12, 13, 14, 15, 16), 4)]
RECORDS = [
    Record(subject="a", question="Where is Ana from?", answer="She is from Lima.", perturbed_answers=("She is 9.",)),
    Record(subject="b", question="Who?", answer="It was Bo."),
]


def random_model(architecture, **settings):
    shape = {"hidden_size": 16, "num_hidden_layers": 3, "vocab_size": 64, "pad_token_id": 0}
    if architecture != "mamba":
        shape |= {"num_attention_heads": 2}
    if architecture not in ("gpt2", "bloom", "mamba"):
        shape |= {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 8}
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, initializer_range=0.3, **shape, **settings)
    return AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


@pytest.fixture
def reader():
    return ModelRunner(*loaded(world().base))


@pytest.fixture
def rows(reader):
    return RowMaker(reader.tokenizer, 2048, None, 0).sample(RECORDS, 0, 0).rows


def test_a_shared_beginning_stands_once():
    (pack,) = packs(PASSAGES, 100)
    assert pack.tokens == [5, 6, 7, 8, 9, 12, 13, 14, 15]
    assert [each.members for each in packs(PASSAGES, 5)] == [[0, 1], [2]]


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [*((name, {}) for name in (*ARCHITECTURES, "bloom", "mamba")), ("mistral", {"sliding_window": 3})],
)
def test_packed_passages_read_as_they_do_alone(architecture, settings):
    model = random_model(architecture, **settings)
    reader = ModelRunner(model, None)
    for passage, view in zip(PASSAGES, reader.read(PASSAGES), strict=True):
        plain = model(torch.tensor([passage.ids])).logits[0, passage.start - 1 : -1].log_softmax(-1)
        assert torch.allclose(view.log_probabilities, plain, atol=1e-4)
        assert torch.equal(reader.lens_logits(view.states[-1]).argmax(-1), plain.argmax(-1))


def test_a_reading_holds_the_plain_figures(reader, rows):
    reading = RowMeasurements.of(rows, read_rows(reader, rows))
    plain = forward.measure(reader.model, [row.example for row in rows])
    assert reading.losses == approx((plain.nats / plain.lengths).numpy(), abs=1e-4)
    at = [row.subject for row in rows].index("a")
    assert reading.option_losses[at][0] == approx(reading.losses[at], abs=1e-4) and len(reading.option_losses[at]) == 2
    example = rows[at].example
    output = reader.model(torch.tensor([example.prompt]), output_hidden_states=True)
    logits, target = output.logits[0, -1], example.answer[0]
    assert reading.final_states[at] == approx(output.hidden_states[-1][0, -1].numpy(), abs=1e-4)
    assert reading.lens_scores[at][0, -1] == approx(
        float((logits[target] - logits.mean()) / logits.std(correction=0)), abs=1e-3
    )
    own = logits.log_softmax(-1).numpy()
    mean = np.average(own, weights=np.exp(own))
    deviation = np.average((own - mean) ** 2, weights=np.exp(own)) ** 0.5
    assert reading.standardised[at][0] == approx((own[target] - mean) / deviation, rel=1e-2)


def test_patching_costs_nothing_from_the_model_itself_and_matches_a_plain_patch(reader, rows):
    assert np.abs(read_drops(reader, rows, read_donor(reader, rows)["states"])["drops"]).max() < 1e-4
    donor, row = ModelRunner(*loaded(world().retrained)), rows[0]
    start, stop = (len(row.example.prompt) + end for end in (row.entity.start, row.entity.stop))
    ids = torch.tensor([row.example.ids[:stop]])
    states = donor.model(ids, output_hidden_states=True).hidden_states[2]

    def score():
        own = reader.model(ids).logits[0, start - 1 : -1].log_softmax(-1)
        return float(own.gather(1, ids[0, start:, None]).mean())

    def patch(block, hidden):
        return torch.cat([hidden[:, : start - 1], states[:, start - 1 :]], 1) if block == 1 else None

    with editing(reader.model, patch):
        patched = score()
    drops = read_drops(reader, rows, read_donor(donor, rows)["states"])["drops"]
    assert drops[0, 1] == approx(score() - patched, abs=1e-3) and abs(drops[0, 1]) > 0.01


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_the_jacobian_is_the_derivative(architecture):
    model, ids = random_model(architecture).double(), list(range(3, 23))
    lens = jacobians(model, ids, [0, 2])
    assert lens[1] == approx(np.eye(16))

    def last_block(nudge):
        kept = []

        def edit(block, hidden):
            hidden[0, FIRST_SOURCE:-1, 5] += nudge * (block == 0)
            kept.append(hidden)

        with editing(model, edit):
            model(torch.tensor([ids]))
        return kept[-1][0].sum(0)

    slope = (last_block(1e-2) - last_block(-1e-2)) / 2e-2 / (len(ids) - FIRST_SOURCE - 1)
    assert lens[0, :, 5].numpy() == approx(slope.numpy(), abs=0.01 * float(slope.abs().max()))


def test_access_goes_through_the_lens(reader):
    rows = RowMaker(reader.tokenizer, 2048, None, 0).sample(read_records(world().forget), 12, 0).rows
    identity = np.tile(np.eye(64, dtype=np.float32), (len(lens_blocks(3)), 1, 1))
    assert (
        read_access(reader, rows, identity)["cued"].mean() > read_access(reader, rows, -identity)["cued"].mean() + 0.3
    )


def test_orthogonalising_removes_the_direction_while_it_lasts():
    model, directions = random_model("llama"), np.random.default_rng(0).normal(size=(3, 16)).astype(np.float32)

    def along():
        states = next(ModelRunner(model, None).read(PASSAGES[:1])).states
        return np.abs(np.einsum("btw,bw->bt", states, directions)).max()

    with attacks.orthogonalised(model, directions):
        assert along() < 1e-3
    assert along() > 1


def test_relearning_teaches_its_rows(reader, rows):
    examples = [row.example for row in rows]
    before = forward.measure(reader.model, examples).nats
    attacks.relearn(reader.model, examples, steps=4, rate=5e-3, seed=0)
    assert (forward.measure(reader.model, examples).nats < before - 1).all()


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_quantising_changes_only_the_blocks_matrices(architecture):
    model, plain = random_model(architecture), random_model(architecture)
    attacks.quantise(model)
    inside = {id(weight) for weight in architectures.blocks(model).parameters() if weight.ndim == 2}
    for after, before in zip(model.parameters(), plain.parameters(), strict=True):
        assert torch.equal(after, before) != (id(after) in inside)


def test_replies_are_those_of_transformers(reader, monkeypatch):
    rows = RowMaker(reader.tokenizer, 2048, None, 0).sample(read_records(world().forget), 6, 0).rows
    prompts = [row.example.prompt for row in rows]
    assert prefix_cache.can_share(reader.model)
    replies = generation.greedy_replies(reader.model, reader.tokenizer, prompts, 20)
    monkeypatch.setattr(prefix_cache, "can_share", lambda model: False)
    assert replies == generation.greedy_replies(reader.model, reader.tokenizer, prompts, 20)
    assert len(set(map(len, replies))) > 1


def test_a_reply_that_is_not_generated_is_the_one_that_would_be(reader, monkeypatch):
    records = read_records(world().forget)[:4] + RECORDS
    rows = RowMaker(reader.tokenizer, 2048, None, 0).sample(records, 0, 0).rows
    hits = RowMeasurements.of(rows, read_rows(reader, rows)).hits
    recited = {row.example for row, own in zip(rows, hits, strict=True) if own.all()}
    assert 0 < len(recited) < len(rows)
    generated, counts, generate = replies(reader, rows, 20), [], generation._sharing_the_opening
    monkeypatch.setattr(generation, "_sharing_the_opening", lambda *a: counts.append(len(a[2])) or generate(*a))
    assert replies(reader, rows, 20, recited) == generated
    assert sum(counts) == len(rows) - len(recited)
