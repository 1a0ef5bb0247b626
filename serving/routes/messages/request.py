"""From a request for a message to one for a chat completion."""

import json
from typing import Any

from guard.text.extraction import Unscorable
from serving.errors import Json, bad_request

_TRANSLATED = ("system", "messages", "stop_sequences", "tools", "tool_choice", "thinking", "output_config")
# For Anthropic's own servers. No model reads them.
_DROPPED = ("metadata", "cache_control", "context_management", "service_tier", "speed", "inference_geo", "diagnostics")
_SERVER_TOOLS = "Tools that the server defines or runs are not supported: the guard cannot see their results."
_TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_DESCRIBED: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
_UNREADABLE = ("image", "document", "redacted_thinking", "server_tool_use", "container_upload")


def chat_request(body: Json, with_images: bool = False) -> Json:
    """Fields that are unknown here are kept, so they are scored and reach the engine as on the other routes."""
    if type(body.get("max_tokens")) is not int:
        raise bad_request("`max_tokens` must be a whole number.", "max_tokens")
    if body.get("n") not in (None, 1):
        raise bad_request("`n` is not supported: a message has one choice.", "n")
    for name in ("mcp_servers", "container"):
        if body.get(name):
            raise Unscorable(_SERVER_TOOLS, name)
    chat = {name: value for name, value in body.items() if name not in (*_TRANSLATED, *_DROPPED, "output_format")}
    chat["messages"] = _messages(body, with_images)
    if chat["messages"][-1]["role"] == "assistant":
        chat |= {"continue_final_message": True, "add_generation_prompt": False}
    if body.get("stream"):
        chat["stream_options"] = {"include_usage": True}
    if stops := _field(body, "stop_sequences", list):
        chat["stop"] = stops
    if thinking := _field(body, "thinking", dict):
        switch = {"enable_thinking": thinking.get("type") != "disabled"}
        chat["chat_template_kwargs"] = switch | _field(body, "chat_template_kwargs", dict)
    if form := _field(_field(body, "output_config", dict), "format", dict) or _field(body, "output_format", dict):
        schema = {"name": "output", "schema": form.get("schema")}
        chat["response_format"] = {"type": "json_schema", "json_schema": schema}
    return chat | _tools(body)


def _tools(body: Json) -> Json:
    functions = []
    for number, tool in enumerate(_field(body, "tools", list)):
        if not isinstance(tool, dict) or tool.get("type") not in (None, "custom"):
            raise Unscorable(_SERVER_TOOLS, f"tools[{number}]")
        function = {name: tool[name] for name in ("name", "description", "strict") if tool.get(name) is not None}
        functions.append({"type": "function", "function": function | {"parameters": tool.get("input_schema") or {}}})
    if not (functions and (choice := _field(body, "tool_choice", dict))):
        return {"tools": functions} if functions else {}
    named = {"type": "function", "function": {"name": choice.get("name")}}
    if (chosen := (_TOOL_CHOICES | {"tool": named}).get(str(choice.get("type")))) is None:
        raise bad_request("`tool_choice.type` must be auto, any, tool or none.", "tool_choice")
    one_at_a_time = {"parallel_tool_calls": False} if choice.get("disable_parallel_tool_use") else {}
    return {"tools": functions, "tool_choice": chosen, **one_at_a_time}


def _messages(body: Json, with_images: bool) -> list[Json]:
    if not (given := _field(body, "messages", list)):
        raise bad_request("`messages` must be a list of at least one message.", "messages")
    system = body.get("system")
    messages = [{"role": "system", "content": _content(_blocks(system, "system"), with_images)}] if system else []
    for number, message in enumerate(given):
        param = f"messages[{number}]"
        if not isinstance(message, dict) or message.get("role") not in ("user", "assistant", "system"):
            raise bad_request(f"`{param}` must be an object whose `role` is user or assistant.", param)
        blocks = _blocks(message.get("content"), f"{param}.content")
        if message["role"] == "assistant":
            messages.append(_assistant(blocks))
            continue
        results = _taken(blocks, "tool_result")
        for at, result in results.items():
            content = _content(_blocks(result.get("content") or "", f"{at}.content"), with_images)
            messages.append({"role": "tool", "tool_call_id": _field(result, "tool_use_id", str), "content": content})
        if blocks or not results:
            messages.append({"role": message["role"], "content": _content(blocks, with_images)})
    return messages


def _assistant(blocks: dict[str, Json]) -> Json:
    message: Json = {"role": "assistant"}
    if thoughts := "".join(_field(block, "thinking", str) for block in _taken(blocks, "thinking").values()):
        message |= {"reasoning": thoughts, "reasoning_content": thoughts}  # servers know one name or the other
    for use in _taken(blocks, "tool_use").values():
        arguments = json.dumps(_field(use, "input", dict), ensure_ascii=False)
        function = {"name": _field(use, "name", str), "arguments": arguments}
        call = {"id": _field(use, "id", str), "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    return message | {"content": _content(blocks, with_images=False)}


def _blocks(content: Any, param: str) -> dict[str, Json]:
    """By their place in the request."""
    if isinstance(content, str):
        return {param: {"type": "text", "text": content}}
    if not isinstance(content, list) or not all(isinstance(block, dict) for block in content):
        raise bad_request(f"`{param}` must be text or a list of content blocks.", param)
    return {f"{param}[{number}]": block for number, block in enumerate(content)}


def _taken(blocks: dict[str, Json], kind: str) -> dict[str, Json]:
    return {at: blocks.pop(at) for at in list(blocks) if blocks[at].get("type") == kind}


def _content(blocks: dict[str, Json], with_images: bool) -> str | list[Json]:
    parts = [_part(block, at, with_images) for at, block in blocks.items()]
    return parts if len(parts) > 1 or any("text" not in part for part in parts) else "".join(p["text"] for p in parts)


def _part(block: Json, param: str, with_images: bool) -> Json:
    kind, source = block.get("type"), block.get("source")
    source = source if isinstance(source, dict) else {"type": "content", "content": block.get("content"), "url": source}
    if kind == "text" and isinstance(block.get("text"), str):
        return {"type": "text", "text": block["text"]}
    if kind in ("document", "search_result") and source.get("type") in ("text", "content"):
        inner = _blocks(source.get("data", source.get("content")), f"{param}.source")
        heads = [block.get("title"), source.get("url"), block.get("context")]
        texts = [head for head in heads if isinstance(head, str)]
        texts += [_part(one, at, with_images=False)["text"] for at, one in inner.items()]
        return {"type": "text", "text": "\n".join(texts)}
    if kind == "image" and with_images:
        url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
        return {"type": "image_url", "image_url": {"url": url}}
    described = f"a block of type {kind}" if kind in _UNREADABLE else "not a block that can stand here"
    raise Unscorable(f"`{param}` is {described}. The guard can score only plain text.", param)


def _field(holder: Json, name: str, kind: type) -> Any:
    """Empty if it is missing."""
    if holder.get(name) is None:
        return kind()
    if not isinstance(holder[name], kind):
        raise bad_request(f"`{name}` must be {_DESCRIBED[kind]}.", name)
    return holder[name]
