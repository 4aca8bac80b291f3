import numpy as np
import pytest

from support import RATE, WEATHER, WEATHER_TEXT, silence, speech, talk, wer
from whisperlite import read_audio
from whisperlite.evaluation.clips import load_clips


def captions(stream, audio, size):
    fed = [stream.feed(audio[start : start + size]) for start in range(0, len(audio), size)]
    return [*filter(None, fed), stream.finish()]


def test_text_shows_early_and_settles_to_the_offline_words(model):
    audio = talk(1)
    shown = captions(model.stream(language="en"), audio, 1000)
    assert any("weather" in c.tentative for c in shown if c.time < 1.5)
    assert any(c.stable for c in shown if c.time < 4)
    assert shown[-1].tentative == ""
    assert wer(model.transcribe(audio).text, "".join(c.stable for c in shown)) < 0.1


def test_a_pause_settles_the_text_and_silence_adds_none(model):
    audio = np.concatenate([silence(3), read_audio(WEATHER), silence(4)])
    shown = captions(model.stream(), audio, RATE // 2)
    assert wer(WEATHER_TEXT, "".join(c.stable for c in shown if c.time < 9.5)) < 0.1
    assert not any(c.stable or c.tentative for c in shown if not 3 < c.time < 9.5)


@pytest.mark.parametrize("seconds", [1.5, 1000])
def test_no_audio_is_lost_in_trimming_or_when_far_behind(model, seconds):
    (clip,) = load_clips(speech("longform"), match="128104")
    audio = clip.read()
    shown = captions(model.stream(language="en"), audio, int(seconds * RATE))
    assert shown[-1].time == len(audio) / RATE
    offline = wer(clip.text, model.transcribe(audio).text)
    assert wer(clip.text, "".join(c.stable for c in shown)) < offline + 0.06


def test_integer_chunks_at_another_rate(model):
    audio = np.repeat(read_audio(WEATHER) * 32000, 3).astype(np.int16)
    shown = captions(model.stream(sample_rate=48000, language="en"), audio, 40000)
    assert wer(WEATHER_TEXT, "".join(c.stable for c in shown)) < 0.1
