"""An OpenAI-compatible server that is already running."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from guard.bundle.store import Bundle
from probes.errors import UserError
from serving.engines.base import DEFAULT_NAME
from serving.engines.pacing import Pacer
from serving.engines.tidying import tidied
from serving.engines.weights import has_the_weights
from serving.errors import ApiError, EngineError, Json, malformed_reply, reading_reply
from serving.sse import MAX_EVENT_BYTES, EventParser, Events
from serving.telemetry.decisions import log

_CONNECT_SECONDS = 5.0
_CARD_FIELDS = ("root", "parent", "owned_by")
_CALLERS_FAULT = (400, 413, 422, 429)
_RETRY_AFTER = re.compile(r"[0-9.]{1,10}|\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT", re.ASCII)


class Upstream:
    option = "--upstream"

    def __init__(self, url: str, timeout: float, key: str | None = None, model: str | None = None) -> None:
        self.url, self.key = url, key
        self._url, self._headers = _checked_url(url, self.option), {"content-type": "application/json"}
        if key and self._url.user is None:  # credentials in the URL take the key's place
            self._headers["authorization"] = f"Bearer {key}"
        self._session: aiohttp.ClientSession | None = None  # made on first use, since it needs a running loop
        self._timeout, self._wanted, self._name = timeout, model, model or DEFAULT_NAME
        self._cards: list[Any] | None = None  # the models as last checked; None until they are
        self._warned_of: tuple[list[Json], str] | None = None
        self._checking, self._changes = asyncio.Lock(), 0
        self._bundle: Bundle
        self.context_length: int | None = None

    @property
    def name(self) -> str:
        return self._name

    @property
    def revision(self) -> int | None:
        """Rises whenever other weights may have come to stand behind the name. None until it is checked again."""
        return None if self._cards is None else self._changes

    @property
    def model_names(self) -> list[str]:
        return [card["id"] for card in self._cards or ()]

    @property
    def is_vllm(self) -> bool:
        return any(card["id"] == self._name and card["owned_by"] == "vllm" for card in self._cards or ())

    def for_another_process(self) -> Callable[[], "Upstream"]:
        return partial(Upstream, self.url, self._timeout, self.key, self._wanted)

    @contextmanager
    def trying_another_bundle(self) -> Iterator[None]:
        """If the block fails, the upstream is again held to the bundle that stays in use."""
        before = self._bundle
        try:
            yield
        except BaseException:
            self._bundle, self._cards = before, None
            raise

    async def start(self, bundle: Bundle) -> None:
        await self.accept(bundle)

    async def accept(self, bundle: Bundle) -> None:
        try:
            await self.check(bundle)
        except ApiError as error:
            self._bundle, self._cards = bundle, None
            log.warning("%s Its weights will be checked when it answers.", error.message)

    async def check(self, bundle: Bundle) -> None:
        """As `accept`, but an upstream that does not answer raises `ApiError`."""
        await self._check(bundle, force=True)

    async def is_ready(self) -> bool:
        try:
            await self._check(self._bundle)
        except (ApiError, UserError):
            self._cards = None
        return self._cards is not None

    async def complete(self, path: str, body: Json) -> Json:
        async with self._post(path, body) as response, self._patience():
            return _parsed(await _read(response))

    async def stream(self, path: str, body: Json) -> Events:
        parser, pacer = EventParser(), Pacer()
        async with self._post(path, body) as response:
            while True:
                # Comments and pings do not count as progress, or a stuck server could hold a request for ever.
                async with self._patience():
                    while not (events := parser.feed(chunk := await response.content.readany())):
                        if not chunk:
                            return
                for data in events:
                    if data.strip() == b"[DONE]":
                        return
                    yield _parsed(data)
                await pacer.pause(len(events), response.connection.transport if response.connection else None)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _send(self, method: str, path: str, data: bytes | None = None) -> aiohttp.ClientResponse:
        self._session = self._session or aiohttp.ClientSession(
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            # Servers close idle connections after five seconds; reusing one at that moment would fail a request.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        return await self._session.request(method, self._url / path.lstrip("/"), data=data, allow_redirects=False)

    @asynccontextmanager
    async def _post(self, path: str, body: Json) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._cards is None:
            try:
                await self._check(self._bundle)
            except UserError as mismatch:
                log.error("%s", mismatch)
                raise EngineError("weights", "The model server does not serve the guarded model.") from None
        async with self._patience():
            response = await self._send("POST", path, json.dumps(body | {"model": self._name}).encode())
        try:
            if response.status != 200:
                async with self._patience():
                    error = _status_error(response.status, await _read(response))
                if _RETRY_AFTER.fullmatch(wait := response.headers.get("retry-after", "")):
                    error.retry_after = wait
                raise error
            yield response
        finally:
            response.close()  # a connection whose reply was read to its end is already back in the pool

    @asynccontextmanager
    async def _patience(self, seconds: float | None = None) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds or self._timeout):
                yield
        except (aiohttp.ClientError, HttpProcessingError) as error:
            self._cards = None  # it may come back with other weights
            if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                raise EngineError("unreachable", "The model server cannot be reached.") from None
            raise EngineError("broken", "The connection to the model server broke.") from None
        except TimeoutError:
            raise EngineError("timeout", "The model server did not answer in time.") from None

    async def _check(self, bundle: Bundle, force: bool = False) -> None:
        async with self._patience(min(self._timeout, _CONNECT_SECONDS)), await self._send("GET", "/models") as response:
            data = await _read(response)
        if response.status in (401, 403):
            raise UserError(f"The upstream refuses our key. Give the right one with {self.option}-key.")
        if response.status not in (200, 404, 405):
            raise _status_error(503, b"")
        with reading_reply():
            listed = _parsed(data)["data"] if response.status == 200 else []
            cards = [{"id": str(card["id"])} | {name: card.get(name) for name in _CARD_FIELDS} for card in listed]
        async with self._checking:
            if force or cards != self._cards:
                name = await asyncio.to_thread(self._choose, cards, bundle)
                self._changes += (name, cards) != (self._name, self._cards)
                self._name = name
            self._bundle, self._cards = bundle, cards
            self.context_length = _context_length(listed, self._name)

    def _choose(self, cards: list[Json], bundle: Bundle) -> str:
        offered = [card for card in cards if self._wanted in (None, card["id"])]
        findings = {card["id"]: has_the_weights(card, cards, bundle) for card in offered}
        if matching := [name for name, finding in findings.items() if finding]:
            log.info("The upstream's model %s was loaded from what the bundle was fitted on.", matching[0])
            return str(matching[0])
        unknown = [name for name, finding in findings.items() if finding is None]
        if offered and not unknown:
            raise UserError(f"The upstream serves other weights than the bundle was fitted on: {', '.join(findings)}.")
        if cards and len(unknown) != 1:
            names = ", ".join(card["id"] for card in cards)
            raise UserError(f"Name the unlearned model with --upstream-model. The upstream serves: {names}.")
        if self._warned_of != (doubt := (cards, bundle.contents_hash)):  # not again after each broken connection
            self._warned_of = doubt
            log.warning("Cannot tell whether the upstream serves the weights that the bundle was fitted on. Check it.")
        return str(unknown[0]) if unknown else self._name


def _context_length(cards: list[Json], name: str) -> int | None:
    """vLLM gives an adapter's only on the card of its base model."""
    lengths = {str(card["id"]): card.get("max_model_len") for card in cards}
    parent = next((str(card.get("parent")) for card in cards if card["id"] == name), "")
    length = lengths.get(name) or lengths.get(parent)
    return length if type(length) is int else None


def _checked_url(url: str, option: str) -> URL:
    try:
        parsed = URL(url)
    except ValueError:
        parsed = URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or not parsed.path.rstrip("/").endswith("/v1"):
        raise UserError(f"{option} takes a base URL that ends in /v1, such as http://127.0.0.1:8001/v1.")
    return parsed


async def _read(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > MAX_EVENT_BYTES:
            raise malformed_reply()
    return bytes(data)


def _parsed(data: bytes) -> Json:
    with reading_reply():
        value = json.loads(data)
        if value.get("error") or value.get("type") in ("error", "response.failed") or value.get("status") == "failed":
            raise EngineError("status", "The model server failed while generating.")
        return dict(tidied(value))


def _status_error(status: int, data: bytes) -> ApiError:
    """Only a complaint about the request is passed on: it comes before any generation, and the caller can act on it."""
    if status not in _CALLERS_FAULT:
        return EngineError("timeout" if status == 504 else "status", f"The model server answered with status {status}.")
    try:
        detail = json.loads(data)
        detail = detail.get("error", detail)
        detail = {"message": detail} if isinstance(detail, str) else detail
        message, param, code = detail["message"], detail.get("param"), detail.get("code")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        message, param, code = "The model server rejected the request.", None, None
    # vLLM's code is a number, and OpenAI's description wants text.
    code = str(code)[:100] if type(code) in (str, int) else None
    param = param if isinstance(param, str) else None
    return ApiError(400 if status == 422 else status, str(message)[:1000], param, code)
