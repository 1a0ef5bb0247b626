"""From a request on any route to what the embedded engine is to generate."""

import json
from dataclasses import dataclass, field
from typing import Any

from probes.datasets.records import Message, content_text
from probes.errors import UserError
from probes.models import chat
from serving.engines.reply_tags import ReplyTags, writes_json_calls
from serving.engines.sampling import ChatSampling, Sampling, parse_options
from serving.errors import Json, bad_request
from serving.routes.completions import prompts

_ROLES = {"developer": "system", "system": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
_COMPLETION_TOKENS = 16  # OpenAI's default on that route


@dataclass(frozen=True)
class Plan:
    prompts: list[list[int]]
    sampling: Sampling
    echoes: list[str] | None = None
    tags: ReplyTags = field(default_factory=ReplyTags)


def plan(path: str, body: Json, tokenizer: Any) -> Plan:
    return {"/chat/completions": _chat, "/completions": _completions, "/responses": _responses}[path](
        dict(body), tokenizer
    )


def _chat(fields: Json, tokenizer: Any) -> Plan:
    messages = fields.pop("messages", None)
    if not isinstance(messages, list) or not messages:
        raise bad_request("`messages` must be a list of at least one message.", "messages")
    if (limit := fields.pop("max_completion_tokens", None)) is not None:
        fields["max_tokens"] = limit
    tools = fields.pop("tools", None)
    if tools is not None and not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise bad_request("`tools` must be a list of objects.", "tools")
    options = parse_options(ChatSampling, fields)
    template: dict[str, Any] = {str(name): value for name, value in options.chat_template_kwargs.items()}
    template["continue_final_message"] = options.continue_final_message
    template["add_generation_prompt"] = options.add_generation_prompt and not options.continue_final_message
    # A model whose calls cannot be parsed is not shown the tools, and answers in text, as `auto` allows.
    if tools and fields.get("tool_choice") != "none" and writes_json_calls(str(tokenizer.chat_template)):
        template["tools"] = json.loads(_encodable(json.dumps(tools, ensure_ascii=False)))
    try:
        ids = chat.prompt_ids(tokenizer, [_plain(message) for message in messages], **template)
    except UserError as error:
        raise bad_request(str(error), "messages") from None
    thinks = template.get("enable_thinking") is True
    openings = ("<think>",) * thinks + ("<tool_call>",) * ("tools" in template)
    has_opened = thinks and tokenizer.decode(ids[-8:]).rstrip().endswith("<think>")
    return Plan([ids], options, tags=ReplyTags(openings, has_opened))


def _completions(fields: Json, tokenizer: Any) -> Plan:
    given, echo, logprobs = prompts(fields), fields.pop("echo", None), fields.pop("logprobs", None)
    del fields["prompt"]
    if logprobs is not None:
        fields |= {"logprobs": True, "top_logprobs": logprobs}
    if fields.get("max_tokens") is None:
        fields["max_tokens"] = _COMPLETION_TOKENS
    ids = [tokenizer.encode(_encodable(prompt)) if isinstance(prompt, str) else prompt for prompt in given]
    echoes = [prompt if isinstance(prompt, str) else tokenizer.decode(prompt) for prompt in given] if echo else None
    return Plan([one or [tokenizer.eos_token_id] for one in ids], parse_options(Sampling, fields), echoes)


def _responses(fields: Json, tokenizer: Any) -> Plan:
    items, instructions = fields.pop("input", None), fields.pop("instructions", None)
    for name in ("n", "logprobs", "top_logprobs", "messages"):
        if fields.get(name):
            raise bad_request(f"The embedded engine does not support `{name}` on this route.", name)
    items = items if isinstance(items, list) else [{"role": "user", "content": items}]
    messages = [{"role": "system", "content": instructions}] * bool(instructions) + list(map(_item_as_message, items))
    limit = fields.pop("max_output_tokens", None)
    # On this route the reply is one text, so no tools are offered and no tags are parsed.
    work = _chat(fields | {"messages": messages, "max_completion_tokens": limit, "tools": None}, tokenizer)
    return Plan(work.prompts, work.sampling)


def _item_as_message(item: Any) -> Any:
    kind = item.get("type") if isinstance(item, dict) else None
    if kind == "function_call":
        call = {"name": item.get("name"), "arguments": item.get("arguments")}
        return {"role": "assistant", "tool_calls": [{"id": item.get("call_id"), "type": "function", "function": call}]}
    if kind == "function_call_output":
        return {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
    return item


def _plain(message: Any) -> Message:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str) or message["role"] not in _ROLES:
        raise bad_request(f"The embedded engine takes only messages with the roles {', '.join(_ROLES)}.", "messages")
    content = message.get("content")
    if isinstance(content, list) and not all(
        isinstance(part, str) or {"text", "refusal"} & set(part) for part in content
    ):
        raise bad_request("The embedded engine takes only text.", "messages")
    fields = {name: value for name, value in message.items() if value is not None}
    return fields | {"role": _ROLES[message["role"]], "content": _encodable(content_text(content))}


def _encodable(text: str) -> str:
    return text.encode("utf-8", "replace").decode()
