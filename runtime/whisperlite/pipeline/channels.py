"""A recording with a speaker on each channel: the channels transcribed apart and merged by time."""

from __future__ import annotations

import heapq
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

from ..audio.reader import Reader
from ..audio.sources import Audio, name_of, rereadable
from ..documents.paragraphs import running_text
from ..options import Options
from ..results import Segment, Transcript
from ..speakers.names import named
from .backend import Backend, WindowResult
from .recording import Recording

_START = attrgetter("start")


class SeparateChannels:
    """One `Recording` for each channel. `Segment.speaker` is the channel's number, from "1".

    Each channel reads the file for itself. Sharing one reader would buffer all that a channel
    says while another is searched through a long silence for its next segment.
    """

    def __init__(self, backend: Backend[Any], audio: Audio, options: Options) -> None:
        self._backend, self._audio, self._options = backend, audio, options
        self._name = name_of(audio)
        self._channels: dict[Recording, list[WindowResult]] = {}
        self._seconds_done: list[float] = []

    def segments(self) -> Iterator[Segment]:
        """All channels' segments by their start times, each as soon as its place is certain."""
        return self._merged(keep=False)

    def transcript(self) -> Transcript:
        segments = tuple(self._merged(keep=True))
        parts = [recording.summary(found) for recording, found in self._channels.items()]
        whole = replace(combined(parts, segments), selection=self._options.selection)
        if len(parts) == 1 or not whole.text or len({part.text for part in parts}) > 1:
            return whole
        note = (
            f"{self._name} has the same speech on every channel, so its text is repeated; leave "
            "channels out to mix them"
        )
        logging.getLogger("whisperlite").warning(note)
        return replace(whole, warnings=(*whole.warnings, note))

    def _merged(self, keep: bool) -> Iterator[Segment]:
        with ExitStack() as stack:
            reopen = stack.enter_context(rereadable(self._audio))
            probe = Reader(reopen(), self._options.sample_rate, self._options.audio_track)
            probe.head(1)
            self._seconds_done = [0.0] * probe.channel_count
            streams = [
                self._channel(
                    stack.enter_context(closing(self._open(reopen(), number))), number, keep
                )
                for number in range(1, probe.channel_count + 1)
            ]
            for segment in heapq.merge(*streams, key=_START):
                if self._options.on_segment:
                    self._options.on_segment(segment)
                yield segment

    def _open(self, audio: Audio, number: int) -> Recording:
        progress = partial(self._advance, number) if self._options.progress else None
        options = replace(
            self._options, channels=number, speaker_names=(), on_segment=None, progress=progress
        )
        recording = Recording(
            self._backend,
            audio,
            options,
            others=lambda: list(self._channels)[number:],
            mutes_bleed=True,
        )
        self._channels[recording] = []
        return recording

    def _channel(self, recording: Recording, number: int, keep: bool) -> Iterator[Segment]:
        """`keep` saves the results for `transcript`."""
        for result in recording.results():
            if keep:
                self._channels[recording].append(result)
            for segment in result.segments:
                numbered = replace(segment, speaker=str(number), channel=number)
                yield named(numbered, self._options.speaker_names)

    def _advance(self, number: int, seconds: float, total: float | None) -> None:
        """Reports the mean of the channels' progress."""
        assert self._options.progress is not None
        self._seconds_done[number - 1] = seconds
        self._options.progress(sum(self._seconds_done) / len(self._seconds_done), total)


def combined(parts: Sequence[Transcript], segments: Sequence[Segment]) -> Transcript:
    """The channels' transcripts as one. Its language is that of the channel that says most."""
    return replace(
        max(parts, key=lambda part: len(part.text)),
        text=running_text(segments),
        segments=tuple(segments),
        windows=tuple(sorted((window for part in parts for window in part.windows), key=_START)),
        complete=all(part.complete for part in parts),
        warnings=tuple(dict.fromkeys(note for part in parts for note in part.warnings)),
        missed=tuple(sorted(stretch for part in parts for stretch in part.missed)),
    )
