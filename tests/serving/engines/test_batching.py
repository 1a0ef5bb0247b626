"""A choice gets the same tokens in company as alone."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from random import Random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from serving.engines import batch
from serving.engines.batch import Batch, can_share
from serving.engines.generation import Generation
from serving.engines.sampling import Sampling
from serving.engines.scheduler import Scheduler
from serving.errors import EngineError
from serving.threads import Worker
from tests.tiny_models import ARCHITECTURES, save_tiny_model


def tiny_model(architecture="llama", **settings):
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 2000, "pad_token_id": 0}
    if architecture != "gpt2":
        shape |= {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 8}
    torch.manual_seed(0)
    # Large weights, so that what a token attends to shows in its logits.
    config = AutoConfig.for_model(architecture, initializer_range=0.3, **shape | settings)
    return AutoModelForCausalLM.from_config(config).eval()


def prompt(length):
    return Random(length).choices(range(3, 2000), k=length)


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return AutoTokenizer.from_pretrained(save_tiny_model(tmp_path_factory.mktemp("model")))


class Rig:
    def __init__(self, tokenizer, model):
        self.tokenizer, self.model, self.passes = tokenizer, model, []
        self.worker = Worker()
        self.scheduler = Scheduler(model, self.worker)
        model.register_forward_pre_hook(self._note, with_kwargs=True)

    def _note(self, _, __, arguments):
        self.passes.append(tuple(arguments["input_ids"].shape))

    def steps(self, length, limit, **options):
        sampling = Sampling(**{"temperature": 0} | options)
        return self.scheduler.steps(Generation(self.tokenizer, set(), prompt(length), sampling, limit, 0))

    async def text(self, length, limit, **options):
        return "".join([step.text async for step in self.steps(length, limit, **options)])

    def together(self, *requests):
        async def gathered():
            texts = (self.text(length, limit, **options) for length, limit, options in requests)
            return await asyncio.gather(*texts, return_exceptions=True)

        return asyncio.run(gathered())

    @property
    def most_rows(self):
        return max(rows for rows, _ in self.passes)


SLIDING = [
    ("mistral", {"sliding_window": 6}),
    ("phi3", {"sliding_window": 6}),
    ("qwen2", {"sliding_window": 6, "use_sliding_window": True, "max_window_layers": 1}),
    ("gemma2", {"sliding_window": 6}),
    ("gemma3_text", {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}),
]


@pytest.mark.parametrize(("architecture", "settings"), [(name, {}) for name in ARCHITECTURES] + SLIDING)
@torch.inference_mode()
def test_rows_that_join_and_leave_get_the_logits_of_a_whole_pass(architecture, settings):
    model = tiny_model(architecture, **settings)
    assert can_share(model)
    shared, rows, tokens = Batch(model), [prompt(2)], iter(prompt(99))
    shared.begin(rows[0])
    # A number joins a prompt of that length, and a list keeps those rows.
    for change in (1, 12, None, 4, [0, 1, 3], None, [2], 3, [1], None, None):
        if isinstance(change, int):
            rows.append(prompt(change))
            (other := Batch(model)).begin(rows[-1])
            shared.absorb(other)
        elif change:
            rows = [rows[row] for row in change]
            shared.keep(change)
        rows = [[*row, token] for row, token in zip(rows, islice(tokens, len(rows)), strict=True)]
        expected = torch.cat([model(torch.tensor([row]), use_cache=False).logits[:, -1] for row in rows])
        torch.testing.assert_close(shared.advance([row[-1] for row in rows]), expected, atol=1e-4, rtol=1e-4)


def test_every_family_that_shares_a_batch_is_tested():
    assert set(ARCHITECTURES) >= batch._PADDING_IS_HARMLESS


def test_requests_share_passes_and_keep_their_own_options(tokenizer):
    options = [{}, {"temperature": 1.0, "seed": 1}, {"temperature": 1.0, "seed": 2, "top_k": 5}, {"stop": "e"}]
    options += [{"repetition_penalty": 2.0}, {"logit_bias": {"300": 6.0}, "frequency_penalty": 1.0}]
    requests = [(3 + 5 * number, 20 - number, one) for number, one in enumerate(options * 2)]
    rig = Rig(tokenizer, tiny_model())
    alone = [rig.together(request)[0] for request in requests]
    assert rig.most_rows == 1 and len(set(alone)) > len(options)
    assert rig.together(*requests) == alone
    assert rig.most_rows == 8


LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 1e4}


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lambda: tiny_model("olmo"), {}),
        (lambda: tiny_model("phi3", rope_parameters=LONGROPE, original_max_position_embeddings=16), {}),
        (lambda: tiny_model().bfloat16(), {"temperature": 1.0, "seed": 1}),
    ],
    ids=["an untested family", "LongRoPE", "a seed in 16 bits"],
)
def test_where_sharing_could_change_a_reply_requests_take_turns(model, options, tokenizer):
    rig, requests = Rig(tokenizer, model()), [(3, 6, options), (30, 6, options)]
    together = rig.together(*requests)
    assert rig.passes[:4] == [(1, 3), (1, 30), (1, 1), (1, 1)] and rig.most_rows == 1
    assert together == [rig.together(request)[0] for request in requests]


def test_short_prompts_are_not_padded_to_a_long_one(tokenizer, monkeypatch):
    monkeypatch.setattr(batch, "_MOST_PADDING", 50)
    rig = Rig(tokenizer, tiny_model())
    rig.together((100, 2, {}), (3, 2, {}), (5, 2, {}))
    assert sorted(rig.passes[3:]) == [(1, 1), (2, 1)]


def test_a_caller_who_leaves_frees_its_row_and_one_who_stalls_holds_up_nobody(tokenizer):
    rig = Rig(tokenizer, tiny_model())
    (expected,) = rig.together((5, 30, {}))

    async def scene():
        async with contextlib.aclosing(rig.steps(7, 2000)) as stalled:
            await anext(stalled)
            beside = await rig.text(5, 30)
        rig.passes.clear()
        return beside, await rig.text(5, 30)

    assert asyncio.run(scene()) == (expected, expected)
    assert rig.passes[-29:] == [(1, 1)] * 29 and len(rig.passes) < 33


def test_a_loop_that_closes_in_mid_round_leaves_no_row_behind(tokenizer):
    rig = Rig(tokenizer, tiny_model())

    async def closing_early():
        text = await rig.text(5, 8)
        # The worker ends its round while the loop is held, so the scheduler is cancelled before it hears of that.
        with ThreadPoolExecutor() as pool:
            pool.submit(asyncio.run, rig.worker.run(list)).result()
        rig.scheduler._running.cancel()
        return text

    assert asyncio.run(closing_early()) == asyncio.run(closing_early())


@pytest.mark.parametrize(("failing_shape", "survivors"), [((1, 7), [True, False]), ((2, 1), [False, False])])
def test_a_failed_pass_ends_only_the_choices_in_it(failing_shape, survivors, tokenizer):
    def fail(*_):
        if rig.passes[-1] == failing_shape:
            raise RuntimeError("out of memory")

    rig = Rig(tokenizer, tiny_model())
    rig.model.register_forward_hook(fail)
    (expected,) = rig.together((5, 8, {}))
    results = rig.together((5, 8, {}), (7, 8, {}))
    assert [result == expected for result in results] == survivors and isinstance(results[1], EngineError)
    assert rig.together((5, 8, {})) == [expected]


def test_a_choice_that_cannot_be_sampled_ends_alone(tokenizer):
    rig = Rig(tokenizer, tiny_model())
    good, bad = rig.together((5, 8, {}), (7, 8, {"logit_bias": {"5000": 1.0}}))
    assert [good] == rig.together((5, 8, {})) and isinstance(bad, IndexError)
