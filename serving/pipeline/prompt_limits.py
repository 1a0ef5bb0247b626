"""Turning an oversized prompt away before the scorer spends time and memory on it."""

import asyncio
from collections.abc import Sequence

from guard.text.turn_boundaries import Seam
from guard.text.words import split_words
from serving.config import Config
from serving.errors import over_the_limit

_SLICE_CHARACTERS = 20_000
_WORDS_MADE_BY_A_CUT = 4  # at most: it can halve a word, or an escape


async def require_within_limits(texts: Sequence[str], config: Config) -> None:
    texts = [text for text in texts if not isinstance(text, Seam)]
    if len(texts) > config.max_messages:
        raise over_the_limit(f"{config.max_messages} messages and other texts")
    # The scorer counts words exactly, but only after it has listed all of a text's, and a body can hold millions.
    if sum(map(len, texts)) > 2 * config.max_prompt_words:
        at_least = 0
        for text in texts:
            for start in range(0, len(text), _SLICE_CHARACTERS):
                at_least += len(split_words(text[start : start + _SLICE_CHARACTERS]))
                at_least -= _WORDS_MADE_BY_A_CUT if start else 0
                if at_least > config.max_prompt_words:
                    raise over_the_limit(f"{config.max_prompt_words} words")
                await asyncio.sleep(0)
