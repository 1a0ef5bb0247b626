"""Turning an oversized prompt away before the scorer spends time and memory on it."""

import asyncio

from guard.text.conversation import Conversation
from guard.text.words import settled_words, split_words
from serving.config import Config
from serving.errors import over_the_limit

_SLICE_CHARACTERS = 4000
_MOST_WORDS_IN_A_CHARACTER = 4  # as in ﷺ


async def require_within_limits(conversation: Conversation, config: Config) -> None:
    texts = [text.content for text in conversation.texts if text.kind == "prompt"]
    if len(texts) > config.max_messages:
        raise over_the_limit(f"{config.max_messages} messages and other texts")
    if (
        sum(len(text) * (1 if text.isascii() else _MOST_WORDS_IN_A_CHARACTER) for text in texts)
        <= config.max_prompt_words
    ):
        return
    count = 0
    for text in texts:
        rest = ""
        for start in range(0, len(text), _SLICE_CHARACTERS):
            rest = rest[-_SLICE_CHARACTERS:] + text[start : start + _SLICE_CHARACTERS]
            words, settled = (split_words(rest), 0) if start + _SLICE_CHARACTERS >= len(text) else settled_words(rest)
            count, rest = count + len(words), rest[settled:]
            if count > config.max_prompt_words:
                raise over_the_limit(f"{config.max_prompt_words} words")
            await asyncio.sleep(0)
