"""The order of jobs, with no model: a job is a loop of `before_call`."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from whisperlite.engine import turns
from whisperlite.engine.turns import before_call
from whisperlite.server import scheduler as scheduling
from whisperlite.server.scheduler import Job, Lane, Scheduler


def overtakes(running, arriving, calls=0):
    """Whether `arriving` goes first, once `running` has made that many calls."""

    async def race():
        scheduler, begun, release = Scheduler(), threading.Event(), threading.Event()

        def work():
            for _ in range(calls):
                before_call(running)
            begun.set()
            release.wait(30)

        with ThreadPoolExecutor(2) as pool:
            first = asyncio.create_task(scheduler.run(running, pool, work))
            await asyncio.to_thread(begun.wait, 30)
            second = asyncio.create_task(scheduler.run(arriving, pool, lambda: release.wait(30)))
            await asyncio.sleep(0)
            states = arriving.may_run.is_set(), running.may_run.is_set()
            release.set()
            await asyncio.gather(first, second)
        assert sum(states) == 1
        return states[0]

    return asyncio.run(race())


@pytest.mark.parametrize(
    ("running", "calls", "arriving", "expected"),
    [
        ((Lane.LONG, 3600), 0, (Lane.SHORT, 14), True),
        ((Lane.LONG, 3600), 0, (Lane.LIVE, 0), True),
        ((Lane.LONG, 3600), 0, (Lane.LONG, 60), True),
        ((Lane.LONG, 3600), 0, (Lane.LONG, 3000), False),
        ((Lane.LONG, 20), 999, (Lane.LONG, 60), False),
        ((Lane.LIVE, 0), 0, (Lane.SHORT, 14), True),
        ((Lane.LIVE, 0), 999, (Lane.LIVE, 0), False),
        ((Lane.SHORT, 15), 0, (Lane.SHORT, 2), True),
        ((Lane.SHORT, 3), 12, (Lane.SHORT, 4), False),
        ((Lane.SHORT, 3), 100, (Lane.SHORT, 4), True),
    ],
)
def test_which_job_goes_first(running, calls, arriving, expected):
    assert overtakes(Job(*running), Job(*arriving), calls) == expected


@pytest.mark.parametrize(("seconds", "is_disturbed"), [(2, False), (14, True)])
def test_a_paused_jobs_share_waits_for_a_command(monkeypatch, seconds, is_disturbed):
    monkeypatch.setattr(turns, "_LONGEST_WAIT", 0.001)
    monkeypatch.setattr(scheduling, "_UNDISTURBED", 30)

    async def scenario():
        scheduler, other_ran = Scheduler(), threading.Event()
        patience = 30 if is_disturbed else 0.2
        with ThreadPoolExecutor(2) as pool:
            return await asyncio.gather(
                scheduler.run(Job(Lane.SHORT, seconds), pool, lambda: other_ran.wait(patience)),
                scheduler.run(Job(Lane.LONG, 60), pool, other_ran.set),
            )

    assert asyncio.run(scenario())[0] == is_disturbed


def test_a_paused_job_does_not_starve_and_a_cancelled_one_stops():
    async def scenario():
        scheduler, endless = Scheduler(), Job(Lane.SHORT)

        def work():
            for _ in range(3000):
                before_call(endless)
                time.sleep(0.01)

        with ThreadPoolExecutor(2) as pool:
            urgent = asyncio.create_task(scheduler.run(endless, pool, work))
            await asyncio.sleep(0)
            assert await scheduler.run(Job(Lane.LONG, 60), pool, lambda: "done") == "done"
            assert urgent.cancel()
            await asyncio.wait([urgent])
        assert endless.is_set()

    asyncio.run(scenario())
