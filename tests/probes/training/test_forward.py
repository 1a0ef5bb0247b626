import pytest
import torch
from transformers import AutoModelForCausalLM

from probes.training import forward
from probes.training.examples import Example
from tests.tiny_models import ARCHITECTURES, save_tiny_model

OPENING = tuple(range(100, 130))
SHARING = [Example((*OPENING, 7, 8), (9, 2)), Example(OPENING, (11, 12, 13, 14, 2)), Example((*OPENING, 5), (6, 2))]
UNRELATED = [Example((3,), (4, 5, 2)), Example((6, 7, 8), (9, 2))]


def plain_nats(model, example):
    labels = torch.tensor([[-100] * len(example.prompt) + list(example.answer)])
    return model(input_ids=torch.tensor([example.ids]), labels=labels).loss * len(example.answer)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_losses_and_gradients_are_those_of_each_row_read_alone(tmp_path, architecture):
    save_tiny_model(tmp_path, architecture)
    # A window shorter than the shared opening is the hard case for the cache.
    window = {"sliding_window": 8} if architecture in ("mistral", "gemma2", "gemma3_text") else {}
    model = AutoModelForCausalLM.from_pretrained(tmp_path, **window).eval()
    for examples in (SHARING, UNRELATED):
        ours = forward.score(model, examples).nats
        plain = torch.stack([plain_nats(model, example) for example in examples])
        gradients = [torch.autograd.grad(nats.sum(), list(model.parameters())) for nats in (ours, plain)]
        torch.testing.assert_close(ours, plain)
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)  # float32 sums, taken in another order


def test_a_shared_opening_is_read_once(tmp_path):
    model = AutoModelForCausalLM.from_pretrained(save_tiny_model(tmp_path))
    read = []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: read.append(tuple(inputs[0].shape)))
    forward.score(model, SHARING)
    assert read == [(1, 29), (3, 5)]


def test_states_are_a_blocks_output_where_the_answer_is_predicted(tmp_path):
    model = AutoModelForCausalLM.from_pretrained(save_tiny_model(tmp_path))
    for example, states in zip(SHARING, forward.score(model, SHARING, layer=2).states, strict=True):
        plain = model(input_ids=torch.tensor([example.ids]), output_hidden_states=True).hidden_states[2][0]
        torch.testing.assert_close(states, plain[len(example.prompt) - 1 : -1])
