"""From timed words and speakers' turns to segments that each have one speaker."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..results import Segment, Word
from ..text.sentences import ends_sentence

# What a change of speaker costs, in seconds of words that must lie in the new speaker's turn. So a
# change moves to a sentence's end that is near, and a listener's "mm" breaks no sentence.
_AFTER_SENTENCE, _AFTER_PAUSE, _MID_PHRASE = 0.02, 0.3, 0.8
_PAUSE = 0.3  # seconds between words that a listener hears as a break
_NEARNESS = 0.05  # what a word outside all turns loses for each second to a speaker's nearest one
_FAR = 2.0  # seconds beyond which a turn says nothing about a word

Decode = Callable[[Sequence[int]], str]


class Turn(NamedTuple):
    """Times are in seconds. The turns of two speakers may overlap."""

    start: float
    end: float
    speaker: int


def label(segments: Sequence[Segment], turns: Sequence[Turn], decode: Decode) -> list[Segment]:
    """Return the segments, cut between words where the speaker changes.

    Speakers are numbered from "1" as they first speak. `decode` gives the text of tokens.
    """
    timed = [s.words or (Word(s.start, s.end, s.text, 1.0),) for s in segments]
    found = iter(_speakers([word for words in timed for word in words], turns))
    numbers: dict[int, str] = {}
    labelled = []
    for segment, words in zip(segments, timed, strict=True):
        runs = [(speaker, len(list(run))) for speaker, run in groupby(islice(found, len(words)))]
        rest = segment
        for index, (speaker, count) in enumerate(runs, 1):
            part, rest = split(rest, count, decode) if index < len(runs) else (rest, rest)
            number = numbers.setdefault(speaker, str(len(numbers) + 1))
            labelled.append(replace(part, speaker=number))
    return labelled


def split(segment: Segment, count: int, decode: Decode) -> tuple[Segment, Segment]:
    """Return the segment's first `count` words and the rest, each with its tokens and scores."""
    tokens, words = segment.tokens, segment.words
    opening = "".join(word.text for word in words[:count]).strip()
    cut = bisect_left(
        range(len(tokens)), True, key=lambda n: decode(tokens[:n]).strip().startswith(opening)
    )

    def part(words: tuple[Word, ...], own: slice, start: float, end: float) -> Segment:
        scores = segment.scores
        scores = scores and replace(scores, token_logprobs=scores.token_logprobs[own])
        text = "".join(word.text for word in words).strip()
        return replace(
            segment, start=start, end=end, text=text, tokens=tokens[own], words=words, scores=scores
        )

    return (
        part(words[:count], slice(cut), segment.start, words[count - 1].end),
        part(words[count:], slice(cut, None), words[count].start, segment.end),
    )


def _speakers(words: Sequence[Word], turns: Sequence[Turn]) -> list[int]:
    """Return each word's speaker, on the path that best fits the turns for its changes' cost."""
    speakers = sorted({turn.speaker for turn in turns})
    if not (words and speakers):
        return [0] * len(words)
    times = np.array([(word.start, word.end) for word in words])
    fits = np.stack([_fit(times, [t for t in turns if t.speaker == s]) for s in speakers], axis=1)
    totals, origins = fits[0], []
    for (before, after), fit in zip(pairwise(words), fits[1:], strict=True):
        changed = totals.max() - _change_cost(before, after)
        origins.append(np.where(totals >= changed, np.arange(len(speakers)), totals.argmax()))
        totals = np.maximum(totals, changed) + fit
    path = [totals.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return [speakers[index] for index in reversed(path)]


def _fit(times: NDArray[np.float64], turns: Sequence[Turn]) -> NDArray[np.float64]:
    """Return each word's seconds inside one speaker's turns, less its distance to them."""
    edges = np.array([(turn.start, turn.end) for turn in sorted(turns)])
    lengths = edges[:, 1] - edges[:, 0]
    spoken = np.stack([lengths.cumsum() - lengths, lengths.cumsum()], axis=1)
    inside = np.diff(np.interp(times, edges.ravel(), spoken.ravel()))[:, 0]
    following = np.searchsorted(edges[:, 0], times[:, 1])
    ahead = np.append(edges[:, 0], np.inf)[following] - times[:, 1]
    behind = times[:, 0] - np.append(-np.inf, edges[:, 1])[following]
    return np.asarray(inside - _NEARNESS * np.minimum(ahead, behind).clip(0, _FAR))


def _change_cost(before: Word, after: Word) -> float:
    if ends_sentence(before.text):
        return _AFTER_SENTENCE
    return _AFTER_PAUSE if after.start - before.end >= _PAUSE else _MID_PHRASE
