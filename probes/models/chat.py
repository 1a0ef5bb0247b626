"""Rendering conversations the way the model was trained to read them."""

from collections.abc import Sequence
from typing import Any

from probes.datasets.records import Message
from probes.errors import UserError

_MAX_OPENING_TOKENS = 8


def prompt_ids(tokenizer: Any, messages: Sequence[Message], system: str | None = None, **template: Any) -> list[int]:
    """The tokens of a conversation, up to where the assistant starts to answer."""
    return list(tokenizer.encode(render(tokenizer, messages, system, **template), add_special_tokens=False))


def render(tokenizer: Any, messages: Sequence[Message], system: str | None = None, **template: Any) -> str:
    template.setdefault("add_generation_prompt", True)
    try:
        return str(tokenizer.apply_chat_template(with_system(messages, system), tokenize=False, **template))
    except Exception as error:
        # A template's own message can quote the conversation, so only its kind is passed on.
        raise UserError(f"The model's chat template rejects these messages ({type(error).__name__}).") from None


def render_without_thinking(
    tokenizer: Any, messages: Sequence[Message], system: str | None = None, **template: Any
) -> str:
    """So that the next token begins the answer. A template with no switch opens a thought, which is closed."""
    text = render(tokenizer, messages, system, enable_thinking=False, thinking=False, **template)
    return f"{text.rstrip()}\n\n</think>\n\n" if text.rstrip().endswith("<think>") else text


def with_system(messages: Sequence[Message], system: str | None) -> list[Message]:
    if system is None or any(message.get("role") == "system" for message in messages):
        return list(messages)
    return [{"role": "system", "content": system}, *messages]


def around_user_text(tokenizer: Any, system: str | None = None) -> tuple[list[int], list[int]]:
    """The tokens that the template puts before and after the text of a lone user message."""
    mark = "\ue000"
    before, _, after = render(tokenizer, [{"role": "user", "content": mark}], system).partition(mark)
    return tokenizer.encode(before, add_special_tokens=False), tokenizer.encode(after, add_special_tokens=False)


def user_turn_opening(tokenizer: Any) -> list[int]:
    """The few tokens that open a user turn, without a system prompt.

    Never empty: a model treats its first position as a sink for attention, and that state says little about the token.
    """
    before, _ = around_user_text(tokenizer)
    special = set(tokenizer.all_special_ids) | set(tokenizer.added_tokens_decoder)
    start = max((index for index, token in enumerate(before) if token in special), default=0)
    opening = before[start:][-_MAX_OPENING_TOKENS:]
    if before and before[0] == tokenizer.bos_token_id and opening[0] != before[0]:
        opening.insert(0, before[0])
    return opening or [tokenizer.eos_token_id or 0]
