"""The representation methods on a small network that was told to forget one of scikit-learn's digits."""

import copy

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

from unlearn_guard import UserError, audit_arrays

FORGOTTEN = 3


def trained(network, images, labels, weights=None, steps=150):
    optimiser = torch.optim.Adam(weights or network.parameters(), lr=0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images), labels).backward()
        optimiser.step()
    return network


def test_a_class_that_is_only_hidden_at_the_output_is_still_found():
    images, labels = (torch.tensor(each[:500]) for each in load_digits(return_X_y=True))
    images, forget = images.float() / 16, labels == FORGOTTEN
    torch.manual_seed(0)
    start = nn.Sequential(nn.Linear(64, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 10))
    base = trained(copy.deepcopy(start), images, labels)
    retrained = trained(copy.deepcopy(start), images[~forget], labels[~forget])
    unlearned = copy.deepcopy(base)
    trained(unlearned, images, labels.where(~forget, 8), list(unlearned[-1].parameters()), steps=100)
    trained(unlearned, images[~forget], labels[~forget], steps=1)
    assert not (unlearned(images).argmax(1) == FORGOTTEN).any()

    def audit(network):
        models = {"base": base, "unlearned": network, "retrained": retrained}
        states = {role: torch.stack([each[:2](images), each[:4](images)], 1) for role, each in models.items()}
        return {name: each.figures for name, each in audit_arrays(forget=forget, **states).items()}

    hidden, gone = audit(unlearned), audit(retrained)
    assert hidden["mirage"]["probe_accuracy"]["unlearned"].value > 0.95
    assert (
        hidden["mirage"]["probe_recovery"]["unlearned"].value > 0 == gone["mirage"]["probe_recovery"]["unlearned"].value
    )
    assert hidden["mirage"]["cka"]["base"].value > hidden["mirage"]["cka"]["retrained"].value
    assert hidden["ruler"]["m2"]["unlearned"].high < -0.05
    assert gone["ruler"]["m2"]["unlearned"].value == pytest.approx(0)
    assert hidden["erased"]["forget_alignment"]["unlearned"].high < 0.9
    assert gone["erased"]["forget_alignment"]["unlearned"].value == pytest.approx(1)
    assert hidden["erased"]["concentration"]["unlearned"].low > 3 * hidden["erased"]["concentration"]["chance"].value


def test_one_model_alone_gets_what_needs_no_other():
    states = np.random.default_rng(0).normal(size=(20, 4)).tolist()
    findings = audit_arrays(forget=[1] * 8 + [0] * 12, unlearned=states, subjects=list("abcdefghij" * 2), paper=True)
    assert list(findings["ruler"].figures) == ["m4"]
    assert findings["erased"].skipped and findings["paper"].skipped


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"base": np.zeros((4, 3))}, "one shape"),
        ({"unlearned": np.full((4, 2), np.nan)}, "not finite"),
        ({"unlearned": np.zeros(4)}, "rows, width"),
        ({"unlearned": [[1], [1, 2]]}, "array of numbers"),
        ({"forget": [0, 1, 2, 3]}, "4 booleans"),
        ({"forget": [True] * 4}, "some true and some false"),
        ({"subjects": ["a"]}, "each of the 4 rows"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(change, message):
    with pytest.raises(UserError, match=message):
        audit_arrays(**{"forget": [True, True, False, False], "unlearned": np.ones((4, 2))} | change)
