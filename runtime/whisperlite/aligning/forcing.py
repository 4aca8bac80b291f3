"""Making the model read given words over a stretch of audio. Only this file knows its insides."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from itertools import accumulate, pairwise

from ..options import Options
from ..speech.prepare import prepare
from ..speech.speech_map import Stretch
from ..speech.timeline import Excerpt
from ..whisper.recognizer import Recognizer
from ..whisper.request import Request
from ..whisper.word_times import spoken_tokens, time_words


class Forcer:
    """One window, encoded on a worker's copy of the graphs."""

    def __init__(
        self, recognizer: Recognizer, audio: Excerpt, language: str, options: Options
    ) -> None:
        self.tokenizer, self.speech = recognizer.tokenizer, audio.speech
        self._recognizer, self._window = recognizer, audio.window
        samples, origin, pauses, _ = prepare(audio, audio.window, recognizer.max_samples)
        self._request = Request(samples, options, language, False, origin=origin)
        self._state = recognizer.network.listen(samples, options.window == "fit", pauses)

    def read(
        self, words: Sequence[Sequence[int]], limits: Sequence[Stretch]
    ) -> tuple[list[Stretch], list[float]]:
        """Return the time and the mean log-probability of each word, given as its tokens.

        Each word is held to its `limits`.
        """
        tokens = [token for word in words for token in word]
        ranges = [range(*pair) for pair in pairwise(accumulate(map(len, words), initial=0))]
        logprobs = self._recognizer.score_text(self._request, self._state, tokens)
        attention = self._recognizer.attention(self._request, self._state, tokens)
        for word, (start, end) in zip(ranges, limits, strict=True):
            is_outside = (attention.edges[1:] <= start) | (attention.edges[:-1] >= end)
            attention.focus[word.start : word.stop, is_outside] = -1
        spoken = [spoken_tokens(self.tokenizer, tokens, word) for word in ranges]
        times = time_words(attention, spoken, self.speech, self._window)
        return times, [statistics.fmean(logprobs[own]) for own in spoken]
