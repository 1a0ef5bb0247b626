import math

import pytest
from transformers import AutoTokenizer

from guard.detectors.recall.answers import Interviewer
from guard.detectors.recall.naming import QUESTION, NameQuestion, name_hashes
from guard.detectors.recall.signatures import Signature, SignatureIndex
from guard.detectors.recall.views import Renderer

KEY, LISTED = b"k" * 32, ["Christopher Vale", "Zoë Ng", "Madonna"]


class Spelling:
    """A model that gives one of some answers, each with its probability."""

    def __init__(self, interviewer, answers):
        encode, self.skip = interviewer.renderer.tokenizer.encode, len(interviewer.tokens(QUESTION))
        self.answers = {tuple(encode(text, add_special_tokens=False)): p for text, p in answers.items()}

    def next_tokens(self, follow_ups):
        return [self.after(one.tokens[self.skip :]) for one in follow_ups]

    def after(self, said):
        def mass(start):
            return sum(p for tokens, p in self.answers.items() if tokens[: len(start)] == start)

        options = {tokens[len(said)] for tokens in self.answers if tokens[: len(said)] == said != tokens}
        return [(token, math.log(mass((*said, token)) / mass(said))) for token in options]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({" Christopher Vale.": 0.6, " Christopher Nolan.": 0.4}, {0: 0.6}),
        ({' "ZOE NG"': 0.3, " Ida Moll": 0.7}, {1: 0.3}),
        ({" Christopher Vale.": 0.05, " Christopher Nolan.": 0.95}, {}),
        ({" Madonna.": 1.0}, {}),
    ],
)
def test_a_subject_counts_only_once_the_model_has_spelt_enough_of_their_name(tiny, answers, expected):
    interviewer = Interviewer(Renderer(AutoTokenizer.from_pretrained(tiny.base), None, 512))
    index = SignatureIndex(KEY, [], [Signature(name, (), spelling=name_hashes(KEY, name)) for name in LISTED])
    (found,) = NameQuestion(interviewer, index).ask(Spelling(interviewer, answers), [(1, 2)], least=0.1)
    assert found == pytest.approx(expected)
