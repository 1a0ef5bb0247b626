"""Passing a stream of events on to the caller, and ending it properly whatever happens."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from serving.config import Config
from serving.engines.base import Events
from serving.errors import ApiError, ContentFiltered, EngineError, Json, reading_reply
from serving.pipeline.reply_check import ReplyCheck
from serving.routes.base import StreamView

_READ_AHEAD_EVENTS = 256


class StreamFailed(Exception):
    """An error after events have been sent, with the event that tells the caller."""

    def __init__(self, error: ApiError, event: Json) -> None:
        self.error, self.event = error, event


async def refusal(view: StreamView, sentence: str) -> Events:
    for event in view.refusal(sentence):
        view.sent(event)
        yield event


def unchecked(events: Events, view: StreamView) -> Events:
    async def relayed() -> Events:
        async with aclosing(events):
            async for event in events:
                with reading_reply():
                    view.read(event)
                yield event
        _require_complete(view)

    return _followed(relayed(), view)


def checked(
    events: Events, view: StreamView, check: ReplyCheck, is_cut: Callable[[], Awaitable[bool]], config: Config
) -> Events:
    async def relayed() -> Events:
        async with aclosing(_in_bursts(events)) as bursts:
            async for burst in bursts:
                if isinstance(burst, ApiError):
                    await _raise_unless_cut(burst, check, is_cut, config)
                    break
                with reading_reply():
                    for event in burst:
                        check.add(event, view.read(event))
                if not burst:
                    _require_complete(view)
                    check.finish()
                for event in burst if config.shadow else ():
                    yield event
                was_cut = await is_cut()
                for event in () if config.shadow else check.released():
                    yield event
                if was_cut:
                    break
            else:
                return
        for event in check.released_parts(view):
            yield event
        for event in view.refusal(config.refusal):
            yield event

    return _followed(relayed(), view)


async def _raise_unless_cut(
    complaint: ApiError, check: ReplyCheck, is_cut: Callable[[], Awaitable[bool]], config: Config
) -> None:
    check.add_complaint(complaint)
    if not await is_cut():
        raise complaint
    if config.refusal_style == "error":
        raise ContentFiltered(config.refusal)


async def _followed(events: Events, view: StreamView) -> Events:
    try:
        async with aclosing(events):
            async for event in events:
                with reading_reply():
                    view.sent(event)
                yield event
    except ApiError as error:
        raise StreamFailed(error, view.failure(error.body)) from None


def _require_complete(view: StreamView) -> None:
    if not view.is_complete:
        raise EngineError("broken", "The model server's stream ended before the reply did.")


async def _in_bursts(events: Events) -> AsyncGenerator[list[Json] | ApiError, None]:
    """Whatever has arrived since the last burst, and an empty burst at the end. A slow check then only batches more.

    The engine's complaint about the request, which comes before any event, is yielded too: it has to be checked.
    """
    arrived: asyncio.Queue[Json | Exception | None] = asyncio.Queue(_READ_AHEAD_EVENTS)

    async def pump() -> None:
        try:
            async with aclosing(events):
                async for event in events:
                    await arrived.put(event)
        except Exception as error:
            await arrived.put(error)
        else:
            await arrived.put(None)

    pumping, has_begun = asyncio.create_task(pump()), False
    try:
        while True:
            items = [await arrived.get(), *(arrived.get_nowait() for _ in range(arrived.qsize()))]
            if burst := [item for item in items if isinstance(item, dict)]:
                has_begun = True
                yield burst
            if isinstance(items[-1], ApiError) and items[-1].status < 500 and not has_begun:
                yield items[-1]
            if isinstance(items[-1], Exception):
                raise items[-1]
            if items[-1] is None:
                yield []
                return
    finally:
        pumping.cancel()
        await asyncio.wait([pumping])
