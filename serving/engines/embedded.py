"""The unlearned model in this process, through transformers."""

from collections import Counter, defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from guard.bundle.models import shared_model
from guard.bundle.store import Bundle
from probes.models import architectures
from probes.models.checkpoints import load_tokenizer
from probes.models.fingerprints import fingerprint
from probes.models.generation import end_tokens
from probes.models.options import ModelOptions
from probes.models.sources import Source
from serving.engines import replies
from serving.engines.base import DEFAULT_NAME
from serving.engines.generation import Generation, Step
from serving.engines.plans import Plan, plan
from serving.engines.reply_tags import TagParser
from serving.engines.scheduler import KnownPrefix, Scheduler
from serving.engines.weights import require_fitted_on
from serving.errors import ApiError, Json, bad_request
from serving.routes.choices import envelope, wants_usage
from serving.routes.response_events import ResponseBuilder, response_usage
from serving.sse import Events
from serving.threads import Worker


class Embedded:
    def __init__(self, source: Source, options: ModelOptions, name: str = DEFAULT_NAME) -> None:
        self.name, self._fingerprint = name, fingerprint(source)
        self._model, self._tokenizer = shared_model(source, options), load_tokenizer(source, options)
        self._worker, self._ends = Worker(), end_tokens(self._model, self._tokenizer)
        self._scheduler = Scheduler(self._model, self._worker)
        self.context_length = architectures.context_length(self._model.config)

    async def start(self, bundle: Bundle) -> None:
        await self.accept(bundle)

    async def accept(self, bundle: Bundle) -> None:
        require_fitted_on(bundle, self._fingerprint)

    def share_prefixes(self, model: Any, known_prefix: KnownPrefix) -> None:
        """Recall has just read each prompt with `model`. If that is ours, the prompt need not be read again."""
        if model is self._model:
            self._scheduler.known_prefix = known_prefix

    async def is_ready(self) -> bool:
        return True

    async def close(self) -> None:
        self._worker.stop(wait_seconds=10)

    async def complete(self, path: str, body: Json) -> Json:
        if path == "/responses":
            return dict([event async for event in self.stream(path, body)][-1]["response"])
        work, steps = await self._plan(path, body), defaultdict(list)
        async with aclosing(self._steps(work)) as generated:
            async for index, step in generated:
                steps[index].append(step)
        choices = [
            _choice(path, work, index, some, TagParser(work.tags), is_whole=True) for index, some in steps.items()
        ]
        usage = replies.usage(sum(map(len, work.prompts)), sum(map(len, steps.values())))
        kind = "text_completion" if path == "/completions" else "chat.completion"
        return envelope(kind, self.name) | {"choices": choices, "usage": usage}

    async def stream(self, path: str, body: Json) -> Events:
        work = await self._plan(path, body)
        events = self._response_events(work, body) if path == "/responses" else self._chunks(path, work, body)
        async with aclosing(events):
            async for event in events:
                yield event

    async def _chunks(self, path: str, work: Plan, body: Json) -> Events:
        head = envelope("text_completion" if path == "/completions" else "chat.completion.chunk", self.name)
        count, written = 0, Counter[int]()
        parsers = defaultdict[int, TagParser](lambda: TagParser(work.tags))
        async with aclosing(self._steps(work)) as generated:
            async for index, step in generated:
                yield head | {
                    "choices": [_choice(path, work, index, [step], parsers[index], False, written.get(index))]
                }
                written[index] += len(step.token.text)
                count += 1
        if wants_usage(body):
            yield head | {"choices": [], "usage": replies.usage(sum(map(len, work.prompts)), count)}

    async def _response_events(self, work: Plan, body: Json) -> Events:
        builder, count = ResponseBuilder(body), 0
        builder.response |= {name: body[name] for name in builder.ECHOED if body.get(name) is not None}
        for event in builder.begin() + builder.begin_message("output_text"):
            yield event
        async with aclosing(self._steps(work)) as generated:
            async for _, step in generated:
                count += 1
                for event in builder.add(step.text) if step.text else []:
                    yield event
        reason = "max_output_tokens" if step.finish_reason == "length" else None
        for event in builder.end(response_usage(len(work.prompts[0]), count), reason):
            yield event

    async def _plan(self, path: str, body: Json) -> Plan:
        work = await self._worker.run(lambda: plan(path, body, self._tokenizer))
        context = self.context_length
        if (needed := max(map(len, work.prompts)) + (work.sampling.max_tokens or 1)) > context:
            message = f"The prompt and its reply need {needed} tokens, and the model's context holds {context}."
            raise ApiError(400, message, code="context_length_exceeded")
        if any(int(token) >= len(self._tokenizer) for token in work.sampling.logit_bias):
            raise bad_request("A token id is outside the model's vocabulary.", "logit_bias")
        return work

    async def _steps(self, work: Plan) -> AsyncGenerator[tuple[int, Step], None]:
        sampling = work.sampling
        for index, prompt in enumerate(prompt for prompt in work.prompts for _ in range(sampling.n)):
            limit = sampling.max_tokens or self.context_length - len(prompt)
            generation = Generation(self._tokenizer, self._ends, prompt, sampling, limit, index % sampling.n)
            async with aclosing(self._scheduler.steps(generation)) as steps:
                async for step in steps:
                    yield index, step


def _choice(
    path: str, work: Plan, index: int, steps: list[Step], parser: TagParser, is_whole: bool, written: int | None = None
) -> Json:
    """`written` is how much of the choice earlier chunks have carried, and None for its first."""
    if path == "/completions":
        echo = work.echoes[index // work.sampling.n] if work.echoes and written is None else ""
        return replies.completion_choice(index, steps, work.sampling.logprobs, echo, written or 0)
    opening: Json = {"role": "assistant", "refusal": None} if written is None else {}
    return replies.chat_choice(
        index, steps, work.sampling.logprobs, "message" if is_whole else "delta", opening, parser
    )
