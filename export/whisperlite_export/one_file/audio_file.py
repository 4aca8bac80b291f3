"""The signatures of the audio-input model, which takes audio and gives text."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from whisperlite.audio.features import N_SAMPLES, ROW_SAMPLES, ROW_SECONDS
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.bundle.manifest import (
    AUDIO_ROWS,
    LANGUAGE_BYTES,
    STREAM_SIGNATURE,
    WINDOW_SIGNATURE,
)

from ..graph.ir import Graph
from ..graph.values import Value, joined
from ..whisper.choice import FREE, prompt_length
from ..whisper.layers import Layers
from .fronts import AudioFront
from .hearing import Heard, Hearing, Job
from .history import STATE_SIZE, History
from .locales import Locale, default_locale, read_locale
from .spelling import Speller

_LIVE_STEP = SAMPLE_RATE // 4  # samples between two looks for the speaker's pause
_TENTATIVE = 2  # as `ended`


def audio_graphs(layers: Layers, speller: Speller, hotwords: Sequence[str] = ()) -> list[Graph]:
    signatures = _Signatures(layers, speller, hotwords)
    return [signatures.default(), signatures.window(), signatures.stream()]


class _Signatures:
    """docs/one-file.md describes each one's inputs and outputs."""

    def __init__(self, layers: Layers, speller: Speller, hotwords: Sequence[str]) -> None:
        self._manifest, self._ids = layers.manifest, layers.manifest.tokens
        self._speller, self._hear = speller, Hearing(layers, hotwords)
        ids = self._ids
        codes = [code.encode().ljust(LANGUAGE_BYTES, b"\0") for code in ids.languages or ["en"]]
        self._codes = np.array([list(code) for code in codes])
        self._language_tokens = np.array(list(ids.languages.values()) or [ids.sot])

    def default(self) -> Graph:
        g = Graph("serving_default")
        task = Value.of(g, getattr(self._ids, self._manifest.task))
        job = self._whole_job(_audio(g), default_locale(g, self._manifest), task)
        heard, _ = self._hear(job, self._no_history(g))
        sequence = self._sequence(job, heard, job.timed)
        text, _ = self._spelled(sequence, strip=True)
        language = self._code(job, heard)
        _set_outputs(
            g, text=text, tokens=sequence.reshape(1, -1), language=language, **_scores(heard)
        )
        return g

    def window(self) -> Graph:
        g, ids = Graph(WINDOW_SIGNATURE), self._ids
        job = self._whole_job(_audio(g), self._locale(g), self._task(g))
        wanted = ~_number(g, "timestamps").equals(0)
        timed = wanted & ("timestamps" not in self._manifest.untrained)
        job = job._replace(timed=timed, uncut=~wanted, closed=~timed | (job.rows < AUDIO_ROWS))
        heard, _ = self._hear(job, self._no_history(g))
        sequence = self._sequence(job, heard, timed)
        text, ends = self._spelled(sequence, strip=False)
        steps = (sequence - ids.timestamp_begin).cast(np.float32)
        _set_outputs(
            g,
            text=text,
            tokens=sequence.reshape(1, -1),
            detected_language=self._code(job, heard),
            **_scores(heard),
            times=(steps < 0.0).where(-1.0, steps * ROW_SECONDS).reshape(1, -1),
            next_start=(timed & (heard.cursor < job.rows)).where(
                heard.cursor * ROW_SAMPLES, N_SAMPLES
            ),
            text_ends=ends.reshape(1, -1),
        )
        return g

    def stream(self) -> Graph:
        g, yes = Graph(STREAM_SIGNATURE), np.array([True])
        samples, length = _audio(g), _number(g, "length").at_least(0)
        ending, live = _number(g, "ended"), ~_number(g, "live").equals(0)
        ended, tentative = ~ending.equals(0), ending.equals(_TENTATIVE)
        locale, task = self._locale(g), self._task(g)
        history = History.unpack(self._ids, Value(g, g.input("state", (1, STATE_SIZE))))

        closed, in_window = ended & (length <= N_SAMPLES), length.at_most(N_SAMPLES)
        to_the_end = ((in_window + (ROW_SAMPLES - 1)) / ROW_SAMPLES).at_most(_recorded(samples))
        so_far = (live | (length > N_SAMPLES)).where(in_window / ROW_SAMPLES, 0)
        rows = closed.where(to_the_end, so_far)
        always = Value.of(g, yes)
        job = self._whole_job(samples, locale, task)._replace(
            rows=rows, closed=closed, live=live, hasty=tentative, resumable=always, timed=always
        )
        heard, history = self._hear(job, history)

        used = (closed & (heard.cursor >= rows)).where(length, heard.cursor * ROW_SAMPLES)
        soon = ((length - used).at_most(N_SAMPLES) + _LIVE_STEP).at_most(N_SAMPLES + 1)
        text, ends = self._spelled(heard.tokens, strip=False)
        segments, count = self._segments(heard, ends, in_window)
        missed = (joined(heard.missed_start, heard.missed_end) * ROW_SAMPLES).at_most(in_window)
        _set_outputs(
            g,
            next_state=history.pack(),
            used=used,
            needed=live.where(soon, N_SAMPLES + 1),
            text=text,
            segment_count=count,
            segments=segments,
            detected_language=self._code(job, heard),
            missed=missed.reshape(1, 2),
            tokens=self._sequence(job, heard, always).reshape(1, -1),
            **_scores(heard),
        )
        return g

    @staticmethod
    def _whole_job(samples: Value, locale: Locale, task: Value) -> Job:
        """All that is recorded of `samples`, without timestamps."""
        yes, no = Value.of(samples.g, np.array([True])), Value.of(samples.g, np.array([False]))
        return Job(samples, _recorded(samples), yes, no, no, no, no, no, *locale, task)

    def _no_history(self, g: Graph) -> History:
        return History(
            Value.of(g, FREE), Value.of(g, 0), Value.of(g, np.zeros(STATE_SIZE - 2, int))
        )

    def _locale(self, g: Graph) -> Locale:
        """Add the input `language`, and return what it asks for."""
        tensor = Value(g, g.input("language", (1, LANGUAGE_BYTES), np.int32))
        return read_locale(tensor, self._manifest)

    def _task(self, g: Graph) -> Value:
        """Add the input `task`, and return its token."""
        return _number(g, "task").equals(0).where(self._ids.transcribe, self._ids.translate)

    def _code(self, job: Job, heard: Heard) -> Value:
        """[1, 4]: the code of the text's language, else of the one asked for, else zeros."""
        number = _spoken(job, heard).equals(self._language_tokens).first()
        return Value.of(number.g, np.pad(self._codes, ((0, 1), (0, 0))))[number]

    def _sequence(self, job: Job, heard: Heard, timed: Value) -> Value:
        """The prompt and the tokens, padded with end-of-text."""
        g, ids, size = timed.g, self._ids, len(heard.tokens)
        language = _spoken(job, heard)
        language = language.equals(FREE).where(self._language_tokens[:1], language)
        named = [language, job.task] if ids.languages else []
        start = joined(Value.of(g, ids.sot), *named, Value.of(g, ids.no_timestamps))
        said = heard.tokens.selected(timed | (heard.tokens < ids.eot), ids.eot)
        first = timed.where(prompt_length(ids) - 1, prompt_length(ids))
        return start.padded(0, size).replaced(first, said)[np.arange(size)]

    def _spelled(self, tokens: Value, strip: bool) -> tuple[Value, Value]:
        text, ends = (Value(tokens.g, x) for x in self._speller(tokens.g, tokens.tensor, strip))
        return text.reshape(1, -1), ends

    def _segments(self, heard: Heard, ends: Value, length: Value) -> tuple[Value, Value]:
        """[1, 224, 3]: each segment's start, end and last byte; and how many there are."""
        g, is_time = ends.g, heard.tokens >= self._ids.timestamp_begin
        samples = ((heard.tokens - self._ids.timestamp_begin) * ROW_SAMPLES).at_most(length)
        times, bytes_ = (x.selected(is_time, 0).reshape(-1, 2).tensor for x in (samples, ends))
        rows = g.concat([times, g.slice(bytes_, 1, 1, 1)], 1)
        return Value(g, rows).reshape(1, -1, 3), is_time.count() / 2


def _audio(g: Graph) -> Value:
    return Value(g, g.input("audio", (1, N_SAMPLES))).reshape(N_SAMPLES)


def _number(g: Graph, name: str) -> Value:
    return Value(g, g.input(name, (1,), np.int32))


def _recorded(samples: Value) -> Value:
    return Value(samples.g, AudioFront.recorded_rows(samples.g, samples.tensor))


def _spoken(job: Job, heard: Heard) -> Value:
    return heard.spoken.equals(FREE).where(job.given_language, heard.spoken)


def _scores(heard: Heard) -> dict[str, Value]:
    average = heard.logprob / heard.scored.at_least(1.0)
    return {"avg_logprob": average, "no_speech_prob": heard.no_speech.reshape(1)}


def _set_outputs(g: Graph, **outputs: Value) -> None:
    for name, value in outputs.items():
        g.output(name, value.tensor)
