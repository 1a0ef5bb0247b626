"""Guard a language model that was told to forget something. Only the names in `__all__` are offered to programs."""

from unlearn_guard import shadowing  # noqa: F401  (it must run before the internal packages are imported)

# isort: split
from guard.policy.verdict import ScoringError, Verdict
from probes.errors import UserError
from unlearn_guard.api import Guard, audit_arrays

__all__ = ["Guard", "ScoringError", "UserError", "Verdict", "audit_arrays"]
