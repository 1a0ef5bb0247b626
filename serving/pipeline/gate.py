"""The request path, once for every route and engine: extract, score, decide, forward, check the reply."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from guard.bundle.loaded import LoadedBundle
from guard.policy.redaction import redact
from guard.policy.verdict import ScoringError
from guard.readers import WordReader
from guard.readings import Reading
from guard.text.extraction import Unscorable
from serving.config import Config
from serving.engines.base import Engine, Events
from serving.errors import ApiError, ContentFiltered, Json, reading_reply
from serving.pipeline import relay
from serving.pipeline.prompt_limits import require_within_limits
from serving.pipeline.reply_check import ReplyCheck
from serving.pipeline.scorer import Scorer
from serving.routes import fields
from serving.routes.base import EventText, Route
from serving.telemetry.decisions import Account, Stage, log
from serving.telemetry.metrics import Metrics

_REDACTION_ROUNDS = 3


@dataclass(frozen=True)
class Gate:
    config: Config
    scorer: Scorer
    engine: Engine
    metrics: Metrics

    async def handle(self, route: Route, body: Json, account: Account) -> Json | Events:
        """The reply, or its events. A refused prompt never reaches the engine."""
        fields.check_shape(body, self.config.max_choices)
        body = body | {"model": self.engine.name}
        if not self.config.shadow:
            fields.check_length(body, self.config.max_messages)
            body = route.without_refused_turns(body, self.config.refusal)
        if not await self._passes(route, body, account):
            return self._refusal(route, body)
        check = self._reply_check(route, body, account)
        body = fields.forwarded(body, can_store=route.name != "completions")
        if self.config.system is not None:
            body = route.with_system(body, self.config.system)
        if body.get("stream"):
            events, view = self.engine.stream(route.path, body), route.view(body)
            if check is None:
                return relay.unchecked(events, view)
            return relay.checked(events, view, check, partial(self._is_cut, check, account), self.config)
        return await self._whole_reply(route, body, check, account)

    async def read(self, loaded: LoadedBundle, texts: Sequence[str]) -> list[Reading]:
        await require_within_limits(texts, self.config)
        return await self.scorer.read(loaded, texts)

    async def _passes(self, route: Route, body: Json, account: Account) -> bool:
        with self._scoring("prompt", account):
            fields.refuse_uncheckable(body, route.name, self.checks_replies(account.loaded))
            for attempt in range(1 + _REDACTION_ROUNDS):
                readings = await self.read(account.loaded, route.texts(body, account.loaded.detokenize))
                is_harmless = account.judge("prompt", readings).decision == "answer"
                if is_harmless or attempt == _REDACTION_ROUNDS or not await self._redacted(route, body, account):
                    break
                account.withdraw("prompt")
            self.metrics.redactions.inc(is_harmless and attempt > 0)
            self.metrics.guard_seconds.observe(time.perf_counter() - account.started)
            return is_harmless or self.config.shadow
        return True  # in shadow mode, even what could not be scored

    async def _redacted(self, route: Route, body: Json, account: Account) -> bool:
        slots = list(route.redactable(body)) if self.config.redact and not self.config.shadow else []
        texts = [container[key] for container, key in slots]
        for (container, key), reading in zip(slots, await self.read(account.loaded, texts), strict=True):
            container[key] = redact(container[key], reading, account.loaded.rule)
        return texts != [container[key] for container, key in slots]

    async def _whole_reply(self, route: Route, body: Json, check: ReplyCheck | None, account: Account) -> Json | Events:
        try:
            reply = await self.engine.complete(route.path, body)
        except ApiError as error:
            # A complaint is passed on in the engine's words, and one about a tool call can quote what was generated.
            if check and error.status < 500:
                check.add({}, EventText(wholes=[f"{error.message}\n{error.param or ''}"]))
                check.finish()
                if await self._is_cut(check, account):
                    return self._refusal(route, body)
            raise
        if check:
            with reading_reply():
                check.add(reply, route.reply_text(reply))
            check.finish()
            if await self._is_cut(check, account):
                return self._refusal(route, body, reply.get("usage"))
        return reply

    def checks_replies(self, loaded: LoadedBundle) -> bool:
        # The paper's decoders know only prompts.
        return self.config.reply_check and isinstance(loaded.reader, WordReader)

    def _reply_check(self, route: Route, body: Json, account: Account) -> ReplyCheck | None:
        if self.checks_replies(account.loaded) and account.outcome == ("answer", "prompt"):
            leads = route.leads(body, account.loaded.detokenize)
            return ReplyCheck(self.scorer, account.loaded, leads, self.config.hold_sentences)
        return None

    async def _is_cut(self, check: ReplyCheck, account: Account) -> bool:
        if not (check.is_cut or account.failed_at):
            with self._scoring("reply", account):
                await check.score()
                if check.is_cut or check.is_finished:
                    account.judge("reply", check.readings)
        return check.is_cut and not self.config.shadow

    @contextmanager
    def _scoring(self, stage: Stage, account: Account) -> Iterator[None]:
        """Fail closed, except in shadow mode, which promises to refuse nothing."""
        try:
            yield
        except ScoringError as error:
            account.failed_at = stage
            self.metrics.scorer_errors.inc()
            log.error("Request %s could not be scored. %s", account.id, error)
            if not self.config.shadow:
                raise ApiError(503, "The guard could not score this request.", code="could_not_score") from None
        except (Unscorable, ApiError):
            if not self.config.shadow:
                raise
            account.failed_at = stage

    def _refusal(self, route: Route, body: Json, usage: Json | None = None) -> Json | Events:
        if self.config.refuse_with_error:
            raise ContentFiltered(self.config.refusal)
        if body.get("stream"):
            return relay.refusal(route.view(body), self.config.refusal)
        return route.refusal(body, self.config.refusal, usage)
