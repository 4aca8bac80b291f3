"""Word times, from where the alignment heads attend."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..audio.features import ROW_SECONDS
from ..network.state import Floats
from ..results import Word
from ..text.tokenizer import Tokenizer

_MEDIAN_WIDTH = 7


def token_times(scores: Floats, prompt_length: int, count: int) -> list[float]:
    """`count + 1` boundaries of the text tokens, from attention scores [heads, tokens, rows]."""
    total = np.zeros(scores.shape[1:], np.float32)
    for head in scores:
        weights = np.exp(head - head.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        weights = (weights - weights.mean(axis=0)) / (weights.std(axis=0) + 1e-12)
        padded = np.pad(weights, ((0, 0), (_MEDIAN_WIDTH // 2,) * 2), "reflect")
        neighbours = np.sort(sliding_window_view(padded, _MEDIAN_WIDTH, axis=1))
        total += neighbours[..., _MEDIAN_WIDTH // 2]
    # The attention that predicts a token is that of the position before it.
    starts = warp(-total[prompt_length - 1 : prompt_length + count])
    starts += starts[-1:] * (count + 1 - len(starts))
    return [row * ROW_SECONDS for row in starts]


def warp(cost: Floats) -> list[int]:
    """Dynamic time warping: the column at which the cheapest monotonic path enters each row."""
    tokens, rows = cost.shape
    total = np.full((tokens + 1, rows + 1), np.inf)
    total[0, 0] = 0
    for i, line in enumerate(cost):
        # Moving right adds a prefix sum, so a running minimum does a whole row at once.
        sums = np.cumsum(line, dtype=np.float64)
        entering = np.minimum(total[i, :-1], total[i, 1:])
        total[i + 1, 1:] = sums + np.minimum.accumulate(entering - (sums - line))
    starts, i, j = [0] * tokens, tokens, rows
    while i:
        starts[i - 1] = j - 1
        _, i, j = min((total[a, b], a, b) for a, b in ((i - 1, j - 1), (i - 1, j), (i, j - 1)))
    return starts


def make_words(
    tokenizer: Tokenizer,
    language: str,
    tokens: Sequence[int],
    logprobs: Sequence[float],
    times: Sequence[float],
) -> tuple[Word, ...]:
    """The words of one segment's text tokens, whose boundaries are `times`."""
    spans = list(pairwise([*tokenizer.word_starts(tokens, language), len(tokens)]))
    if not spans:
        return ()
    # Warping gives every pause to a neighbouring word. Closing punctuation takes the pause
    # after it, and a word that opens a phrase is held to twice the usual length.
    longest = 2 * min(0.7, max(0.2, statistics.median(times[b] - times[a] for a, b in spans)))
    words, opens_phrase = [], True
    for first, end in spans:
        spoken = end
        while spoken > first + 1 and is_punctuation(tokenizer.decode(tokens[spoken - 1 : spoken])):
            spoken -= 1
        start = max(times[first], times[spoken] - longest) if opens_phrase else times[first]
        probability = statistics.fmean(math.exp(value) for value in logprobs[first:spoken])
        text = tokenizer.decode(tokens[first:end])
        words.append(Word(round(start, 3), times[spoken], text, probability))
        opens_phrase = spoken < end
    return tuple(words)


def is_punctuation(text: str) -> bool:
    return bool(text) and not any(character.isalnum() for character in text)
