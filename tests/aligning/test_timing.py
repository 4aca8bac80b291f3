import numpy as np
import pytest

from support import LIGHTS, RATE, TRAIN, WEATHER, WEATHER_TEXT, silence, speech
from whisperlite import DataError, OptionError, read_audio

LIGHTS_TEXT = "Turn OFF the lihgts in the kitchen!"
UNSPOKEN = "Seven purple giraffes were juggling oranges outside the old museum."


@pytest.fixture(scope="module")
def recording():
    """Three sentences, and the seconds at which the last one starts."""
    first = np.concatenate([read_audio(WEATHER), silence(0.5), read_audio(TRAIN), silence(0.5)])
    return np.concatenate([first, read_audio(LIGHTS)]), len(first) / RATE


def words_of(transcript):
    return [word for segment in transcript.segments for word in segment.words]


def test_speech_that_the_text_lacks_is_skipped(model, recording):
    audio, last_start = recording
    result = model.align(audio, f"{WEATHER_TEXT}\n{LIGHTS_TEXT}")
    assert [segment.text for segment in result.segments] == [WEATHER_TEXT, LIGHTS_TEXT]
    assert result.segments[0].end < len(read_audio(WEATHER)) / RATE + 0.3
    assert result.segments[1].start == pytest.approx(last_start, abs=0.4)
    assert all(word.end > word.start for word in words_of(result))
    assert result.warnings == ()


def test_unspoken_text_is_reported_and_does_not_move_its_neighbours(model):
    audio = np.concatenate([read_audio(WEATHER), silence(0.5), read_audio(LIGHTS)])
    clean = model.align(audio, f"{WEATHER_TEXT}\n{LIGHTS_TEXT}")
    result = model.align(audio, f"{WEATHER_TEXT}\n{UNSPOKEN}\n{LIGHTS_TEXT}")
    first, unspoken, last = result.segments
    assert {(word.end - word.start, word.probability) for word in unspoken.words} == {(0, 0)}
    (warning,) = result.warnings
    assert warning.startswith('line 2 was not heard in the array: "Seven purple')
    starts = [word.start for word in (*first.words, *last.words)]
    assert starts == pytest.approx([word.start for word in words_of(clean)], abs=0.1)


def test_unspoken_text_does_not_take_the_time_of_other_speech(model, recording):
    result = model.align(recording[0], f"{WEATHER_TEXT}\n{UNSPOKEN}\n{'x' * 9000}\n{LIGHTS_TEXT}")
    assert [segment.end > segment.start for segment in result.segments] == [1, 0, 0, 1]
    (warning,) = result.warnings
    assert warning.startswith("lines 2 to 3 were not heard")


def test_a_warning_quotes_little_of_a_long_word(model):
    (warning,) = model.align(WEATHER, f"{WEATHER_TEXT} {'x' * 9000}").warnings
    assert '"xxx' in warning
    assert len(warning) < 200


def test_no_segment_spans_speech_that_is_not_its_own(model, recording):
    audio, last_start = recording
    text = "With a light wind from the north, turn off the lights in the kitchen."
    first, second = model.align(audio, text).segments
    assert first.text == "With a light wind from the north,"
    assert second.start == pytest.approx(last_start, abs=0.4)

    result = model.align(audio, f"1\n00:00:00,000 --> 00:00:01,000\n{text}\n")
    (cue,) = result.segments
    assert (cue.text, cue.end - cue.start < 3) == (text, True)
    assert result.warnings[0].startswith("cue 1 has words that were not heard")


@pytest.mark.slow
def test_a_text_is_followed_across_windows(model, recording):
    audio, last_start = recording
    audio = np.concatenate([audio, silence(0.5)])
    result = model.align(np.tile(audio, 4), f"{WEATHER_TEXT}\n{LIGHTS_TEXT}\n" * 4)
    expected = [repeat * len(audio) / RATE + last_start for repeat in range(4)]
    assert [s.start for s in result.segments[1::2]] == pytest.approx(expected, abs=0.4)


def test_chinese_is_timed_in_its_own_characters(base):
    text = "甚至出现交易几乎停滞的情况"
    result = base.align(speech("multilingual/aishell-BAC009S0764W0121.wav"), text)
    assert (result.text, result.language) == (text, "zh")
    assert len(words_of(result)) > 5
    assert all(0 < word.end - word.start < 1 for word in words_of(result))


def test_the_wrong_text_or_none_is_refused(model):
    with pytest.raises(DataError, match="not what is said"):
        model.align(WEATHER, UNSPOKEN)
    with pytest.raises(OptionError, match="no words"):
        model.align(WEATHER, " ... ")
