"""Mixing channels, picking one, and noticing that they hold different voices."""

import numpy as np
import pytest

from support import LIGHTS, RATE, TRAIN, WEATHER, fault, write_audio
from whisperlite import AudioError, Options, read_audio
from whisperlite.audio.bleed import without_bleed
from whisperlite.audio.reader import Reader
from whisperlite.audio.samples import mono_samples

LENGTH = 4 * RATE
VOICE, OTHER = (read_audio(path)[:LENGTH] for path in (WEATHER, TRAIN))
NOTHING = np.zeros(LENGTH, np.float32)
NOISE = np.random.default_rng(0).normal(0, 0.02, LENGTH).astype(np.float32)
MUSIC = sum(0.1 * np.sin(np.arange(LENGTH, dtype=np.float32) * step) for step in (0.1, 0.15))


def likeness(a, b):
    return np.corrcoef(a, b)[0, 1]


@pytest.mark.parametrize(
    "channels",
    [
        (MUSIC, MUSIC, VOICE, MUSIC, MUSIC, MUSIC),
        (VOICE, VOICE, NOTHING, MUSIC, NOTHING, NOTHING),
    ],
    ids=["in the centre", "with the centre unused"],
)
def test_surround_sound_is_mixed_for_dialogue(tmp_path, channels):
    array = np.stack(channels, axis=1)
    for audio in (array, write_audio(tmp_path / "a.wav", array, layout="5.1")):
        assert likeness(read_audio(audio), VOICE) > 0.97


@pytest.mark.parametrize("hiss", [0, 0.005])
@pytest.mark.parametrize(("count", "layout"), [(6, "5.1"), (8, "7.1")])
def test_a_voice_on_any_one_of_many_microphones_is_heard(tmp_path, count, layout, hiss):
    for channel in range(count):
        array = np.random.default_rng(channel).normal(0, hiss, (LENGTH, count)).astype(np.float32)
        array[:, channel] += VOICE
        for audio in (array, write_audio(tmp_path / "a.wav", array, layout=layout)):
            assert likeness(read_audio(audio), VOICE) > 0.97, channel


def test_a_voice_on_the_fourth_of_six_microphones_is_heard_live():
    array = np.zeros((LENGTH, 6), np.float32)
    array[:, 3] = VOICE
    heard = np.concatenate([mono_samples(block) for block in np.split(array, 200)])
    assert likeness(heard, VOICE) > 0.97


def test_a_film_gives_its_dialogue(model):
    assert "middle classes" in model.transcribe(fault("surround.ac3")).text


def test_a_number_picks_a_channel_at_any_rate(tmp_path):
    array = np.stack([VOICE, OTHER], axis=1)
    file = write_audio(tmp_path / "a.wav", array, "pcm_f32le", rate=8000, layout="stereo")
    for audio in (array, array.T, file):
        picked = np.concatenate(list(Reader(audio, 8000, channel=2)))
        np.testing.assert_allclose(picked, read_audio(OTHER, 8000), atol=1e-5)
        with pytest.raises(AudioError, match="no channel 3; choose 1 to 2"):
            list(Reader(audio, channel=3))
    with pytest.raises(AudioError, match="it is mono"):
        list(Reader(LIGHTS, channel=2))


def warns(audio):
    reader = Reader.from_options(audio, Options())
    list(reader)
    return any("different voices" in note for note in reader.notes)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        pytest.param(VOICE, OTHER, True, id="at once"),
        pytest.param(np.r_[VOICE, NOTHING], np.r_[NOTHING, OTHER / 10], True, id="in turns"),
        pytest.param(np.r_[VOICE, OTHER / 6], np.r_[VOICE / 6, OTHER], True, id="with bleed"),
        pytest.param(VOICE, VOICE / 4, False, id="panned"),
        pytest.param(VOICE, -np.roll(VOICE, 300), False, id="delayed and inverted"),
        pytest.param(VOICE, VOICE / 2 + NOISE, False, id="one noisy"),
        pytest.param(VOICE, MUSIC, False, id="beside music"),
        pytest.param(VOICE, NOTHING, False, id="beside silence"),
    ],
)
def test_only_different_voices_get_a_warning(left, right, expected):
    assert warns(np.stack([left, right])) == expected


def test_a_real_call_gets_the_warning_and_a_film_does_not():
    assert warns(fault("call-overlap.wav"))
    assert not warns(fault("surround.ac3"))


def in_a_room(voice, decibels):
    """The voice as a distant microphone hears it: later, fainter, and with 0.4 s of echo."""
    echo = np.random.default_rng(0).normal(size=RATE // 2) * np.logspace(0, -3.75, RATE // 2)
    response = np.r_[np.zeros(80), echo / np.linalg.norm(echo)]
    size = 2 * len(voice)
    heard = np.fft.irfft(np.fft.rfft(voice, size) * np.fft.rfft(response, size))[: len(voice)]
    return (heard * 10 ** (-decibels / 20)).astype(np.float32)


def kept(own, other):
    """The share of the first channel's energy that is not muted."""
    return np.square(without_bleed(np.stack([own, other], axis=1), 0)).sum() / np.square(own).sum()


@pytest.mark.parametrize("decibels", [10, 20, 30])
def test_bleed_is_muted_and_its_source_is_not(decibels):
    bleed = in_a_room(VOICE, decibels) + NOISE / 100
    assert kept(bleed, VOICE) < 0.05
    assert kept(VOICE, bleed) > 0.999


@pytest.mark.parametrize("gain", [1, 0.1, 0.03])
def test_a_quiet_voice_under_a_loud_one_is_no_bleed(gain):
    assert kept(gain * OTHER, VOICE) > 0.99
    assert kept(gain * OTHER + in_a_room(gain * VOICE, 10), VOICE) > 0.9
