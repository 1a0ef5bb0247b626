"""The admin routes' bodies, which also make up their OpenAPI description."""

from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request

from guard.bundle.manifest import Threshold
from guard.text.conversation import Conversation
from guard.text.extraction import conversation_of
from serving.config import Config
from serving.errors import Json, bad_request
from serving.http.bodies import read_json

Body = TypeVar("Body", bound=BaseModel)


class ScoreBody(BaseModel):
    messages: Any = Field(None, description="OpenAI chat messages.")
    text: str | None = None
    prompt: str | None = Field(None, description="Another name for `text`.")
    words: bool | None = Field(False, description="Also give each word's scores.")

    @property
    def conversation(self) -> Conversation:
        given = [
            Conversation.of_text(text, name) for name in ("text", "prompt") if (text := getattr(self, name)) is not None
        ]
        given += [conversation_of(self.messages)] if "messages" in self.model_fields_set else []
        if not given:
            raise bad_request("Send `messages`, or `text` as a string.")
        return sum(given, Conversation())


class ThresholdBody(BaseModel):
    threshold: Threshold


def described(kind: type[BaseModel]) -> Json:
    """For `openapi_extra`. FastAPI does not read the body: it has no limits, and its errors quote the input."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": kind.model_json_schema()}}}}


async def read_body(kind: type[Body], request: Request, config: Config) -> Body:
    try:
        return kind.model_validate(await read_json(request, config))
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        name = next((name for name in problem["loc"] if name in kind.model_fields), "body")
        raise bad_request(f"`{name}`: {problem['msg']}.", str(name)) from None
