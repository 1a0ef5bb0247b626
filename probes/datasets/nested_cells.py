"""Identities inside a cell, such as {'email': …, 'phone_number': …}, made into columns of their own."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from probes.datasets.cells import literal
from probes.datasets.column_roles import IDENTIFIERS, NAMES, PROSE, header_key
from probes.datasets.header_names import is_bookkeeping, is_fact, known_role

_DEEPEST = 4
_KIND_KEYS = ("type", "identitytype", "idtype", "kind", "label", "key")
_VALUE_KEYS = ("value", "identityvalue", "idvalue")


def flattened(values: dict[str, Any]) -> dict[str, Any]:
    """The new columns are named `header.key`. A cell that identifies nobody stays whole."""
    flat: dict[str, Any] = {}
    for header, value in values.items():
        leaves = [] if known_role(header) in (*PROSE, "request_fields") else list(_leaves(header, value, 0))
        if not any(name != header and nested_role(name) for name, _ in leaves):
            is_list = known_role(header) in IDENTIFIERS and len(leaves) > 0  # as in [{"value": …, "type": "work"}]
            leaves = leaves if is_list else [(header, value)]
        for name, leaf in leaves:
            flat[unused_name(name, flat)] = leaf
    return flat


def is_nested(value: Any) -> bool:
    if isinstance(value, str):
        return value.startswith(("{", "[{"))
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def unused_name(name: str, taken: dict[str, Any]) -> str:
    numbered = (f"{name} ({number})" for number in range(len(taken) + 1, 2 * len(taken) + 2))
    return name if name not in taken else next(one for one in numbered if one not in taken)


@lru_cache(maxsize=4096)
def nested_role(header: str) -> str | None:
    """That of `Payload.email`, but not of `manager.email` or `assignee.name`."""
    *outer, key = header.split(".")
    is_someone_else = any(is_fact(part) or (is_bookkeeping(part) and part != "data") for part in outer)
    role = known_role(header) or (
        None if is_someone_else else known_role(".".join([*outer[1:], key])) or known_role(key)
    )
    return role if role in (*NAMES, *IDENTIFIERS) and role != "subject" else None


def _leaves(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) and is_nested(value):
        value = literal(value)
    if depth == _DEEPEST or isinstance(value, str) or not is_nested(value):
        yield name, value
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item, depth + 1)
    elif (pair := _kind_and_value(value)) is not None:
        yield (name if nested_role(name) else f"{name}.{pair[0]}"), pair[1]
    else:
        for key, inner in value.items():
            yield from _leaves(f"{name}.{key}", inner, depth + 1)


def _kind_and_value(value: dict[Any, Any]) -> tuple[Any, Any] | None:
    """As in {"identity_type": "email", "identity_value": …}."""
    keyed = {header_key(str(key)): inner for key, inner in value.items()}
    held = [keyed[key] for key in _VALUE_KEYS if key in keyed]
    return (next((keyed[key] for key in _KIND_KEYS if key in keyed), "value"), held[0]) if held else None
