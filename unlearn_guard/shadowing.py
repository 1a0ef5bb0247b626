"""A clear error when a user's own `guard.py`, `probes.py` or `serving.py` hides one of our packages."""

import importlib.util
from pathlib import Path


def check_internal_packages() -> None:
    home = Path(__file__).resolve().parent.parent
    for name in ("probes", "guard", "serving"):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != home / name:
            raise ImportError(f"{spec.origin} hides unlearn-guard's own package `{name}`. Rename it.")


check_internal_packages()
