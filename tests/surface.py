"""What programs, scripts and dashboards can depend on. Run as a module, it pins what is new and unpins nothing."""

import inspect
import json
from enum import EnumType
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer

import unlearn_guard
from guard.loaded import LoadedBundle
from probes.models.options import ModelOptions
from serving.admin.app import admin_app
from serving.config import Config
from serving.engines.upstream import Upstream
from serving.http.public import public_app
from serving.service import Service
from unlearn_guard.cli import app

FIXTURES = Path(__file__).parent / "fixtures"
PINNED = FIXTURES / "public-surface.json"


def surface():
    """A line for each promise, so that an addition changes no line that is pinned."""
    loaded = LoadedBundle.load(FIXTURES / "bundle-v1" / "default.bundle", ModelOptions("cpu"))
    service = Service(loaded, Upstream("http://127.0.0.1:9/v1", 1), Config(), ModelOptions("cpu"))
    return {
        "python": [line for name in unlearn_guard.__all__ for line in _python(name, getattr(unlearn_guard, name))],
        "commands": list(_commands(typer.main.get_command(app))),
        "routes": [*_routes("public", public_app(service)), *_routes("admin", admin_app(service))],
        "metrics": list(_metrics(service.metrics.registry)),
    }


def _python(name, value):
    yield name
    if inspect.isclass(value) and issubclass(value, Exception):
        yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-2])
    elif callable(value):
        if not inspect.isclass(value) or hasattr(value, "__dataclass_fields__"):
            yield from _parameters(name, value)
        for member in vars(value) if inspect.isclass(value) else ():
            if not member.startswith("_"):
                yield from _python(f"{name}.{member}", getattr(value, member))


def _parameters(name, function):
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        default = "" if one.default is one.empty else f"={one.default!r}"
        yield f"{name}({one.name}{default}) {'by keyword' if one.kind is one.KEYWORD_ONLY else f'at {position}'}"


def _commands(group, before=""):
    for word, command in group.commands.items():
        name = before + word
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} ")
            continue
        annotations = get_type_hints(inspect.unwrap(command.callback))
        yield name
        if prefix := command.context_settings.get("auto_envvar_prefix"):
            yield f"{name} reads {prefix}_<OPTION>"
        for position, one in enumerate(command.params):
            is_option = one.param_type_name == "option"
            label = f"{name} {'/'.join(one.opts + one.secondary_opts) if is_option else f'argument {position}'}"
            yield (
                f"{label} is required"
                if one.required
                else f"{label} defaults to {json.dumps(one.default, default=str)}"
            )
            yield from (f"{label} takes {choice}" for choice in _choices(annotations[one.name]))


def _choices(annotation):
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]


def _routes(port, application):
    described = {path: list(methods) for path, methods in application.openapi()["paths"].items()}
    plain = {route.path: route.methods for route in application.routes if type(route).__name__ == "Route"}
    return sorted(f"{port} {verb.upper()} {path}" for path, verbs in (described | plain).items() for verb in verbs)


def _metrics(registry):
    for family in registry.collect():
        if family.name.startswith("unlearn_guard_"):
            labels = {pair for sample in family.samples for pair in sample.labels.items()}
            yield f"{family.name} is a {family.type}"
            is_info = family.name.endswith("_info")  # its values describe the bundle
            yield from sorted({f"{family.name} has {key}{'' if is_info else f'={value}'}" for key, value in labels})


if __name__ == "__main__":
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    merged = {kind: sorted({*pinned.get(kind, ()), *lines}) for kind, lines in surface().items()}
    PINNED.write_text(json.dumps(merged, indent=1) + "\n")
