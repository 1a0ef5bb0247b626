import pytest

from probes.datasets.records import Record
from probes.errors import UserError
from probes.models.checkpoints import load_tokenizer
from probes.models.options import ModelOptions
from probes.models.sources import locate
from probes.training.examples import encode
from tests.tiny_models import save_tiny_model

PAIR = Record(place="a.csv, row 2", question="Who?", answer="Ada.")
EACH = "{% for m in messages %}"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return locate(str(save_tiny_model(tmp_path_factory.mktemp("model"), chat_template=False)))


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return load_tokenizer(locate(str(save_tiny_model(tmp_path_factory.mktemp("model")))), ModelOptions())


def texts(record, tokenizer, context_length=2048, system=None):
    examples = encode([record], tokenizer, context_length, system)
    return [(tokenizer.decode(each.prompt), tokenizer.decode(each.answer)) for each in examples]


def test_the_loss_covers_the_answer_and_its_end_token(tokenizer):
    prompt = "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nWho?<|im_end|>\n<|im_start|>assistant\n"
    assert texts(PAIR, tokenizer, system="Be brief.") == [(prompt, "Ada.<|im_end|>")]


def test_every_assistant_turn_is_learned(tokenizer):
    contents = ["One?", [{"type": "text", "text": "First."}], "Two?", "Second.", "Three?"]
    messages = tuple({"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(contents))
    first, second = texts(Record(messages=messages), tokenizer)
    assert (first[1], second[1]) == ("First.<|im_end|>", "Second.<|im_end|>")
    assert "First." in second[0]


def test_long_text_is_learned_once_and_whole(tokenizer):
    text = "A long story about nothing. " * 20
    examples = encode([Record(text=text)], tokenizer, 32)
    assert max(len(each.ids) for each in examples) == 32
    assert tokenizer.decode([token for each in examples for token in each.answer]) == text + "<|im_end|>"


@pytest.mark.parametrize(
    ("template", "answer"),
    [
        (None, " Ada.<|im_end|>"),
        (EACH + "{{ m.content }}\n{% endfor %}", "Ada.<|im_end|>"),
        (EACH + "{{ m.content }}<|endoftext|>\n<|im_end|>{% endfor %}", "Ada.<|endoftext|>"),
        (EACH + "{{ m.content }}\n{% endfor %}{{ 'Think:' if add_generation_prompt }}", "Ada.<|im_end|>"),
    ],
    ids=["no template", "no end token", "its own end token", "another opening"],
)
def test_other_templates(source, template, answer):
    assert texts(PAIR, load_tokenizer(source, ModelOptions(template=template)))[0][1] == answer


def test_a_template_that_drops_the_reply_is_refused(source):
    with pytest.raises(UserError, match="row 2: the chat template leaves out"):
        texts(PAIR, load_tokenizer(source, ModelOptions(template="{{ messages[0].content }}")))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"subject": "Ada"}, "nothing to learn"),
        ({"question": "Who?"}, "nothing to learn"),
        ({"messages": ({"role": "user", "content": "Who?"}, {"role": "assistant"})}, "nothing to learn"),
        ({"messages": ({"role": "cat", "content": "?"}, {"role": "assistant", "content": "!"})}, "template rejects"),
        ({"question": "Who?", "answer": "Ada. " * 2000}, "the model reads 2048"),
    ],
)
def test_an_unusable_record_is_named(tokenizer, fields, cause):
    with pytest.raises(UserError, match=f"^a.csv, row 3: .*{cause}"):
        texts(Record(place="a.csv, row 3", **fields), tokenizer)
