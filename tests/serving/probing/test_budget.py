import asyncio

import pytest

from serving.probing import budget
from serving.probing.budget import ProbeBudget


@pytest.mark.parametrize(("has_callers", "share"), [(True, 0.1), (False, 1)])
def test_probes_take_their_share_of_the_time_only_while_there_are_callers(monkeypatch, has_callers, share):
    class Clock:
        now, Lock = 0.0, asyncio.Lock

        def monotonic(self):
            return self.now

        async def sleep(self, seconds):
            self.now += seconds

    clock = Clock()
    monkeypatch.setattr(budget, "time", clock)
    monkeypatch.setattr(budget, "asyncio", clock)

    async def probing():
        pacing = ProbeBudget(0.1, lambda: has_callers)
        for _ in range(20):
            async with pacing.turn():
                await clock.sleep(0.5)
        await pacing.rest()

    asyncio.run(probing())
    assert 20 * 0.5 / clock.now == pytest.approx(share)
