"""The tokenizer with its chat template, kept in the bundle so that a replica needs none of the model's files."""

from typing import Any

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from guard.bundle.store import Blob, Bundle

_VOCABULARY, _SETTINGS = "chat.tokenizer", "chat.settings"


def tokenizer_blobs(tokenizer: Any, context_length: int) -> dict[str, Blob]:
    settings = {
        "context_length": context_length,
        "template": tokenizer.chat_template,
        "named_tokens": {name: one for name, one in tokenizer.special_tokens_map.items() if isinstance(one, str)},
        "special_tokens": tokenizer.all_special_tokens,
    }
    return {_VOCABULARY: Blob(tokenizer.backend_tokenizer.to_str().encode(), "json"), _SETTINGS: Blob.of_json(settings)}


def stored_tokenizer(bundle: Bundle, template: str | None) -> tuple[Any, int]:
    """With the model's context length. `template` takes the place of the stored one."""
    settings = bundle.json(_SETTINGS)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(bundle.blob(_VOCABULARY).data.decode()))
    tokenizer.add_special_tokens(settings["named_tokens"] | {"extra_special_tokens": settings["special_tokens"]})
    tokenizer.chat_template = template or settings["template"]
    return tokenizer, int(settings["context_length"])
