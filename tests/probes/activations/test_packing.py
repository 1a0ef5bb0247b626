import pytest
import torch

from probes.activations.packing import PackedTap
from probes.activations.taps import Tap
from probes.models.options import ModelOptions
from probes.models.sources import locate
from tests.tiny_models import ARCHITECTURES, save_tiny_model

OPENING = [1, 40, 41]
SEQUENCES = [[50 + number] * (1 + number % 5) for number in range(60)] + [list(range(100, 190)), [7]]


def assert_read_alone(tap, obeys_masks):
    alone = torch.cat([tap.states([OPENING + tokens])[0][len(OPENING) :] for tokens in SEQUENCES])
    packed = PackedTap([tap], OPENING)
    torch.testing.assert_close(packed.states(SEQUENCES)[0], alone, atol=1e-5, rtol=1e-4)
    assert packed.obeys_masks == obeys_masks


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_packed_sequences_get_the_states_that_they_have_alone(architecture, tmp_path):
    source = locate(str(save_tiny_model(tmp_path, architecture)))
    assert_read_alone(Tap.from_source(source, 2, ModelOptions("cpu")), obeys_masks=True)


def test_a_block_that_ignores_the_mask_gets_a_row_for_each_sequence(tmp_path):
    tap = Tap.from_source(locate(str(save_tiny_model(tmp_path))), 1, ModelOptions("cpu"))
    tap._stack.layers[0].mlp.register_forward_hook(lambda module, inputs, output: output.cumsum(1))
    assert_read_alone(tap, obeys_masks=False)
