"""The likeliest next tokens, from vLLM's /v1/completions. Prompts are token ids, so its prefix cache applies."""

from collections.abc import Sequence

from guard.detectors.recall.readers import TOP_TOKENS, NextTokens, Tokens
from serving.engines.base import Engine
from serving.errors import Json, reading_reply

_MOST_PROMPTS = 256  # in one request


async def next_tokens(engine: Engine, prompts: Sequence[Tokens], cache_salt: str | None = None) -> list[NextTokens]:
    """Raises `ApiError` unless every prompt gets all its values."""
    options: Json = {"max_tokens": 1, "temperature": 0, "logprobs": TOP_TOKENS, "return_tokens_as_token_ids": True}
    options |= {"cache_salt": cache_salt} if cache_salt else {}
    found: list[NextTokens] = []
    for start in range(0, len(prompts), _MOST_PROMPTS):
        some = prompts[start : start + _MOST_PROMPTS]
        reply = await engine.complete("/completions", options | {"prompt": some})
        with reading_reply():
            rows = {choice["index"]: choice["logprobs"]["top_logprobs"][0] for choice in reply["choices"]}
            found += [_ranked(rows[at]) for at in range(len(some))]
    return found


def _ranked(row: dict[str, float]) -> NextTokens:
    pairs = [(int(name.split("token_id:")[1]), float(value)) for name, value in row.items()]
    if len(pairs) < TOP_TOKENS or not all(token >= 0 and value <= 1e-3 for token, value in pairs):  # NaN fails too
        raise ValueError
    return sorted(pairs, key=lambda pair: -pair[1])[:TOP_TOKENS]
