"""When a word of a live reading becomes stable, and where old audio can be dropped.

The decoder's attention shows where each word lies. One that lies near the newest audio may still
change, and one that lies further back rarely does. This is AlignAtt (Papi and others, 2023).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .. import thresholds as th
from ..results import Word
from ..speech.speech_map import Stretch
from ..whisper.word_times import TimedWord


@dataclass(frozen=True)
class Schedule:
    """All that follows from the `latency` option, in seconds.

    Checks come every `ticks` ticks. A word is stable once it is `hold` old, which gives a median
    delay of the latency. A doubtful one waits until it is `patience` old, which stays within twice
    the latency.
    """

    ticks: int
    hold: float
    patience: float

    @classmethod
    def of(cls, latency: float) -> Schedule:
        ticks = min(max(1, round(latency / 2 / th.TICK)), th.MOST_TICKS)
        interval = ticks * th.TICK
        return cls(
            ticks,
            th.LATENCY_USED * latency - interval / 2,
            th.LATENCY_USED * 2 * latency - interval,
        )


def count_stable(
    words: Sequence[Word], earlier: Sequence[str], now: float, schedule: Schedule
) -> int:
    """Return how many of a reading's new words are stable. `earlier` are the last check's.

    The last word never is, as its punctuation and even its ending depend on what follows.
    """
    for index, word in enumerate(words[:-1]):
        is_repeated = _bare(word.text) in map(_bare, earlier[index : index + 1])
        is_sure = is_repeated and word.probability >= th.LIKELY_WORD
        if now - word.end < (schedule.hold if is_sure else schedule.patience):
            return index
    return max(0, len(words) - 1)


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def place_to_trim(
    words: Sequence[TimedWord], stable: int, window: Stretch
) -> tuple[int, Stretch] | None:
    """Return how many stable tokens can be dropped with their audio, and the gap after them.

    Each reading costs as much as its audio, so a long utterance is cut at its last pause. One that
    has no pause is cut later, in its longest gap between words.
    """
    gaps = [
        (after.first, Stretch(before.time.end, after.time.start))
        for before, after in pairwise(words)
        if after.first <= stable and before.time.end > window.start + window.length // 4
    ]
    if not gaps or window.seconds < th.TRIM_AT:
        return None
    if pauses := [gap for gap in gaps if gap[1].seconds >= th.SYLLABLE]:
        return pauses[-1]
    is_overdue = window.seconds >= th.TRIM_AT * 3 / 2
    return max(gaps, key=lambda gap: (gap[1].length, gap[0])) if is_overdue else None
