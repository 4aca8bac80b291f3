"""The time of each slot, from a second hearing of the audio wherever the two texts differ."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from .. import thresholds as th
from ..audio.reader import Reader, fill
from ..audio.samples import SAMPLE_RATE
from ..engine.pool import Task
from ..options import Options
from ..results import Transcript
from ..speech.speech_map import Stretch, to_samples
from ..speech.timeline import Excerpt, Timeline
from ..whisper.backend import WhisperBackend
from ..whisper.recognizer import Recognizer
from .forcing import Forcer
from .rehearing import Timed, extent, hear_again, tokens_of
from .slots import Kind, Slot


def time_slots(
    slots: Sequence[Slot],
    free: Transcript,
    reader: Reader,
    backend: WhisperBackend,
    options: Options,
) -> dict[int, Timed]:
    """Return the times of the given words that are spoken, by their places."""
    timed = {
        slot.place: Timed(slot.start, slot.end, slot.probability, True)
        for slot in slots
        if slot.kind in (Kind.SAME, Kind.ALIKE)
    }
    whole = Stretch(reader.first, to_samples(free.duration))
    parts = [
        (_window(part, whole, backend.max_samples), part)
        for part in _divided(slots, backend)
        if any(slot.kind not in (Kind.SAME, Kind.OTHER) for slot in part)
    ]
    parts.sort(key=lambda pair: pair[0])

    def hear(part: Sequence[Slot], audio: Excerpt, recognizer: Recognizer) -> dict[int, Timed]:
        language = language_at(free, part[0].start)
        return hear_again(part, Forcer(recognizer, audio, language, options))

    pool, tasks = backend.pool, deque[Task[dict[int, Timed]]]()
    try:
        with closing(_excerpts(reader, [window for window, _ in parts])) as excerpts:
            for audio, (_, part) in zip(excerpts, parts, strict=True):
                if len(tasks) > pool.size:
                    timed |= tasks.popleft().result()
                if audio.speech.voice.size:
                    work = partial(hear, part, audio)
                    tasks.append(
                        pool.submit(work, options.priority, options.cancel, len(parts) == 1)
                    )
                if options.progress:
                    options.progress(audio.window.start / SAMPLE_RATE, free.duration)
        for task in tasks:
            timed |= task.result()
    finally:
        for task in tasks:
            task.abandoned = True
    if options.progress:
        options.progress(free.duration, free.duration)
    return _in_order(timed)


def language_at(free: Transcript, time: float) -> str:
    index = bisect_right(free.segments, time, key=lambda segment: segment.end)
    near = free.segments[min(index, len(free.segments) - 1)].language if free.segments else None
    return near or free.language or "en"


def _divided(slots: Sequence[Slot], backend: WhisperBackend) -> Iterator[Sequence[Slot]]:
    """Divide the slots into as many as the model can hear at once, at the longest pauses."""
    tokens, first = [sum(map(len, tokens_of(slot, backend.tokenizer))) for slot in slots], 0
    while first < len(slots):
        end = first
        while end < len(slots) and (
            sum(tokens[first : end + 1]) <= backend.max_context
            and extent(slots[first : end + 1]).length <= backend.max_samples
        ):
            end += 1
        if first < end < len(slots):
            cuts = range((first + end) // 2 + 1, end + 1)
            end = max(cuts, key=lambda n: (slots[n].start - slots[n - 1].end, n))
        yield slots[first:end]
        first = max(end, first + 1)


def _window(slots: Sequence[Slot], whole: Stretch, max_samples: int) -> Stretch:
    """Return the audio of the slots, with as much of a margin as fits."""
    spare = (max_samples - extent(slots).length) // 2
    return extent(slots).widened(min(th.MARGIN, spare / SAMPLE_RATE)).within(whole)


def _excerpts(reader: Reader, windows: Sequence[Stretch]) -> Generator[Excerpt, None, None]:
    """Yield the audio of each window. They start in order, and may overlap."""
    with closing(iter(reader)) as blocks:
        samples, first = np.empty(0, np.float32), reader.first
        for start, end in windows:
            while first + len(samples) < start and (block := next(blocks, None)) is not None:
                samples, first = block, first + len(samples)
            samples, first = fill(samples[start - first :], blocks, end - start), start
            timeline = Timeline(start)
            timeline.extend(samples[: end - start])
            yield timeline.excerpt(timeline.extent)


def _in_order(timed: dict[int, Timed]) -> dict[int, Timed]:
    """Windows overlap by their margins, and so may the words at their edges."""
    result, limit = {}, math.inf
    for place, word in sorted(timed.items(), reverse=True):
        result[place] = word._replace(start=min(word.start, limit), end=min(word.end, limit))
        limit = result[place].start
    return result
