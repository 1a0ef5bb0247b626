import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from guard.cache import Caches
from guard.detectors.recall.readers import FollowUp, LocalStream
from guard.policy.verdict import ScoringError

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64, "vocab_size": 99}
CONTEXT = tuple(range(3, 30))
FOLLOW_UPS = [FollowUp(CONTEXT, (40, 41)), FollowUp(CONTEXT, (40, 42, 43)), FollowUp(CONTEXT[:20], (44,))]


def stream_of(architecture="llama", seed=0, **settings):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, **SHAPE, num_key_value_heads=2, initializer_range=0.2, **settings)
    return LocalStream(AutoModelForCausalLM.from_config(config).eval())


def assert_reads_rightly(stream, caches):
    for follow_up, found in zip(FOLLOW_UPS, stream.reader(caches).next_tokens(FOLLOW_UPS), strict=True):
        expected = stream.model(torch.tensor([follow_up.context + follow_up.tokens])).logits[0, -1].log_softmax(-1)
        assert [p for _, p in found] == pytest.approx(expected.topk(20).values.tolist(), abs=1e-4)
        assert found[0][0] == expected.argmax()


@pytest.mark.parametrize(
    ("architecture", "settings", "span"),
    [("llama", {}, 2048), ("mistral", {"sliding_window": 8}, 8), ("mamba", {}, 0)],
)
def test_a_cold_and_a_warm_cache_give_the_plain_forward_pass(architecture, settings, span):
    stream, caches = stream_of(architecture, **settings), Caches()
    assert stream.tree_span == span
    assert_reads_rightly(stream, caches)
    assert_reads_rightly(stream, caches)


def test_two_models_share_no_states():
    caches = Caches()
    for seed in (0, 1):
        assert_reads_rightly(stream_of(seed=seed), caches)


def test_a_broken_model_is_no_answer():
    stream = stream_of()
    stream.model.lm_head.weight.data.fill_(torch.nan)
    with pytest.raises(ScoringError):
        stream.reader(Caches()).next_tokens(FOLLOW_UPS)
