"""Which of a given text's words one window holds, and where.

The model first reads the window freely, with the text as its draft. Words that agree are anchors.
It is then made to read the given words in place of its own between them, which times those too.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from .. import thresholds as th
from ..decoding.drafts import TextDraft
from ..decoding.scores import without_loop
from ..engine.state import WindowState
from ..speech.speech_map import SpeechMap, Stretch
from ..whisper.decode_window import loops_from
from ..whisper.recognizer import Recognizer
from ..whisper.request import Request
from ..whisper.word_times import spoken_tokens, time_words, word_ranges
from .matching import Matcher
from .text import GivenWord, key_of


class Placed(NamedTuple):
    """The given word at `place`. It `is_heard` if the model would have written it too."""

    place: int
    time: Stretch
    probability: float
    is_heard: bool


class _Item(NamedTuple):
    """A word for the model to read. `place` is None for speech that the text lacks."""

    tokens: Sequence[int]
    place: int | None
    is_anchor: bool = False


@dataclass(frozen=True)
class WindowAligner:
    """`origin` is the place of the request's first sample."""

    recognizer: Recognizer
    request: Request
    state: WindowState
    origin: int
    window: Stretch
    speech: SpeechMap
    given: Sequence[GivenWord]

    def place(self, matcher: Matcher, start: int) -> tuple[list[Placed], int]:
        """Return the words from `start` on that are spoken here, and how many the model heard."""
        heard = self._read_freely(start)
        keys = [key_of(self.recognizer.tokenizer.decode(tokens)) for tokens in heard]
        anchors = matcher.anchors(keys, start)
        items, last = self._items(heard, keys, anchors, start)
        return self._read_as_given(items, last), len(heard)

    def _read_freely(self, start: int) -> list[list[int]]:
        """Return the tokens of each word that the model hears."""
        recognizer, eot = self.recognizer, self.recognizer.ids.eot
        ahead = self.given[start : start + recognizer.max_context]
        draft = TextDraft([token for word in ahead for token in word.tokens], eot)
        request = replace(self.request, draft=draft)
        heard = recognizer.decode(request, self.state, 0.0, None, loops_from(self.window))
        tokens = list(heard.hypotheses[0].tokens)
        tokens = tokens[:-1] if tokens[-1] == eot else without_loop(tokens, eot)
        words = word_ranges(recognizer.tokenizer, heard.language, tokens, range(len(tokens)), eot)
        return [tokens[word.start : word.stop] for word in words]

    def _items(
        self,
        heard: Sequence[Sequence[int]],
        keys: Sequence[str],
        anchors: Sequence[tuple[int, int]],
        start: int,
    ) -> tuple[list[_Item], int]:
        """Return the words to read, and how many precede those that may be the next window's."""
        times = self._times(heard) if anchors else []
        items, since, taken = list[_Item](), self.window.start, 0.0
        for (i_before, j_before), (i, j) in pairwise([(-1, start - 1), *anchors]):
            room = self.speech.voiced_seconds(Stretch(since, times[i].start)) - taken
            places = range(j_before + 1, j)
            fitting = self._fitting(places[::-1], room)[::-1]
            if i_before >= 0 and len(fitting) < len(places):
                fitting = fitting[:0]  # there is no telling which of them were said
            own = heard[i_before + 1 : i]
            if not fitting or len(own) > len(fitting) + th.ALIGN_SPARE_WORDS:
                items += (_Item(tokens, None) for tokens in own)
            items += (_Item(self.given[place].tokens, place) for place in fitting)
            items.append(_Item(heard[i], j, is_anchor=True))
            since, taken = times[i].start, th.LETTER * len(keys[i])
        room = self.speech.voiced_seconds(Stretch(since, self.window.end)) - taken
        rest = self._fitting(range(anchors[-1][1] + 1 if anchors else start, len(self.given)), room)
        return [*items, *(_Item(self.given[place].tokens, place) for place in rest)], len(items)

    def _fitting(self, places: range, seconds: float) -> range:
        """Return as many of the first `places` as anyone could say in that time."""
        for count, place in enumerate(places):
            seconds -= th.LETTER * max(1, len(self.given[place].key))
            if seconds < -th.ALIGN_SLACK:
                return places[:count]
        return places

    def _read_as_given(self, items: Sequence[_Item], sure: int) -> list[Placed]:
        """Of the items after the first `sure`, only as many are kept as make the likeliest text."""
        recognizer = self.recognizer
        room = recognizer.room(self.request) - 1
        edges = [
            e for e in accumulate((len(item.tokens) for item in items), initial=0) if e <= room
        ]
        tokens = [token for item in items for token in item.tokens][: edges[-1]]
        if not tokens:
            return []
        logprobs, endings = recognizer.score_text(self.request, self.state, tokens)
        scores = [
            statistics.fmean(logprobs[spoken_tokens(recognizer.tokenizer, tokens, range(*pair))])
            for pair in pairwise(edges)
        ]
        gains = np.maximum(scores, 2 * th.UNSPOKEN_LOGPROB) - th.UNSPOKEN_LOGPROB
        totals = np.r_[0, gains.cumsum()] + np.maximum(endings[edges], 2 * th.UNSPOKEN_LOGPROB)
        sure = min(sure, len(scores))
        items = items[: sure + int(totals[sure:].argmax())]
        times = self._times([item.tokens for item in items])
        unspoken = _unlikely_runs(items, scores)
        return [
            Placed(item.place, time, math.exp(score), item.is_anchor or score > th.LEAST_LOGPROB)
            for n, (item, time, score) in enumerate(zip(items, times, scores, strict=False))
            if item.place is not None and n not in unspoken
        ]

    def _times(self, words: Sequence[Sequence[int]]) -> list[Stretch]:
        if not words:
            return []
        tokenizer, tokens = self.recognizer.tokenizer, [token for word in words for token in word]
        edges = pairwise(accumulate(map(len, words), initial=0))
        spoken = [spoken_tokens(tokenizer, tokens, range(*pair)) for pair in edges]
        attention = self.recognizer.attention(self.request, self.state, tokens)
        return time_words(attention, spoken, self.speech, self.window)


def _unlikely_runs(items: Sequence[_Item], scores: Sequence[float]) -> set[int]:
    """Return the items in long runs between anchors that have time, but are not what is said."""
    stops = [n for n, item in enumerate(items) if item.is_anchor or item.place is None]
    runs = (range(a + 1, b) for a, b in pairwise([-1, *stops, len(items)]))
    return {
        n
        for run in runs
        if len(run) > th.ALIGN_SPARE_WORDS
        and statistics.fmean(scores[run.start : run.stop]) < th.UNSPOKEN_RUN_LOGPROB
        for n in run
    }
