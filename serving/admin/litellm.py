"""LiteLLM's generic guardrail API, for a gateway that asks for verdicts and does its own forwarding."""

import json
import re
import time

from starlette.requests import Request

from guard.policy.redaction import REDACTED
from guard.policy.verdict import ScoringError
from guard.text.conversation import Conversation, Text, Turn
from guard.text.extraction import Unscorable, conversation_of, field_texts
from guard.text.fragments import joined_readings
from guard.text.turn_boundaries import between_turns
from serving.errors import ApiError, Json
from serving.http.bodies import read_json
from serving.pipeline.history import History
from serving.pipeline.prompt_limits import require_within_limits
from serving.routes.base import all_strings
from serving.routes.chat import Chat
from serving.service import Service
from serving.telemetry.decisions import RequestContext, Stage

PATH = "/beta/litellm_basic_guardrail_api"
LIVE_HEADER = "x-unlearn-guard-streams"  # set in LiteLLM's configuration, where no caller can change it
_PASS = {"action": "NONE"}
_REWRITES_MESSAGES_FROM = (1, 108)  # an older release may ignore a rewrite, and forward what was to be taken out
_NO_TOOLS = "Tools are not supported with live streams: LiteLLM sends a tool call on before it is checked."


async def answer(service: Service, request: Request) -> Json:
    """LiteLLM can be set to let a request through when its guardrail fails, so what a caller can cause blocks."""
    try:
        with service.admitted():
            body = await read_json(request, service.config)
            if body.get("input_type") not in ("request", "response"):
                raise Unscorable("`input_type` must be request or response.", "input_type")
            if request.headers.get(LIVE_HEADER) == "live" and body.get("tools"):
                raise ApiError(400, _NO_TOOLS)
            action = await _action(service, body)
    except ApiError as error:
        service.metrics.rejected.labels(str(error.status)).inc()
        action = _blocked(error.message)
    return _PASS if service.config.shadow else action


async def _action(service: Service, body: Json) -> Json:
    stage: Stage = "prompt" if body["input_type"] == "request" else "reply"
    context = RequestContext("litellm", service.live.current)
    if stage == "reply" and not service.gate.checks_replies(context.loaded):
        return _PASS
    try:
        action = await (_prompt if stage == "prompt" else _reply)(service, body, context)
    except (Unscorable, ApiError) as error:
        context.failed_at, action = stage, _blocked(str(error))
    except ScoringError:
        service.metrics.scorer_errors.inc()
        context.failed_at, action = stage, _blocked("The guard could not score this request.")
    service.decisions.settle(context)
    return action


async def _prompt(service: Service, body: Json, context: RequestContext) -> Json:
    gate, config, loaded, action = service.gate, service.config, context.loaded, _PASS
    hits = await gate.read(loaded, _conversation(body))
    if loaded.policy.refusing(hits) and _can_rewrite(body) and not config.shadow:
        history = History(_as_chat(body), "messages", config.refusal, gate.refusals)
        chat, conversation, left = await gate.without_refused_turns(Chat(), history, loaded)
        if config.redact or config.redact_user:
            _, left = await gate.redacted(Chat(), chat, context, conversation, left)
        if loaded.policy.refusing(left):
            history.remember_refusal()
        elif chat["messages"] != body["structured_messages"]:
            hits, action = left, _rewritten(body, chat)
    is_refused = context.judge("prompt", hits).decision == "abstain"
    service.metrics.guard_seconds.observe(time.perf_counter() - context.started)
    return _blocked(config.refusal) if is_refused else action


async def _reply(service: Service, body: Json, context: RequestContext) -> Json:
    """A hit blocks and is not rewritten: a buffered stream is replayed as it came, whatever the guardrail wrote."""
    gate, config, loaded = service.gate, service.config, context.loaded
    await require_within_limits(_conversation(body), config)
    texts, call = body.get("texts") or [], str(body.get("litellm_call_id"))
    so_far = await gate.growing_replies.read(service.scorer, loaded, call, texts, config.hold_sentences)
    rest = _conversation(body | {"texts": None}) + Conversation(texts=between_turns(joined_readings(texts)))
    hits = so_far.hits + await gate.read(loaded, rest)
    # A live stream is asked about at every token, and counts again only when it is cut.
    if so_far.is_first or loaded.policy.refusing(hits):
        context.judge("reply", hits)
    if loaded.policy.refusing(hits):
        return _blocked(config.refusal)
    return _PASS | ({"stream_holdback_chars": so_far.held} if any(so_far.held) else {})


def _blocked(reason: str) -> Json:
    return {"action": "BLOCKED", "blocked_reason": reason}


def _conversation(body: Json) -> Conversation:
    texts = body.get("texts") or []
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise Unscorable("`texts` must be a list of strings.")
    if body.get("images"):
        raise Unscorable("The guard can score only text.")
    is_request = body["input_type"] == "request"
    if is_request and (messages := body.get("structured_messages")):
        structured = conversation_of(messages, "structured_messages")
    else:
        turns = tuple(Turn("user", text) for text in texts if is_request)
        structured = Conversation(turns, between_turns(joined_readings(texts)))
    others = field_texts({name: body.get(name) for name in ("tools", "tool_calls")})
    return structured + Conversation(texts=(*(Text(text, f"texts[{at}]") for at, text in enumerate(texts)), *others))


def _can_rewrite(body: Json) -> bool:
    version = tuple(map(int, re.findall(r"[0-9]{1,6}", str(body.get("litellm_version")))[:2]))
    return bool(body.get("structured_messages")) and version >= _REWRITES_MESSAGES_FROM


def _as_chat(body: Json) -> Json:
    """`texts` and `tool_calls` repeat the messages. What does not cannot be rewritten, and is scored as it is."""
    messages = json.loads(json.dumps(body["structured_messages"]))
    repeated = set(all_strings(messages))
    rest = [text for text in all_strings([body.get("texts"), body.get("tool_calls")]) if text not in repeated]
    return {"messages": messages, "tools": body.get("tools"), "texts": rest}


def _rewritten(body: Json, chat: Json) -> Json:
    """`texts` is for a route of LiteLLM's that cannot take messages back."""
    kept = set(all_strings(chat))
    texts = [text if text in kept else REDACTED for text in body.get("texts") or []]
    return {"action": "GUARDRAIL_INTERVENED", "structured_messages": chat["messages"], "texts": texts}
