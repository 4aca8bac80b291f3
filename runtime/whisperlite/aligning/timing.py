"""The time of each slot, from a second hearing of the audio wherever the two texts differ."""

from __future__ import annotations

import math
import re
import statistics
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

import numpy as np

from .. import thresholds as th
from ..audio.reader import Reader, fill
from ..audio.samples import SAMPLE_RATE
from ..options import Options
from ..results import Transcript
from ..speech.speech_map import SpeechMap, Stretch, to_samples
from ..speech.timeline import Timeline
from .forcing import Forcer
from .slots import Kind, Slot, least_seconds

_DIGITS = re.compile(r"\d{5}|\d-\d+-\d")  # a number that is said digit by digit
# Matches on each side of a guess that are not sure. Of "we had, we had", the model writes either.
_LOOSE = 2


class Timed(NamedTuple):
    """A given word `is_heard` if the model wrote it too, or finds it likely."""

    start: float
    end: float
    probability: float
    is_heard: bool


class _Reading(NamedTuple):
    slot: Slot
    time: Stretch
    logprob: float


def time_slots(
    slots: Sequence[Slot], free: Transcript, reader: Reader, forcer: Forcer, options: Options
) -> dict[int, Timed]:
    """Return the times of the given words that are spoken, by their places."""
    timed = {
        slot.place: Timed(slot.start, slot.end, slot.probability, True)
        for slot in slots
        if slot.kind in (Kind.SAME, Kind.ALIKE)
    }
    tokens = [sum(map(len, _pieces(slot, forcer))) for slot in slots]
    whole, margin = Stretch(reader.first, to_samples(free.duration)), th.MARGIN
    windows = [
        (_extent(part).widened(margin).within(whole), part)
        for part in _windows(slots, tokens, forcer)
        if any(slot.kind not in (Kind.SAME, Kind.OTHER) for slot in part)
    ]
    windows.sort(key=lambda window: window[0])
    with closing(iter(reader)) as blocks:
        samples, first = np.empty(0, np.float32), reader.first
        for window, part in windows:
            while first + len(samples) < window.start and (block := next(blocks, None)) is not None:
                samples, first = block, first + len(samples)
            start = max(first, window.start, window.end - forcer.max_samples)
            samples, first = fill(samples[start - first :], blocks, window.end - start), start
            timeline = Timeline(start)
            timeline.extend(samples[: window.end - start])
            read = partial(_read, forcer, timeline, language_at(free, part[0].start), options)
            timed |= _heard_again(part, timeline, read)
            if options.progress:
                options.progress(timeline.extent.end / SAMPLE_RATE, free.duration)
    return _in_order(timed)


def language_at(free: Transcript, time: float) -> str:
    index = bisect_right(free.segments, time, key=lambda segment: segment.end)
    near = free.segments[min(index, len(free.segments) - 1)].language if free.segments else None
    return near or free.language or "en"


def _pieces(slot: Slot, forcer: Forcer) -> list[list[int]]:
    """Return the tokens of each word that is said for the slot."""
    is_spelled = slot.kind != Kind.OTHER and _DIGITS.search(slot.text)
    texts = re.sub(r"(?<=\d)[-.,]?(?=\d)", "\n ", slot.text) if is_spelled else slot.text
    return list(filter(None, map(forcer.tokenizer.encode_word, texts.split("\n"))))


def _extent(slots: Sequence[Slot]) -> Stretch:
    start, end = min(slot.start for slot in slots), max(slot.end for slot in slots)
    return Stretch(to_samples(start), to_samples(end))


def _windows(
    slots: Sequence[Slot], tokens: Sequence[int], forcer: Forcer
) -> Iterator[Sequence[Slot]]:
    """Divide the slots into as many as the model can hear at once, at the longest pauses."""
    first = 0
    while first < len(slots):
        end = first
        while end < len(slots) and (
            sum(tokens[first : end + 1]) <= forcer.max_tokens
            and _extent(slots[first : end + 1]).length <= forcer.max_samples
        ):
            end += 1
        if first < end < len(slots):
            cuts = range((first + end) // 2 + 1, end + 1)
            end = max(cuts, key=lambda n: (slots[n].start - slots[n - 1].end, n))
        yield slots[first:end]
        first = max(end, first + 1)


def _heard_again(
    slots: Sequence[Slot], timeline: Timeline, read: Callable[[Sequence[Slot]], list[_Reading]]
) -> dict[int, Timed]:
    """Return new times for a window's words. Guesses that are not spoken disturb the others, so
    the window is read again with what was heard in their place."""
    slots = _without(slots, _lacking_room(slots, timeline.speech))
    readings = read(_loosened(slots))
    runs = [list(run) for _, run in groupby(readings, lambda r: (r.slot.kind, r.slot.sentence))]
    if unspoken := {r.slot.place for run in runs if _is_unspoken(run) for r in run}:
        readings = read(_loosened(_without(slots, unspoken)))
    return {
        slot.place: Timed(
            *time.times, math.exp(score), not slot.is_guess or score > th.LEAST_LOGPROB
        )
        for slot, time, score in readings
        if slot.kind != Kind.OTHER
    }


def _read(
    forcer: Forcer, timeline: Timeline, language: str, options: Options, slots: Sequence[Slot]
) -> list[_Reading]:
    slots = [slot for slot in slots if _pieces(slot, forcer)]
    if not (slots and timeline.speech.voice.size):
        return []
    pieces = [_pieces(slot, forcer) for slot in slots]
    limits = [_extent([slot]) for slot, own in zip(slots, pieces, strict=True) for _ in own]
    limits = [limit.widened(th.MARGIN) for limit in limits]
    times, logprobs = forcer.read(timeline, list(chain(*pieces)), limits, language, options)
    times = _from_onsets(times, timeline.speech)
    edges = pairwise(accumulate(map(len, pieces), initial=0))
    return [
        _Reading(slot, Stretch(times[a].start, times[b - 1].end), statistics.fmean(logprobs[a:b]))
        for slot, (a, b) in zip(slots, edges, strict=True)
    ]


def _without(slots: Sequence[Slot], places: Collection[int]) -> list[Slot]:
    return [kept for slot in slots for kept in (slot.replaces if slot.place in places else [slot])]


def _runs(slots: Sequence[Slot]) -> Iterator[tuple[bool, list[Slot]]]:
    """Yield the runs of slots that are sure to lie where they were heard, and of the others."""

    def is_sure(n: int) -> bool:
        near = slots[max(0, n - _LOOSE) : n + _LOOSE + 1]
        return slots[n].kind == Kind.OTHER or not any(slot.is_guess for slot in near)

    for sure, run in groupby(range(len(slots)), is_sure):
        yield sure, [slots[n] for n in run]


def _loosened(slots: Sequence[Slot]) -> list[Slot]:
    """Let each slot that is not sure lie anywhere between those that are."""
    result = []
    for is_sure, run in _runs(slots):
        start, end = _extent(run).times
        result += run if is_sure else [slot._replace(start=start, end=end) for slot in run]
    return result


def _lacking_room(slots: Sequence[Slot], speech: SpeechMap) -> set[int]:
    """Return the guesses that the voice is too short for: whole sentences, then long runs."""
    places = set[int]()
    for _, run in _runs(slots):
        excess = least_seconds(run) - speech.voiced_seconds(_extent(run)) - th.ALIGN_SLACK
        parts = [list(part) for _, part in groupby(run, lambda slot: slot.kind)]
        for part in sorted(parts, key=lambda part: (part[0].kind != Kind.ALONE, -len(part))):
            if excess > 0 and part[0].is_guess:
                places.update(slot.place for slot in part)
                excess -= least_seconds(part)
    return places


def _from_onsets(times: Sequence[Stretch], speech: SpeechMap) -> list[Stretch]:
    """Attention misses a soft first sound, so a word just after a pause starts where that ends."""
    pauses = [pause for pause in speech.pauses(speech.extent) if pause.seconds >= th.SYLLABLE]
    result = []
    for before, time in pairwise([Stretch(0, 0), *times]):
        earliest = max(before.end, time.widened(th.SYLLABLE).start)
        onsets = (pause.end for pause in pauses if earliest <= pause.end < time.start)
        result.append(Stretch(next(onsets, time.start), time.end))
    return result


def _is_unspoken(run: Sequence[_Reading]) -> bool:
    """Whether a run of guesses is unlikely, and took other speech or found no time of its own.

    A few unlikely words beside their sentence's matches may be a rare name.
    """
    slots = [reading.slot for reading in run]
    if not slots[0].is_guess or statistics.fmean(r.logprob for r in run) > th.UNSPOKEN_LOGPROB:
        return False
    is_long = len(run) > th.ALIGN_SPARE_WORDS
    takes_speech = slots[0].kind == Kind.ALONE or (slots[0].kind == Kind.BESIDE and is_long)
    return takes_speech or 2 * sum(reading.time.seconds for reading in run) < least_seconds(slots)


def _in_order(timed: dict[int, Timed]) -> dict[int, Timed]:
    """Windows overlap by their margins, and so may the words at their edges."""
    result, limit = {}, math.inf
    for place, word in sorted(timed.items(), reverse=True):
        result[place] = word._replace(start=min(word.start, limit), end=min(word.end, limit))
        limit = result[place].start
    return result
