"""Finding the words that the model heard in a given text. Words are compared by their keys."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

_PHRASE = 3  # words that are looked up together, to find a place further on
_NEAREST = 8  # occurrences of a phrase that count, which keeps the work linear
_LOOK_BACK = 1000  # earlier matches that one may follow
_USUAL_LETTERS = 4  # a longer word is better evidence, up to one and a half times


class Matcher:
    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = keys
        self._places: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for index in range(len(keys) - _PHRASE + 1):
            self._places[tuple(keys[index : index + _PHRASE])].append(index)

    def anchors(self, heard: Sequence[str], start: int) -> list[tuple[int, int]]:
        """Return pairs of equal words, by their indices in `heard` and in the text from `start` on.

        Each pair gains, and the gap before it costs the logarithm of its length. So a long passage
        may be passed over, but only for more matches than chance gives. For words that differ on
        both sides the logarithm is squared: one misheard word is common, and a sentence is not.
        """
        reach, places = 2 * len(heard) + _NEAREST, defaultdict[str, list[int]](list)
        further = self._likeliest_start(heard, start)
        near = {*range(start, start + reach), *range(further - len(heard), further + reach)}
        for index in sorted(near):
            if start <= index < len(self._keys) and self._keys[index]:
                places[self._keys[index]].append(index)
        pairs = [(-1, start - 1), *((i, j) for i, key in enumerate(heard) for j in places[key])]
        ours, theirs = np.array(pairs).T
        totals, previous = np.zeros(len(pairs)), [0] * len(pairs)
        for n, (i, j) in enumerate(pairs[1:], 1):
            earlier = np.r_[0, max(1, n - _LOOK_BACK) : n]
            earlier = earlier[(ours[earlier] < i) & (theirs[earlier] < j)]
            steps = np.array([i - ours[earlier], j - theirs[earlier]])
            options = totals[earlier] - np.log1p(np.ptp(steps, 0)) - np.log(steps.min(0)) ** 2
            previous[n] = int(earlier[options.argmax()])
            totals[n] = options.max() + min(len(heard[i].encode()) / _USUAL_LETTERS, 1.5)
        chain, n = [], int(totals.argmax())
        while n:
            chain.append(pairs[n])
            n = previous[n]
        return chain[::-1]

    def _likeliest_start(self, heard: Sequence[str], start: int) -> int:
        """Return where in the text from `start` on most of the heard phrases would put `heard`."""
        votes = Counter[int]()
        for index in range(len(heard) - _PHRASE + 1):
            places = self._places.get(tuple(heard[index : index + _PHRASE]), [])
            first = bisect_left(places, start)
            votes.update(place - index for place in places[first : first + _NEAREST])
        return max(votes, key=lambda place: (votes[place], -place), default=start)
