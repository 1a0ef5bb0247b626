"""Where a register is. Free of heavy imports, so that a bundle without one pays nothing."""

import os
from contextlib import suppress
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
    identity: str | None = None  # of the only register that may be found there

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

    @property
    def key_mark(self) -> Path | None:
        """Left beside a key that the user made, once a register has it. Any other key exists only if one did."""
        is_own = self.key_path.absolute() == Path(f"{self.address}.key").absolute()
        return None if is_own else Path(f"{self.key_path}.used")

    def sign_of_loss(self, is_write: bool = False) -> str | None:
        """For a register that is not there: why it should be. A first write may make one that was only named."""
        if (self.key_mark if is_write and self.key_mark else self.key_path).exists():
            return f"There is no register at {self}, or it is empty, but its key {self.key_path} is there."
        if self.identity:
            return f"The register {self} is gone."
        if self.is_default and (others := _other_registers(Path(self.address))):
            return f"There is no register at {self}, but {others[0]} lies beside the bundle, and would not be in force."
        if not is_write and (not self.is_default or Path(self.address).exists()):
            return f"There is no register at {self}, or it is empty."
        return None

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


def _other_registers(own: Path) -> list[Path]:
    """Also the keys of lost ones, and databases under any name that have a key beside them."""
    if own.stem == "demo" and not any(own.with_suffix(end).exists() for end in ("", ".bundle")):
        return []  # that bundle lies in the package
    keys = (key for key in sorted(own.parent.glob("*.key")) if key.stem != own.name)
    keyed = [key for key in keys if key.stem.endswith(SUFFIX) or _is_database(key.with_suffix(""))]
    return [path for path in registers_in(own.parent) if path.name != own.name] + keyed


def _is_database(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"
    return False
