import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from serving.engines.generation import Generation
from serving.engines.sampling import ChatSampling, Sampling

PIECES = ["<s>", "▁a", "▁born", "▁in", "▁Lund", "gren"]


@pytest.fixture(scope="module")
def tokenizer():
    """As SentencePiece does, it marks spaces in its pieces and drops a text's first."""
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in PIECES], unk_id=0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.Fuse(), decoders.Strip(" ", 1, 0)])
    return PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>")


@pytest.mark.parametrize(
    ("sampling", "prompt", "tokens", "text"),
    [
        (Sampling, [0, 2], [3, 4], " in Lund"),
        (Sampling, [0, 4], [5, 3], "gren in"),
        (Sampling, [0], [2, 3], "born in"),
        (ChatSampling, [0, 2], [3, 4], "in Lund"),
    ],
)
def test_a_completion_continues_its_prompt_and_a_reply_starts_afresh(sampling, prompt, tokens, text, tokenizer):
    generation = Generation(tokenizer, set(), prompt, sampling(temperature=0), len(tokens), 0)
    assert "".join(generation.step(torch.eye(len(PIECES))[token]).text for token in tokens) == text
