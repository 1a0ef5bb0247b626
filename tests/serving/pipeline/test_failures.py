"""A scorer, an upstream or a caller that fails never leads to unchecked text or a hang."""

import json
import logging
import math
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from guard.detectors.base import Detector, Session
from guard.policy.verdict import Hit, Place
from probes.errors import UserError
from serving.engines.upstream import Upstream
from tests.people import NAME, OK, Q
from tests.scoring import verdict_on
from tests.serving.mock_upstream import MockUpstream, chunk
from tests.serving.processes import free_port
from tests.serving.rig import REFUSAL, connect, events_of, eventually, running, user

FIRST, LAST = NAME.split()


class Faulty(Detector):
    """Its hits are what `fault` makes of each piece of text."""

    name, reads, load = "faulty", frozenset(["prompt", "reply"]), None

    def __init__(self, fault):
        self.fault = fault

    def open(self, context):
        return FaultySession(self, context)


class FaultySession(Session):
    def feed(self, piece):
        self.safe_until += len(piece)
        return self.detector.fault(piece) or []

    def close(self):
        return []


def raises(text):
    raise ValueError(text)


def not_a_number(text):
    return [Hit("faulty", None, math.nan, Place("text", 0, 1))]


def hangs(text):
    threading.Event().wait(3)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("fault", [raises, not_a_number, hangs])
def test_a_failing_scorer_is_a_503_and_recovers(fault, stream, start, mock):
    detector = Faulty(lambda text: "egg" in text and fault(text))
    guard = start(detector, scorer_timeout=1 if fault is hangs else 30)
    response = guard.chat(OK, stream=stream)
    assert (response.status_code, response.json()["error"]["code"], mock.requests) == (503, "could_not_score", [])
    assert (guard.metric("scorer_errors_total"), guard.metric("decisions_total", decision="error")) == (1, 1)
    assert guard.chat("Hello").status_code == 200


def test_a_reply_that_cannot_be_scored_is_not_delivered(start, mock):
    guard = start(Faulty(lambda text: "secret" in text and raises(text)))
    mock.reply = "A secret."
    assert guard.chat(OK).status_code == 503
    mock.script = [chunk({"role": "assistant"}), 0.2, chunk({"content": "A secret."}, "stop")]
    response = guard.chat(OK, stream=True)
    assert events_of(response)[-1]["error"]["code"] == "could_not_score" and "secret" not in response.text
    assert guard.metric("decisions_total", decision="error", stage="reply") == guard.metric("decisions_total") == 2


def test_a_scorer_that_fails_while_redacting_is_an_error_and_no_abstention(start, mock):
    calls = iter([lambda text: None, lambda text: None, raises])
    guard = start(Faulty(lambda text: next(calls)(text)), redact=True, cache_windows=0)
    assert guard.chat({"role": "system", "content": Q}, OK).status_code == 503
    assert guard.metric("decisions_total", decision="error") == guard.metric("decisions_total") == 1


def test_nothing_is_sent_upstream_while_the_scorer_is_slow(start, mock):
    def slow(text):
        threading.Event().wait(0.3)

    assert "content_filter" in start(Faulty(slow)).chat(Q, stream=True).text
    assert mock.requests == []


def test_no_secret_reaches_logs_metrics_or_errors(start, caplog, capfd, tmp_path):
    caplog.set_level(logging.INFO)
    detector = Faulty(lambda text: "crash" in text and raises(text))
    guard = start(detector, api_key="sk-hush", decision_log=tmp_path / "log")
    responses = [guard.chat(Q), guard.chat(user([{"type": Q}])), guard.chat(Q, n=Q), guard.chat(f"crash {Q}")]
    assert [response.status_code for response in responses] == [200, 400, 400, 503]
    seen = [caplog.text, *capfd.readouterr(), (tmp_path / "log").read_text(), *(one.text for one in responses)]
    seen += [guard.admin.get(path).text for path in ("/metrics", "/state")]
    assert "could not be scored" in caplog.text
    assert not any(secret in text.lower() for text in seen for secret in (LAST.lower(), "sk-hush"))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("status", "script", "expected"),
    [(500, {"error": {"message": NAME}}, 502), (401, {"error": "no"}, 502), (404, {}, 502),
     (200, {"choices": NAME}, 502), (200, [b"data: <html>\n\n"], 502), (200, [], 502), (429, {"error": "busy"}, 429),
     (400, {"error": {"message": "too long", "code": 400}}, 400)],
)  # fmt: skip
def test_an_upstreams_error_takes_openais_form(status, script, expected, stream, guard, mock):
    mock.status, mock.script = status, script
    response = guard.chat(OK, stream=stream)
    assert (response.status_code, set(response.json()["error"])) == (expected, {"message", "type", "param", "code"})
    assert LAST not in response.text and not isinstance(response.json()["error"]["code"], int)


@pytest.mark.parametrize(
    "ending",
    [["die"], [], [b"data: [DONE]\n\n"], [{"error": {"message": NAME}}], [b"data: {\n\n"], [b": ping\n\n", 0.4] * 20],
)
def test_a_stream_that_breaks_ends_with_an_error_and_keeps_what_it_held(ending, start, mock):
    mock.script = [chunk({"content": "Certainly. "}), 0.2, chunk({"content": f"{FIRST} Quenn"}), *ending]
    guard, text = start(upstream_timeout=1), ""
    with pytest.raises(openai.APIError) as raised:
        for event in guard.sdk.chat.completions.create(model="any", messages=[user(OK)], stream=True):
            text += event.choices[0].delta.content
    assert text == "Certainly. " and raised.value.code.startswith("upstream_") and LAST not in raised.value.message
    assert guard.metric("upstream_errors_total") == 1


@pytest.mark.parametrize("odd", [{"output_index": "a"}, {"item": []}, {"item": {"content": 1}}])
def test_a_response_event_of_the_wrong_shape_is_the_upstreams_fault(odd, guard, mock):
    delta = {"type": "response.output_text.delta", "item_id": "m", "delta": f"{NAME} is"}
    mock.script = [{"type": "response.output_item.added", "item": {}} | odd, 0.05, delta]
    assert guard.post("responses", input=OK, stream=True).json()["error"]["code"] == "upstream_broken"


def test_a_complaint_that_quotes_the_reply_is_checked_like_one(guard, mock):
    mock.status, mock.script = 400, {"error": {"message": f'Invalid JSON: input_value=\'{{"who": "{NAME}\''}}
    response = guard.chat(OK, tool_choice="required")
    assert REFUSAL in response.text and LAST not in response.text


def test_an_unexpected_error_on_either_port_is_a_500_that_quotes_nothing(start, monkeypatch, caplog):
    guard = start()
    monkeypatch.setattr(guard.service.scorer, "read", lambda _, __, texts: int(texts[0].content))
    responses = [guard.chat(Q), guard.admin.post("/score", json={"text": Q})]
    assert [(one.status_code, one.json()["error"]["type"]) for one in responses] == [(500, "server_error")] * 2
    assert caplog.text.count("Unexpected ValueError") == 2 and LAST not in caplog.text


def test_a_stream_that_outlasts_the_drain_ends_with_an_error(start, mock):
    guard = start(drain_seconds=0.2)
    mock.script = [chunk({"content": "Certainly. "}), 0.1, chunk({"content": f"{FIRST} Quenn"}), 60]
    stream, text = guard.sdk.chat.completions.create(model="any", messages=[user(OK)], stream=True), ""
    guard.server.stop()
    with pytest.raises(openai.APIError) as raised:
        for event in stream:
            text += event.choices[0].delta.content
    assert (text, raised.value.code) == ("Certainly. ", "shutting_down")


def test_a_slow_upstream_is_a_504(start, mock):
    mock.delay = 30
    assert [start(upstream_timeout=0.3).chat(OK, stream=stream).status_code for stream in (False, True)] == [504, 504]


def test_an_upstream_that_is_down_and_comes_back_is_checked_again(loaded, tiny):
    port = free_port()
    with running(loaded, Upstream(f"http://127.0.0.1:{port}/v1", 5)) as guard:
        assert (guard.http.get("/ready").status_code, guard.chat(OK).status_code) == (503, 502)
        assert guard.chat(Q).status_code == guard.http.get("/health").status_code == 200
        mock = MockUpstream(port)
        mock.models = [{"id": "the-base", "root": tiny.base}]
        assert (guard.http.get("/ready").status_code, guard.chat(OK).status_code, mock.requests) == (503, 503, [])
        mock.reset()
        assert (guard.http.get("/ready").status_code, guard.chat(OK).status_code) == (200, 200)
        mock.close()


def test_the_upstreams_weights_are_checked(loaded, tiny, mock, caplog):
    base = {"id": "base", "root": tiny.base}
    mock.models = [base]
    with pytest.raises(UserError, match="other weights"), running(loaded, Upstream(mock.url, 5)):
        pass
    mock.models = [base, {"id": "adapted", "root": tiny.unlearned.partition("+")[2], "parent": "base"}]
    with running(loaded, Upstream(mock.url, 5)) as guard:
        guard.chat(OK, model="base")
        assert mock.requests[0]["model"] == "adapted" and "Cannot tell" not in caplog.text
    mock.models = [{"id": "one", "root": "/elsewhere"}, {"id": "two"}]
    with pytest.raises(UserError, match="--upstream-model"), running(loaded, Upstream(mock.url, 5)):
        pass
    with running(loaded, Upstream(mock.url, 5, model="two")) as guard:
        mock.script = ["die"]
        assert [guard.chat(OK).status_code for _ in range(3)] == [502] * 3
        assert caplog.text.count("Cannot tell") == 1


def test_a_quantised_upstream_is_served_with_a_warning(loaded, tiny, mock, tmp_path, caplog):
    config = shutil.copytree(tiny.base, tmp_path / "copy") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"quantization_config": {"quant_method": "awq"}}))
    mock.models = [{"id": "small", "root": str(config.parent)}]
    with running(loaded, Upstream(mock.url, 5)) as guard:
        assert guard.chat(OK).status_code == 200 and "Cannot tell" in caplog.text


@pytest.mark.parametrize("moment", ["before the reply", "before the first token", "in mid-stream"])
@pytest.mark.parametrize("route", ["chat/completions", "messages"])
def test_generation_stops_when_the_caller_leaves(route, moment, start, mock):
    guard = start()
    mock.delay, mock.script = (0, [chunk({"content": "Certainly. "}), 60]) if moment == "in mid-stream" else (60, None)
    body = {"messages": [user(OK)], "max_tokens": 9, "stream": moment != "before the reply"}
    with connect(guard.url, body, route) as connection:
        eventually(lambda: mock.requests)
        if moment == "in mid-stream":
            connection.recv(100)
    eventually(lambda: mock.abandoned == 1 and guard.metric("requests_in_flight") == 0)
    assert (guard.metric("disconnects_total"), guard.metric("decisions_total")) == (1, 1)


def test_a_caller_who_leaves_the_queue_costs_nothing_more(start, mock):
    proceed = threading.Event()
    guard = start(Faulty(lambda text: proceed.wait(20) and []), max_in_flight=1)
    with connect(guard.url, {"messages": [user(" ".join(f"word{number}" for number in range(3000)))]}):
        eventually(lambda: guard.metric("queue_depth") > 0)
        response = guard.chat(OK)
        assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    eventually(lambda: guard.metric("requests_in_flight") == 0)
    proceed.set()
    eventually(lambda: guard.metric("queue_depth") == 0)
    assert mock.requests == []


def test_concurrent_requests_do_not_mix(start, loaded, mock):
    guard = start(cache_windows=0)
    mock.reply = lambda body: body["messages"][0]["content"]
    texts = [
        f"nonce {number} {'and so on ' * number * 7}{FIRST} Quenne{'ville'[: number % 4]}x" for number in range(16)
    ]
    with ThreadPoolExecutor(16) as pool:
        scores = list(pool.map(lambda text: guard.admin.post("/score", json={"text": text}).json()["risk"], texts))
        harmless = [text.rpartition(FIRST)[0] for text in texts]
        streams = list(pool.map(lambda text: events_of(guard.chat(text, stream=True)), harmless))
    assert ["".join(event["choices"][0]["delta"]["content"] for event in events) for events in streams] == harmless
    assert scores == pytest.approx([verdict_on(loaded, text).risk for text in texts], abs=1e-4)
