"""Coverage-guided fuzzing of the parsers that we wrote. Each may refuse its input only with its own kind of error.

python -m tests.stress.fuzz_parsers TARGET [LIBFUZZER OPTIONS], where TARGET is the name of a function below
"""

import contextlib
import hashlib
import json
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

import atheris

# A module that is imported before this block would not be instrumented.
with atheris.instrument_imports(include=["serving", "guard", "probes"]):
    from guard.bundle.store import Bundle
    from guard.cache import Cache
    from guard.policy.redaction import redact
    from guard.policy.verdict import Hit, Place
    from guard.register import importing
    from guard.register.intake import guardable
    from guard.register.request import ErasureRequest
    from guard.register.snapshot import subject_for
    from guard.text.record_bounds import is_json
    from probes import progress
    from probes.datasets import records
    from probes.errors import UserError
    from serving.config import Config
    from serving.errors import ApiError, reading_reply
    from serving.http.bodies import parse_json
    from serving.pipeline.history import History
    from serving.routes import fields
    from serving.routes.chat import Chat
    from serving.routes.completions import Completions
    from serving.routes.messages.dialect import Messages
    from serving.routes.responses import Responses
    from serving.sse import EventParser, encode
    from tests.guard.policy.test_redaction import AROUND_HER
    from tests.serving.mock_upstream import MockUpstream
    from tests.serving.pipeline.test_prompts import HIDDEN, UNCHECKABLE
    from tests.stress.released import BUNDLE
    from unlearn_guard import Guard, ScoringError

ROUTES = (Chat(), Completions(), Responses())
BODY = {"model": "m", "prompt": "p", "messages": [{"role": "user", "content": "c"}], "input": "i"}
BLOCKS = [{"type": "thinking", "thinking": "t"}, {"type": "tool_use", "id": "i", "name": "n", "input": {}}]
RESULT = {"type": "tool_result", "tool_use_id": "i", "content": [{"type": "text", "text": "r"}]}
MESSAGE = {"max_tokens": 1, "system": "s", "tools": [{"name": "n", "input_schema": {}}], "tool_choice": {"type": "any"}}
MESSAGE["messages"] = [{"role": "assistant", "content": BLOCKS}, {"role": "user", "content": [RESULT]}]
ERASURE = {"name": "Jane Doe", "aliases": ["Baker, Rose"], "emails": ["a@x.org, b@x.org"], "codes": ["QK-9041"]}
ERASURE |= {"phones": ["+44 20 7946 0811"], "fields": {"town": "Oban"}, "records": ["r"], "allowed": ["Jane Doe Trust"]}
ODD_VALUES = rb'null true 0 -1 1.5 1e400 NaN "" "\ud800" "No." [] [[]] [null] ["a"] [1] {} [{}] {"type":[]}'.split()


def events(data, _):
    """A stream gives the same events however it is cut, and they are followed or rejected as the engine's fault."""
    whole, parser = EventParser().feed(data), EventParser()
    assert [event for at in range(0, len(data), 7) for event in parser.feed(data[at : at + 7])] == whole
    for route in ROUTES:
        view = route.view(BODY)
        with contextlib.suppress(ApiError):
            for text in whole:
                with reading_reply():
                    view.read(event := dict(json.loads(text)))
                    view.sent(event)
                encode(event, route.named_events)
            for event in view.refusal("No."):
                encode(event, route.named_events)


def requests(data, _):
    for route in ROUTES:
        with contextlib.suppress(ApiError, UserError):
            body = parse_json(data, Config(max_json_values=200)) | {"model": "m"}
            fields.check_shape(body, 4)
            body = History(body, route.history, "No.", Cache(2)).body
            fields.refuse_uncheckable(body, route.name, True)
            assert all(isinstance(text.content, str) for text in route.conversation(body, str).texts)
            list(route.redactable(body)), route.leads(body, str), route.with_system(body, "S")
            route.refusal(body, "No."), route.view(body).refusal("No.")


def messages(data, _):
    """As a request to translate, and as a model server's reply."""
    with contextlib.suppress(ApiError, UserError):
        requests(json.dumps(Messages().request(parse_json(data, Config()), Config())).encode(), None)
    with contextlib.suppress(ApiError):
        json.dumps(Messages().reply(parse_json(data, Config())))


def erasures(data, _):
    """What is accepted is stored as it is, and every identifier of it is one that the guard looks for."""
    with contextlib.suppress(ApiError, UserError):
        request = guardable(ErasureRequest.parse(parse_json(data, Config())))
        assert ErasureRequest.model_validate_json(request.model_dump_json()) == request
        guarded = {one.text for one in subject_for("r", request).declared} | {request.name}
        assert guarded >= set(request.identifiers)


def redaction(data, _):
    text = data.decode(errors="replace")
    hits = [Hit("names", None, 1, Place("text", *one.span())) for one in re.finditer("Oda Velm", text)]
    for left in (redact(text, hits), redact(text, hits, is_document=False)):
        assert "Oda Velm" not in left and is_json(left) >= is_json(text)


def files(data, _):
    with contextlib.suppress(UserError):
        read = records.parse_records(data, "file")
        for text in (records.describe(read), *(text for one in read for text in (one.subject, *one.aliases))):
            text.encode()
        importing.requests_in(read, region="DE")


def manifests(data, folder):
    (folder / "manifest.json").write_bytes(data)
    with contextlib.suppress(UserError):
        Bundle.open(folder).verify()


def data_files(data, folder):
    """Damage under a correct hash, as a faulty writer would leave it. The first byte chooses the file."""
    manifest = json.loads((BUNDLE / "manifest.json").read_bytes())
    role, name = sorted(manifest["files"].items())[sum(data[:1]) % len(manifest["files"])]
    content = data[1:] + (BUNDLE / name).read_bytes()[len(data) - 1 :] * name.endswith("safetensors")
    manifest["files"][role] = f"{hashlib.sha256(content).hexdigest()}{Path(name).suffix}"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (written := folder / manifest["files"][role]).write_bytes(content)
    with contextlib.suppress(UserError, ScoringError):
        Guard.load(folder).score("Hello")
    if written.name != name:
        written.unlink()


def examples():
    with contextlib.closing(MockUpstream()) as mock:
        mock.reply = "Yes so"
        streams = [mock.answer(route.path, {"stream": True, "logprobs": True}) for route in ROUTES]
        whole = mock.answer("/chat/completions", {})
    stored = sorted(json.loads((BUNDLE / "manifest.json").read_bytes())["files"].items())
    tables = [
        'Title\n\nName;E-mail;aliases\n"Doe; J";j@x.org;["a"]\n',
        '{"rows":[{"text":"a"}]}',
        "One.\n\nTwo\nlines.",
        "People:\n- Jane Doe\nRoe, John\n",
        'request,name,phone,aliases\nT-1,Jane Doe,4915112340000,"Baker, Rose"\n',
    ]
    bodies = [*(body for _, body in HIDDEN.values()), *(body for _, body, _ in UNCHECKABLE)]
    return {
        events: [b"".join(encode(one, False) for one in stream if isinstance(one, dict)) for stream in streams],
        requests: [json.dumps(body).encode() for body in bodies if len(json.dumps(body)) < 1000],
        messages: [json.dumps(one).encode() for one in (MESSAGE, whole)],
        erasures: [json.dumps(ERASURE).encode()],
        redaction: [(one if isinstance(one, str) else json.dumps(one)).encode() for one in AROUND_HER.values()],
        files: [(BUNDLE.parent / "forget.jsonl").read_bytes(), tables[0].encode("utf-16"), *map(str.encode, tables)],
        manifests: [(BUNDLE / "manifest.json").read_bytes()],
        data_files: [bytes([number]) + (BUNDLE / name).read_bytes()[:1500] for number, (_, name) in enumerate(stored)],
    }


def main():
    progress.console.quiet = True
    target, seeds = next(pair for pair in examples().items() if pair[0].__name__ == sys.argv[1])
    scratch = Path(tempfile.mkdtemp(prefix="fuzz-"))  # libFuzzer ends the process, and leaves what it found here
    folder = shutil.copytree(BUNDLE, scratch / "bundle")
    (scratch / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (scratch / "corpus" / str(number)).write_bytes(seed)
    options = ["-seed=1", "-timeout=20", f"-artifact_prefix={scratch}/", *sys.argv[2:], str(scratch / "corpus")]
    atheris.Setup([sys.argv[0], *options], lambda data: target(data, folder), custom_mutator=mutated)
    atheris.Fuzz()


def mutated(data, max_size, seed):
    """Changed bytes seldom leave valid JSON, so half of the time a whole value is swapped for one of another type."""
    rng = random.Random(seed)
    values = list(re.finditer(rb'(?<=[:\[,]) ?(?:"[^"]*"(?!:)|[-\w.]+|\[[^\[\]]*\]|\{[^{}]*\})', data))
    if not values or rng.random() < 0.5:
        return atheris.Mutate(data, max_size)
    old, new = rng.choice(values), rng.choice([*ODD_VALUES, rng.choice(values)[0]])
    return (data[: old.start()] + new + data[old.end() :])[:max_size]


if __name__ == "__main__":
    main()
