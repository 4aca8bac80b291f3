"""Making the model read given words over a stretch of audio. Only this file knows its insides."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from itertools import accumulate, pairwise

from ..engine.cacheless import NO_ATTENTION
from ..errors import OptionError
from ..options import Options
from ..speech.prepare import prepare
from ..speech.speech_map import Stretch
from ..speech.timeline import Timeline
from ..whisper.recognizer import SplitRecognizer
from ..whisper.request import Recognizer, Request
from ..whisper.word_times import spoken_tokens, time_words


class Forcer:
    """`max_samples` and `max_tokens` are the most that one reading holds."""

    def __init__(self, recognizer: Recognizer) -> None:
        if not isinstance(recognizer, SplitRecognizer):
            raise OptionError("a one-file model cannot align a text; export a split bundle")
        if not recognizer.aligns:
            raise OptionError(NO_ATTENTION)
        self._recognizer, self.tokenizer = recognizer, recognizer.tokenizer
        self.max_samples, self.max_tokens = recognizer.max_samples, recognizer.max_context

    def read(
        self,
        timeline: Timeline,
        words: Sequence[Sequence[int]],
        limits: Sequence[Stretch],
        language: str,
        options: Options,
    ) -> tuple[list[Stretch], list[float]]:
        """Return the time and the mean log-probability of each word, given as its tokens.

        All of `timeline` is heard, and each word is held to its `limits`.
        """
        recognizer, window = self._recognizer, timeline.extent
        tokens = [token for word in words for token in word]
        ranges = [range(*pair) for pair in pairwise(accumulate(map(len, words), initial=0))]
        prepared = prepare(timeline, window, self.max_samples)
        request = Request(prepared.samples, options, language, False)
        with recognizer.lanes.window(prepared.samples, prepared.pauses, options) as state:
            logprobs, _ = recognizer.score_text(request, state, tokens)
            attention = recognizer.attention(request, state, tokens, prepared.origin)
        for word, (start, end) in zip(ranges, limits, strict=True):
            is_outside = (attention.edges[1:] <= start) | (attention.edges[:-1] >= end)
            attention.focus[word.start : word.stop, is_outside] = -1
        spoken = [spoken_tokens(self.tokenizer, tokens, word) for word in ranges]
        times = time_words(attention, spoken, timeline.speech, window)
        return times, [statistics.fmean(logprobs[own]) for own in spoken]
