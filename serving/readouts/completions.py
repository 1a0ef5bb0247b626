"""The likeliest next tokens, from vLLM's /v1/completions. Prompts are token ids, so its prefix cache applies."""

from collections.abc import Sequence

from guard.detectors.recall.readers import TOP_TOKENS, NextTokens, Tokens
from serving.engines.base import Engine
from serving.errors import Json, reading_reply

_MOST_PROMPTS = 256  # in one request

Readouts = dict[Tokens, NextTokens]  # by the tokens that they follow


async def next_tokens(
    engine: Engine, prompts: Sequence[Tokens], cache_salt: str | None = None, depth: int = 1
) -> Readouts:
    """After each prompt, and along its likeliest answer up to `depth`. Raises `ApiError` if a value is missing.

    One more token of an answer costs one token, where a new prompt would compute the conversation's last block again.
    """
    options: Json = {"max_tokens": depth, "temperature": 0, "logprobs": TOP_TOKENS, "return_tokens_as_token_ids": True}
    options |= {"cache_salt": cache_salt} if cache_salt else {}
    found: Readouts = {}
    for start in range(0, len(prompts), _MOST_PROMPTS):
        some = prompts[start : start + _MOST_PROMPTS]
        reply = await engine.complete("/completions", options | {"prompt": some})
        with reading_reply():
            answers = {choice["index"]: choice["logprobs"] for choice in reply["choices"]}
            for at, prompt in enumerate(some):
                first, *later = answers[at]["top_logprobs"]
                found[prompt] = _ranked(first)
                for length, row in enumerate(later, 1):
                    found[(*prompt, *map(_token_id, answers[at]["tokens"][:length]))] = _ranked(row)
    return found


def _token_id(name: str) -> int:
    return int(name.split("token_id:")[1])


def _ranked(row: dict[str, float]) -> NextTokens:
    pairs = [(_token_id(name), float(value)) for name, value in row.items()]
    if len(pairs) < TOP_TOKENS or not all(token >= 0 and value <= 1e-3 for token, value in pairs):  # NaN fails too
        raise ValueError
    return sorted(pairs, key=lambda pair: -pair[1])[:TOP_TOKENS]
