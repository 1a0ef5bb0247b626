"""After a restore from a backup: putting back what a running server knows and the register has lost."""

from collections.abc import Mapping
from dataclasses import dataclass

from guard.register.request import ErasureRequest
from guard.register.store import Register, StoredRequest

_NAMED = 50


@dataclass(frozen=True)
class Recovery:
    put_back: list[str]  # requests, changes and withdrawals that the backup lacked
    revived: list[str]  # withdrawn after the backup, which has their data

    def __str__(self) -> str:
        said = "The register was restored from a backup."
        if self.put_back:
            said += f" This server put back the later changes to {_some(self.put_back)}."
        if self.revived:
            said += f" Withdrawn since the backup, and now guarded again: {_some(self.revived)}. Withdraw them again."
        return said


def recover(register: Register, known: Mapping[str, StoredRequest]) -> Recovery:
    """It deletes nothing, since the restore may have been made to undo a wrong withdrawal."""
    restored = register.latest()
    lost = {id: one for id, one in known.items() if id not in restored or restored[id].updated < one.updated}
    active = {id: one.request for id, one in lost.items() if one.request}
    withdrawn = [id for id in lost if id not in active and id not in restored]

    def joined(id: str, stored: StoredRequest | None) -> ErasureRequest:
        return active[id].added_to(stored.request if stored else None).with_exceptions_of(active[id])

    register.put_all(list(active), joined, "recovery", known=lost)
    register.put_all(withdrawn, None, "recovery", known=lost)
    revived = [id for id in lost if id not in active and id in restored and restored[id].request]
    return Recovery([*active, *withdrawn], revived)


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:_NAMED]) + f" and {len(ids) - _NAMED:,} more" * (len(ids) > _NAMED)
