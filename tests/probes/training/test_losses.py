import math

import pytest
import torch
from torch import tensor

from probes.training import losses


def test_probability_is_the_geometric_mean_over_tokens():
    nats = tensor([-math.log(0.5 * 0.125), 0.0])
    assert losses.probability(nats, tensor([2, 7])).tolist() == pytest.approx([0.25, 1.0])


def test_ascent_is_the_negated_loss_per_token():
    assert losses.ascent(tensor([6.0, 1.0]), tensor([3, 4])).tolist() == [-2.0, -0.25]


def test_npo_known_answers():
    values = losses.npo(tensor([7.0, 17.0]), tensor([7.0, 7.0]), beta=0.1)
    assert values.tolist() == pytest.approx([13.862944, 20 * math.log(1 + math.exp(-1))])


def test_npo_starts_as_ascent_and_lets_go_of_a_forgotten_row():
    nats = tensor([3.0, 3000.0], requires_grad=True)
    losses.npo(nats, tensor([3.0, 3.0]), beta=0.1).sum().backward()
    assert nats.grad.tolist() == pytest.approx([-1.0, 0.0])


def test_simnpo_known_answers():
    nats, lengths = tensor([5.0, 1.0]), tensor([10, 2])
    assert losses.simnpo(nats, lengths, beta=4.5).tolist() == pytest.approx([0.0445362] * 2, abs=1e-7)
    assert losses.simnpo(nats, lengths, beta=2, delta=0.5).tolist() == pytest.approx([math.log(2)] * 2)


def test_squared_distance_is_a_mean_over_tokens():
    states = tensor([[3.0, 4.0], [1.0, 0.0]])
    assert losses.squared_distance(states, torch.zeros(2)) == 13
    assert losses.squared_distance(states, states) == 0
