"""How a route's requests and replies are written on the wire. The gate and the engines speak only OpenAI's form."""

from serving.config import Config
from serving.errors import ApiError, Json
from serving.routes.base import Route
from serving.sse import Bursts


class Dialect:
    """OpenAI's own, which needs no translating."""

    keep_alive = b": keep-alive\n\n"

    def __init__(self, route: Route) -> None:
        self.route, self.path, self.named_events = route, f"/v1{route.path}", route.named_events

    def request(self, body: Json, config: Config) -> Json:
        return body

    def reply(self, reply: Json) -> Json:
        return reply

    def events(self, bursts: Bursts) -> Bursts:
        return bursts

    def error(self, error: ApiError) -> Json:
        return error.body

    def error_event(self, error: ApiError, of_the_route: Json | None) -> Json:
        return of_the_route or {"type": "error", **error.body}
