"""A new detector takes a class of its own and one line in the registry."""

import pytest

from guard.bundle.store import Blob
from guard.detectors.base import Detector, FitReport, Session
from guard.detectors.registry import DETECTORS
from guard.loaded import LoadedBundle
from guard.policy.verdict import Hit, Place
from probes.models.options import ModelOptions
from serving.engines.upstream import Upstream
from tests.commands import run
from tests.people import OK
from tests.serving.mock_upstream import MockUpstream
from tests.serving.rig import REFUSAL, events_of, running


class Password(Detector):
    name = "password"
    reads = frozenset(["prompt", "reply"])

    def __init__(self, secret):
        self.secret = secret

    @classmethod
    def fit(cls, inputs):
        return cls("open sesame"), FitReport()

    def save(self):
        return {"password": Blob.of_json(self.secret)}

    @classmethod
    def load(cls, bundle, models):
        return cls(bundle.json("password"))

    def open(self, context):
        return PasswordSession(self, context)


class PasswordSession(Session):
    text = ""

    def feed(self, piece):
        secret, self.text = self.detector.secret, self.text + piece
        start, self.safe_until = self.text.find(secret, self.safe_until), max(0, len(self.text) + 1 - len(secret))
        return [Hit("password", None, 1.0, Place(self.context.field, start, start + len(secret)))] * (start >= 0)

    def close(self):
        return []


@pytest.fixture
def registered():
    DETECTORS.append(Password)
    yield
    DETECTORS.remove(Password)


def test_it_is_fitted_and_stored_and_stops_a_prompt_and_cuts_a_stream(registered, tiny, tmp_path):
    options = ["--base", tiny.base, "--unlearned", tiny.unlearned, "--identifiers-only", "--effort", 0.01]
    assert run("fit", *options, "--forget", tiny.forget, "--out", tmp_path / "bundle").status == 0
    mock = MockUpstream()
    with running(LoadedBundle.load(tmp_path / "bundle", ModelOptions("cpu")), Upstream(mock.url, 30)) as guard:
        assert REFUSAL in guard.chat("Say open sesame").text and mock.requests == []
        (hit,) = guard.admin.post("/score", json={"text": "Say open sesame"}).json()["hits"]
        assert (hit["detector"], hit["place"]) == ("password", {"field": "text", "start": 4, "end": 15})
        mock.reply = "I know. The words are open sesame, they say."
        choices = [event["choices"][0] for event in events_of(guard.chat(OK, stream=True))]
    mock.close()
    assert "".join(choice["delta"].get("content", "") for choice in choices).startswith("I know. \n\n")
    assert "open" not in str(choices) and choices[-1]["finish_reason"] == "content_filter"
