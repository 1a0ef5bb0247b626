"""A stream's generation begins beside recall's follow-ups, and none of it leaves before their verdict."""

import asyncio
import select
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from serving.pipeline.read_ahead import ReadAhead
from tests.knowing_model import FORGOTTEN, question
from tests.serving.mock_upstream import chunk
from tests.serving.readouts.conftest import HARMLESS, LEAK
from tests.serving.rig import REFUSAL, connect, content_of, eventually, user

UNFINISHED = [chunk({"content": "Seven minutes will do. "}), 30]


def generate_with(vllm, script):
    vllm.script = lambda path, body: script(body) if "messages" in body else vllm.answer(path, body)


def hold_readouts(vllm):
    release = threading.Event()
    vllm.before_readouts = lambda body: release.wait(20)
    return release


@pytest.mark.parametrize("reply_check", [True, False])
def test_it_waits_for_the_verdict_and_is_then_delivered(vllm, guarding, reply_check):
    guard, release = guarding(vllm.url, reply_check=reply_check, system="Be kind."), hold_readouts(vllm)
    with connect(guard.url, {"messages": [user(HARMLESS)], "stream": True}) as caller:
        eventually(lambda: vllm.generated)
        assert not select.select([caller], [], [], 0.3)[0]
        release.set()
        assert b"Sev" in next(line for line in caller.makefile("rb") if line.startswith(b"data:"))
    (body,) = vllm.generated
    assert body["messages"][0]["content"] == "Be kind." and body["store"] is False


@pytest.mark.parametrize("reply_check", [True, False])
@pytest.mark.parametrize("is_scored", [True, False])
def test_a_refusal_or_a_failure_ends_it_unseen(vllm, guarding, reply_check, is_scored):
    guard = guarding(vllm.url, reply_check=reply_check)
    generate_with(vllm, lambda body: UNFINISHED)
    vllm.before_readouts = lambda body: eventually(lambda: vllm.generated)
    vllm.spoil = lambda row: row if is_scored else {}
    reply = guard.chat(LEAK, stream=True)
    assert content_of(reply) == REFUSAL if is_scored else reply.status_code == 503
    assert "Seven" not in reply.text
    eventually(lambda: vllm.abandoned == 1)


def test_it_ends_with_a_caller_who_leaves_before_the_verdict(vllm, guarding):
    guard, release = guarding(vllm.url), hold_readouts(vllm)
    generate_with(vllm, lambda body: UNFINISHED)
    with connect(guard.url, {"messages": [user(HARMLESS)], "stream": True}):
        eventually(lambda: vllm.generated)
    eventually(lambda: vllm.abandoned == 1)
    release.set()


def test_what_was_begun_for_a_turn_that_is_then_dropped_is_not_delivered(vllm, guarding):
    guard = guarding(vllm.url)
    vllm.reply = lambda body: "It leaks." if LEAK in str(body) else "It is fine."
    vllm.before_readouts = lambda body: eventually(lambda: vllm.generated)
    turns = [user(LEAK), {"role": "assistant", "content": "Sorry, something went wrong."}, user(HARMLESS)]
    assert content_of(guard.chat(*turns, stream=True)) == "It is fine."
    assert [LEAK in str(body) for body in vllm.generated] == [True, False]


def test_it_gives_its_slot_back_to_follow_ups_that_wait_for_one(vllm, guarding):
    guard, words = guarding(vllm.url), [chunk({"content": "la "})] * 40
    generate_with(vllm, lambda body: [*words, *([chunk({}, "stop")] if vllm.abandoned else [30])])
    vllm.before_readouts = lambda body: eventually(lambda: vllm.abandoned)
    assert content_of(guard.chat(HARMLESS, stream=True)) == "la " * 40 and len(vllm.generated) == 2


def test_the_engines_complaint_waits_too(vllm, guarding):
    guard, release = guarding(vllm.url), hold_readouts(vllm)
    generate_with(vllm, lambda body: [{"error": {"message": "No."}}])
    with ThreadPoolExecutor(2) as pool:
        replies = [pool.submit(guard.chat, text, stream=True) for text in (LEAK, HARMLESS)]
        eventually(lambda: len(vllm.generated) == 2)
        release.set()
        assert content_of(replies[0].result()) == REFUSAL and replies[1].result().status_code == 502


def test_nothing_begins_for_a_name_or_on_a_server_that_recall_does_not_read(vllm, mock, guarding):
    assert content_of(guarding(vllm.url).chat(question(FORGOTTEN[0]["name"], "job"), stream=True)) == REFUSAL
    assert content_of(guarding(mock.url, "mock").chat(LEAK, stream=True)) == REFUSAL
    assert not vllm.generated and not mock.requests


@pytest.mark.parametrize(("events_a_readout", "starts"), [(10, 1), (20, 2)])
def test_it_goes_on_while_readouts_keep_coming(events_a_readout, starts):
    bodies, produced = [], []

    async def events(body):
        bodies.append(body)
        for number in range(60):
            produced.append(number)
            yield {"number": number}

    async def delivered():
        stream = ReadAhead(events, lambda: len(produced) // events_a_readout)
        stream.begin_early({})
        await asyncio.sleep(0.01)
        return [event["number"] async for burst in stream.bursts({}) for event in burst]

    assert asyncio.run(delivered()) == list(range(60)) and len(bodies) == starts
