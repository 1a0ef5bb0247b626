"""The admin routes' bodies, which also make up their OpenAPI description."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request

from guard.bundle.manifest import Threshold
from guard.register.request import ErasureRequest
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


class ListBody(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a filter that was ignored would pass for a result

    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0)
    not_unlearned: bool = Field(False, description="Only those that the served model has not yet unlearned.")


class SearchBody(ListBody):
    search: str = Field("", max_length=500, description="Part of an id, a name or another identifier.")


class ExceptionBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    allow: str | None = Field(None, description="A namesake or a phrase to spare.")
    disallow: str | None = Field(None, description="One to spare no longer.")
    needs_second_identifier: bool | None = None

    def applied_to(self, request: ErasureRequest) -> ErasureRequest:
        for phrase, is_allowed in ((self.disallow, False), (self.allow, True)):
            request = request if phrase is None else request.allowing(phrase, is_allowed)
        return request.with_exceptions(**self.model_dump(include={"needs_second_identifier"}, exclude_none=True))


class ImportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a mistyped `dry_run` must not store the file

    dry_run: bool = False
    replace: bool = Field(False, description="A row with an id drops what its request held and the row does not.")
    suffix: str = Field("", pattern=r"^(\.\w{1,8})?$", description="Of the file's name, which can itself be a name.")
    column: str | None = Field(None, description="ROLE=HEADER; it can be repeated.")
    region: str | None = None


class ExportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    all: bool = Field(False, description="Also those that the served model has unlearned.")


def described(kind: type[BaseModel]) -> Json:
    """For `openapi_extra`. FastAPI does not read the body: it has no limits, and its errors quote the input."""
    schema = kind.model_json_schema(ref_template="{model}")
    inner = schema.pop("$defs", {})
    inlined = json.loads(json.dumps(schema), object_hook=lambda value: inner.get(value.get("$ref"), value))
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": inlined}}}}


async def read_body(kind: type[Body], request: Request, config: Config) -> Body:
    return _validated(kind, await read_json(request, config), "body")


def read_query(kind: type[Body], request: Request) -> Body:
    return _validated(kind, dict(request.query_params), "query")


def _validated(kind: type[Body], values: Json, whole: str) -> Body:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        name = next((name for name in problem["loc"] if name in kind.model_fields), whole)
        raise bad_request(f"`{name}`: {problem['msg']}.", str(name)) from None
