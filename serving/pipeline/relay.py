"""Passing a stream of events on to the caller, and ending it properly whatever happens."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing

from serving.config import Config
from serving.errors import ApiError, ContentFiltered, EngineError, Json, reading_reply
from serving.pipeline.reply_check import ReplyCheck
from serving.routes.base import StreamView
from serving.sse import Bursts


class StreamFailed(Exception):
    """An error after events have been sent, with the event that tells the caller."""

    def __init__(self, error: ApiError, event: Json) -> None:
        self.error, self.event = error, event


async def refusal(view: StreamView, sentence: str) -> Bursts:
    yield _noted(view.refusal(sentence), view)


def unchecked(bursts: Bursts, view: StreamView) -> Bursts:
    async def relayed() -> Bursts:
        async with aclosing(bursts):
            async for burst in bursts:
                with reading_reply():
                    for event in burst:
                        view.read(event)
                yield burst
        _require_complete(view)

    return _followed(relayed(), view)


def checked(
    bursts: Bursts, view: StreamView, check: ReplyCheck, is_cut: Callable[[], Awaitable[bool]], config: Config
) -> Bursts:
    async def relayed() -> Bursts:
        has_begun = was_cut = False
        async with aclosing(bursts):
            while not (was_cut or check.is_finished):
                try:
                    burst = await anext(bursts, list[Json]())
                except ApiError as error:
                    if has_begun or error.status >= 500:
                        raise
                    await _raise_unless_cut(error, check, is_cut, config)
                    was_cut = True
                    break
                with reading_reply():
                    for event in burst:
                        check.add(event, view.read(event))
                if not (has_begun := bool(burst)):
                    _require_complete(view)
                    check.finish()
                if config.shadow:
                    yield burst
                was_cut = await is_cut()
                if not config.shadow:
                    yield list(check.released(view))
        if was_cut:
            yield view.refusal(config.refusal)

    return _followed(relayed(), view)


async def _raise_unless_cut(
    complaint: ApiError, check: ReplyCheck, is_cut: Callable[[], Awaitable[bool]], config: Config
) -> None:
    """The engine's complaint about the request is passed on in its own words, so it has to be checked."""
    check.add_complaint(complaint)
    if not await is_cut():
        raise complaint
    if config.refusal_style == "error":
        raise ContentFiltered(config.refusal)


async def _followed(bursts: Bursts, view: StreamView) -> Bursts:
    try:
        async with aclosing(bursts):
            async for burst in bursts:
                yield _noted(burst, view)
    except ApiError as error:
        raise StreamFailed(error, view.failure(error.body)) from None


def _noted(burst: list[Json], view: StreamView) -> list[Json]:
    with reading_reply():
        for event in burst:
            view.sent(event)
    return burst


def _require_complete(view: StreamView) -> None:
    if not view.is_complete:
        raise EngineError("broken", "The model server's stream ended before the reply did.")
