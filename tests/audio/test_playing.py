"""Audio is read as a player would play it."""

import io
import os
import subprocess
import sys
from fractions import Fraction
from unittest import mock

import av
import numpy as np
import pytest

from support import LIGHTS, RATE, WEATHER, fault, talk, write_audio
from whisperlite import AudioError, read_audio
from whisperlite.audio.reader import Reader
from whisperlite.audio.samples import Resampler


def timed_file(path, tracks, codec="flac", default=0):
    """Each track is a list of (start, samples)."""
    with av.open(str(path), "w") as file:
        streams = [file.add_stream(codec, rate=RATE, layout="mono") for _ in tracks]
        streams[default].disposition = av.stream.Disposition.default.value
        for stream, pieces in zip(streams, tracks, strict=True):
            for start, samples in pieces:
                frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
                frame.sample_rate, frame.time_base, frame.pts = (
                    RATE,
                    Fraction(1, RATE),
                    start * RATE,
                )
                file.mux(stream.encode(frame))
            file.mux(stream.encode(None))
    return path


def test_a_late_start_and_a_gap_keep_the_containers_clock(tmp_path):
    sound = read_audio(LIGHTS)[:RATE]
    tracks = [[(0, sound)], [(3, sound), (9, sound)]]
    file = timed_file(tmp_path / "a.mka", tracks, "pcm_f32le", default=1)
    played, expected = read_audio(file), np.zeros(10 * RATE, np.float32)
    expected[3 * RATE : 4 * RATE] = expected[9 * RATE :] = sound
    np.testing.assert_array_equal(played, expected)
    np.testing.assert_array_equal(read_audio(file, audio_track=0), sound)
    with pytest.raises(AudioError, match="choose 0 to 1"):
        read_audio(file, audio_track=2)


@pytest.mark.parametrize(("name", "starts"), [("late-start.mkv", [10]), ("gap.webm", [0, 20.3])])
def test_subtitles_stay_in_sync(base, name, starts):
    result = base.transcribe(fault(name))
    assert (result.complete, result.warnings) == (True, ())
    assert [segment.start for segment in result.segments] == pytest.approx(starts, abs=0.5)


def test_both_ends_of_a_damaged_file_have_their_own_times(base):
    result = base.transcribe(fault("damaged.mp3"))
    assert not result.complete
    assert result.segments[0].end < 4 < 7 < result.segments[-1].start


def test_a_broken_stretch_of_an_mp3_is_reported_and_keeps_its_length(tmp_path):
    data = write_audio(tmp_path / "a.mp3", read_audio(WEATHER), "mp3").read_bytes()
    third = len(data) // 3
    reader = Reader(io.BytesIO(data[:third] + bytes(third) + data[2 * third :]))
    assert sum(map(len, reader)) == pytest.approx(len(read_audio(io.BytesIO(data))), abs=0.2 * RATE)
    assert "damaged at 0:01" in reader.damage
    for trailer in (b"TAG" + bytes(125), bytes(3000)):
        assert read_audio(io.BytesIO(data + trailer)).size


@pytest.mark.parametrize("declared", [0, 16000])
def test_a_wav_with_a_stale_header_is_read_whole(tmp_path, declared):
    samples = read_audio(LIGHTS)
    data = bytearray(write_audio(tmp_path / "a.wav", samples).read_bytes())
    size = data.index(b"data") + 4
    data[4:8], data[size : size + 4] = (
        n.to_bytes(4, "little") for n in (declared + size - 4, declared)
    )
    reader = Reader(io.BytesIO(data))
    assert sum(map(len, reader)) == len(samples)
    assert bool(reader.notes) == bool(declared)


def test_a_tag_after_a_wav_is_not_audio(tmp_path):
    samples = read_audio(LIGHTS)
    data = write_audio(tmp_path / "a.wav", samples).read_bytes() + b"ID3\4\0" + bytes(5000)
    assert len(read_audio(io.BytesIO(data))) == len(samples)


def test_channels_that_cancel_keep_their_sound(tmp_path):
    samples = read_audio(LIGHTS)
    stereo = np.stack([samples, -samples], axis=1)
    for audio in (stereo, write_audio(tmp_path / "a.wav", stereo, "pcm_f32le", layout="stereo")):
        np.testing.assert_allclose(read_audio(audio), samples, atol=1e-6)


@pytest.mark.parametrize("name", ["plain.amr", "dtx.amr"])
def test_an_amr_file_is_whole_and_keeps_its_silences(name):
    samples = read_audio(fault(name))
    assert len(samples) / RATE == pytest.approx(19.06, abs=0.01)
    peaks = np.abs(samples[: 19 * RATE]).reshape(19, RATE).max(axis=1)
    assert min(peaks[4], peaks[15]) > 10 * max(peaks[1], peaks[12])


def test_a_packet_that_cannot_be_decoded_is_silence_at_its_own_time(tmp_path):
    data = bytearray(write_audio(tmp_path / "a.m4a", talk(1), "alac").read_bytes())
    whole = read_audio(io.BytesIO(data))
    with av.open(io.BytesIO(data)) as file:
        packet = list(file.demux())[8]
    data[packet.pos : packet.pos + packet.size] = b"\xa0" * packet.size
    reader = Reader(io.BytesIO(data))
    damaged = np.concatenate(list(reader))
    whole[packet.pts : packet.pts + packet.duration] = 0
    np.testing.assert_array_equal(damaged, whole)
    assert "damaged at 0:02" in reader.damage


def test_tags_need_not_be_utf_8(tmp_path):
    data = write_audio(tmp_path / "a.flac", read_audio(LIGHTS), "flac").read_bytes()
    assert b"encoder=Lavf" in data
    assert read_audio(io.BytesIO(data.replace(b"encoder=Lavf", b"encoder=caf\xe9"))).size


def read_from(file, start):
    """The samples from `start` on, and the seconds of audio that were decoded for them."""
    decoded, resample = [], Resampler.frame

    def counting(self, frame):
        decoded.append(frame.samples / frame.sample_rate)
        return resample(self, frame)

    with mock.patch.object(Resampler, "frame", counting):
        return np.concatenate(list(Reader(file, start=start))), sum(decoded)


@pytest.mark.parametrize(
    ("suffix", "codec", "rate"),
    [
        ("wav", "pcm_s16le", 44100),
        ("flac", "flac", 22050),
        ("mp3", "mp3", 44100),
        ("m4a", "alac", 44100),
        ("opus", "libopus", 48000),
        ("mka", "mp3", 44100),
    ],
)
def test_start_seeks_to_the_same_samples(tmp_path, suffix, codec, rate):
    samples = np.resize(talk(1), 14 * rate)
    file = write_audio(tmp_path / f"a.{suffix}", samples, codec, rate=rate)
    tail, decoded = read_from(file, 12.5)
    np.testing.assert_allclose(tail, read_audio(file)[int(12.5 * RATE) :], atol=1e-4)
    assert decoded < 7


def test_start_keeps_the_clock_where_seeking_would_lose_it(tmp_path):
    mp3 = write_audio(tmp_path / "a.mp3", talk(1), "mp3").read_bytes()
    ogg = write_audio(tmp_path / "a.opus", talk(1)[: 7 * RATE], "libopus").read_bytes()
    other = write_audio(tmp_path / "b.opus", talk(1)[3 * RATE :], "libopus").read_bytes()
    sound = read_audio(LIGHTS)[:RATE]
    gaps = timed_file(tmp_path / "a.mka", [[(0, sound)], [(3, sound), (12, sound)]], "pcm_f32le", 1)
    for data in (mp3[:3000] + bytes(3000) + mp3[6000:], ogg + other, gaps.read_bytes()):
        whole = np.concatenate(list(Reader(io.BytesIO(data))))
        np.testing.assert_array_equal(read_from(io.BytesIO(data), 12)[0], whole[12 * RATE :])
    with pytest.raises(AudioError, match="start is 1:39, but the input lasts 0:13"):
        read_from(io.BytesIO(gaps.read_bytes()), 99)


def test_a_wrong_scale_or_rate_names_its_cause(tmp_path):
    samples = read_audio(LIGHTS)
    with pytest.raises(AudioError, match="int16 scale"):
        read_audio(samples * 32767)
    with pytest.raises(AudioError, match="sample rate of 2 Hz"):
        read_audio(write_audio(tmp_path / "a.wav", samples, rate=2))


def test_ctrl_c_is_not_swallowed_while_ffmpeg_reads():
    code = """
import io, os, signal, sys, whisperlite
class Interrupting(io.FileIO):
    def read(self, size=-1):
        if self.tell() > 4096 and size > 8 and not getattr(self, "sent", False):
            self.sent = True
            os.kill(os.getpid(), signal.SIGINT)
        return super().read(size)
try:
    whisperlite.read_audio(Interrupting(sys.argv[1]))
except KeyboardInterrupt:
    print("stopped")
"""
    assert subprocess.check_output([sys.executable, "-c", code, WEATHER]) == b"stopped\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_after_a_transcription_does_not_hang(bundle):
    code = """
import gc, os, sys, whisperlite
gc.disable()
model = whisperlite.load(sys.argv[1])
model.transcribe(sys.argv[2])
if not (child := os.fork()):
    gc.collect()
    os._exit(whisperlite.read_audio(sys.argv[2]).size == 0)
print(os.waitpid(child, 0)[1])
"""
    command = [sys.executable, "-c", code, bundle(), WEATHER]
    assert subprocess.check_output(command, timeout=60) == b"0\n"
