"""Matching a whole text against a free transcript, where either may hold what the other lacks.

Scores are rough log-odds that the two belong together, in nats. A match gains, a word that differs
costs, and a skip costs the same however much of either side it passes over. So a sentence is
matched only where it gains more than the skips to it and from it cost, which chance does not.
"""

from __future__ import annotations

import math
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..commands.numbers import in_words
from ..results import Word
from ..text.languages import UNSPACED
from ..text.sentences import ends_sentence
from .text import GivenWord

_UNIT = re.compile(rf"[\d{UNSPACED}]|[^\W\d_{UNSPACED}]+")
_LEAST_GAIN, _MOST_GAIN = 2, 6  # a match gains 1 a letter, as longer words are rarer
_SAMPLE = 1000  # units: fewer say little about how common each is
_DIFFERS = 1.5  # about one word in five is misheard, added or left out
_ALIKE = 0.6  # share of their letters from which two spellings may be one word
_SHORT = 3  # letters, up to which words are alike by chance
# What each end of a skip costs: between the text's sentences, inside one, and in running speech.
_SKIP, _SKIP_INSIDE, _SKIP_RUNNING = 2.0, 7.0, 1.0
_PAUSE = 0.5  # seconds; a sentence pays 1 for each further second of a pause in it
_LONGEST_PAUSE = 4.0  # seconds beyond which it pays no more
_ON_TIME = 1.5  # what a match gains inside its cue's own times, and loses outside
_PHRASE = 5  # units, of a phrase that pins the two sides together if each has it once
_SMALL, _LARGEST = 250_000, 20_000_000  # pairs of units compared at once, with a pin and without


class _Unit(NamedTuple):
    """A word, a digit, or a character of a script without spaces. `word` is an index."""

    key: str
    word: int
    opens_word: bool
    gain: float = 0.0


def match(
    given: Sequence[GivenWord],
    heard: Sequence[Word],
    language: str,
    expected: Mapping[int, tuple[float, float]] | None = None,
) -> list[tuple[int, int]]:
    """Return pairs of the indices of a given and a heard word, in order.

    A word is in several pairs if the other side divides it. `expected` has the times between which
    some of the passages should be, by their indices.
    """
    ours = _units([word.text for word in given], language)
    theirs = _units([word.text for word in heard], language)
    ours = _with_gains(ours, theirs)
    pins = _pins([unit.key for unit in ours], [unit.key for unit in theirs])
    pairs = [
        (ours[rows[i]].word, theirs[columns[j]].word)
        for rows, columns in _blocks(range(len(ours)), range(len(theirs)), pins)
        for i, j in _best_pairs(
            ours[rows.start : rows.stop],
            theirs[columns.start : columns.stop],
            given,
            heard,
            expected or {},
        )
    ]
    return list(dict.fromkeys(pairs))


def _units(words: Sequence[str], language: str) -> list[_Unit]:
    """Numbers become digits, so that they match however they are written or grouped."""
    numbers, units = _numbers(language), list[_Unit]()
    for index, word in enumerate(words):
        parts = _UNIT.findall(_plain(word))
        keys = [key for part in parts for key in numbers.get(part, [part])]
        units += (_Unit(key, index, not n) for n, key in enumerate(keys))
    return units


def _with_gains(ours: Sequence[_Unit], theirs: Sequence[_Unit]) -> list[_Unit]:
    """A match gains by its length, but no more than its rarity in the speech allows."""
    counts, total = Counter(unit.key for unit in theirs), max(len(theirs), _SAMPLE)
    gains = (min(len(u.key), _MOST_GAIN, math.log(total / (counts[u.key] + 1))) for u in ours)
    return [u._replace(gain=max(_LEAST_GAIN, gain)) for u, gain in zip(ours, gains, strict=True)]


def _plain(word: str) -> str:
    """Return the word in one case, without its accents and apostrophes."""
    letters = unicodedata.normalize("NFKD", word.casefold())
    return "".join(c for c in letters if c not in "'’" and unicodedata.category(c)[0] != "M")


@cache
def _numbers(language: str) -> dict[str, str]:
    """Return the digits for the words of the numbers under a hundred."""
    numbers = map(str, range(100))
    return {_plain(key.decode()): n for n in numbers for key in in_words(n, language)}


def _pins(ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[int, int]]:
    """Return the middles of the phrases that each side has once: the most that are in order."""
    first, second = _lone_phrases(ours), _lone_phrases(theirs)
    ends: list[int] = []  # the least place in `theirs` at which a chain of each length ends
    ranked = []
    for i, j in ((i, second[phrase]) for phrase, i in first.items() if phrase in second):
        rank = bisect_left(ends, j)
        ends[rank : rank + 1] = [j]
        ranked.append((rank, (i, j)))
    chain: list[tuple[int, int]] = []
    for rank, pin in reversed(ranked):
        if rank == len(ends) - 1 - len(chain):
            chain.append(pin)
    return chain[::-1]


def _lone_phrases(keys: Sequence[str]) -> dict[tuple[str, ...], int]:
    phrases = [tuple(keys[n : n + _PHRASE]) for n in range(len(keys) - _PHRASE + 1)]
    counts = Counter(phrases)
    return {phrase: n + _PHRASE // 2 for n, phrase in enumerate(phrases) if counts[phrase] == 1}


def _blocks(
    rows: range, columns: range, pins: Sequence[tuple[int, int]]
) -> Iterator[tuple[range, range]]:
    """Divide the work at pins, which keeps it linear in the length of a recording."""
    if len(rows) * len(columns) <= (_SMALL if pins else _LARGEST):
        if rows and columns:
            yield rows, columns
        return
    half = len(pins) // 2
    i, j = pins[half] if pins else (rows[len(rows) // 2], columns[len(columns) // 2])
    yield from _blocks(range(rows.start, i), range(columns.start, j), pins[:half])
    yield from _blocks(range(i, rows.stop), range(j, columns.stop), pins[half + 1 :])


def _best_pairs(
    ours: Sequence[_Unit],
    theirs: Sequence[_Unit],
    given: Sequence[GivenWord],
    heard: Sequence[Word],
    expected: Mapping[int, tuple[float, float]],
) -> list[tuple[int, int]]:
    """Return the matches on the best path, which at each point either follows both sides or skips.

    A path's score is a complex number. NumPy orders those by their real parts, so the imaginary
    part can carry the cell of the path's last match.
    """
    from rapidfuzz.distance import Indel
    from rapidfuzz.process import cdist

    keys, columns = np.unique([unit.key for unit in theirs], return_inverse=True)
    alike = cdist([u.key for u in ours], keys.tolist(), scorer=Indel.normalized_similarity)
    is_long = np.array([len(unit.key) > _SHORT for unit in theirs])
    times = np.array([(heard[unit.word].start + heard[unit.word].end) / 2 for unit in theirs])
    pauses, running = _speech_costs(theirs, heard)
    inside = [_skip_cost(unit, given[unit.word]) for unit in ours]
    skips, opens = [0.0, *inside[1:], 0.0], [cost < _SKIP_INSIDE for cost in inside]
    extra = {True: np.r_[0, np.full(len(theirs), _DIFFERS)].cumsum()}
    extra[False] = extra[True] + np.r_[0, pauses].cumsum()

    width = len(theirs)
    before = np.zeros((len(ours), width), np.int32)
    skipping = np.zeros(width + 1, complex)
    following = _with_extra_words(skipping - running, extra[True])
    for i, unit in enumerate(ours):
        word, likeness = given[unit.word], alike[i, columns]
        is_match = likeness >= np.where(is_long & (len(unit.key) > _SHORT), _ALIKE, 1)
        gain = unit.gain * (2 * likeness - 1)
        if span := expected.get(word.passage):
            gain += np.where((span[0] <= times) & (times <= span[1]), _ON_TIME, -_ON_TIME)
        if word.is_aside:  # it need not be spoken, and takes no word from the text beside it
            gain /= 2
        before[i] = following.imag[:-1]
        cells = 1 + i * width + np.arange(width)
        paired = np.where(
            is_match, following.real[:-1] + gain + 1j * cells, following[:-1] - _DIFFERS
        )
        following = following - (0 if word.is_aside else _DIFFERS)
        following[1:] = np.maximum(following[1:], paired - (0 if opens[i] else pauses))
        edge, between = skips[i + 1] + running, extra[skips[i + 1] < _SKIP_INSIDE]
        following = _with_extra_words(following, between)
        skipping = np.maximum(skipping, np.maximum.accumulate(following - edge))
        following = np.maximum(following, _with_extra_words(skipping - edge, between))

    pairs, cell = [], int(np.maximum(following[-1], skipping[-1]).imag)
    while cell:
        pairs.append(divmod(cell - 1, width))
        cell = int(before[pairs[-1]])
    return pairs[::-1]


def _skip_cost(unit: _Unit, word: GivenWord) -> float:
    """Return what the end of a skip costs just before the unit."""
    if unit.opens_word and word.opens_sentence:
        return _SKIP
    return (_SKIP + _SKIP_INSIDE) / 2 if unit.opens_word and word.runs_on else _SKIP_INSIDE


def _with_extra_words(scores: NDArray[Any], costs: NDArray[np.float64]) -> NDArray[Any]:
    """Let each path go on over heard words. `costs` is the running total of what they cost."""
    return np.maximum.accumulate(scores + costs) - costs


def _speech_costs(
    units: Sequence[_Unit], heard: Sequence[Word]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the cost of the pause before each unit, and of a skip's end there or after all."""
    pauses, running = np.zeros(len(units)), np.zeros(len(units) + 1)
    for n in range(1, len(units)):
        last, word = heard[units[n - 1].word], heard[units[n].word]
        pauses[n] = min(max(0, word.start - last.end - _PAUSE), _LONGEST_PAUSE)
        running[n] = 0 if pauses[n] or ends_sentence(last.text) else _SKIP_RUNNING
    return pauses, running
