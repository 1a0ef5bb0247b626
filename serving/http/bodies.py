"""Reading a request's JSON within its limits. Each is checked before the work that it bounds."""

import asyncio
import json
from typing import Any, NoReturn

from starlette.requests import ClientDisconnect, Request

from serving.config import Config
from serving.errors import ApiError, Json, bad_request


async def read_json(request: Request, config: Config) -> Json:
    too_large = ApiError(413, f"The request is larger than the limit of {config.max_body_bytes} bytes.")
    if int(request.headers.get("content-length", 0)) > config.max_body_bytes:
        raise too_large
    data = bytearray()
    try:
        async with asyncio.timeout(config.body_timeout):
            async for chunk in request.stream():
                data += chunk
                if len(data) > config.max_body_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, "The request's body did not arrive in time.") from None
    return parse_json(data, config)


def parse_json(data: bytes | bytearray, config: Config) -> Json:
    too_deep = bad_request(f"The request is nested more than {config.max_nesting} levels deep.")
    try:
        text = data.decode(json.detect_encoding(data), "surrogatepass")
        if _has_more_values(text, config.max_json_values):
            raise ApiError(413, f"The request holds more than the limit of {config.max_json_values} JSON values.")
        body = json.loads(text, parse_constant=_not_json, parse_float=_finite)
    except ValueError:
        raise bad_request("The request's body is not valid JSON.") from None
    except RecursionError:
        raise too_deep from None
    if not isinstance(body, dict):
        raise bad_request("The request's body must be a JSON object.")
    if _is_deeper(body, config.max_nesting):
        raise too_deep
    return body


def _has_more_values(text: str, limit: int) -> bool:
    """Counted without parsing: `{},` takes three bytes to send and 70 to hold, and the parser cannot be interrupted."""
    if len(text) <= limit:
        return False
    unescaped = text.replace("\\\\", "").replace('\\"', "")
    if unescaped.count('"') > 4 * limit:  # a key and a string for each value
        return True
    outside_strings = "".join(unescaped.split('"')[::2])
    return sum(map(outside_strings.count, ",[{")) > limit


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


def _finite(digits: str) -> float:
    number = float(digits)
    return number if abs(number) != float("inf") else _not_json(digits)


def _is_deeper(body: Json, limit: int) -> bool:
    level: list[Any] = [body]
    for _ in range(limit):
        inner = (value for outer in level for value in (outer.values() if type(outer) is dict else outer))
        if not (level := [value for value in inner if type(value) in (dict, list)]):
            return False
    return True
