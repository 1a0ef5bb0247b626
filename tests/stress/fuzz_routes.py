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


def admin_description():
    def operation(properties):
        content = {"application/json": {"schema": {"type": "object", "properties": properties}}}
        return {"post": {"requestBody": {"content": content}, "responses": {"default": {"description": ""}}}}

    paths = {path: operation(properties) for path, properties in ADMIN_BODIES.items()}
    return {"openapi": "3.1.0", "info": {"title": "admin", "version": "1"}, "paths": paths}


def main():
    parser = parser_with_bundle(__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="for the public port; the admin port gets a quarter")
    parser.add_argument("--schemathesis", default="schemathesis", help="the executable")
    options, mock = parser.parse_args(), MockUpstream()
    public = json.loads(Path(os.environ["OPENAI_SPEC"]).read_text()) | {"servers": []}
    with guarding(mock, options.bundle, "--max-choices", 4) as guard:
        runs = [
            (public, f"{guard.url}/v1", options.seconds),
            (admin_description(), guard.admin_url, options.seconds / 4),
        ]
        failures = 0
        for description, url, seconds in runs:
            (file := guard.folder.parent / "description.json").write_text(json.dumps(description))
            command = [options.schemathesis, "run", file, "--url", url, "--max-time", str(int(seconds)), "--seed", "1"]
            command += ["--phases", "fuzzing", "--checks", "not_a_server_error", "--suppress-health-check", "all"]
            command += ["--exclude-path", "/moderations", "--header", f"x-api-key: {ADMIN_KEY}", "--no-shrink"]
            failures += subprocess.run(command, cwd=file.parent).returncode
        verdicts, rejected = guard.metric("decisions_total"), guard.metric("rejected_requests_total")
        print(f"{verdicts:.0f} verdicts, {rejected:.0f} rejections, and {len(mock.requests)} requests forwarded")
    sys.exit(bool(failures or not mock.requests))


if __name__ == "__main__":
    main()
