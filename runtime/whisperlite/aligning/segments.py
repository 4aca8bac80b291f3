"""The timed words as segments, and warnings that name those that are not sure."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from .. import thresholds as th
from ..documents.cue_files import Passage
from ..results import Word
from ..text.times import format_time
from .cue_times import cue_times, expected_times, with_unwritten_speech
from .rehearing import Timed
from .slots import Span
from .text import LONG_LINE, GivenWord

_LONGEST_SENTENCE = 40  # words, for text without punctuation
_LONGEST_QUOTE = 50  # characters

# What a warning says of one segment, and of several.
_UNHEARD = "was not heard", "were not heard"
_PARTLY = "has words that were not heard", "have words that were not heard"
_UNCLEAR = "was heard too poorly to be sure of", "were heard too poorly to be sure of"


class Part(NamedTuple):
    """A segment of a passage, of whose words so many were `heard`.

    `doubt` is what a warning says of it, and `quote` of which words.
    """

    passage: Passage
    words: tuple[Word, ...]
    start: float
    end: float
    heard: int
    doubt: tuple[str, str] | None
    quote: str


@dataclass(frozen=True)
class Alignment:
    """`timed` has the given words that are spoken, and `heard` is the free transcript."""

    passages: Sequence[Passage]
    given: Sequence[GivenWord]
    timed: Mapping[int, Timed]
    heard: Sequence[Word]

    def sentences(self) -> Iterator[Part]:
        """Yield each line, divided if it is long, or where other speech interrupts it."""
        time = min((word.start for word in self.timed.values()), default=0.0)
        for passage, places in zip(self.passages, self._places(), strict=True):
            for sentence in self._sentences(places):
                for run in self._uninterrupted(sentence):
                    start, time = self._span(run) or (time, time)
                    yield self._part(passage, run, run, (start, time))

    def cues(self, moves: Mapping[int, float], duration: float) -> Iterator[Part]:
        """Yield each passage whole. `moves` are the shifts that their own times agree on.

        A cue that other speech interrupts has the time of its longest part, unless its own times
        cover them all.
        """
        cues, places = self.passages, self._places()
        expected, speech, kept, vouched = expected_times(cues, moves), {}, {}, set()
        for n, own in enumerate(places):
            span, limits = self._span(own), expected.get(n)
            if span and limits and limits[0] <= span[0] and span[1] <= limits[1]:
                kept[n] = own
                vouched.add(n)
            else:
                kept[n] = max(self._uninterrupted(own), key=self._heard_count, default=own)
            if span := self._span(kept[n]):
                speech[n] = span
        spoken = {n for n, own in enumerate(places) if self._spoken(own)}
        speech = with_unwritten_speech(cues, speech, moves, self.heard, spoken)
        for n, span in enumerate(cue_times(cues, speech, duration)):
            part = self._part(cues[n], places[n], kept[n], span)
            yield part._replace(doubt=None) if n in vouched and part.heard else part

    def _places(self) -> list[list[int]]:
        places: list[list[int]] = [[] for _ in self.passages]
        for place, word in enumerate(self.given):
            places[word.passage].append(place)
        return places

    def _spoken(self, places: Sequence[int]) -> list[int]:
        return [n for n in places if self.given[n].key and not self.given[n].is_aside]

    def _heard_count(self, places: Sequence[int]) -> int:
        return sum(self.timed[n].is_heard for n in places if n in self.timed)

    def _span(self, places: Sequence[int]) -> Span | None:
        times = [self.timed[n] for n in places if n in self.timed]
        return (times[0].start, times[-1].end) if times else None

    def _sentences(self, line: Sequence[int]) -> Iterator[list[int]]:
        is_long, sentence = sum(len(self.given[n].text) for n in line) > LONG_LINE, list[int]()
        is_open = False  # whether it has more than what precedes a sentence, such as a dash
        for n in line:
            opens = self.given[n].opens_sentence
            if is_long and ((opens and is_open) or len(sentence) == _LONGEST_SENTENCE):
                yield sentence
                sentence, is_open = [], False
            sentence.append(n)
            is_open = is_open or bool(self._spoken([n]))
        yield sentence

    def _uninterrupted(self, places: list[int]) -> Iterator[list[int]]:
        """Divide the words wherever more than a few others were heard between two of them."""
        first, last = 0, None
        for index, n in enumerate(places):
            if word := self.timed.get(n):
                between = self._heard_before(word.start) - self._heard_before((last or word).end)
                if between > th.ALIGN_SPARE_WORDS:
                    yield places[first:index]
                    first = index
                last = word
        if places:
            yield places[first:]

    def _heard_before(self, time: float) -> int:
        return bisect_left(self.heard, time, key=lambda word: (word.start + word.end) / 2)

    def _part(
        self, passage: Passage, places: Sequence[int], kept: Sequence[int], span: Span
    ) -> Part:
        """A word that is not `kept` or not spoken has no length, and follows the one before it."""
        timed = {n: self.timed[n] for n in kept if n in self.timed}
        words, time = [], span[0]
        for n in places:
            word = timed.get(n, Timed(time, time, 0.0, False))
            start, time = (min(max(edge, span[0]), span[1]) for edge in (word.start, word.end))
            words.append(Word(start, time, self.given[n].text, word.probability))
        spoken = self._spoken(places)
        unheard = [n for n in spoken if n not in timed]
        heard, runs = self._heard_count(kept), groupby(word.is_heard for word in timed.values())
        guessed = max((len(list(run)) for is_heard, run in runs if not is_heard), default=0)
        doubt = _UNCLEAR if 2 * heard < len(spoken) or guessed > th.ALIGN_SPARE_WORDS else None
        if unheard:
            doubt = _PARTLY if timed else _UNHEARD
        quote = "".join(self.given[n].text for n in unheard or spoken).strip()
        return Part(passage, tuple(words), *span, heard, doubt, quote)


def doubts(parts: Sequence[Part], unit: str, name: str) -> Iterator[str]:
    """Yield a warning for each doubtful part. Consecutive ones that were not heard share one."""
    timed = {part.passage.number for part in parts if part.doubt != _UNHEARD and part.quote}
    for is_unheard, group in groupby((p for p in parts if p.quote), lambda p: p.doubt == _UNHEARD):
        for run in [list(group)] if is_unheard else ([part] for part in group):
            if not (doubt := run[0].doubt):
                continue
            a, b = run[0].passage.number, run[-1].passage.number
            doubt = _PARTLY if is_unheard and {a, b} & timed else doubt
            subject = f"{unit} {a} {doubt[0]}" if a == b else f"{unit}s {a} to {b} {doubt[1]}"
            quote = " ".join(part.quote for part in run)
            quote = quote[:_LONGEST_QUOTE].rstrip() + "…" * (len(quote) > _LONGEST_QUOTE)
            time = format_time(run[0].start)
            yield f'{subject} in {name}: "{quote}" at {time}; check it against the recording'
