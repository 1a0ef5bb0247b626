"""A request becomes a chat completion before the gate, and its reply becomes a message after the reply check.

So what is scored is what is forwarded, and any engine will do.
"""

from serving.config import Config
from serving.errors import ApiError, Json, reading_reply
from serving.routes import fields
from serving.routes.chat import Chat
from serving.routes.dialect import Dialect
from serving.routes.messages.reply import message_events, whole_message
from serving.routes.messages.request import chat_request
from serving.sse import Bursts

_ERROR_TYPES = {
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class _TranslatedChat(Chat):
    name = "messages"


class Messages(Dialect):
    keep_alive = b'event: ping\ndata: {"type":"ping"}\n\n'

    def __init__(self) -> None:
        super().__init__(_TranslatedChat())
        self.path, self.named_events = "/v1/messages", True

    def request(self, body: Json, config: Config) -> Json:
        if not config.shadow:
            fields.check_length(body, config.max_messages)
        return chat_request(body, with_images=config.shadow)

    def reply(self, reply: Json) -> Json:
        with reading_reply():
            return whole_message(reply)

    def events(self, bursts: Bursts) -> Bursts:
        return message_events(bursts)

    def error(self, error: ApiError) -> Json:
        kind = _ERROR_TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": error.message, "code": error.code}}

    def error_event(self, error: ApiError, of_the_route: Json | None) -> Json:
        return self.error(error)
