"""LiteLLM's generic guardrail API, for a gateway that asks for verdicts and does its own forwarding."""

import time

from starlette.requests import Request

from guard.policy.verdict import ScoringError
from guard.text.conversation import Conversation, Text, Turn
from guard.text.extraction import Unscorable, conversation_of, field_texts
from serving.errors import ApiError, Json
from serving.http.bodies import read_json
from serving.service import Service
from serving.telemetry.decisions import RequestContext, Stage

PATH = "/beta/litellm_basic_guardrail_api"
_PASS = {"action": "NONE"}


async def answer(service: Service, request: Request) -> Json:
    """LiteLLM can be set to let a request through when its guardrail fails, so whatever a caller can cause blocks."""
    try:
        with service.admitted():
            body = await read_json(request, service.config)
            if body.get("input_type") not in ("request", "response"):
                raise Unscorable("`input_type` must be request or response.", "input_type")
            reason = await _reason_to_block(service, body)
    except ApiError as error:
        service.metrics.rejected.labels(str(error.status)).inc()
        reason = error.message
    return _PASS if reason is None or service.config.shadow else {"action": "BLOCKED", "blocked_reason": reason}


async def _reason_to_block(service: Service, body: Json) -> str | None:
    stage: Stage = "prompt" if body["input_type"] == "request" else "reply"
    context = RequestContext("litellm", service.live.current)
    if stage == "reply" and not service.gate.checks_replies(context.loaded):
        return None
    try:
        verdict = context.judge(stage, await service.gate.read(context.loaded, _conversation(body)))
        if stage == "prompt":
            service.metrics.guard_seconds.observe(time.perf_counter() - context.started)
        reason = service.config.refusal if verdict.decision == "abstain" else None
    except (Unscorable, ApiError) as error:
        context.failed_at, reason = stage, str(error)
    except ScoringError:
        service.metrics.scorer_errors.inc()
        context.failed_at, reason = stage, "The guard could not score this request."
    service.decisions.settle(context)
    return reason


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
        structured = Conversation(tuple(Turn("user", text) for text in texts if is_request))
    others = field_texts({name: body.get(name) for name in ("tools", "tool_calls")})
    return structured + Conversation(texts=(*(Text(text, f"texts[{at}]") for at, text in enumerate(texts)), *others))
