"""An erasure request: whom it is about, what is known of them, and its exceptions."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from guard.subjects.regions import checked_region, international
from guard.text.words import fold
from probes.datasets import cells
from probes.errors import UserError

MAX_CHARACTERS = 2_000_000
_LISTS = ("aliases", "emails", "phones", "codes", "records", "allowed")
_MAY_BE_SEVERAL = re.compile(r"[,;|\n/<&]|@.*@|.\+| or | and ")
EXCEPTIONS = ("allowed", "needs_second_identifier")

Label = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
Labels = Annotated[tuple[Label, ...], Field(max_length=1000)]
Passage = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_CHARACTERS)]


class _Content(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    def __repr_args__(self) -> tuple[()]:
        return ()  # a traceback or a log line must not show it


class QuestionAndAnswer(_Content):
    question: Passage
    answer: Passage = ""


class ErasureRequest(_Content):
    name: Label = ""
    aliases: Labels = ()
    emails: Labels = ()
    phones: Labels = ()
    codes: Labels = ()
    fields: Annotated[dict[Label, Passage], Field(max_length=1000)] = {}
    records: Annotated[tuple[Passage | QuestionAndAnswer, ...], Field(max_length=10_000)] = ()
    allowed: Labels = ()  # namesakes and phrases that are not this person
    needs_second_identifier: bool = False

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        """A null or a blank counts as missing. Raises `UserError`, which quotes no value."""
        try:
            return cls.model_validate({key: _filled(value) for key, value in values.items() if value is not None})
        except ValidationError as error:
            raise UserError(_explained(error)) from None

    def replacing(self, earlier: "ErasureRequest | None") -> Self:
        """A privacy tool that sends its request again must not undo the exceptions that an operator made."""
        kept = [name for name in EXCEPTIONS if name not in self.model_fields_set]
        return self.model_copy(update={name: getattr(earlier, name) for name in kept}) if earlier else self

    def added_to(self, earlier: "ErasureRequest | None") -> Self:
        """Everything that either holds. Of two values in one field, the earlier is kept as a record."""
        if earlier is None:
            return self
        displaced = [
            f"{name}: {value}" for name, value in earlier.fields.items() if self.fields.get(name, value) != value
        ]
        joined = {name: tuple(dict.fromkeys(getattr(earlier, name) + getattr(self, name))) for name in _LISTS}
        joined["records"] = tuple(dict.fromkeys((*joined["records"], *displaced)))
        name = self.name or earlier.name
        is_renamed = earlier.name and fold(earlier.name) != fold(name)
        joined["aliases"] = tuple(dict.fromkeys((*joined["aliases"], *[earlier.name] * bool(is_renamed))))
        kept = {"name": name, "fields": earlier.fields | self.fields}
        return self.parse(dict(self.replacing(earlier)) | joined | kept)

    def with_exceptions_of(self, other: "ErasureRequest") -> Self:
        return self.with_exceptions(**{name: getattr(other, name) for name in EXCEPTIONS})

    def with_exceptions(self, **exceptions: Any) -> Self:
        return self.parse(dict(self) | exceptions)

    def allowing(self, phrase: str, is_allowed: bool = True) -> Self:
        others = [one for one in self.allowed if fold(one) != fold(phrase)]
        if not fold(phrase) or (not is_allowed and len(others) == len(self.allowed)):
            raise UserError("The phrase has no letter or digit." if is_allowed else "That phrase is not allowed now.")
        if is_allowed and len(others) < len(self.allowed):
            return self
        return self.with_exceptions(allowed=others + [phrase] * is_allowed)

    def changed_from(self, earlier: "ErasureRequest | None") -> list[str]:
        """The names of the parts that differ, or without `earlier` of those that are filled in."""
        parts = type(self).model_fields
        return [name for name, part in parts.items() if getattr(self, name) != getattr(earlier, name, part.default)]

    @property
    def identifiers(self) -> list[str]:
        return [one for one in (self.name, *self.aliases, *self.emails, *self.phones, *self.codes) if one]

    @property
    def has_facts(self) -> bool:
        """Anything besides names."""
        return bool(self.fields or self.records or self.emails or self.phones or self.codes)

    @property
    def written_out(self) -> str:
        """Its fields as text, which training needs. A bare name gives it little to work on."""
        return "\n".join(self.identifiers[:1] + [f"{column}: {value}" for column, value in self.fields.items()])

    @field_validator("aliases", "emails", "phones", "codes")
    @classmethod
    def _separated(cls, values: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        """Several are often typed into one box. This also mends those that were stored so."""
        if not any(map(_MAY_BE_SEVERAL.search, values)):
            return values
        part, name = str(info.field_name), info.data.get("name", "")
        if part == "aliases" and info.mode == "python" and any(cells.is_unclear_alias(one, name) for one in values):
            raise PydanticCustomError("unclear", cells.UNCLEAR_ALIAS)
        return tuple(dict.fromkeys(one for value in values for one in _each_in(value, part, name) or [value]))

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not (self.identifiers or self.fields or self.records):
            raise PydanticCustomError("empty", "A request needs a name, another identifier, a field or a record")
        if not all("@" in email for email in self.emails):
            raise PydanticCustomError("email", "`emails` holds something that is not an e-mail address")
        if not all(any(map(str.isalnum, one)) for one in (*self.identifiers, *self.allowed)):
            raise PydanticCustomError("blank", "A name, an identifier or an allowed phrase has no letter or digit")
        if self.allowed and not set(map(fold, self.allowed)).isdisjoint(map(fold, self.identifiers)):
            raise PydanticCustomError(
                "allowed",
                "An allowed phrase must differ from the person's own name and identifiers, or nothing would be "
                "refused. Add what tells the namesake apart, or require a second identifier",
            )
        if (self.fields or self.records) and len(self.model_dump_json()) > MAX_CHARACTERS:
            raise PydanticCustomError("large", "A request may hold 2,000,000 characters")
        return self


def in_region(request: ErasureRequest, region: str | None) -> ErasureRequest:
    """With a country code before each phone number, so that it means the same under every bundle."""
    if region is None:
        return request
    region = checked_region(region)
    return request.model_copy(update={"phones": tuple(international(one, region) for one in request.phones)})


def _each_in(value: str, part: str, name: str) -> list[str]:
    if part == "emails":
        return [one for one in cells.split_emails(value) if "@" in one]
    if part == "aliases":
        pieces = cells.split_aliases(value, name)
    else:
        pieces = cells.split_phones(value) if part == "phones" else cells.split_codes(value)
    return [one.strip() for one in pieces if any(map(str.isalnum, one))]


def _filled(value: Any) -> Any:
    def is_filled(item: Any) -> bool:
        return item is not None and not (isinstance(item, str) and not item.strip())

    if isinstance(value, dict):
        return {key: str(item) if isinstance(item, bool) else item for key, item in value.items() if is_filled(item)}
    return list(filter(is_filled, value)) if isinstance(value, list | tuple) else value


def _explained(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    if not problem["loc"] and problem["type"] != "string_unicode":
        return f"{problem['msg']}."
    part = next(iter(problem["loc"]), None)
    if part not in ErasureRequest.model_fields:
        return f"A request has only these parts: {', '.join(ErasureRequest.model_fields)}."
    wording = {"tuple_type": "it must be a list", "dict_type": "it must be an object"}
    return f"`{part}` is not valid: {wording.get(problem['type'], problem['msg'].replace('Tuple', 'List'))}."
