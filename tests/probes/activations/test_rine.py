import torch

from probes.activations.rine import fit_pair, loss_slopes


def probabilities(first_knows, second_knows):
    torch.manual_seed(0)
    labels = torch.arange(800) % 2
    features = [torch.randn(800, 8) + 4 * knows * labels[:, None] + 10 for knows in (first_knows, second_knows)]
    pair = fit_pair(features[0][:400], features[1][:400], labels[:400])
    return [(one.probability(x[400:]) - labels[400:]).abs().mean() for one, x in zip(pair, features, strict=True)]


def test_what_both_streams_hold_is_decoded():
    assert max(probabilities(True, True)) < 0.1


def test_what_only_one_stream_holds_is_given_up_for_agreement():
    assert min(probabilities(True, False)) > 0.4


def test_the_slopes_are_those_of_the_papers_loss():
    torch.manual_seed(0)
    logits, labels = torch.randn(2, 1, 9, requires_grad=True), (torch.arange(9.0) % 2)[None]
    first, second = logits.sigmoid()
    errors = sum(torch.nn.functional.binary_cross_entropy(each, labels, reduction="sum") for each in (first, second))
    (errors / 2 + 5 * (first - second).abs().sum()).backward()
    assert torch.allclose(loss_slopes(logits, labels, 5), logits.grad, atol=1e-6)
