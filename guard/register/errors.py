"""What can go wrong with a register."""

from guard.register.request_ids import is_valid_id
from probes.errors import UserError


class RegisterUnavailable(UserError):
    """The database or its key failed. The same call may work later."""


class RegisterFull(RegisterUnavailable):
    """Its disk is full."""


class RegisterMissing(RegisterUnavailable):
    """There are signs of a register, and it is not where it should be."""

    def __init__(self, sign: str) -> None:
        super().__init__(
            f"{sign} Restore the register, or name it with --register. "
            "`unlearn-guard requests init` starts an empty one, without the earlier requests."
        )


class UnknownRequest(UserError):
    def __init__(self, request_id: str) -> None:
        super().__init__(f"There is no request {request_id if is_valid_id(request_id) else 'with that id'}.")


class RequestConflict(UserError):
    """The change does not fit what is stored."""
