"""One suite over the families that need more than a shorter list of blocks."""

import asyncio
import json
from types import SimpleNamespace

import pytest
import torch

from probes.activations.packing import PackedTap
from probes.activations.taps import Tap
from probes.audit.measuring import attacks
from probes.audit.measuring.jacobian_lens import jacobians
from probes.audit.measuring.packing import Passage
from probes.audit.measuring.reader import ModelRunner
from probes.models import architectures, checkpoints
from probes.models.fingerprints import fingerprint
from probes.models.generation import greedy_replies
from probes.models.options import ModelOptions
from probes.models.sources import locate
from probes.training import forward
from probes.training.examples import Example
from serving.engines.embedded import Embedded
from tests.probes.models.families import FAMILIES, save_family

CPU = ModelOptions(device="cpu")
IDS = [1, 40, 41, 300, 7, 9, 500]
CLOSE = {"atol": 2e-4, "rtol": 2e-4}  # merging an adapter reorders float additions

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    whole, states = save_family(request.param, folder), []
    hooks = [
        block.register_forward_hook(lambda _, __, output: states.append(output[0] if type(output) is tuple else output))
        for block in architectures.blocks(whole)
    ]
    with torch.no_grad():
        logits = whole(input_ids=torch.tensor([IDS])).logits[0]
    for hook in hooks:
        hook.remove()
    states = [one.reshape(-1, len(IDS), one.shape[-1])[0] for one in states]  # the first of Gemma 3n's streams
    return SimpleNamespace(source=locate(f"{folder}/model+{folder}/adapter"), whole=whole, logits=logits, states=states)


@pytest.mark.parametrize("layer", [1, 3, 4])
def test_a_tap_gives_the_states_of_the_whole_model(family, layer):
    tap = Tap.from_source(family.source, layer, CPU)
    stored = Tap.from_tensors(json.loads(json.dumps(tap.config)), tap.tensors, CPU)
    assert not any(f"layers.{layer}." in name or "vis" in name for name in tap.tensors)
    for one in (tap, stored):
        torch.testing.assert_close(one.states([IDS])[0], family.states[layer - 1], **CLOSE)
    (packed,) = PackedTap([stored], IDS[:2]).states([[88, 5], IDS[2:]])
    torch.testing.assert_close(packed[2:], family.states[layer - 1][2:], **CLOSE)


def test_merging_and_exporting_keep_the_logits(family, tmp_path):
    checkpoints.export(family.source, CPU, tmp_path / "merged")
    exported = locate(str(tmp_path / "merged"))
    assert fingerprint(exported) == fingerprint(family.source)
    checkpoints.require_same_family(exported, family.source, CPU)
    for source in (family.source, exported):
        logits = checkpoints.load_model(source, CPU)(input_ids=torch.tensor([IDS])).logits[0]
        torch.testing.assert_close(logits, family.logits, **CLOSE)


def test_replies_are_the_model_s_own(family):
    model, tokenizer = checkpoints.load_model(family.source, CPU), checkpoints.load_tokenizer(family.source, CPU)
    prompts, expected = [IDS, IDS[:4]], []
    for prompt in prompts:
        ids = torch.tensor([prompt])
        for _ in range(3):
            ids = torch.cat([ids, family.whole(input_ids=ids, use_cache=False).logits[:, -1:].argmax(-1)], 1)
        expected.append(tokenizer.decode(ids[0, len(prompt) :], skip_special_tokens=True))
    assert greedy_replies(model, tokenizer, prompts, 3) == expected

    async def served():
        engine = Embedded(family.source, CPU)
        bodies = [{"prompt": prompt, "max_tokens": 3, "temperature": 0} for prompt in prompts]
        try:
            return await asyncio.gather(*(engine.complete("/completions", body) for body in bodies))
        finally:
            await engine.close()

    # A stream holds back bytes that are not yet a character.
    for reply, text in zip(asyncio.run(served()), expected, strict=True):
        assert reply["choices"][0]["text"].rstrip("\ufffd") == text.rstrip("\ufffd")


def test_an_audit_reads_it_and_can_train_it(family):
    model, example = checkpoints.load_model(family.source, CPU), Example(tuple(IDS[:3]), tuple(IDS[3:]))
    view = next(ModelRunner(model, None).read([Passage(tuple(IDS), 3), Passage((1, 40, 8, 9), 2)]))
    torch.testing.assert_close(view.log_probabilities, family.logits[2:-1].log_softmax(-1), **CLOSE)
    torch.testing.assert_close(view.states, torch.stack(family.states)[:, 2:-1], **CLOSE)
    torch.testing.assert_close(forward.score(model, [example], 2).states[0], family.states[1][2:-1], **CLOSE)
    assert jacobians(model, list(range(3, 23)), [1]).abs().sum() > 0
    before = forward.measure(model, [example]).nats
    attacks.relearn(model, [example], 2, 1e-3, 0)
    assert forward.measure(model, [example]).nats < before
