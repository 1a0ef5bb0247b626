"""The register's errors as statuses."""

from collections.abc import AsyncIterator

from guard.register.errors import RegisterFull, RegisterUnavailable, RequestConflict, UnknownRequest
from probes.errors import UserError
from serving.errors import ApiError

_STATUSES = {
    RegisterFull: (507, "register_full"),
    RegisterUnavailable: (503, "register_unavailable"),
    UnknownRequest: (404, "request_not_found"),
    RequestConflict: (409, "request_conflict"),
}


async def as_api_errors() -> AsyncIterator[None]:
    """A dependency. Whatever else is a `UserError` lies in what was sent."""
    try:
        yield
    except UserError as error:
        status, code = next((one for kind, one in _STATUSES.items() if isinstance(error, kind)), (400, None))
        raise ApiError(status, str(error), code=code) from None
