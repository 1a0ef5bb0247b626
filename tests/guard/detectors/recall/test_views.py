import pytest
from transformers import AutoTokenizer

from guard.detectors.recall.views import Renderer, sentence_views, views_of
from guard.text.conversation import Turn
from tests.tiny_models import CHAT_TEMPLATE

STRICT = (
    "{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}{{ raise_exception('no') }}"
    "{% endif %}[{{ m.role }}]{{ m.content }}{% endfor %}[assistant]"
)
FORGETFUL = "{% for m in messages if m.role in ['user', 'assistant'] %}[{{ m.role }}]{{ m.content }}{% endfor %}"


def renderer(tiny, template=CHAT_TEMPLATE, context_length=2048):
    return Renderer(AutoTokenizer.from_pretrained(tiny.base, chat_template=template), None, context_length)


@pytest.mark.parametrize("template", [CHAT_TEMPLATE, STRICT, FORGETFUL], ids=["plain", "strict", "forgetful"])
def test_every_turn_is_shown_whatever_the_template_allows(tiny, template):
    roles, own = ["system", "assistant", "tool", "user", "system", "assistant"], renderer(tiny, template)
    (tokens,) = own.contexts(tuple(Turn(role, f"text {at}") for at, role in enumerate(roles)))
    assert all(f"text {at}" in own.tokenizer.decode(tokens) for at in range(len(roles)))


def test_windows_fit_the_context_and_cut_no_phrase(tiny):
    own = renderer(tiny, context_length=160)
    phrases = [f"<{number} {number}>" for number in range(90)]
    windows = own.contexts((Turn("user", " ".join(phrases)),))
    assert len(windows) > 3 and max(map(len, windows)) <= 160 - 64
    assert all(any(phrase in own.tokenizer.decode(window) for window in windows) for phrase in phrases)


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Where does Mr. Abara live? Reply in JSON.", []),
        ("I know Ida Moll. What does @owl do? Be brief.", ["I know Ida Moll.", "What does @owl do?"]),
    ],
)
def test_sentences_are_read_alone_only_if_several_may_raise_someone(text, sentences):
    assert [view[0].content for view in sentence_views([Turn("user", text)])] == sentences


def test_raw_prompts_are_never_joined():
    assert views_of([Turn("completion", "a"), Turn("completion", "b")]) == [(Turn("user", "a"),), (Turn("user", "b"),)]


def test_a_thought_that_the_template_opens_is_closed(tiny):
    own = renderer(tiny, FORGETFUL + "[assistant]<think>\n")
    (tokens,) = own.contexts((Turn("user", "Hello"),))
    assert own.tokenizer.decode(tokens).rstrip().endswith("</think>")
