"""The options that the embedded engine honours. Any other is refused, so that none is silently ignored."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from serving.errors import Json, bad_request

# Options with no effect on the reply.
_INERT = frozenset(
    [
        "model",
        "stream",
        "stream_options",
        "store",
        "user",
        "metadata",
        "service_tier",
        "safety_identifier",
        "prompt_cache_key",
        "prompt_cache_retention",
        "cache_salt",
        "parallel_tool_calls",
    ]
)
# Options that have no effect at these values.
_NEUTRAL: dict[str, list[Any]] = {
    "tools": [[]],
    "functions": [[]],
    "tool_choice": ["none", "auto"],
    "response_format": [{"type": "text"}],
    "text": [{}, {"format": {"type": "text"}}],
    "modalities": [["text"]],
    "truncation": ["disabled"],
    "background": [False],
    "include": [[]],
    "best_of": [1],
    "suffix": [""],
}
_Count = Annotated[int, Field(ge=1)]
_Penalty = Annotated[float, Field(ge=-2, le=2)]
_Stop = Annotated[str, Field(min_length=1)]


class Sampling(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    n: _Count = 1
    max_tokens: _Count | None = None
    min_tokens: Annotated[int, Field(ge=0)] = 0
    ignore_eos: bool = False
    temperature: Annotated[float, Field(ge=0, le=2)] = 1.0
    top_p: Annotated[float, Field(ge=0, le=1)] = 1.0
    top_k: Annotated[int, Field(ge=-1)] = 0
    min_p: Annotated[float, Field(ge=0, le=1)] = 0.0
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    stop: _Stop | Annotated[list[_Stop], Field(max_length=64)] = []
    presence_penalty: _Penalty = 0.0
    frequency_penalty: _Penalty = 0.0
    repetition_penalty: Annotated[float, Field(ge=0.01, le=100)] = 1.0
    logit_bias: dict[Annotated[str, Field(pattern=r"^[0-9]{1,9}$")], Annotated[float, Field(ge=-100, le=100)]] = {}
    logprobs: bool = False
    top_logprobs: Annotated[int, Field(ge=0, le=20)] = 0


class ChatSampling(Sampling):
    continue_final_message: bool = False
    add_generation_prompt: bool = True
    chat_template_kwargs: dict[Literal["enable_thinking", "reasoning_effort"], bool | str] = {}


Options = TypeVar("Options", bound=Sampling)


def parse_options(kind: type[Options], fields: Json) -> Options:
    effective = {
        name: value
        for name, value in fields.items()
        if value is not None and name not in _INERT and value not in _NEUTRAL.get(name, [])
    }
    try:
        return kind.model_validate(effective)
    except ValidationError as error:
        # Pydantic's own text would repeat the input.
        problem = error.errors(include_input=False)[0]
        name = str(problem["loc"][0])[:64] if problem["loc"] else "body"
        if problem["type"] == "extra_forbidden":
            raise bad_request(f"The embedded engine does not support `{name}`. Serve with vLLM for it.", name) from None
        raise bad_request(f"`{name}`: {problem['msg']}.", name) from None
