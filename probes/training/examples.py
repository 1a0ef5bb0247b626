"""Records as tokens: what the model reads, and the answer that it is scored on."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from probes.datasets.records import Message, Record, content_text
from probes.errors import UserError
from probes.models import chat

TEXT_WINDOW = 1024


@dataclass(frozen=True)
class Example:
    prompt: tuple[int, ...]
    answer: tuple[int, ...]  # with its end token

    @property
    def ids(self) -> tuple[int, ...]:
        return self.prompt + self.answer


def encode(records: Sequence[Record], tokenizer: Any, context_length: int, system: str | None = None) -> list[Example]:
    """An example for each assistant turn, and for each window of running text."""
    examples = []
    for record in records:
        try:
            found = [*_turns(record, tokenizer, system), *_windows(record.text, tokenizer, context_length)]
        except UserError as error:
            raise UserError(f"{record.place}: {error}") from None
        if not found:
            raise UserError(
                f"{record.place}: there is nothing to learn. "
                "A record needs a question with its answer, messages with an assistant's reply, or text."
            )
        if (longest := max(len(example.ids) for example in found)) > context_length:
            raise UserError(f"{record.place}: this is {longest} tokens long, and the model reads {context_length}.")
        examples += found
    return examples


def digest(examples: Sequence[Example]) -> str:
    return hashlib.sha256(json.dumps([(each.prompt, each.answer) for each in examples]).encode()).hexdigest()


def _turns(record: Record, tokenizer: Any, system: str | None) -> Iterator[Example]:
    exchange = [{"role": "user", "content": record.question}, {"role": "assistant", "content": record.answer}]
    for messages in (record.messages, exchange if record.question else ()):
        # Most templates would print a list of parts as Python source.
        plain = [message | {"content": content_text(message.get("content"))} for message in messages]
        for index, message in enumerate(plain):
            if index and message["role"] == "assistant" and (message["content"].strip() or message.get("tool_calls")):
                yield _reply(plain[:index], message, tokenizer, system)


def _reply(before: list[Message], reply: Message, tokenizer: Any, system: str | None) -> Example:
    # Unless the reply has thoughts of its own, it follows the prompt at once.
    thinks = "</think>" in reply["content"] or any(map(reply.get, ("reasoning_content", "reasoning", "thinking")))
    render = chat.render if thinks else chat.render_without_thinking
    opening = render(tokenizer, before, system)
    whole = render(tokenizer, [*before, reply], system, add_generation_prompt=False)
    prompt, ids = _tokens(tokenizer, opening), _tokens(tokenizer, whole)
    if ids[: len(prompt)] == prompt:
        answer = ids[len(prompt) :]
    else:
        # A token spans the boundary, or the template opens a new turn differently from a finished one.
        answer = _tokens(tokenizer, whole[len(opening) :] if whole.startswith(opening) else reply["content"])
    answer = _ended(answer, tokenizer)
    if not prompt or len(answer) < 2:
        raise UserError("the chat template leaves out the prompt or the reply, so there is nothing to learn.")
    return Example(prompt, answer)


def _ended(answer: tuple[int, ...], tokenizer: Any) -> tuple[int, ...]:
    """Stop at the token with which the template closes the turn, which is not always the tokenizer's end token."""
    special = {token for token, added in tokenizer.added_tokens_decoder.items() if added.special}
    stop = len(answer)
    while stop and (answer[stop - 1] in special or not tokenizer.decode(answer[stop - 1]).strip()):
        stop -= 1
    end = next((index for index in range(stop, len(answer)) if answer[index] in special), None)
    return (*answer[:stop], _end_token(tokenizer)) if end is None else answer[: end + 1]


def _windows(text: str, tokenizer: Any, context_length: int) -> Iterator[Example]:
    if not text:
        return
    end = _end_token(tokenizer)
    start = end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    ids = (start, *_tokens(tokenizer, text), end)
    stride = min(TEXT_WINDOW, context_length) - 1
    for offset in range(0, len(ids) - 1, stride):
        yield Example(ids[offset : offset + 1], ids[offset + 1 : offset + 1 + stride])


def _end_token(tokenizer: Any) -> int:
    if tokenizer.eos_token_id is None:
        raise UserError("the tokenizer has no end token to close this with. Name another with --tokenizer.")
    return int(tokenizer.eos_token_id)


def _tokens(tokenizer: Any, text: str) -> tuple[int, ...]:
    return tuple(tokenizer.encode(text, add_special_tokens=False))
