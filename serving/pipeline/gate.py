"""The request path, once for every route and engine: extract, score, decide, forward, check the reply."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from guard.cache import Cache
from guard.loaded import LoadedBundle
from guard.policy.redaction import redact_parts
from guard.policy.verdict import ConversationTooLong, Hit, ScoringError
from guard.text.conversation import Conversation, Text
from guard.text.extraction import Unscorable
from serving.config import Config
from serving.engines.base import Engine
from serving.errors import ApiError, ContentFiltered, Json, over_the_limit, reading_reply
from serving.pipeline import relay
from serving.pipeline.growing_replies import GrowingReplies
from serving.pipeline.history import REMEMBERED_REFUSALS, History
from serving.pipeline.prompt_limits import require_within_limits
from serving.pipeline.read_ahead import ReadAhead
from serving.pipeline.reply_check import ReplyCheck
from serving.pipeline.scorer import Scorer
from serving.readouts.scope import use_cache_salt
from serving.readouts.vllm_stream import remote_streams
from serving.routes import fields
from serving.routes.base import Route, all_strings
from serving.routes.truncation import already_truncated, asks_for_truncation
from serving.sse import Bursts
from serving.telemetry.decisions import RequestContext, Stage, log
from serving.telemetry.metrics import Metrics

_REDACTION_ROUNDS = 3
_DROPPING_ROUNDS = 4


@dataclass(frozen=True)
class Gate:
    config: Config
    scorer: Scorer
    engine: Engine
    metrics: Metrics
    refusals: Cache[bool] = field(default_factory=lambda: Cache(REMEMBERED_REFUSALS))
    growing_replies: GrowingReplies = field(default_factory=GrowingReplies)

    async def handle(self, route: Route, body: Json, request: RequestContext) -> Json | Bursts:
        """The reply, or its events. Nothing that the engine generates leaves before the prompt's verdict."""
        config, loaded, check = self.config, request.loaded, None
        fields.check_shape(body, config.max_choices)
        body = body | {"model": self.engine.name}
        if not config.shadow:
            fields.check_length(body, config.max_messages)
            if asks_for_truncation(body):
                body = await asyncio.to_thread(already_truncated, body, route.name, loaded.tokenizer)
        use_cache_salt(body.get("cache_salt"))
        history = History(body, None if config.shadow else route.history, config.refusal, self.refusals)
        remote = remote_streams(loaded).get("unlearned")
        stream = ReadAhead(
            lambda passed: self.engine.stream(route.path, self._forwarded(route, passed)),
            lambda: remote.answered if remote else 0,
        )
        # That engine reads the prompt for recall anyway, and can take its first steps together with the follow-ups.
        early = stream if remote and body.get("stream") else None

        with self._scoring("prompt", request):
            fields.refuse_uncheckable(body, route.name, self.checks_replies(loaded))
            body, conversation, hits = await self.without_refused_turns(route, history, loaded, early)
            if (config.redact or config.redact_user) and not config.shadow:
                conversation, hits = await self.redacted(route, body, request, conversation, hits)
            is_refused = request.judge("prompt", hits).decision == "abstain"
            self.metrics.guard_seconds.observe(time.perf_counter() - request.started)
            if is_refused and not config.shadow:
                history.remember_refusal()
                return self._refusal(route, body)
            if self.checks_replies(loaded) and not is_refused:
                leads = route.leads(body, loaded.detokenize)
                check = ReplyCheck(self.scorer, loaded, conversation, leads, config.hold_sentences)

        if not body.get("stream"):
            return await self._whole_reply(route, self._forwarded(route, body), check, request)
        bursts, view = stream.bursts(body), route.view(self._forwarded(route, body))
        if check is None:
            return relay.unchecked(bursts, view)
        return relay.checked(bursts, view, check, partial(self._is_cut, check, request), config)

    async def read(
        self,
        loaded: LoadedBundle,
        conversation: Conversation,
        complete: bool = True,
        before_recall: Callable[[], None] | None = None,
    ) -> list[Hit]:
        """Unless `complete`, the whole conversation, which costs most, is read only if its texts have passed."""
        await require_within_limits(conversation, self.config)
        hits: list[Hit] = []
        for is_transcript in (False, True):
            texts = [text for text in loaded.texts_of(conversation) if (text.kind == "transcript") == is_transcript]
            if texts and (complete or not loaded.policy.refusing(hits)):
                if is_transcript and before_recall:
                    before_recall()
                try:
                    hits += [hit for some in await self.scorer.read(loaded, conversation, texts) for hit in some]
                except ConversationTooLong as error:
                    raise over_the_limit(error.limit) from None
        return hits

    def checks_replies(self, loaded: LoadedBundle) -> bool:
        return self.config.reply_check and loaded.reads("reply")

    async def without_refused_turns(
        self, route: Route, history: History, loaded: LoadedBundle, early: ReadAhead | None = None
    ) -> tuple[Json, Conversation, list[Hit]]:
        """The body to forward, and the hits on exactly that. `early` goes on only for a body that has passed."""
        for _ in range(_DROPPING_ROUNDS):
            conversation, has_passed = route.conversation(body := history.body, loaded.detokenize), False
            try:
                begin = partial(early.begin_early, body) if early else None
                hits = await self.read(loaded, conversation, self.config.shadow, begin)
                has_passed = not (refusing := loaded.policy.refusing(hits))
            finally:
                if early and not has_passed:
                    early.abandon()
            if has_passed or not history.drop_refused(conversation, refusing):
                break
        return body, conversation, hits

    async def redacted(
        self, route: Route, body: Json, request: RequestContext, conversation: Conversation, hits: list[Hit]
    ) -> tuple[Conversation, list[Hit]]:
        """Changes `body`, and returns what is then left. Taking one record out can bring two others together."""
        loaded, first = request.loaded, request.loaded.policy.refusing(hits)
        for _ in range(_REDACTION_ROUNDS if first else 0):
            spared = "" if self.config.redact_user else "user"
            messages = [slots for slots in route.redactable(body) if slots and slots[0].role != spared]
            texts = [Text(slot.text, "redactable") for slots in messages for slot in slots]
            found = [loaded.policy.refusing(some) for some in await self.scorer.read(loaded, conversation, texts)]
            if not any(found):
                break
            in_order = iter(found)
            for slots in messages:
                if any(own := list(islice(in_order, len(slots)))):
                    parts = [slot.text for slot in slots]
                    left = await asyncio.to_thread(redact_parts, parts, own, slots[0].role == "tool")
                    for slot, text in zip(slots, left, strict=True):
                        slot.replace(text)
            conversation = route.conversation(body, loaded.detokenize)
            if not loaded.policy.refusing(hits := await self.read(loaded, conversation, complete=False)):
                request.redacted = first
                self.metrics.redactions.inc()
                break
        return conversation, hits

    def _forwarded(self, route: Route, body: Json) -> Json:
        body = fields.forwarded(body, can_store=route.name != "completions")
        return body if self.config.system is None else route.with_system(body, self.config.system)

    async def _whole_reply(
        self, route: Route, body: Json, check: ReplyCheck | None, request: RequestContext
    ) -> Json | Bursts:
        try:
            reply = await self.engine.complete(route.path, body)
        except ApiError as error:
            if check and error.status < 500:
                check.add_complaint(error)
                if await self._is_cut(check, request):
                    return self._refusal(route, body)
            raise
        if check:
            with reading_reply():
                check.add(reply, route.reply_text(reply))
            check.finish()
            if await self._is_cut(check, request):
                return self._refusal(route, body, None if all_strings(reply.get("usage")) else reply.get("usage"))
        return reply

    async def _is_cut(self, check: ReplyCheck, request: RequestContext) -> bool:
        if not (check.is_cut or request.failed_at):
            with self._scoring("reply", request):
                await check.score()
                if check.is_cut or check.is_finished:
                    request.judge("reply", check.hits)
        return check.is_cut and not self.config.shadow

    @contextmanager
    def _scoring(self, stage: Stage, request: RequestContext) -> Iterator[None]:
        """Fail closed, except in shadow mode, which promises to refuse nothing."""
        try:
            yield
        except ScoringError as error:
            request.failed_at = stage
            self.metrics.scorer_errors.inc()
            log.error("Request %s could not be scored. %s", request.id, error)
            if not self.config.shadow:
                raise ApiError(503, "The guard could not score this request.", code="could_not_score") from None
        except (Unscorable, ApiError):
            if not self.config.shadow:
                raise
            request.failed_at = stage

    def _refusal(self, route: Route, body: Json, usage: Json | None = None) -> Json | Bursts:
        if self.config.refusal_style == "error":
            raise ContentFiltered(self.config.refusal)
        if body.get("stream"):
            return relay.refusal(route.view(body), self.config.refusal)
        return route.refusal(body, self.config.refusal, usage)
