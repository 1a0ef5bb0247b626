"""A server's settings as command-line options, so that each is declared once."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from probes.errors import UserError
from serving.config import Config

_KEYS = [name for name in Config.model_fields if name.endswith("_key")]


def with_server_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command takes them as `**settings`. Each key can also be given as a file."""
    options = {name: (one.annotation, one.description, one.default) for name, one in Config.model_fields.items()}
    options |= {name: (str | None, options[name][1], None) for name in _KEYS}
    options |= {f"{name}_file": (Path | None, f"Read {_flag(name)} from a file.", None) for name in _KEYS}
    own = [one for one in inspect.signature(command).parameters.values() if one.kind is not one.VAR_KEYWORD]
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, typer.Option(help=text)]
        )
        for name, (kind, text, default) in options.items()
    ]
    command.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in own + added}
    return command


def server_config(settings: dict[str, Any]) -> Config:
    for name in _KEYS:
        if file := settings.pop(f"{name}_file", None):
            if settings[name] is not None:
                raise UserError(f"Give {_flag(name)} or {_flag(name)}-file, not both.")
            settings[name] = file.read_text(encoding="utf-8-sig", errors="replace")
    try:
        return Config(**settings)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]  # the input can be a key
        raise UserError(f"{_flag(str(problem['loc'][0]))}: {problem['msg'].removeprefix('Value error, ')}.") from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
