"""Who waits for whom on the scorer's thread, told by the order of the steps and not by a clock."""

import asyncio
import time

from guard.cache import Caches
from guard.detectors.base import TextContext
from guard.detectors.scan import Scan, run_steps
from guard.text.conversation import Conversation
from serving.pipeline.scan_queue import ScanQueue
from tests.serving.pipeline.test_failures import Faulty


def steps(detector, text):
    return Scan([detector], TextContext(Conversation(), "text", "prompt", 0.3, Caches())).steps(text)


def test_a_huge_text_gives_way_to_short_ones_and_still_ends():
    order = []
    detector = Faulty(lambda piece: order.append(piece[0]) or time.sleep(0.002))

    async def race():
        queue = ScanQueue(timeout=30)
        huge = asyncio.create_task(queue.run(steps(detector, "h" * 60_000)))
        while not huge.done():
            await queue.run(steps(detector, "s"))
        huge.result()
        queue.worker.stop()

    asyncio.run(race())
    last = "".join(order).split("h", 20)[-1]
    assert order.count("h") == 60 and last.count("s") > 2 * last.count("h")


def test_only_a_word_that_must_be_tapped_leaves_the_event_loop(loaded):
    scan, quick = loaded.scan(Conversation(), "reply", "reply", Caches()), []
    for piece in ("It", " is", " zorbulous", " and", " zorbulous", " too"):
        (step,) = scan.steps(piece, is_last=False)
        quick.append(step.is_quick)
        run_steps([step])
    assert quick == [True, True, True, False, True, True]


def test_a_text_that_makes_a_detector_raise_fails_alone():
    detector = Faulty(lambda piece: 1 / (piece != "bad") and None)

    async def together():
        queue = ScanQueue(timeout=30)
        runs = (queue.run(steps(detector, text)) for text in ("one", "bad", "two"))
        results = await asyncio.gather(*runs, return_exceptions=True)
        queue.worker.stop()
        return results

    assert [type(one).__name__ for one in asyncio.run(together())] == ["NoneType", "ScoringError", "NoneType"]
