"""Where a register is. Free of heavy imports, so that a bundle without one pays nothing."""

import os
from dataclasses import dataclass
from pathlib import Path

from probes.errors import UserError

SUFFIX = ".register"
_POSTGRESQL = ("postgresql", "postgres", "postgresql+psycopg")


@dataclass(frozen=True, repr=False)
class RegisterLocation:
    address: str  # a SQLite file's path, or a PostgreSQL URL, which can hold a password
    key_file: Path | None = None  # without it, the key lies beside the SQLite file
    is_default: bool = False

    def __post_init__(self) -> None:
        if self.path is None and self.address.partition("://")[0] not in _POSTGRESQL:
            raise UserError("--register is a file's path, or a URL that starts with postgresql://.")
        if self.path is None and self.key_file is None:
            raise UserError(
                "A PostgreSQL register needs --register-key-file, the same for every replica. "
                "`openssl rand -hex 32 > register.key` makes one."
            )

    @classmethod
    def of(
        cls, bundle: str | Path, register: str | Path | None = None, key_file: Path | None = None
    ) -> "RegisterLocation":
        """The register that was named, or else the bundle's default."""
        return cls(str(register or default_register(bundle)), key_file, is_default=not register)

    @property
    def path(self) -> Path | None:
        return None if "://" in self.address else Path(self.address)

    @property
    def key_path(self) -> Path:
        return self.key_file or Path(f"{self.address}.key")

    def __repr__(self) -> str:
        """For messages, and so without a user, a password or a query."""
        return (
            self.address
            if self.path
            else "postgresql://" + self.address.split("://", 1)[1].rpartition("@")[2].split("?")[0]
        )


def default_register(bundle: str | Path) -> Path:
    """guard.bundle has guard.register. A link is not followed, so pointing it at another bundle loses nobody."""
    folder = Path(os.path.abspath(bundle))  # noqa: PTH100
    return folder.parent / (folder.name.removesuffix(".bundle") + SUFFIX)


def registers_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob(f"*{SUFFIX}") if path.is_file())
