"""Where a window is cut into pieces, each of which is decoded by itself.

Whisper stops at a long pause, and takes its language from whatever starts the window. So a piece
holds one stretch of speech, or the sound between two. All places and lengths are in audio rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from whisperlite.audio.features import ROW_SECONDS
from whisperlite.bundle import rules
from whisperlite.bundle.manifest import AUDIO_ROWS
from whisperlite.bundle.pooling import POOLING

from ..graph.values import Value
from .detector import FAINTEST, Activity


def to_rows(seconds: float) -> int:
    return round(seconds / ROW_SECONDS)


ROWS = np.arange(AUDIO_ROWS)
MARGIN = to_rows(rules.MARGIN)

_CLICK = 2  # rows: a voice outlasts a lone chunk of the detector
_SURE = to_rows(rules.SURE)
_NEARBY = to_rows(1.5)
# The shortest pause that ends a piece. Each piece costs an encoder call, whereas the runtime's
# LONG_PAUSE only marks where a window may be cut.
_PAUSE, _LIVE_PAUSE = to_rows(2.0), to_rows(0.8)
_ATTACHED = to_rows(rules.LONG_SOUND)  # a shorter sound beside the speech stays in its piece
_LATEST_ONSET = to_rows(1.6)  # the detector may take this long to hear a voice after a sound
_SMALLEST_WINDOW = POOLING.least_rows  # a piece that is shorter costs the encoder as much
_HALF_PAUSE = to_rows(0.14)  # half of the shortest gap between phrases, rather than words
BREATH = to_rows(0.2)  # on each side of a cut inside speech
_HELD = to_rows(rules.SYLLABLE)


class Map(NamedTuple):
    """What is known of each row of a window. `begins` marks a voice after a pause, and `closes`
    the end of a piece before one."""

    probability: Value
    level: Value
    voice: Value
    begins: Value
    closes: Value
    quietness: Value
    loudest: Value


class Survey(NamedTuple):
    """What a piece holds. `voice`, `clear` and `sound` mark its rows that may be a voice, that
    surely are, and that are a voice or loud. `odds` are those of the voice."""

    voice: Value
    clear: Value
    sound: Value
    voiced_rows: Value
    clear_rows: Value
    odds: Value
    level: Value
    has_sound: Value

    @property
    def is_voiced(self) -> Value:
        return self.voiced_rows > 0

    @property
    def is_clear(self) -> Value:
        return self.clear_rows * 2 > self.voiced_rows

    @property
    def is_sure(self) -> Value:
        return self.is_clear & (self.clear_rows >= _SURE)


def map_window(activity: Activity, rows: Value, live: Value) -> Map:
    """A pause parts a voice from what is beside it if the voice is speech or the pause is quiet.

    The detector also fires on bits of music and song, and each bit heard alone would be a chance
    to invent a word.
    """
    probability, level, around = activity
    held = probability.at_most(probability.delayed(_CLICK))
    voice = (held >= rules.POSSIBLE).sliding_sum(0, _CLICK + 1) > 0
    speech = (probability >= rules.CLEAR).sliding_sum(-_NEARBY, _NEARBY) >= _SURE
    loud = level > around * rules.LOUD
    pause = live.where(_LIVE_PAUSE, _PAUSE)

    def before_and_after(marks: Value) -> tuple[Value, Value]:
        """How many are marked within a pause's length before each row, and after it."""
        totals = marks.cast(np.int32).padded(1, 0).cumsum()
        before = totals[ROWS] - totals[(ROWS - pause).at_least(0)]
        return before, totals[(pause + ROWS + 1).at_most(AUDIO_ROWS)] - totals[ROWS + 1]

    voice_before, voice_after = before_and_after(voice)
    loud_before, loud_after = before_and_after(loud)
    begins = voice & voice_before.equals(0) & (speech | (loud_before * 2 < pause))
    ends = voice & voice_after.equals(0) & (speech | (loud_after * 2 < pause))
    heard_out = pause + ROWS < rows

    relative = (level / (around + rules.SILENT)).at_most(1.0)
    return Map(
        probability=held,
        level=level,
        voice=voice,
        begins=begins,
        closes=(ends & heard_out).padded(MARGIN, 0, False)[ROWS],
        quietness=0.0 - (probability + relative).sliding_sum(-BREATH, BREATH),
        loudest=around.max(),
    )


def next_cut(window: Map, start: Value, rows: Value, closed: Value) -> Value:
    """The row at which the piece from `start` ends, or AUDIO_ROWS if nothing ends it.

    `closed` says that no audio follows the window's `rows`.
    """
    last_voice = window.voice.end()
    little_left = (rows - _ATTACHED < ROWS) | (rows - start <= _SMALLEST_WINDOW)
    is_end = closed & (last_voice <= ROWS) & little_left
    close = (window.closes & (start < ROWS) & ~is_end).first()
    onset = (window.begins & (start + _ATTACHED < ROWS)).first()
    return (onset < close).where(_before_onset(window, onset), close)


def _before_onset(window: Map, onset: Value) -> Value:
    """The quietest row before a voice. Among rows that are about as quiet, it is the latest."""
    distance = onset - MARGIN - ROWS
    level = window.level.sliding_sum(-_CLICK, _CLICK).at_least(0.0) + rules.SILENT
    cost = level * (distance.cast(np.float32) * (-1 / MARGIN) - 1.0)
    return ((distance >= 0) & (onset - _LATEST_ONSET <= ROWS)).where(cost, -np.inf).argmax()


def quietest_row(window: Map, start: Value, end: Value) -> Value:
    """The best place from `start` to before `end` for a cut inside speech."""
    return ((start <= ROWS) & (end > ROWS)).where(window.quietness, -np.inf).argmax()


def longest_pause(voice: Value) -> Value:
    """A row inside the longest pause between the marked voices, or AUDIO_ROWS if there is none."""
    free = ~voice & (voice.first() < ROWS) & (voice.end() > ROWS)
    is_pause = free.sliding_sum(-_HALF_PAUSE, _HALF_PAUSE).equals(2 * _HALF_PAUSE)
    width = free.sliding_sum(-MARGIN, MARGIN) + free.sliding_sum(-_PAUSE // 2, _PAUSE // 2)
    best = is_pause.where(width, 0).cast(np.float32).argmax()
    return is_pause[best].where(best, AUDIO_ROWS)


def survey(window: Map, start: Value, end: Value) -> Survey:
    g, inside = start.g, (start <= ROWS) & (end > ROWS)
    voice = window.voice & inside
    probability, levels = inside.where(window.probability, 0.0), inside.where(window.level, 0.0)
    likelihood = voice.where(probability, 0.0).sum() / voice.count().at_least(1).cast(np.float32)
    level = Value(g, g.kth_largest(levels.reshape(1, AUDIO_ROWS).tensor, _HELD))
    audible, clear = levels > rules.SILENT, probability >= rules.CLEAR
    varies = (audible & (levels * rules.STEADY < level)).count() * 10 > audible.count()
    return Survey(
        voice=voice,
        clear=clear,
        sound=voice | (levels > level * rules.LOUD),
        voiced_rows=voice.count(),
        clear_rows=clear.count(),
        odds=likelihood / (1 + 1e-6 - likelihood),
        level=level,
        has_sound=varies & (level > window.loudest * FAINTEST),
    )
