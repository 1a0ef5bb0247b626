"""An engine that cut a prompt would read another than the guard did, so the guard cuts it, or nobody does."""

from tokenizers import Tokenizer

from guard.text.extraction import Unscorable
from serving.errors import Json
from serving.routes.base import all_strings
from serving.routes.completions import prompts

_LIMIT = "truncate_prompt_tokens"
_FIELDS = (_LIMIT, "truncation_side", "truncation")


def asks_for_truncation(body: Json) -> bool:
    return body.get(_LIMIT) is not None or body.get("truncation") == "auto"


def already_truncated(body: Json, route: str, tokenizer: Tokenizer) -> Json:
    """A limit of -1, like `truncation: auto`, means the model's own: the engine then refuses a longer prompt."""
    limit, kept = body.get(_LIMIT), {name: value for name, value in body.items() if name not in _FIELDS}
    if limit is None or limit == -1:
        return kept
    if type(limit) is not int or limit < 1:
        raise Unscorable(f"`{_LIMIT}` must be a positive whole number, or -1.", _LIMIT)
    if route != "completions":
        turns = body.get("messages") or body.get("input")
        if len(tokenizer.encode(" ".join(all_strings(turns)).encode(errors="replace").decode())) > limit:
            raise Unscorable(f"`{_LIMIT}` would cut this chat where the guard cannot follow. Send fewer turns.", _LIMIT)
        return kept
    window = slice(limit) if body.get("truncation_side") == "right" else slice(-limit, None)

    def cut(prompt: str | list[int]) -> str | list[int]:
        if not isinstance(prompt, str):
            return prompt[window]
        offsets = tokenizer.encode(prompt.encode(errors="replace").decode(), add_special_tokens=False).offsets
        return prompt[offsets[window][0][0] : offsets[window][-1][1]] if len(offsets) > limit else prompt

    several = list(map(cut, prompts(body)))
    return kept | {"prompt": several if len(several) > 1 else several[0]}
