import pytest
import torch
from transformers import AutoModelForCausalLM

from probes.activations import token_tree
from probes.activations.token_tree import TokenTree
from tests.tiny_models import ARCHITECTURES, save_tiny_model

SEQUENCES = [(5, 6, 7, 8), (5, 6, 9), (5, 6), (11, 12), (5, 6, 9)]


def alone(model, sequences):
    with torch.no_grad():
        return torch.stack([model(torch.tensor([tokens])).logits[0, -1] for tokens in sequences])


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return AutoModelForCausalLM.from_pretrained(save_tiny_model(tmp_path_factory.mktemp("llama")))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_sequence_is_read_as_if_alone(architecture, tmp_path):
    model = AutoModelForCausalLM.from_pretrained(save_tiny_model(tmp_path, architecture))
    tree = TokenTree(model)
    torch.testing.assert_close(tree.logits(SEQUENCES), alone(model, SEQUENCES), atol=1e-4, rtol=0)
    assert len(tree) == 7
    later = [(5, 6, 9, 10), (5, 6, 7), (11, 12, 13)]
    torch.testing.assert_close(tree.logits(later), alone(model, later), atol=1e-4, rtol=0)
    assert len(tree) == 10


def test_long_input_is_read_in_several_passes(llama, monkeypatch):
    monkeypatch.setattr(token_tree, "_PASS_TOKENS", 2)
    torch.testing.assert_close(TokenTree(llama).logits(SEQUENCES), alone(llama, SEQUENCES), atol=1e-4, rtol=0)


def test_restored_states_stand_for_reading(llama):
    first, second = TokenTree(llama), TokenTree(llama)
    first.logits([(3, 4), (5, 6, 7, 8)])
    second.logits([(5, 20)])
    second.restore((5, 6, 7), first.states(first.known((5, 6, 7))))
    assert len(second) == 4
    wanted = [(5, 6, 7, 30), (5, 6, 7)]
    torch.testing.assert_close(second.logits(wanted), alone(llama, wanted), atol=1e-4, rtol=0)
