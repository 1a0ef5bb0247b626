"""Errors in OpenAI's form. Their messages never quote a request."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

Json = dict[str, Any]


class ApiError(Exception):
    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.param, self.code = status, message, param, code
        self.retry_after = "1" if status in (429, 503) else None

    @property
    def body(self) -> Json:
        callers_fault = "rate_limit_error" if self.status == 429 else "invalid_request_error"
        kind = "server_error" if self.status >= 500 else callers_fault
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}

    @property
    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"WWW-Authenticate": "Bearer"}
        return {"Retry-After": self.retry_after} if self.retry_after else {}


class EngineError(ApiError):
    """The engine failed. `kind` is the label under which that is counted."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__({"timeout": 504, "weights": 503}.get(kind, 502), message, code=f"upstream_{kind}")
        self.kind = kind


class ContentFiltered(ApiError):
    """An abstention in the form that Azure OpenAI gives it."""

    def __init__(self, message: str) -> None:
        super().__init__(400, message, "prompt", "content_filter")

    @property
    def body(self) -> Json:
        inner = {"code": "ResponsibleAIPolicyViolation", "content_filter_result": {}}
        return {"error": super().body["error"] | {"status": 400, "innererror": inner}}


def over_the_limit(limit: str, param: str | None = None) -> ApiError:
    return ApiError(400, f"The prompt is over the guard's limit of {limit}.", param, "context_length_exceeded")


def bad_request(message: str, param: str | None = None) -> ApiError:
    return ApiError(400, message, param)


def malformed_reply() -> EngineError:
    return EngineError("broken", "The model server sent a reply that cannot be checked.")


@contextmanager
def reading_reply() -> Iterator[None]:
    """A reply of an unexpected shape is the engine's fault, and none of it is delivered."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        raise malformed_reply() from None
