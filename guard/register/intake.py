"""What a new request may hold. Stored ones are not checked again, so that every register still opens."""

from guard.register.request import ErasureRequest
from guard.subjects.guardable import PARTS, fault_of, fault_of_name
from probes.errors import UserError


def guardable(request: ErasureRequest) -> ErasureRequest:
    """Raises `UserError` for an identifier that would be stored and never found."""
    if faults := without_unguardable(request)[1]:
        raise UserError(f"It cannot be guarded: {faults[0]}.")
    return request


def without_unguardable(request: ErasureRequest) -> tuple[ErasureRequest, list[str]]:
    """And why each was left out. One odd cell must not keep a whole list out, but a damaged name loses its person."""
    if fault := fault_of_name(request.name):
        raise UserError(f"The name {fault}.")
    found = {(part, one): fault for part in PARTS for one in getattr(request, part) if (fault := fault_of(part, one))}
    if not found:
        return request, []
    faults = [f"one of `{part}` {fault}" for (part, _), fault in found.items()]
    kept = request.model_copy(
        update={part: tuple(one for one in getattr(request, part) if (part, one) not in found) for part in PARTS}
    )
    if not (kept.identifiers or kept.fields or kept.records):
        raise UserError(f"It cannot be guarded: {faults[0]}.")
    return kept, faults
