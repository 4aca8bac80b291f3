"""Where each word was spoken, from the decoder's attention.

One monotonic path through the attention gives each token its rows. Unlike plain dynamic time
warping, it may leave rows to no token. Pauses and skipped speech therefore belong to no word.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import thresholds as th
from ..audio.features import ROW_SAMPLES
from ..speech.speech_map import Floats, SpeechMap, Stretch, to_samples
from ..text.tokenizer import Tokenizer

_FORBIDDEN = 1e4  # a cost that no gain makes up for


class Attention(NamedTuple):
    """`focus` is [tokens, rows]. `edges` has the sample at which each row starts, and the end."""

    focus: Floats
    edges: NDArray[np.int64]


class TimedWord(NamedTuple):
    """`tokens[first:last]`, and where they were spoken."""

    first: int
    last: int
    time: Stretch


def focus(scores: Floats) -> Floats:
    """Return each token's attention to each row over its most, from scores [heads, tokens, rows].

    Standardizing each row over the tokens, as openai/whisper does, gives worse word times.
    """
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    total: Floats = (weights / weights.sum(axis=2, keepdims=True)).sum(axis=0)
    total /= total.max(axis=1, keepdims=True)
    return total


def best_path(gain: Floats) -> list[range]:
    """Return a run of columns for each line of `gain`, in order, whose total gain is greatest.

    Runs are not empty and do not overlap, so there must be a column for each line.
    """
    lines, columns = gain.shape
    sums = np.zeros((lines, columns + 1))
    np.cumsum(gain, axis=1, out=sums[:, 1:])
    opening, closing = np.empty_like(sums), np.full_like(sums, -np.inf)
    before = np.zeros(columns + 1)  # the best total of the earlier lines, left of each column
    for line in range(lines):
        opening[line] = before - sums[line]
        closing[line, 1:] = sums[line, 1:] + np.maximum.accumulate(opening[line, :-1])
        before = np.maximum.accumulate(closing[line])
    runs, limit = [], columns
    for line in reversed(range(lines)):
        end = int(closing[line, : limit + 1].argmax())
        limit = int(opening[line, :end].argmax())
        runs.append(range(limit, end))
    return runs[::-1]


def word_ranges(
    tokenizer: Tokenizer, language: str, tokens: Sequence[int], part: range, eot: int
) -> list[range]:
    """Return the indices of each word's tokens, in one segment's `part` of `tokens`."""
    text = [index for index in part if tokens[index] < eot]
    starts = tokenizer.word_starts([tokens[index] for index in text], language)
    return [range(text[a], text[b - 1] + 1) for a, b in pairwise([*starts, len(text)])]


def spoken_tokens(tokenizer: Tokenizer, tokens: Sequence[int], word: range) -> list[int]:
    """Return the indices of a word's tokens that have a sound, which punctuation has not."""
    return [i for i in word if not is_punctuation(tokenizer.decode([tokens[i]]))] or [word.start]


def is_punctuation(text: str) -> bool:
    return bool(text) and not any(character.isalnum() for character in text)


def time_words(
    attention: Attention, words: Sequence[Sequence[int]], speech: SpeechMap, window: Stretch
) -> list[Stretch]:
    """Return the time of each word, given as the indices of its spoken tokens."""
    if not words:
        return []
    gain = attention.focus[[index for word in words for index in word]] - np.float32(th.FOCUS)
    edges = attention.edges.clip(*window)
    gain -= th.UNVOICED_COST * (speech.voice_at(edges[:-1]) < th.UNVOICED)
    gain[:, np.diff(edges) != ROW_SAMPLES] = -_FORBIDDEN  # pooled pauses and added silence
    if (np.diff(edges) == ROW_SAMPLES).sum() < len(gain):  # more tokens than anyone says
        steps = np.linspace(*window, len(words) + 1).astype(int).tolist()
        return [Stretch(*pair) for pair in pairwise(steps)]
    runs = iter(Stretch(int(edges[run.start]), int(edges[run.stop])) for run in best_path(gain))
    pauses = [pause for pause in speech.pauses(window) if pause.seconds >= th.SYLLABLE]
    cores = [_core([next(runs) for _ in word], pauses) for word in words]
    limits = [*(core.start for core in cores[1:]), window.end]
    return [_with_tail(core, limit, pauses) for core, limit in zip(cores, limits, strict=True)]


def _core(tokens: Sequence[Stretch], pauses: Sequence[Stretch]) -> Stretch:
    """Return the unbroken sound that a word's tokens attend to.

    If they lie apart, the later ones are right: a first token may still look where the last word
    ended.
    """
    start = tokens[0].start
    for before, after in pairwise(tokens):
        if after.start - before.end > to_samples(th.LONGEST_TAIL):
            start = after.start
    core = Stretch(start, tokens[-1].end)
    return max(core.without(pauses), key=lambda part: part.length, default=core)


def _with_tail(core: Stretch, limit: int, pauses: Sequence[Stretch]) -> Stretch:
    """Attention marks the start of a sound. The word goes on to the next word or pause."""
    pause = next((pause.start for pause in pauses if pause.end > core.end), limit)
    end = min(limit, pause, core.end + to_samples(th.LONGEST_TAIL))
    return Stretch(core.start, max(core.end, end))


def with_whole_numbers(
    times: Sequence[Stretch], digits: Sequence[int], speech: SpeechMap, window: Stretch
) -> list[Stretch]:
    """Return the words' times, with each number's widened over the voices beside it.

    A number is one written word but up to a spoken word for each of its `digits`, often with
    pauses. Attention marks only some of them, and the rest would pass for speech without text.
    """
    times = list(times)
    for index in (index for index, count in enumerate(digits) if count > 1):
        start = times[index - 1].end if index else window.start
        end = times[index + 1].start if index + 1 < len(times) else window.end
        own = times[index]
        beside = [v for gap in Stretch(start, end).without([own]) for v in speech.voices(gap)]
        while beside:
            nearest = min(beside, key=lambda voice: _between(voice, own).length)
            beside.remove(nearest)
            wider = Stretch(min(own.start, nearest.start), max(own.end, nearest.end))
            is_near = _between(nearest, own).seconds < th.SEGMENT_PAUSE
            if is_near and speech.voiced_seconds(wider) <= digits[index] * th.DIGIT:
                own = wider
        times[index] = own
    return times


def _between(one: Stretch, other: Stretch) -> Stretch:
    return Stretch(min(one.end, other.end), max(one.start, other.start))
