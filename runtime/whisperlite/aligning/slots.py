"""What the model is made to read: the given words, each with the time in which it must lie.

A matched word lies where it was heard. The others lie between the matches on either side, and
speech that the text lacks is read too, so that no given word takes its time.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import accumulate, pairwise
from typing import NamedTuple

from .. import thresholds as th
from ..results import Word
from ..text.sentences import ends_sentence
from .text import GivenWord, key_of

Span = tuple[float, float]  # seconds

_LONGER = 1.5  # times the letters that a mishearing may have


class Kind(Enum):
    SAME = auto()  # it was heard as it is written
    ALIKE = auto()  # it was heard in another spelling, or divided differently
    INSIDE = auto()  # it was not heard, but it can take no speech from outside its sentence
    BESIDE = auto()  # it replaces what was heard just before or after its sentence's matches
    ALONE = auto()  # none of its sentence was heard
    OTHER = auto()  # speech that the text lacks


class Slot(NamedTuple):
    """`place` is the given word's index, and `sentence` counts the text's sentences.

    The first of a run of guesses has the heard words that the run `replaces`.
    """

    kind: Kind
    text: str
    start: float
    end: float
    probability: float = 0.0
    place: int = -1
    sentence: int = -1
    replaces: Sequence[Slot] = ()

    @property
    def is_guess(self) -> bool:
        return self.kind in (Kind.INSIDE, Kind.BESIDE, Kind.ALONE)


def least_seconds(words: Sequence[Slot]) -> float:
    """Return the least time in which anyone could say the words."""
    return th.LETTER * _letters(words)


def lay_out(
    given: Sequence[GivenWord],
    heard: Sequence[Word],
    pairs: Sequence[tuple[int, int]],
    extent: Span,
    missed: Sequence[Span] = (),
) -> list[Slot]:
    """Return the slots in order. A given word that there is no telling the time of has none.

    `pairs` are the matches, `extent` is the recording's, and `missed` is speech that gave no text.
    """
    sentences = list(accumulate(word.opens_sentence for word in given))
    ours = [
        Slot(Kind.ALONE, _readable(word), *extent, 0, place, sentences[place])
        for place, word in enumerate(given)
    ]
    theirs = [Slot(Kind.OTHER, w.text, w.start, w.end, w.probability) for w in heard]
    links = _links(given, heard, pairs)
    slots, place, done = list[Slot](), 0, 0
    before = Slot(Kind.OTHER, "", extent[0], extent[0])
    for matched, link in [*links.items(), (len(given), range(len(heard), len(heard)))]:
        after = Slot(Kind.OTHER, "", extent[1], extent[1])
        if link:
            after = _matched(ours[matched], theirs[link.start : link.stop])
        words = [ours[n] for n in range(place, matched) if given[n].key and not given[n].is_aside]
        slots += _between(before, after, words, theirs[done : link.start], missed)
        slots += [after] * bool(link)
        before, place, done = after, matched + 1, link.stop
    return slots


def _readable(word: GivenWord) -> str:
    """Whisper seldom writes in capitals, and has few tokens for them."""
    return word.text.lower() if word.text.isupper() and len(word.key) > 1 else word.text


def _links(
    given: Sequence[GivenWord], heard: Sequence[Word], pairs: Sequence[tuple[int, int]]
) -> dict[int, range]:
    """Return each matched word's heard words. Whisper miscounts digits, so a number takes any
    that are left over beside it."""
    links: dict[int, range] = {}
    for place, n in pairs:
        links[place] = range(links[place].start if place in links else n, n + 1)
    taken = {n for link in links.values() for n in link}

    def runs_on(n: int, pause: int) -> bool:
        if n in taken or not (0 <= n < len(heard) and key_of(heard[n].text).isdecimal()):
            return False
        taken.add(n)
        return heard[pause].start - heard[pause - 1].end < th.LONG_PAUSE

    for place, link in links.items():
        first, end = link.start, link.stop
        if given[place].key.isdecimal() and given[place].key != key_of(heard[first].text):
            while runs_on(first - 1, first):
                first -= 1
            while runs_on(end, end):
                end += 1
        links[place] = range(first, end)
    return links


def _matched(word: Slot, heard: Sequence[Slot]) -> Slot:
    first = heard[0]
    word = word._replace(start=first.start, end=heard[-1].end, probability=first.probability)
    if len(heard) == 1 and key_of(first.text) == key_of(word.text):
        return word._replace(kind=Kind.SAME, text=first.text)
    return word._replace(kind=Kind.ALIKE)


def _between(
    before: Slot, after: Slot, words: list[Slot], heard: list[Slot], missed: Sequence[Span]
) -> Iterator[Slot]:
    """Share out the speech between two matches: to the ends of their own sentences first."""
    tail = [word for word in words if word.sentence == before.sentence]
    head = [word for word in words[len(tail) :] if word.sentence == after.sentence]
    alone = words[len(tail) : len(words) - len(head)]
    low, high = before.end, max(before.end, after.start)
    if tail and before.sentence == after.sentence and _could_be(tail, heard):
        yield from _within(tail, Kind.INSIDE, heard, low, high)
        return
    # Where far less was heard than the text has, the model has lost speech.
    kind = Kind.BESIDE if 2 * _letters(heard) > _letters([*tail, *head]) else Kind.INSIDE
    a = _taken(tail, before, heard)
    b = len(heard) - _taken(head, after, heard[a:][::-1])
    for_tail, heard, for_head = heard[:a], heard[a:b], heard[b:]
    first, last = (heard[0].start, heard[-1].end) if heard else (high, low)

    yield from _within(tail, kind, for_tail, low, min(first, low + th.ALIGN_REACH + len(tail)))
    spans = [(low, high)]
    if high - low > 2 * th.ALIGN_REACH:
        spans = [(w.start, w.end) for w in heard] + [s for s in missed if low <= s[0] < high]
    start, end = min(spans, default=(0, 0))[0], max(spans, default=(0, 0))[1]
    if alone and _could_be(alone, heard) and least_seconds(alone) < end - start + th.ALIGN_SLACK:
        yield from _within(alone, Kind.ALONE, heard, start, end)
    else:
        yield from heard
    yield from _within(head, kind, for_head, max(last, high - th.ALIGN_REACH - len(head)), high)


def _letters(words: Sequence[Slot]) -> int:
    return sum(len(key_of(word.text)) for word in words)


def _could_be(words: Sequence[Slot], heard: Sequence[Slot]) -> bool:
    """Whether all that was heard may be a mishearing of the words."""
    return _letters(heard[th.ALIGN_SPARE_WORDS :]) <= _LONGER * _letters(words)


def _taken(words: Sequence[Slot], match: Slot, heard: Sequence[Slot]) -> int:
    """Return how many of the heard words, going away from a match, are as long as `words`.

    The last few are not sought beyond a long pause, or in part of another heard sentence.
    """
    steps = [sorted(pair, key=lambda slot: slot.start) for pair in pairwise([match, *heard])]
    breaks = [n for n, (first, _) in enumerate(steps) if ends_sentence(first.text)]
    sentences = {first: heard[first:end] for first, end in pairwise([*breaks, len(heard)])}
    left = _letters(words)
    for count, (first, second) in enumerate(steps):
        is_too_long = _letters(sentences.get(count, ())) > _LONGER * left
        is_apart = is_too_long or second.start - first.end > th.LONG_PAUSE
        size = _letters([heard[count]])
        if 2 * left <= size or (is_apart and len(words) - count <= th.ALIGN_SPARE_WORDS):
            return count
        left -= size
    return len(heard)


def _within(
    words: Sequence[Slot], kind: Kind, replaces: Sequence[Slot], start: float, end: float
) -> Iterator[Slot]:
    """Each word lies within reach of its even share of the time."""
    for n, word in enumerate(words):
        even = start + (end - start) * (n + 0.5) / len(words)
        first, last = max(start, even - th.ALIGN_REACH), min(end, even + th.ALIGN_REACH)
        yield word._replace(kind=kind, start=first, end=last, replaces=() if n else replaces)
