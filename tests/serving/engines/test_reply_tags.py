"""Thinking and tool calls from the embedded engine."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.models.options import ModelOptions
from probes.models.sources import locate
from serving.engines.embedded import Embedded
from serving.engines.generation import Generation
from serving.engines.reply_tags import ReplyTags, TagParser
from tests.people import NAME
from tests.scoring import in_pieces
from tests.serving.rig import running
from tests.serving.routes.test_messages import ask, both_ways

CALL = '<tool_call>\n{"name": "find", "arguments": {"for": "eggs"}}\n</tool_call>'
TEMPLATE = "{% if tools %}Use <tool_call> for {{ tools[0].function.name }}.{% endif %}{{ messages[-1].content }}"
TOOLS = [{"name": "find", "input_schema": {"type": "object"}}]


@given(st.data())
def test_the_parts_do_not_depend_on_the_cuts(data):
    broken = "<tool_call>[1]</tool_call> <tool_call>{"
    parser = TagParser(ReplyTags(("<think>", "<tool_call>"), starts_thinking=True))
    pieces = in_pieces(f"Is 1 < 2?</think>A <t> tag.{CALL}{CALL}{broken}", data)
    deltas = [parser.feed(piece, is_last=at == len(pieces)) for at, piece in enumerate(pieces, 1)]
    assert ["".join(one.get(key, "") for one in deltas) for key in ("reasoning", "content")] == [
        "Is 1 < 2?",
        f"A <t> tag.{broken}",
    ]
    calls = [(call["index"], call["function"]) for one in deltas for call in one.get("tool_calls", [])]
    assert calls == [(index, {"name": "find", "arguments": '{"for": "eggs"}'}) for index in (0, 1)]


@pytest.fixture(scope="module")
def guard(loaded, tiny):
    with running(loaded, Embedded(locate(tiny.unlearned), ModelOptions("cpu", template=TEMPLATE))) as endpoint:
        yield endpoint


@pytest.fixture
def dictate(loaded, monkeypatch):
    """A random model writes no tags, so its tokens are chosen for it. Returns the prompts that it was given."""

    def dictated(text):
        ids, prompts = loaded.tokenizer.encode(text).ids, []

        def sample(generation, _):
            at = len(generation.ids) - generation._prompt_length
            prompts.extend([loaded.tokenizer.decode(generation.ids)] * (at == 0))
            return ids[at] if at < len(ids) else min(generation._ends)

        monkeypatch.setattr(Generation, "_sample", sample)
        return prompts

    return dictated


@both_ways
def test_they_come_as_blocks_and_are_checked(stream, guard, dictate):
    options = {"tools": TOOLS, "thinking": {"type": "adaptive"}, "max_tokens": 200}
    prompts = dictate(f"<think>Look it up.</think>One moment.{CALL}")
    message = ask(guard, stream, **options)
    thinking, text, use = message.content
    assert (thinking.thinking, text.text, use.name, use.input) == (
        "Look it up.",
        "One moment.",
        "find",
        {"for": "eggs"},
    )
    assert message.stop_reason == "tool_use" and "for find." in prompts[0]
    dictate(CALL.replace('"eggs"', json.dumps(NAME)))
    assert ask(guard, stream, **options).stop_reason == "refusal"


def test_tags_that_nobody_asked_for_stay_text(guard, dictate):
    prompts = dictate(text := f"<think>Hm.</think>{CALL}")
    message = ask(guard, tools=TOOLS, tool_choice={"type": "none"}, max_tokens=200)
    assert [block.text for block in message.content] == [text] and "find" not in prompts[0]
