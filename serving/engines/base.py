"""The seam between the gate and whatever generates."""

from typing import Protocol

from guard.bundle.store import Bundle
from serving.errors import Json
from serving.sse import Events

DEFAULT_NAME = "unlearned"


class Engine(Protocol):
    @property
    def name(self) -> str:
        """The one model that is served. Whatever a request names, it gets this one."""

    @property
    def context_length(self) -> int | None:
        """In tokens, if the engine says."""

    async def start(self, bundle: Bundle) -> None: ...

    async def accept(self, bundle: Bundle) -> None:
        """Raise `UserError` if the engine is known to serve other weights than `bundle` was fitted on."""

    async def is_ready(self) -> bool: ...

    async def complete(self, path: str, body: Json) -> Json: ...

    def stream(self, path: str, body: Json) -> Events:
        """Closing the generator stops the generation."""

    async def close(self) -> None: ...
