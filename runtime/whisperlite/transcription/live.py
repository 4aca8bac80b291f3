"""Live captions: re-read the recent audio as it grows, and settle what two readings agree on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audio.activity import quietest_point
from ..audio.reader import SAMPLE_RATE, Resampler, Samples, mono_samples
from ..decoding.drafts import TextDraft
from ..decoding.scores import is_looping
from ..errors import OptionError
from ..options import Options
from ..results import Caption
from .recognizer import SplitRecognizer
from .recording import Engine, initial_context
from .request import Recognition, Request

UPDATE_SECONDS = 0.4  # new audio that makes an update worthwhile
_PAUSE = 1.0  # seconds without speech that end an utterance
_DETECTION = 3.0  # seconds heard before a detected language is kept
_TRIM_AT = 12.0  # seconds of audio above which settled speech is cut away
_KEEP = 3.0  # seconds that a cut leaves
_HELD_WORDS = 5  # the newest words stay tentative, as what follows may change them
_CONTEXT_TOKENS = 48
_TOKENS_PER_SECOND = 15  # more than anyone speaks


def _samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


class Stream:
    """Feed it audio as it arrives. Settled text is forced on later readings, so it never changes.

    A caller that has fallen behind passes all that is waiting in one `feed`, and gets fewer
    updates; no audio is skipped.
    """

    def __init__(self, engine: Engine, options: Options) -> None:
        if not isinstance(engine.recognizer, SplitRecognizer):
            raise OptionError("a one-file model cannot caption live; export a split bundle")
        self._engine, self._recognizer = engine, engine.recognizer
        self._context, _ = initial_context(engine.recognizer, options)
        self._options = replace(options, temperature=options.temperatures[0], word_timestamps=False)
        self._language = options.language
        self._resampler = Resampler()
        self._waiting: Samples = np.empty(0, np.float32)
        self._audio: Samples = np.empty(0, np.float32)
        self._heard = 0
        self._stable: list[int] = []  # the settled and the tentative tokens of `_audio`
        self._tentative: list[int] = []
        self._started = False

    def feed(self, chunk: NDArray[Any]) -> Caption | None:
        """Add samples at the stream's `sample_rate`. None until enough is new for an update."""
        blocks = self._resampler.array(mono_samples(np.asarray(chunk)), self._options.sample_rate)
        self._waiting = np.concatenate([self._waiting, *blocks])
        return self._catch_up(False) if len(self._waiting) >= _samples(UPDATE_SECONDS) else None

    def finish(self) -> Caption:
        """Settle everything heard so far. The stream can then be fed again."""
        self._waiting = np.concatenate([self._waiting, *self._resampler.flush()])
        return self._catch_up(True)

    def _catch_up(self, final: bool) -> Caption:
        settled: list[int] = []
        while True:
            count = self._recognizer.max_samples - len(self._audio)
            if full := len(self._waiting) >= count:  # the window must end: find a pause
                window = self._waiting[:count]
                count = quietest_point(window, max(0, count - _samples(_KEEP)))
            new, self._waiting = self._waiting[:count], self._waiting[count:]
            self._audio = np.concatenate([self._audio, new])
            self._heard += len(new)
            settled += self._update(final or full)
            if not self._waiting.size:
                break
        decode = self._recognizer.tokenizer.decode
        stable, tentative = decode(settled), decode(self._tentative)
        if not self._started:
            stable, tentative = stable.lstrip(), tentative if stable else tentative.lstrip()
            self._started = bool(stable)
        return Caption(stable, tentative, self._heard / SAMPLE_RATE)

    def _update(self, final: bool) -> list[int]:
        """Read the audio again; returns the newly settled tokens."""
        voice, pause = self._engine.voice, _samples(_PAUSE)
        vad = self._options.vad
        if not (self._stable or self._tentative):
            skip = voice.leading_pause(self._audio) if vad else 0
            if skip is None or not self._audio.size:
                self._audio = self._audio[:0] if final else self._audio[-pause // 2 :]
                return []
            self._audio = self._audio[skip:]
        final |= vad and not voice.has_speech(self._audio[-pause:])

        request, heard, fresh = self._read()
        seconds = len(self._audio) / SAMPLE_RATE
        final |= len(self._stable) + len(fresh) > self._recognizer.max_context
        if fresh and (final or seconds >= _DETECTION):
            self._language = heard.language
        count = len(fresh) if final else self._agreed(fresh) if self._language else 0
        self._stable += fresh[:count]
        self._tentative = fresh[count:]
        if final:
            self._cut(len(self._stable), len(self._audio))
        elif seconds > min(_TRIM_AT, self._recognizer.max_samples / SAMPLE_RATE / 2):
            self._trim(self._recognizer.align(request, heard, [*request.prefix, *fresh]))
        return fresh[:count]

    def _read(self) -> tuple[Request, Recognition, list[int]]:
        eot, stable = self._recognizer.ids.eot, tuple(self._stable)
        most = int(_TOKENS_PER_SECOND * len(self._audio) / SAMPLE_RATE) + 8
        options = replace(self._options, max_new_tokens=max(8, most - len(stable)))
        draft = TextDraft([*stable, *self._tentative], eot)
        context = self._context[-self._recognizer.max_context + 8 :]
        request = Request(self._audio, options, self._language, False, context, stable, draft)
        heard = self._recognizer.recognize(request)
        tokens = [] if heard.silent else [t for t in heard.hypotheses[0].tokens if t < eot]
        while is_looping(tokens, eot):
            tokens.pop()
        return request, heard, tokens

    def _word_starts(self, tokens: Sequence[int]) -> list[int]:
        language = self._language if self._options.task == "transcribe" else None
        return self._recognizer.tokenizer.word_starts(tokens, language or "en")

    def _agreed(self, fresh: Sequence[int]) -> int:
        """How many tokens, in whole words, this reading shares with the last."""
        pairs = zip(fresh, self._tentative, strict=False)
        same = next((i for i, (a, b) in enumerate(pairs) if a != b), len(self._tentative))
        starts = self._word_starts(fresh)[: 1 - _HELD_WORDS]
        return max((start for start in starts if start <= same), default=0)

    def _trim(self, times: Sequence[float]) -> None:
        """Cut the audio between two settled words, at the latest of its quietest gaps."""
        decode, latest = self._recognizer.tokenizer.decode, len(self._audio) - _samples(_KEEP)
        level = float(np.square(self._audio).mean()) + 1e-12
        cuts = []
        for start in self._word_starts(self._stable)[1:]:
            pauses = not decode(self._stable[start - 1 : start])[-1:].isalnum()
            begin, end = _samples(times[start - pauses] - 0.1), _samples(times[start] + 0.2)
            if begin > _samples(1) and end < latest:
                point = quietest_point(self._audio[:end], begin)
                gap = float(np.square(self._audio[point - 800 : point + 800]).mean()) / level
                cuts.append((gap, start, point))
        # Wait for a real pause, but ask less of it as the audio grows.
        tolerance = 0.02 * 2 ** (len(self._audio) / SAMPLE_RATE - _TRIM_AT)
        if quiet := [cut for cut in cuts if cut[0] <= tolerance]:
            self._cut(*quiet[-1][1:])

    def _cut(self, tokens: int, samples: int) -> None:
        context = (self._context + self._stable[:tokens])[-_CONTEXT_TOKENS:]
        self._context = context if self._options.condition_on_previous_text else []
        self._stable, self._audio = self._stable[tokens:], self._audio[samples:]
