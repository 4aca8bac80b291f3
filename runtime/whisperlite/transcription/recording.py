"""A recording of any length, a window at a time."""

from __future__ import annotations

import logging
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ..audio.activity import VoiceDetector, quietest_point
from ..audio.reader import SAMPLE_RATE, Audio, Reader, Samples, fill
from ..decoding.drafts import TextDraft
from ..decoding.rounds import Tally
from ..options import Options
from ..results import Segment, Transcript, Window
from ..text.languages import WITHOUT_SPACES
from .request import Recognition, Recognizer, Request
from .segments import Span, split
from .words import make_words

_CUT_SEARCH = 3 * SAMPLE_RATE  # without seeking, a window ends at a pause this near its end
_SLACK = SAMPLE_RATE // 2  # how far a timestamp may be from the speech it marks
_UNRELIABLE = 0.5  # text sampled above this temperature does not prompt the next window


@dataclass(frozen=True)
class Engine:
    """What the recordings and streams of one model share."""

    recognizer: Recognizer
    voice: VoiceDetector


def initial_context(recognizer: Recognizer, options: Options) -> tuple[list[int], list[str]]:
    """The prompt's tokens, and notes on what will be ignored, which are also logged."""
    notes = recognizer.check(options)
    context = recognizer.tokenizer.encode(options.prompt or "")
    if len(context) > (most := recognizer.max_context):
        notes.append(f"the prompt has {len(context)} tokens and was trimmed to its last {most}")
    for note in notes:
        logging.getLogger("whisperlite").warning(note)
    return context, notes


class Recording:
    """Reads no more audio than its next window needs, so memory stays flat."""

    def __init__(self, engine: Engine, audio: Audio, options: Options) -> None:
        self._engine, self._recognizer, self._options = engine, engine.recognizer, options
        self._context, self._warnings = initial_context(engine.recognizer, options)
        self._reader = Reader(audio, options.sample_rate)
        self._language = options.language
        self._language_probs: dict[str, float] = {}
        self._timestamps = options.timestamps
        self._count = 0
        self.tally = Tally()
        script = self._recognizer.tokenizer.encode(options.draft_text or "")
        self._script = TextDraft(script, self._recognizer.ids.eot) if script else None

    def windows(self) -> Generator[tuple[Window, list[Segment]], None, None]:
        size, offset = self._recognizer.max_samples, 0
        buffer: Samples = np.empty(0, np.float32)
        with closing(iter(self._reader)) as blocks:
            while (buffer := fill(buffer, blocks, size + 1)).size:
                last = len(buffer) <= size
                self._timestamps |= not last  # seeking needs them
                end = size
                if not (last or self._recognizer.seeks):
                    end = quietest_point(buffer[:size], max(size - _CUT_SEARCH, size // 2))
                used, found = self._step(buffer[:end], offset / SAMPLE_RATE, last)
                if found:
                    yield found
                buffer, offset = buffer[used:], offset + used
                if self._options.progress:
                    self._options.progress(offset / SAMPLE_RATE, self._reader.expected_seconds)
        if self._reader.damage:
            self._warnings.append(self._reader.damage)
            logging.getLogger("whisperlite").warning(self._reader.damage)

    def transcript(self) -> Transcript:
        found = list(self.windows())
        segments = tuple(segment for _, some in found for segment in some)
        spaced = self._language not in WITHOUT_SPACES or self._options.task == "translate"
        return Transcript(
            text=(" " if spaced else "").join(segment.text for segment in segments),
            language=self._language,
            language_probs=self._language_probs,
            duration=round(self._reader.seconds, 6),
            segments=segments,
            windows=tuple(window for window, _ in found),
            complete=not self._reader.damage,
            warnings=tuple(self._warnings),
        )

    def _step(
        self, samples: Samples, offset: float, last: bool
    ) -> tuple[int, tuple[Window, list[Segment]] | None]:
        """How many of the samples are dealt with, and what was heard in them."""
        options = self._options
        pause = self._engine.voice.leading_pause(samples) if options.vad else 0
        if pause is None or (self._count and last and len(samples) < _SLACK // 2):
            return len(samples), None
        if pause:
            return pause, None
        request = Request(
            samples, options, self._language, self._timestamps,
            context=self._context, draft=self._script, index=self._count, tally=self.tally,
        )  # fmt: skip
        heard = self._recognizer.recognize(request)
        self._count += 1
        seconds = len(samples) / SAMPLE_RATE
        window = Window(offset, offset + seconds, heard.audio_rows, heard.hypotheses, heard.scores)
        if heard.silent:
            return len(samples), (window, [])
        if self._language is None:
            self._language, self._language_probs = heard.language, heard.language_probs

        spans, covered = split(heard.hypotheses[0].tokens, self._recognizer.ids, seconds)
        if options.vad and len(spans) > 1:
            spans = [span for span in spans if self._is_spoken(span, samples)]
        if options.vad and spans and not last and spans[-1].end < covered - 1:
            covered = spans[-1].end or covered  # if speech follows, the model stopped early
        segments = [self._segment(heard, span, offset, covered) for span in spans]
        segments = [segment for segment in segments if segment.text]

        reliable = not heard.scores or heard.scores.temperature <= _UNRELIABLE
        said = [token for segment in segments for token in segment.tokens]
        keep = options.condition_on_previous_text and reliable
        self._context = (self._context + said)[-self._recognizer.max_context :] if keep else []
        return min(len(samples), round(covered * SAMPLE_RATE)), (window, segments)

    def _is_spoken(self, span: Span, samples: Samples) -> bool:
        start, end = int(span.start * SAMPLE_RATE), int(span.end * SAMPLE_RATE)
        return self._engine.voice.has_speech(samples[max(0, start - _SLACK) : end + _SLACK])

    def _segment(self, heard: Recognition, span: Span, offset: float, covered: float) -> Segment:
        def time(seconds: float) -> float:  # rounded down, so never past the audio's end
            return int((offset + min(seconds, covered)) * 1000 + 1e-6) / 1000

        tokenizer, eot = self._recognizer.tokenizer, self._recognizer.ids.eot
        best, part = heard.hypotheses[0], slice(span.first, span.last)
        tokens, logprobs = best.tokens[part], best.token_logprobs[part]
        scores = heard.scores and replace(heard.scores, token_logprobs=logprobs)
        text = tokenizer.decode(tokens).strip()
        segment = Segment(time(span.start), time(span.end), text, tokens, scores=scores)
        if not (heard.token_times and text):
            return segment
        spoken = [i for i, token in enumerate(tokens) if token < eot]
        before = sum(token < eot for token in best.tokens[: span.first])
        words = make_words(
            tokenizer,
            heard.language if self._options.task == "transcribe" else "en",
            [tokens[i] for i in spoken],
            [logprobs[i] for i in spoken],
            [time(t) for t in heard.token_times[before : before + len(spoken) + 1]],
        )
        return replace(segment, start=words[0].start, end=words[-1].end, words=words)
