"""Validation against OpenAI's API description, whose path is in OPENAI_SPEC."""

import json
import os
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match


def _allowing_null(schema):
    if isinstance(schema, list):
        return [_allowing_null(inner) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    rewritten = {key: _allowing_null(inner) for key, inner in schema.items() if (key, inner) != ("nullable", True)}
    return {"anyOf": [rewritten, {"type": "null"}]} if schema.get("nullable") is True else rewritten


@cache
def _components():
    return _allowing_null(json.loads(Path(os.environ["OPENAI_SPEC"]).read_text())["components"])


def problems(name, value):
    schemas = _components()["schemas"]
    if name == "ResponseStreamEvent":  # naming the one event gives a readable failure
        options = [option["$ref"].rpartition("/")[2] for option in schemas[name].get("anyOf") or schemas[name]["oneOf"]]
        name = next(one for one in options if value["type"] in schemas[one]["properties"]["type"]["enum"])
    validator = Draft202012Validator({"$ref": f"#/components/schemas/{name}", "components": _components()})
    found = (best_match([error]) for error in validator.iter_errors(value))
    return [f"{name} {error.json_path}: {error.message[:200]}" for error in found]
