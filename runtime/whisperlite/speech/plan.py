"""Choosing each window from the speech map, before anything is encoded."""

from __future__ import annotations

from typing import NamedTuple

from .. import thresholds as th
from .speech_map import SpeechMap, Stretch, to_samples


class Step(NamedTuple):
    """The window to decode, or None for silence, and where the step after it starts."""

    window: Stretch | None
    resume_at: int


def next_step(speech: SpeechMap, ahead: Stretch, is_last: bool, skips: bool = True) -> Step:
    """Return the step that begins `ahead`, which is as much audio as one window can hold.

    `is_last` says that no audio follows. With `skips`, silence is left out, and a long sound gets
    a window of its own, so that the model is asked about it apart from the speech.
    """
    voices = speech.voices(ahead)
    if skips and not voices:
        # A word may be beginning at the very end, too little of it to be noticed.
        end = ahead.end - (0 if is_last else min(to_samples(th.MARGIN), ahead.length // 2))
        return Step(Stretch(ahead.start, end) if speech.has_sound(ahead) else None, end)
    if not skips:
        end = ahead.end if is_last else _cut(speech, ahead)
        return Step(Stretch(ahead.start, end), end)

    pauses = [pause for pause in speech.pauses(ahead) if pause.seconds > th.LONG_PAUSE]
    if pauses and pauses[0].start < min(ahead.start + to_samples(th.SYLLABLE), voices[0].start):
        return Step(None, pauses[0].widened(-th.MARGIN).end)
    end = _edge_of_long_sound(speech, ahead) or (ahead.end if is_last else _cut(speech, ahead))
    for pause in pauses:
        if pause.start < end <= pause.end:
            inside = pause.widened(-th.MARGIN)
            is_over = is_last and pause.end == ahead.end
            return Step(Stretch(ahead.start, inside.start), ahead.end if is_over else inside.end)
    return Step(Stretch(ahead.start, end), end)


def _cut(speech: SpeechMap, ahead: Stretch) -> int:
    return speech.best_cut(Stretch(ahead.start + int(th.SHORTEST_WINDOW * ahead.length), ahead.end))


def _edge_of_long_sound(speech: SpeechMap, ahead: Stretch) -> int | None:
    """Return where the first long, loud sound beside speech starts, or ends if it comes first.

    The detector fires on bits of music, and each bit heard alone is a chance to invent a word. So
    only a whole phrase counts as speech here. But it also hears only bits of a sentence in a hall,
    which the model mishears alone. So a sound with such bits must be too long for a sentence.
    """
    if not (phrases := speech.phrases(ahead)):
        return None
    level = max(map(speech.loudness, phrases))
    for gap in ahead.without(phrase.widened(th.MARGIN) for phrase in phrases):
        may_be_speech = gap.seconds <= th.WORTH_SPLITTING and speech.voices(gap)
        if speech.is_long_sound(gap, th.LOUD * level) and not may_be_speech:
            edge = gap.end if gap.start == ahead.start else gap.start
            return speech.quietest(Stretch(edge, edge).widened(th.MARGIN))
    return None
