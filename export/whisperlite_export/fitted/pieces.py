"""Where a window is cut into pieces, each of which is decoded by itself.

Whisper stops at a long pause, and takes its language from whatever starts the window. So a piece
holds one stretch of speech, or the sound between two. All places and lengths are in audio rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from whisperlite.audio.features import ROW_SECONDS
from whisperlite.bundle.manifest import AUDIO_ROWS

from ..graph.values import Value
from .detector import FAINTEST, SILENT, Activity


def to_rows(seconds: float) -> int:
    return round(seconds / ROW_SECONDS)


ROWS = np.arange(AUDIO_ROWS)
MARGIN = to_rows(0.4)  # left before and after a voice

_POSSIBLE, _CLEAR = 0.35, 0.9  # Silero's threshold for where speech ends, and one that music misses
_CLICK = 2  # rows: a voice outlasts a lone chunk of the detector
_SURE = to_rows(1.0)  # of clear voice: longer than a bark, a sneeze or a note
_NEARBY = to_rows(1.5)
_PAUSE, _LIVE_PAUSE = to_rows(1.0), to_rows(0.8)  # the shortest that ends a piece
_LOUD = 0.2  # of the level around: a pause that is louder may be part of a song
_ATTACHED = to_rows(2.0)  # a shorter sound before or after the speech stays in its piece
_BREATH = to_rows(0.2)  # on each side of a cut inside speech
_HELD = to_rows(0.2)
_STEADY = 0.5  # noise stays within 6 dB of its level, and speech does not


class Map(NamedTuple):
    """What is known of each row of a window. `opens` and `closes` mark where pieces do."""

    probability: Value
    level: Value
    voice: Value
    opens: Value
    closes: Value
    quietness: Value
    loudest: Value


class Survey(NamedTuple):
    """What a piece holds. `odds` are those of a voice where it is likeliest."""

    voice: Value
    voiced_rows: Value
    clear_rows: Value
    odds: Value
    level: Value
    has_sound: Value

    @property
    def is_voiced(self) -> Value:
        return self.voiced_rows > 0

    @property
    def is_sure(self) -> Value:
        return self.clear_rows >= _SURE


def map_window(activity: Activity, rows: Value, live: Value) -> Map:
    """A pause parts a voice from what is beside it if the voice is speech or the pause is quiet.

    The detector also fires on bits of music and song, and each bit heard alone would be a chance
    to invent a word.
    """
    probability, level, around = activity
    held = probability.at_most(probability.delayed(_CLICK))
    voice = (held >= _POSSIBLE).sliding_sum(0, _CLICK + 1) > 0
    speech = (probability >= _CLEAR).sliding_sum(-_NEARBY, _NEARBY) >= _SURE
    loud = level > around * _LOUD

    def before_and_after(marks: Value) -> tuple[Value, Value]:
        """How many are marked within a pause's length before each row, and after it."""
        totals, pause = marks.cast(np.int32).padded(1, 0).cumsum(), live.where(_LIVE_PAUSE, _PAUSE)
        before = totals[ROWS] - totals[(ROWS - pause).at_least(0)]
        return before, totals[(pause + ROWS + 1).at_most(AUDIO_ROWS)] - totals[ROWS + 1]

    voice_before, voice_after = before_and_after(voice)
    loud_before, loud_after = before_and_after(loud)
    begins = voice & voice_before.equals(0) & (speech | (loud_before < MARGIN))
    ends = voice & voice_after.equals(0) & (speech | (loud_after < MARGIN))
    heard_out = live.where(_LIVE_PAUSE, _PAUSE) + ROWS < rows

    relative = (level / (around + SILENT)).at_most(1.0)
    return Map(
        probability=held,
        level=level,
        voice=voice,
        opens=begins.padded(0, MARGIN, False)[ROWS + MARGIN],
        closes=(ends & heard_out).padded(MARGIN, 0, False)[ROWS],
        quietness=0.0 - (probability + relative).sliding_sum(-_BREATH, _BREATH),
        loudest=around.max(),
    )


def next_cut(window: Map, start: Value, rows: Value, closed: Value) -> Value:
    """The row at which the piece from `start` ends, or AUDIO_ROWS if nothing ends it.

    `closed` says that no audio follows the window's `rows`.
    """
    last_voice = window.voice.end()
    is_end = closed & (last_voice <= ROWS) & (rows - _ATTACHED < ROWS)
    opens = window.opens & (start + (_ATTACHED - MARGIN) < ROWS)
    return (opens | (window.closes & (start < ROWS) & ~is_end)).first()


def quietest_row(window: Map, start: Value, end: Value) -> Value:
    """The best place from `start` to before `end` for a cut inside speech."""
    return ((start <= ROWS) & (end > ROWS)).where(window.quietness, -np.inf).argmax()


def survey(window: Map, start: Value, end: Value) -> Survey:
    g, inside = start.g, (start <= ROWS) & (end > ROWS)
    voice = window.voice & inside
    probability, levels = inside.where(window.probability, 0.0), inside.where(window.level, 0.0)
    peak = probability.max()
    level = Value(g, g.kth_largest(levels.reshape(1, AUDIO_ROWS).tensor, _HELD))
    audible = levels > SILENT
    varies = (audible & (levels < level * _STEADY)).count() * 10 > audible.count()
    return Survey(
        voice=voice,
        voiced_rows=voice.count(),
        clear_rows=(probability >= _CLEAR).count(),
        odds=peak / (1 + 1e-6 - peak),
        level=level,
        has_sound=varies & (level > window.loudest * FAINTEST),
    )
