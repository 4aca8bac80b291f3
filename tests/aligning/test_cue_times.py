"""What a subtitle file's own times decide, with no model."""

import pytest

from whisperlite import Word
from whisperlite.aligning.cue_times import cue_times, shifts, with_unwritten_speech
from whisperlite.documents.cue_files import Passage

SPEECH = {n: (10.0 + 4 * n, 13.0 + 4 * n) for n in range(12)}


def cues_at(times):
    return [Passage(n, "text", None, *span) for n, span in enumerate(times, 1)]


def test_cues_that_are_in_step_keep_their_times_and_a_stray_one_is_moved():
    times = [(start - 0.3, end + 0.6) for start, end in SPEECH.values()]
    stray = [*times[:5], (90, 93), *times[6:]]
    assert cue_times(cues_at(stray), SPEECH, 99) == [*times[:5], SPEECH[5], *times[6:]]


@pytest.mark.parametrize("delay", [-5, -0.6, 0.4, 5])
def test_a_delayed_file_gets_the_times_of_its_speech(delay):
    cues = cues_at((start + delay, end + delay) for start, end in SPEECH.values())
    without_one = {n: span for n, span in SPEECH.items() if n != 3}
    times = cue_times(cues, without_one, 99)
    assert sum(times, ()) == pytest.approx(sum(SPEECH.values(), ()))


def test_the_shift_follows_a_cut_and_placeholder_times_give_none():
    cut = cues_at((start + 30 * (n > 5), end + 30 * (n > 5)) for n, (start, end) in SPEECH.items())
    assert shifts(cut, SPEECH) == {n: -30 * (n > 5) for n in SPEECH}
    assert shifts(cues_at([(0, 1)] * 12), SPEECH) == {}


def test_a_shortened_cue_takes_the_speech_in_its_own_time_and_a_sound_takes_none():
    heard = [Word(n, n + 1, " word", 1) for n in range(12)]
    cues, moves = cues_at([(5, 8), (8, 12), (12, 15)]), dict.fromkeys(range(3), -5)
    found = with_unwritten_speech(cues, {0: (1, 2), 1: (3, 5)}, moves, heard, {0, 1})
    assert found == {0: (0, 3), 1: (3, 7)}
