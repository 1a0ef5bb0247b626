"""Encrypting requests under a key that the database never holds."""

import hmac
import os
import secrets
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from guard.register.errors import RegisterUnavailable
from probes.atomic import new_file

_KEY_CHARACTERS = range(32, 4097)
_NONCE_BYTES = 12
_PADDED_TO = 128  # or a row's size would give away the length of a name


class RegisterKey:
    def __init__(self, secret: bytes) -> None:
        derived = HKDF(SHA256(), 96, salt=None, info=b"unlearn-guard register 1").derive(secret)
        self._cipher, self._hash_key = AESGCM(derived[:32]), derived[32:64]
        self.check = derived[64:].hex()  # stored, so that a wrong key is noticed before anything is written with it

    @classmethod
    def read(cls, path: Path) -> "RegisterKey":
        try:
            with path.open("rb") as file:
                secret = file.read(_KEY_CHARACTERS.stop).removeprefix(b"\xef\xbb\xbf").strip()
        except OSError as error:
            raise RegisterUnavailable(
                f"The register's key cannot be read from {path}: {error.strerror}. Name it with --register-key-file."
            ) from None
        if len(secret) not in _KEY_CHARACTERS:
            raise RegisterUnavailable(
                f"{path} must hold 32 to 4,096 random characters, such as `openssl rand -hex 32` prints."
            )
        return cls(secret)

    @staticmethod
    def generate(path: Path) -> None:
        with new_file(path) as partial:
            partial.touch(0o600)
            partial.write_text(secrets.token_hex(32) + "\n")

    def encrypt(self, request_id: str, content: str) -> bytes:
        """Bound to its id, so that rows cannot be swapped. `content` is JSON, which ignores the padding."""
        data, nonce = content.encode(), os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data + b" " * (-len(data) % _PADDED_TO), request_id.encode())

    def decrypt(self, request_id: str, stored: bytes) -> bytes:
        try:
            return self._cipher.decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], request_id.encode())
        except (InvalidTag, ValueError, TypeError):
            raise RegisterUnavailable(
                f"The register is damaged: request {request_id} cannot be decrypted. Withdraw it, and add the person "
                "under a new id."
            ) from None

    def keyed_hash(self, text: str) -> str:
        return hmac.digest(self._hash_key, text.encode(), "sha256").hex()
