"""A connection to the base model. It is never an engine, so no caller's request can travel on it."""

from guard.bundle.store import Bundle
from serving.engines.upstream import Upstream
from serving.errors import Json


class BaseUpstream(Upstream):
    option = "--base-upstream"

    def _choose(self, cards: list[Json], bundle: Bundle) -> str:
        return self.name  # the test prompts say whether it is the right one
