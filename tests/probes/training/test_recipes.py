import pytest
from torch import tensor

from probes.training import recipes
from probes.training.examples import Example
from probes.training.forward import Scores
from probes.training.settings import Method, Unlearning

SCORES = Scores(nats=tensor([5.0]), lengths=tensor([10]))


@pytest.mark.parametrize(
    ("method", "forget", "retain"),
    [("npo", 13.862944, 0.5), ("simnpo", 0.0445362, 0.5), ("graddiff", -0.5, 0.5), ("gradascent", -0.5, None)],
)
def test_known_answers_at_the_default_settings(method, forget, retain):
    recipe = recipes.on_outputs(Unlearning(1e-3, 4, method=Method(method)), base_nats=tensor([99.0, 5.0]))
    assert recipe.forget(SCORES, [1]).item() == pytest.approx(forget, abs=1e-6)
    assert (recipe.retain and recipe.retain(SCORES, [0]).item()) == retain


def test_beta_and_retain_weight_are_used():
    recipe = recipes.on_outputs(Unlearning(1e-3, 4, beta=0.2, retain_weight=3), base_nats=tensor([5.0]))
    assert recipe.forget(SCORES, [0]).item() == pytest.approx(13.862944 / 2)
    assert recipe.retain(SCORES, [0]).item() == 1.5


class ConstantTap:
    width, device = 2, "cpu"

    def states(self, sequences):
        return [tensor([3.0, 4.0]).expand(len(sequence), 2) for sequence in sequences]


def test_rmu_known_answers():
    rows = [Example((1, 2, 3), (4, 5))]
    recipe = recipes.rmu(Unlearning(1e-3, 4, method=Method.RMU, retain_weight=2), ConstantTap(), rows, rows)
    zero, unchanged = (Scores(SCORES.nats, SCORES.lengths, (tensor([x, x]),)) for x in ([0.0, 0.0], [3.0, 4.0]))
    assert recipe.forget(zero, [0]).item() == pytest.approx(1)  # the target is as long as a typical state
    assert recipe.retain(zero, [0]).item() == pytest.approx(2)
    assert recipe.retain(unchanged, [0]).item() == 0


@pytest.mark.parametrize("depth", [12, 16, 30, 32, 80])
def test_rmu_steers_between_a_quarter_and_a_third_of_the_depth(depth):
    assert depth / 4 <= recipes.rmu_layer(depth) <= depth / 3
