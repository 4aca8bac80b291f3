"""Recordings of any length, whose windows are planned ahead and decoded side by side."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ..audio.reader import Audio, Reader
from ..audio.samples import SAMPLE_RATE
from ..engine.pool import Task, stop_if_set
from ..options import Options
from ..results import Segment, Transcript
from ..speakers.names import count_warning, named
from ..text.sentences import join_texts
from ..text.times import format_span
from .backend import Backend, Context, Detection, Transcriber, WindowResult
from .diarizer import Diarizer
from .planner import Planner

_MOST_PLACES = 8  # in one warning
# For each worker: steps that may be done, and wait for an earlier one that takes long.
_STEPS_AHEAD = 4


class _Step(NamedTuple):
    """Audio up to the sample `end`, with the task that decodes it, or none for silence."""

    task: Task[WindowResult] | None
    end: int

    @property
    def is_done(self) -> bool:
        return not self.task or self.task.done()


class Recording:
    """The transcription of one recording. Take its `results`, `segments` or `transcript`, once.

    The caller's thread reads and plans, and gets the callbacks, warnings and errors in order.
    `options` are `effective` ones. `others` gives recordings to begin when this one has no more
    work for the pool. With `mutes_bleed`, its channel is silent where it only hears the others.
    """

    def __init__(
        self,
        backend: Backend[Any],
        audio: Audio,
        options: Options,
        transcriber: Transcriber[Any] | None = None,
        others: Callable[[], Iterable[Recording]] | None = None,
        warns_of_missed: bool = True,
        mutes_bleed: bool = False,
    ) -> None:
        self._options = options
        self._warns_of_missed, self._mutes_bleed = warns_of_missed, mutes_bleed
        self._backend, self._audio = backend, audio
        self._transcriber = transcriber or backend.transcriber(options)
        self._diarizer = Diarizer(backend, options) if options.speakers else None
        self._steps: deque[_Step] = deque()
        self._plan = self._submit_windows()
        self._has_more, self._others = True, others
        self._error: Exception | None = None
        self._warnings: list[str] = []
        self._missed: list[tuple[float, float]] = []
        self.detection = Detection(str(options.language)) if options.language else None

    def _submit_windows(self) -> Generator[bool, None, None]:
        """Add a step each time, and yield whether any audio follows it."""
        backend, options, transcriber = self._backend, self._options, self._transcriber
        self._reader = reader = Reader.from_options(self._audio, options, self._mutes_bleed)
        before: Callable[[], Context] = Context
        with closing(iter(reader)) as blocks:
            heard = self._diarizer.listen(blocks, reader.first) if self._diarizer else blocks
            planner = Planner(heard, reader.first, backend.max_samples, options)
            while ahead := planner.ahead():
                stop_if_set(options.cancel)  # silence has no call of a graph that would notice
                task, audio = None, ahead if transcriber.chooses_windows else planner.plan(ahead)
                if audio:
                    is_only = before is Context and planner.is_done(ahead)
                    task = backend.pool.submit(
                        partial(transcriber.transcribe, audio=audio, before=before),
                        options.priority,
                        options.cancel,
                        alone=not self._others and (is_only or transcriber.is_sequential),
                    )
                    before = partial(_context_of, task)
                self._steps.append(_Step(task, planner.position))
                yield not planner.is_done(ahead)
                if task and transcriber.chooses_windows:
                    planner.position = task.result().end

    def _submit_next(self) -> bool:
        """Plan one more step, if that can be done now. An error waits for its turn."""
        is_waiting = self._transcriber.is_sequential and not all(s.is_done for s in self._steps)
        if is_waiting or not self._has_more:
            return False
        try:
            if not next(self._plan, False):
                self._has_more = False
                self._plan.close()
        except Exception as error:
            self._has_more, self._error = False, error
        return True

    def _work_ahead(self) -> None:
        """Give the pool one more step, of this recording or a later one, or wait for a task."""
        pool, tasks, count = self._backend.pool, list[Task[WindowResult]](), 0
        # One more than the workers, so that none waits for the planning. That takes a core too.
        wanted = pool.size + (pool.threads > 1)
        for recording in chain([self], self._others() if self._others else ()):
            tasks += (step.task for step in recording._steps if step.task and not step.is_done)
            count += max(1, len(recording._steps))
            if len(tasks) >= wanted or count > _STEPS_AHEAD * pool.size:
                break
            if recording._submit_next():
                return
        wait(tasks, return_when=FIRST_COMPLETED)

    def results(self) -> Generator[WindowResult, None, None]:
        """Yield the result of each window, in order.

        Speakers are known only from the whole recording, so with them the last has all segments.
        """
        on_segment = self._options.on_segment
        with closing(self):
            for result in self._labelled(self._diarizer) if self._diarizer else self._decoded():
                if on_segment:
                    for segment in result.segments:
                        on_segment(segment)
                yield result

    def _labelled(self, diarizer: Diarizer) -> Iterator[WindowResult]:
        options, results = self._options, list(self._decoded())
        segments = diarizer.label([segment for result in results for segment in result.segments])
        found, names = len({segment.speaker for segment in segments}), options.speaker_names
        self._warn([count_warning(self._reader.name, found, options.speakers, names)])
        segments = [named(segment, names) for segment in segments]
        for result in results:
            yield replace(result, segments=segments if result is results[-1] else ())

    def _decoded(self) -> Iterator[WindowResult]:
        options, is_decided = self._options, bool(self.detection)
        self._warn(self._transcriber.notes)
        while self._steps or self._has_more:
            if not (self._steps and self._steps[0].is_done):
                self._work_ahead()
                continue
            task, end = self._steps.popleft()
            if task:
                result = task.result()
                if not is_decided:
                    self.detection = result.detection or self.detection
                    is_decided = bool(result.context.language)
                end = result.end if self._transcriber.chooses_windows else end
                self._missed += [stretch.times for stretch in result.missed]
                self._warn(result.warnings)
                yield result
            if options.progress:
                options.progress(end / SAMPLE_RATE, self._reader.expected_seconds)
        if self._error:
            raise self._error
        reader, missed = self._reader, self._missed if self._warns_of_missed else ()
        self._warn([missed_warning(reader.name, missed), *reader.notes, reader.damage])

    def close(self) -> None:
        """Stop the work that was begun ahead, and close the file."""
        for step in self._steps:
            if step.task:
                step.task.abandoned = True
        self._steps.clear()
        self._has_more = False
        self._plan.close()
        if self._diarizer:
            self._diarizer.close()

    def _warn(self, notes: Iterable[str | None]) -> None:
        for note in filter(None, notes):
            self._warnings.append(note)
            logging.getLogger("whisperlite").warning(note)

    def segments(self) -> Iterator[Segment]:
        return (segment for result in self.results() for segment in result.segments)

    def transcript(self) -> Transcript:
        return self.summary(list(self.results()))

    def summary(self, results: Sequence[WindowResult]) -> Transcript:
        """Return the transcript of all that `results` gave."""
        segments = tuple(segment for result in results for segment in result.segments)
        return Transcript(
            text=join_texts(segment.text for segment in segments),
            language=self.detection.language if self.detection else None,
            language_probs=self.detection.probs if self.detection else {},
            duration=round(self._reader.seconds, 6),
            segments=segments,
            windows=tuple(window for result in results for window in result.windows),
            complete=not self._reader.damage,
            warnings=tuple(self._warnings),
            missed=tuple(self._missed),
            selection=self._options.selection,
        )


def _context_of(task: Task[WindowResult]) -> Context:
    return task.result().context


def missed_warning(name: str, missed: Sequence[tuple[float, float]]) -> str | None:
    if not missed:
        return None
    places = ", ".join(format_span(start, end) for start, end in missed[:_MOST_PLACES])
    more = f" and {len(missed) - _MOST_PLACES} more places" * (len(missed) > _MOST_PLACES)
    return (
        f"{name} may have speech that gave no text, at {places}{more}; listen there, or try a "
        "larger model"
    )
