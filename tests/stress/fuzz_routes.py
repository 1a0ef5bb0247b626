"""schemathesis on both ports of a real guard. OPENAI_SPEC is the path of OpenAI's API description."""

import json
import os
import subprocess
import sys
from pathlib import Path

from serving.admin import litellm
from tests.serving.mock_upstream import MockUpstream
from tests.serving.rig import ADMIN_KEY
from tests.stress.released import guarding, parser_with_bundle

TEXTS = {"type": "array", "items": {"type": "string"}}
MESSAGES = {"type": "array", "items": {"properties": {"role": {"enum": ["user", "tool"]}, "content": {}}}}
ADMIN_BODIES = {
    "/score": {"text": {"type": "string"}, "messages": MESSAGES, "words": {"type": "boolean"}},
    "/threshold": {"threshold": {"type": "number"}},
    "/reload": {},
    litellm.PATH: {
        "input_type": {"enum": ["request", "response"]},
        "texts": TEXTS,
        "images": TEXTS,
        "structured_messages": MESSAGES,
        "tools": {},
        "tool_calls": {},
    },
}


BLOCK = {
    "type": "object",
    "required": ["type"],
    "properties": {"type": {"enum": ["text", "thinking", "tool_use", "tool_result", "document", "search_result"]}}
    | dict.fromkeys(["text", "thinking", "id", "name", "tool_use_id"], TEXTS["items"])
    | {name: {} for name in ("input", "content", "source", "title")},
}
CONTENT = {"anyOf": [TEXTS["items"], {"type": "array", "items": BLOCK}]}
TURN = {"type": "object", "required": ["role", "content"]}
TURN["properties"] = {"role": {"enum": ["user", "assistant"]}, "content": CONTENT}
MESSAGE_BODY = {
    "max_tokens": {"type": "integer"},
    "messages": {"type": "array", "minItems": 1, "items": TURN},
    "system": CONTENT,
    "stream": {"type": "boolean"},
    "stop_sequences": TEXTS,
} | {name: {} for name in ("tools", "tool_choice", "thinking", "output_config", "truncate_prompt_tokens")}


def description(bodies, required=()):
    def operation(properties):
        content = {"application/json": {"schema": {"type": "object", "properties": properties, "required": required}}}
        return {"post": {"requestBody": {"content": content}, "responses": {"default": {"description": ""}}}}

    paths = {path: operation(properties) for path, properties in bodies.items()}
    return {"openapi": "3.1.0", "info": {"title": "guard", "version": "1"}, "paths": paths}


def register_description(guard):
    """The server's own. Half of the ids are of requests that exist, or nearly every call would end in a 404."""
    own, ids = guard.admin.get("/openapi.json").json(), [f"T-{number}" for number in range(40)]
    for id in ids:
        guard.admin.put(f"/requests/{id}", json={"records": ["A note."]}).raise_for_status()
    paths = {path: one for path, one in own["paths"].items() if path.startswith(("/requests", "/export"))}
    for operation in (one for operations in paths.values() for one in operations.values()):
        for parameter in operation.get("parameters", ()):
            parameter["schema"] = {"anyOf": [{"enum": ids}, parameter["schema"]]}
    return own | {"paths": paths}


def main():
    parser = parser_with_bundle(__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="for OpenAI's routes; the others get less")
    parser.add_argument("--schemathesis", default="schemathesis", help="the executable")
    options, mock = parser.parse_args(), MockUpstream()
    public = json.loads(Path(os.environ["OPENAI_SPEC"]).read_text()) | {"servers": []}
    with guarding(mock, options.bundle, "--max-choices", 4) as guard:
        runs = [
            (public, f"{guard.url}/v1", options.seconds),
            (
                description({"/messages": MESSAGE_BODY}, ["max_tokens", "messages"]),
                f"{guard.url}/v1",
                options.seconds / 2,
            ),
            (description(ADMIN_BODIES), guard.admin_url, options.seconds / 4),
            (register_description(guard), guard.admin_url, options.seconds / 2),
        ]
        failures = 0
        for described, url, seconds in runs:
            (file := guard.folder.parent / "description.json").write_text(json.dumps(described))
            command = [options.schemathesis, "run", file, "--url", url, "--max-time", str(int(seconds)), "--seed", "1"]
            command += ["--phases", "fuzzing", "--checks", "not_a_server_error", "--suppress-health-check", "all"]
            command += ["--exclude-path", "/moderations", "--header", f"x-api-key: {ADMIN_KEY}", "--no-shrink"]
            failures += subprocess.run(command, cwd=file.parent).returncode
        verdicts, rejected = guard.metric("decisions_total"), guard.metric("rejected_requests_total")
        stored = guard.admin.get("/requests?limit=1000").json()["requests"]
        changed = sum(one["updated"] != one["received"] for one in stored)
        print(f"{len(stored)} erasure requests, of which {changed} were changed")
        print(f"{verdicts:.0f} verdicts, {rejected:.0f} rejections, and {len(mock.requests)} requests forwarded")
    sys.exit(bool(failures or not mock.requests))


if __name__ == "__main__":
    main()
