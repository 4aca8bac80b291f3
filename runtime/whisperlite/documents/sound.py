"""A small copy of a transcript's speech for a page to carry."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

import av
import numpy as np

from ..audio.reader import Reader
from ..audio.samples import SAMPLE_RATE, Samples
from ..audio.sources import Audio, rereadable
from ..results import Segment, Selection, Transcript, Word

_BIT_RATE = 32000  # clear for speech, and 14 MB an hour
_QUICK = {"compression_level": "7"}  # LAME's fast setting
_MARGIN = 0.2  # seconds around a segment: three in four word times are that close

Spans = Iterable[tuple[float, float]]


def page_sound(audio: Audio, transcript: Transcript, unedited: bool = False) -> bytes:
    """An MP3 on the recording's clock, in which all but the transcript's words is silence.

    An `unedited` transcript has had nothing taken out. So the whole of each segment stays, and
    so do the voices that gave no text, which a proofreader needs to hear.
    """
    selection = transcript.selection or Selection()
    heard: dict[int | None, list[tuple[float, float]]] = {}
    for segment in transcript.segments:
        spans = _spans(replace(segment, words=()) if unedited else segment)
        channel = segment.channel or _channel(selection, segment.speaker)
        heard.setdefault(channel, []).extend(spans)
    if unedited and transcript.missed:
        heard.setdefault(_channel(selection, None), []).extend(transcript.missed)
    with rereadable(audio) as reopen, ExitStack() as stack:
        streams = []
        for channel, kept in (heard or {None: []}).items():
            end = transcript.duration or None
            reader = Reader(reopen(), track=selection.audio_track, end=end, channel=channel)
            blocks = stack.enter_context(closing(iter(reader)))
            streams.append(_only(blocks, kept, [(0, selection.start), *transcript.redacted]))
        return _mp3(np.sum(blocks, axis=0) for blocks in zip(*streams, strict=True))


def _spans(segment: Segment) -> Iterator[tuple[float, float]]:
    """Its words' times, with a margin at its ends. A gap inside it may be a word that was cut."""
    words = segment.words or [Word(segment.start, segment.end, segment.text, 1)]
    for index, word in enumerate(words):
        if word.end > word.start and word.text.strip():
            yield word.start - _MARGIN * (index == 0), word.end + _MARGIN * (word is words[-1])


def _channel(selection: Selection, speaker: str | None) -> int | None:
    """The channel of a segment that names none; None is their mix. Older JSON has it as speaker."""
    if selection.channels == "separate" and speaker and speaker.isdecimal():
        return int(speaker)
    return selection.channels if isinstance(selection.channels, int) else None


def _only(blocks: Iterable[Samples], kept: Spans, removed: Spans) -> Iterator[Samples]:
    """The blocks, silent outside the `kept` spans and inside the `removed`."""
    marks = [*((*span, 1) for span in kept), *((*span, 0) for span in removed)]
    table = np.array(marks).reshape(-1, 3) * [SAMPLE_RATE, SAMPLE_RATE, 1]
    table, position = table.astype(np.int64), 0
    for block in blocks:
        gain = np.zeros_like(block)
        near = (table[:, 1] > position) & (table[:, 0] < position + len(block))
        for start, end, level in table[near]:
            gain[max(0, start - position) : end - position] = level
        position += len(block)
        yield block * gain


def _mp3(blocks: Iterable[Samples]) -> bytes:
    """Every browser plays MP3, and seeks in it exactly if its bit rate is constant."""
    data = io.BytesIO()
    with av.open(data, "w", format="mp3") as file:
        stream = file.add_stream("mp3", SAMPLE_RATE, _QUICK, layout="mono", bit_rate=_BIT_RATE)
        for samples in blocks:
            frame = av.AudioFrame.from_ndarray(np.clip(samples, -1, 1)[None], "fltp", "mono")
            frame.sample_rate = SAMPLE_RATE
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return data.getvalue()
