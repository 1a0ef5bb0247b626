import pytest
import torch
from torch.nn import functional

from probes.activations.products import FixedLinear


@pytest.mark.parametrize("shape", [(0,), (1,), (5,), (64,), (3, 7), (9, 67)])
@pytest.mark.parametrize("has_bias", [False, True])
def test_the_product_is_the_usual_one(shape, has_bias):
    torch.manual_seed(0)
    weight, bias, rows = torch.randn(12, 16), torch.randn(12) if has_bias else None, torch.randn(*shape, 16)
    torch.testing.assert_close(FixedLinear(weight, bias)(rows), functional.linear(rows, weight, bias))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
def test_texts_of_every_length_need_few_kernels_and_little_padding(monkeypatch):
    product, counts = FixedLinear(torch.ones(2, 2)), []
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda rows, *_: counts.append(len(rows)) or rows)
    for count in range(1, 2049):
        product(torch.ones(1, count, 2))
        assert count <= counts[-1] <= 1.125 * count + 3
    assert len(set(counts)) <= 64
