"""The order in which jobs use the cores: one runs, and the others pause between graph calls."""

from __future__ import annotations

import asyncio
import math
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from enum import IntEnum
from functools import partial
from typing import TypeVar

T = TypeVar("T")

# Longer audio is no command: its encoder call alone takes several times as long as a whole one.
_COMMAND_SECONDS = 10
_UNDISTURBED = 1.0  # seconds for which commands keep paused jobs from their share of the time
_CALLS_PER_SECOND = 6  # decoder calls for a second of audio: fast speech has about as many tokens


class Lane(IntEnum):
    """The kinds of job, most urgent first."""

    SHORT = 0
    LIVE = 1
    LONG = 2


class Job(threading.Event):
    """The `cancel` event of a piece of work, through which the scheduler also pauses it.

    Within a lane, shorter audio goes first. A short job that makes more calls than speech of its
    length needs, as babble does, counts as twice as long each time.
    """

    def __init__(self, lane: Lane, seconds: float = 0.0) -> None:
        self.may_run = threading.Event()
        super().__init__()
        self.lane = lane
        self.is_command = lane is Lane.SHORT and seconds <= _COMMAND_SECONDS
        self.may_disturb = threading.Event()
        self.on_demotion: Callable[[], object] = lambda: None
        self._seconds, self._calls = max(seconds, 1.0), 0

    @property
    def rank(self) -> tuple[Lane, float]:
        """Lower goes first. Long jobs tie within a factor of two, so few are ever half done."""
        if self.lane is Lane.LONG:
            return self.lane, math.ceil(math.log2(self._seconds))
        return self.lane, self._seconds

    def give_way(self) -> None:
        self._calls += 1
        if self.lane is Lane.SHORT and self._calls > _CALLS_PER_SECOND * self._seconds:
            self._seconds *= 2
            self.on_demotion()
        if not (self.is_command or self.may_run.is_set()):
            self.may_disturb.wait(_UNDISTURBED)


class Scheduler:
    """Runs the job of the lowest rank, and among equals the oldest.

    The oldest job of each lane is started too. While paused it gets the small share of the time
    that `Yielding` grants, so no job starves. That share would slow a command through the GIL, so
    it is held back until commands have run for a second on end.
    """

    def __init__(self) -> None:
        self._jobs: dict[Job, asyncio.Event] = {}  # oldest first, each with its leave to start
        self._may_disturb = threading.Event()
        self._may_disturb.set()
        self._undisturbed: asyncio.TimerHandle | None = None

    async def run(self, job: Job, pool: Executor, work: Callable[[], T]) -> T:
        def when_first() -> T:
            job.give_way()
            return work()

        job.on_demotion = partial(asyncio.get_running_loop().call_soon_threadsafe, self._reorder)
        job.may_disturb = self._may_disturb
        self._jobs[job] = may_start = asyncio.Event()
        self._reorder()
        try:
            await may_start.wait()
            return await in_thread(pool, when_first, partial(self._cancel, job))
        finally:
            self._jobs.pop(job, None)
            self._reorder()

    def _cancel(self, job: Job) -> None:
        del self._jobs[job]
        job.set()
        job.may_run.set()  # so that it wakes up and stops
        self._reorder()

    def _reorder(self) -> None:
        self._guard_commands()
        first = min(self._jobs, key=lambda job: job.rank, default=None)
        lanes_seen = set()
        for job, may_start in self._jobs.items():
            if job is first:
                job.may_run.set()
            else:
                job.may_run.clear()
            if job is first or job.lane not in lanes_seen:
                may_start.set()
            lanes_seen.add(job.lane)

    def _guard_commands(self) -> None:
        has_commands = any(job.is_command for job in self._jobs)
        if has_commands and not self._undisturbed:
            self._may_disturb.clear()
            loop = asyncio.get_running_loop()
            self._undisturbed = loop.call_later(_UNDISTURBED, self._may_disturb.set)
        elif self._undisturbed and not has_commands:
            self._undisturbed.cancel()
            self._undisturbed = None
            self._may_disturb.set()


async def in_thread(
    pool: Executor, work: Callable[[], T], stop: Callable[[], None] = lambda: None
) -> T:
    """Runs `work` in the pool.

    If the task is cancelled, this calls `stop` and waits for the work, which may be using a file
    that the caller is about to close.
    """
    future = pool.submit(work)
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        stop()
        if not future.cancel():
            with suppress(Exception):
                await asyncio.wrap_future(future)
        raise
