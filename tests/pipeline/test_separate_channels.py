import io

import numpy as np
import pytest

from support import LIGHTS, WEATHER, fault, run, silence, write_audio
from whisperlite import OptionError, Options, read_audio


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture(scope="module")
def call():
    """The second channel speaks first, and the first one talks over it."""
    second = np.r_[read_audio(WEATHER), silence(1)]
    first = np.r_[silence(2), read_audio(LIGHTS), silence(9)][: len(second)]
    return np.stack([first, second], axis=1)


def test_each_channel_is_a_speaker_and_segments_are_in_time_order(model, call, tmp_path):
    seen, progress = [], []
    callbacks = {"on_segment": seen.append, "progress": lambda done, _: progress.append(done)}
    result = model.transcribe(call, channels="separate", language="en", **callbacks)
    assert (result.warnings, tuple(seen)) == ((), result.segments)
    assert [s.start for s in seen] == sorted(s.start for s in seen)
    assert [s.speaker for s in seen if "weather" in s.text] == [seen[0].speaker] == ["2"]
    assert [s.speaker for s in seen if "kitchen" in s.text] == ["1"]
    assert result.text == " ".join(s.text for s in seen)
    assert progress == sorted(progress)
    assert progress[-1] == pytest.approx(result.duration, abs=0.1)

    data = write_audio(tmp_path / "a.wav", call, "pcm_f32le", layout="stereo").read_bytes()
    piped = model.segments(Pipe(data), channels="separate", language="en")
    assert [(s.speaker, s.text) for s in piped] == [(s.speaker, s.text) for s in seen]


def test_a_real_call_from_the_command_line(bundle):
    command = "transcribe", fault("call-overlap.wav"), "--model", bundle(), "--language", "en"
    assert "different voices" in run(*command)[2]
    _, both, log = run(*command, "--channels", "separate")
    assert ("middle classes" in both, "living room" in both, log) == (True, True, "")
    one = run(*command, "--channels", "1")[1]
    assert ("middle classes" in one) != ("living room" in one)


def test_each_sentence_goes_to_one_named_speaker_when_microphones_bleed(model):
    weather, lights = read_audio(WEATHER), read_audio(LIGHTS)
    first, second = np.r_[weather, 0 * lights], np.r_[0 * weather, lights]
    channels = np.stack([first + np.roll(second, 60) / 10, second + np.roll(first, 60) / 10])
    result = model.transcribe(channels, channels="separate", speaker_names=["Ana", "Ben"])
    found = [(s.speaker, "weather" in s.text, "kitchen" in s.text) for s in result.segments]
    assert (found, result.warnings) == ([("Ana", True, False), ("Ben", False, True)], ())


def test_equal_channels_are_reported(model):
    samples = read_audio(LIGHTS)
    result = model.transcribe(np.stack([samples, samples]), channels="separate", language="en")
    assert "same speech on every channel" in result.warnings[0]


@pytest.mark.parametrize("options", [{"channels": 0}, {"channels": "left"}, {"start": "1:2:3:4"}])
def test_bad_values_are_refused(options):
    with pytest.raises(OptionError):
        Options(**options)


def test_times_may_be_given_as_a_player_shows_them():
    assert Options(start="2:00", end="1:02:03.5") == Options(start=120, end=3723.5)
