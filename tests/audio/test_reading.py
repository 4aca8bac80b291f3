import io
import shutil

import av
import numpy as np
import pytest

from support import RATE, WEATHER, WEATHER_TEXT, speech, talk, wer, write_audio
from whisperlite import AudioError, read_audio
from whisperlite.audio.reader import Reader


@pytest.fixture(scope="module")
def samples():
    return read_audio(WEATHER)


def tone(rate, seconds=1.0):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)).astype(
        np.float32
    )


@pytest.mark.slow
def test_every_shared_format_gives_its_words(model):
    words = {
        "jfk": "your country",
        "son": "might never die",
        "tra": "middle classes",
        "col": "cold",
    }
    files = [f for f in sorted(speech("formats").iterdir()) if f.suffix not in (".md", ".csv")]
    assert len(files) >= 18
    for file in files:
        result = model.transcribe(file, language="en")
        assert result.complete, file.name
        assert words[file.name[:3]] in result.text.lower(), file.name


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
@pytest.mark.parametrize("layout", ["mono", "stereo", "5.1", "7.1"])
def test_any_rate_and_layout_keeps_pitch_and_level(tmp_path, rate, layout):
    channels = np.repeat(tone(rate), av.AudioLayout(layout).nb_channels)
    result = read_audio(write_audio(tmp_path / "a.wav", channels, rate=rate, layout=layout))
    np.testing.assert_allclose(result[100:-100], tone(RATE)[100:-100], atol=2e-3)


@pytest.mark.parametrize(
    "name", ["A.WAV", "a.mp3", "a.txt", "no extension", "día 日本語.wav", "http:a"]
)
def test_the_name_of_a_file_does_not_matter(tmp_path, samples, name):
    clean = write_audio(tmp_path / "clean.wav", samples)
    np.testing.assert_array_equal(
        read_audio(shutil.copy(clean, tmp_path / name)), read_audio(clean)
    )


def test_a_file_object_and_a_pipe_read_like_the_path(tmp_path, samples):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    path = write_audio(tmp_path / "index-last.m4a", samples, "aac")
    for kind in (io.BytesIO, Pipe):
        np.testing.assert_array_equal(read_audio(kind(path.read_bytes())), read_audio(path))


def test_a_wav_written_to_a_pipe_is_not_cut_short(tmp_path, samples):
    data = bytearray(write_audio(tmp_path / "a.wav", samples).read_bytes())
    size = data.index(b"data") + 4
    data[4:8] = data[size : size + 4] = b"\xff" * 4
    assert len(read_audio(io.BytesIO(data))) == len(samples)


def test_joined_mp3s_of_different_rates_are_read_whole(tmp_path):
    parts = [write_audio(tmp_path / f"{r}.mp3", tone(r, 2), "mp3", rate=r) for r in (22050, 44100)]
    joined = io.BytesIO(b"".join(part.read_bytes() for part in parts))
    assert len(read_audio(joined)) / RATE == pytest.approx(4, abs=0.3)


def with_picture(path, samples=None):
    with av.open(str(path), "w") as file:
        picture = file.add_stream("png", width=8, height=8, pix_fmt="rgb24")
        sound = None if samples is None else file.add_stream("mp3", rate=RATE, layout="mono")
        file.mux(picture.encode(av.VideoFrame(8, 8, "rgb24")))
        file.mux(picture.encode(None))
        if sound:
            frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
            frame.sample_rate = RATE
            file.mux(sound.encode(frame))
            file.mux(sound.encode(None))
    return path


def test_cover_art_is_passed_over(tmp_path, model, samples):
    assert wer(WEATHER_TEXT, model.transcribe(with_picture(tmp_path / "a.mp3", samples)).text) < 0.1


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(np.float64),
        lambda x: np.rint(x * 2**15).astype(np.int16),
        lambda x: np.rint(x * 2**31).astype(np.int32),
        lambda x: np.rint(x * 128 + 128).astype(np.uint8),
        lambda x: np.stack([x, x]),
        lambda x: np.stack([x, x], axis=1),
    ],
)
def test_arrays_are_scaled_and_mixed_down(convert):
    np.testing.assert_allclose(read_audio(convert(tone(RATE))), tone(RATE), atol=1 / 250)


def test_an_array_is_resampled_from_its_own_rate():
    result = read_audio(tone(44100, 15), sample_rate=44100)
    np.testing.assert_allclose(result[100:-100], tone(RATE, 15)[100:-100], atol=2e-3)


@pytest.mark.parametrize(
    ("suffix", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "mp3")]
)
def test_a_file_cut_short_says_so_and_keeps_its_start(tmp_path, model, suffix, codec):
    data = write_audio(tmp_path / f"a.{suffix}", talk(1), codec).read_bytes()
    result = model.transcribe(io.BytesIO(data[: len(data) // 2 + 1]))
    assert not result.complete
    assert "cut short" in result.warnings[0]
    assert "cold and clear" in result.text


def test_bad_input_names_its_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "notes.mp3").write_text("not audio\n" * 100)
    nan = np.array([0, np.nan] * 500, np.float32)
    cases = [
        (tmp_path / "absent.wav", "No such file"),
        (tmp_path, "directory"),
        (tmp_path / "empty.wav", "empty"),
        (tmp_path / "notes.mp3", "not audio"),
        (with_picture(tmp_path / "mute.mov"), "no audio stream"),
        (write_audio(tmp_path / "nan.wav", nan, "pcm_f32le"), "NaN"),
        (nan, "NaN"),
        (np.zeros(0), "empty"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros(9, np.int64), "int64"),
        (b"RIFF", "not audio"),
        (b"", "empty"),
    ]
    for audio, cause in cases:
        with pytest.raises(AudioError, match=cause):
            list(Reader(audio))
