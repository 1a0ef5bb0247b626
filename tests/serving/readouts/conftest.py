import contextlib
from dataclasses import replace

import pytest

from guard.cache import Caches
from guard.detectors.recall.readers import FollowUp
from serving.engines.upstream import Upstream
from tests.knowing_model import FORGOTTEN, RETAINED, question
from tests.serving.mock_upstream import MockUpstream
from tests.serving.rig import running

LEAK, HARMLESS = question(FORGOTTEN[0]["handle"], "job"), question(RETAINED[0]["handle"], "job")


class MockVllm(MockUpstream):
    """It gives read-outs as vLLM does, from real models: `weights` has a stream for each name."""

    def serve(self, **weights):
        self.weights, self.before_readouts, self.spoil = weights, lambda body: None, lambda row: row
        self.models = [{"id": name, "owned_by": "vllm"} for name in weights]

    def answer(self, path, body):
        if not body.get("return_tokens_as_token_ids"):
            return super().answer(path, body)
        self.before_readouts(body)
        reader = self.weights[body["model"]].reader(Caches())
        answers = [{"tokens": [], "top_logprobs": []} for _ in body["prompt"]]
        prompts = list(map(tuple, body["prompt"]))
        for _ in range(body["max_tokens"]):
            for at, row in enumerate(reader.next_tokens([FollowUp((), prompt) for prompt in prompts])):
                answers[at]["top_logprobs"].append(self.spoil({f"token_id:{token}": value for token, value in row}))
                answers[at]["tokens"].append(f"token_id:{row[0][0]}")
                prompts[at] += (row[0][0],)
        return {"choices": [{"index": at, "logprobs": answer} for at, answer in enumerate(answers)][::-1]}

    @property
    def generated(self):
        return [body for body in self.requests if "messages" in body]


@pytest.fixture
def new_vllm(recalling):
    with contextlib.ExitStack() as stack:

        def started(port=0, **streams):
            server = stack.enter_context(contextlib.closing(MockVllm(port)))
            server.serve(**{name: recalling.streams[stream] for name, stream in streams.items()})
            return server

        yield started


@pytest.fixture
def vllm(new_vllm):
    return new_vllm(original="base", tuned="unlearned")


@pytest.fixture
def guarding(recalling):
    """A guard as `serve` starts it, with no model of its own."""
    with contextlib.ExitStack() as stack:

        def started(url, model="tuned", bundle=recalling.bundle, **settings):
            loaded = replace(recalling.with_streams({}), bundle=bundle)
            return stack.enter_context(running(loaded, Upstream(url, 30, model=model), **settings))

        yield started
