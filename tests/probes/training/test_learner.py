import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from probes.models.checkpoints import load_model
from probes.models.options import ModelOptions
from probes.models.sources import locate
from probes.training import forward
from probes.training.examples import Example
from probes.training.learner import Learner
from probes.training.settings import Tuning
from tests.tiny_models import save_tiny_model

EXAMPLES = [Example((3,), (4, 5, 2)), Example(tuple(range(6, 60)), (9, 2))]


def mean_nats(scores, rows):
    return scores.nats / scores.lengths


@pytest.mark.parametrize("architecture", ["llama", "gemma3_text", "phi3", "gpt2"])
def test_a_saved_adapter_gives_what_was_trained_here_and_in_peft(tmp_path, architecture):
    base, out = save_tiny_model(tmp_path / "base", architecture), tmp_path / "out"
    learner = Learner(locate(str(base)), ModelOptions(device="cpu"), Tuning(0.01, rank=2))
    before = learner.measure(EXAMPLES).nats
    learner.accumulate(EXAMPLES, [0, 1], mean_nats)
    learner.update(0.01)
    out.mkdir()
    learner.save(out, None, {})
    after = learner.measure(EXAMPLES).nats
    assert after.sum() < before.sum()
    in_peft = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), out).merge_and_unload()
    for model in (load_model(locate(str(out)), ModelOptions(device="cpu")), in_peft):
        torch.testing.assert_close(forward.measure(model, EXAMPLES).nats, after)


def test_splitting_a_batch_into_passes_leaves_its_gradient_unchanged(tmp_path):
    learner = Learner(locate(str(save_tiny_model(tmp_path))), ModelOptions(device="cpu"), Tuning(0.01, rank=None))
    weights = list(learner.model.parameters())
    whole = torch.autograd.grad(mean_nats(forward.score(learner.model, EXAMPLES), []).mean(), weights)
    assert len(list(forward.passes(EXAMPLES))) == 2
    learner.accumulate(EXAMPLES, [0, 1], mean_nats)
    torch.testing.assert_close([weight.grad for weight in weights], list(whole))


@pytest.mark.parametrize("rank", [2, None])
def test_with_a_layer_only_the_blocks_up_to_it_change(tmp_path, rank):
    learner = Learner(locate(str(save_tiny_model(tmp_path))), ModelOptions(), Tuning(0.01, rank), layer=2)
    assert {name.split(".")[2] for name in learner.state()} == {"0", "1"}
