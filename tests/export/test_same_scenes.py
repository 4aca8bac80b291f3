"""The audio-input model has its own copy of the runtime's rules, so both hear the same scenes.

Words are counted, as tiny mishears some and these tests are about losing them.
"""

import numpy as np
import pytest

import whisperlite
from support import LIGHTS, RATE, TRAIN, WEATHER, silence, speech, talk, wer
from whisperlite import read_audio

EDGE = 30.0  # seconds
WORDS = {WEATHER: 16, TRAIN: 18, LIGHTS: 7}


@pytest.fixture(scope="module")
def agree(bundle, model):
    """Checks that both give so many words, much the same ones, and in the same place."""
    one_file = whisperlite.load(bundle(single_file=True, input="audio"))

    def check(samples, count):
        ours, theirs = both = [m.transcribe(samples, language="en") for m in (model, one_file)]
        assert [len(t.text.split()) for t in both] == [count, count], (ours.text, theirs.text)
        assert [t.missed for t in both] == [(), ()]
        assert wer(ours.text, theirs.text) < 0.15
        assert theirs.segments[0].start == pytest.approx(ours.segments[0].start, abs=0.7)
        assert theirs.segments[-1].end == pytest.approx(ours.segments[-1].end, abs=0.7)

    return check


def ending_at(seconds, samples):
    """The samples, after as much silence as makes their sound end then."""
    sound = samples[: np.flatnonzero(np.abs(samples) > 0.02)[-1]]
    return np.concatenate([silence(seconds - len(sound) / RATE), sound, silence(0.2)])


@pytest.mark.parametrize("past_the_edge", [0.3, 0.9, 1.4, 1.7])
def test_a_sentence_across_the_edge(agree, past_the_edge):
    agree(ending_at(EDGE + past_the_edge, read_audio(LIGHTS)), WORDS[LIGHTS])


@pytest.mark.slow
def test_talk_whose_last_word_is_past_the_edge(agree):
    samples = np.concatenate([talk(2), read_audio(LIGHTS)])
    agree(ending_at(EDGE + 0.6, samples), 2 * sum(WORDS.values()) + WORDS[LIGHTS])


@pytest.mark.parametrize("before_the_edge", [0.2, 0.8, 2.0])
def test_real_speech_that_starts_just_before_the_edge(agree, before_the_edge):
    """The window's first sentence must not make the words at its end pass for done."""
    first = read_audio(LIGHTS)
    lamp = read_audio(speech("phrases/would_you_please_turn_on_living_room_lamp.flac"))
    lamp = lamp[np.flatnonzero(np.abs(lamp) > 0.1 * np.abs(lamp).max())[0] - RATE // 10 :]
    pause = silence(EDGE - before_the_edge - 0.1 - len(first) / RATE)
    agree(np.concatenate([first, pause, lamp]), WORDS[LIGHTS] + 9)
