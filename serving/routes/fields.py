"""Request fields that all routes treat alike: what is refused, what is dropped, and what is not text."""

from collections.abc import Iterable

from guard.text.conversation import Conversation
from guard.text.extraction import Unscorable, field_texts
from serving.errors import Json, bad_request, over_the_limit

_STORED = "it refers to stored text that the guard cannot see. Send the whole conversation"
_OTHER_WEIGHTS = "it selects other weights than the guard was fitted on"
_UNCHECKABLE = {
    "previous_response_id": _STORED,
    "conversation": _STORED,
    "background": "the reply would be stored and fetched without passing the guard",
    "prompt_embeds": "embeddings cannot be scored",
    "input_embeds": "embeddings cannot be scored",
    "prompt_token_ids": "token ids are read only from `prompt`",
    "input_ids": "token ids are read only from `prompt`",
    "chat_template": "a template can build text that the guard never sees",
    "prompt_logprobs": "they show what the model expects after each word of the prompt, unchecked",
    "lora": _OTHER_WEIGHTS,
    "lora_path": _OTHER_WEIGHTS,
    "lora_request": _OTHER_WEIGHTS,
}
_ALTERNATIVES = "alternative tokens could spell what the reply check withholds"
_ECHO = "on this route vLLM adds the prompt's log-probabilities to it, unchecked"
_PAST_THE_REPLY_CHECK = {
    "top_logprobs": _ALTERNATIVES,
    "n_probs": _ALTERNATIVES,
    "logprob_token_ids": _ALTERNATIVES,
    "return_tokens_as_token_ids": "tokens in that form cannot be checked. Use `return_token_ids`",
    "return_tokens": "tokens in that form cannot be checked",
    "enable_response_messages": "raw output messages cannot be checked",
    "audio": "sound cannot be checked",
}
# vLLM builds file names from these.
_NOT_FORWARDED = ("request_id", "kv_transfer_params", "ec_transfer_params")
_NOT_READ_BY_THE_MODEL = frozenset(
    [
        "model",
        "user",
        "metadata",
        "safety_identifier",
        "prompt_cache_key",
        "cache_salt",
        "service_tier",
        "stream_options",
        "include",
        "logit_bias",
    ]
)


def check_shape(body: Json, max_choices: int) -> None:
    """Only the fields that the guard itself acts on. The engine checks the rest."""
    for name, kind in {"stream": bool, "stream_options": dict, "n": int, "echo": bool}.items():
        if body.get(name) is not None and type(body[name]) is not kind:
            described = {bool: "true or false", dict: "an object", int: "a whole number"}[kind]
            raise bad_request(f"`{name}` must be {described}.", name)
    if body.get("n") is not None and not 1 <= body["n"] <= max_choices:
        raise bad_request(f"`n` must be between 1 and {max_choices}.", "n")


def check_length(body: Json, max_messages: int) -> None:
    """Before anything walks through the messages. Their texts are counted again when they are scored."""
    for name in ("messages", "input"):
        if isinstance(body.get(name), list) and len(body[name]) > max_messages:
            raise over_the_limit(f"{max_messages} messages", name)


def refuse_uncheckable(body: Json, route: str, reply_check: bool) -> None:
    for name, reason in (_UNCHECKABLE | (_PAST_THE_REPLY_CHECK if reply_check else {})).items():
        # For `prompt_logprobs`, 0 is a request too: the prompt's own tokens, without alternatives.
        if body.get(name) or (name == "prompt_logprobs" and body.get(name) is not None):
            raise Unscorable(f"`{name}` is not supported: {reason}.", name)
    if isinstance(extra := body.get("chat_template_kwargs"), dict) and "chat_template" in extra:
        raise Unscorable(f"`chat_template` is not supported: {_UNCHECKABLE['chat_template']}.", "chat_template_kwargs")
    if body.get("echo") and route != "completions":
        raise Unscorable(f"`echo` is not supported: {_ECHO}.", "echo")
    if body.get("echo") and body.get("logprobs") is not None and body["logprobs"] is not False:
        raise Unscorable(f"`echo` with `logprobs` is not supported: {_UNCHECKABLE['prompt_logprobs']}.", "echo")
    if reply_check and route == "completions" and body.get("logprobs") not in (None, 0):
        raise Unscorable(f"`logprobs` above 0 is not supported: {_ALTERNATIVES}.", "logprobs")


def forwarded(body: Json, can_store: bool) -> Json:
    kept = {name: value for name, value in body.items() if name not in (*_NOT_FORWARDED, "store")}
    return kept | {"store": False} if can_store else kept


def other_fields(body: Json, besides: Iterable[str]) -> Conversation:
    skipped = _NOT_READ_BY_THE_MODEL.union(besides, _NOT_FORWARDED)
    return Conversation(texts=tuple(field_texts({name: value for name, value in body.items() if name not in skipped})))
