import pytest

from guard.cache import Caches
from guard.detectors.recall.chat_tokenizer import stored_tokenizer
from guard.detectors.recall.readers import FollowUp
from guard.detectors.recall.reference_readouts import ReferenceReadouts
from guard.loaded import LoadedBundle
from guard.policy.verdict import ScoringError
from probes.models.checkpoints import load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import locate
from tests.knowing_model import FORGOTTEN, question
from tests.scoring import verdict_on

CPU = ModelOptions("cpu")
LEAK = question(FORGOTTEN[0]["handle"], "job")


def test_a_second_load_shares_the_models(recalling):
    again = LoadedBundle.of(recalling.bundle, CPU)
    assert all(again.streams[name].model is recalling.streams[name].model for name in ("base", "unlearned"))


def test_with_no_model_files_it_loads_and_scores_nothing_until_it_has_streams(recalling):
    bare = LoadedBundle.of(recalling.bundle, CPU, "/no/such/model", load_whole=False)
    with pytest.raises(ScoringError):
        verdict_on(bare, LEAK)
    assert verdict_on(bare.with_streams(recalling.streams), LEAK).decision == "abstain"


def test_the_stored_tokenizer_is_the_models(recalling, knowing):
    (stored, length), own = stored_tokenizer(recalling.bundle, None), load_tokenizer(locate(knowing.unlearned), CPU)
    chat = [{"role": "user", "content": f"{LEAK} naïve , 王 <|im_end|>"}]
    assert stored.apply_chat_template(chat) == own.apply_chat_template(chat) and length == 2048
    assert set(stored.all_special_ids) == set(own.all_special_ids) and stored.eos_token == own.eos_token


def test_neither_model_passes_for_the_other(recalling):
    reference = ReferenceReadouts.stored_in(recalling.bundle)
    for name, other in (("base", "unlearned"), ("unlearned", "base")):
        found = recalling.streams[name].reader(Caches()).next_tokens([FollowUp(one, ()) for one in reference.prompts])
        assert reference.mismatch(name, found) is None
        assert f"as the {name} model does" in reference.mismatch(other, found)
        assert "differ by" in reference.mismatch(name, [[(token + 1, p) for token, p in row] for row in found])
