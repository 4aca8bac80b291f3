"""The page in real Chromium. These prepare models and audio for the programs in web/test."""

import json
import os
import shutil
import subprocess

import av
import numpy as np
import pytest

import whisperlite
from support import LIGHTS, RATE, ROOT, WEATHER, fault, silence, speech, talk, wer, write_audio
from whisperlite import read_audio

WEB = ROOT / "web"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (WEB / "node_modules").exists(), reason="needs `npm ci` in web/, and Chromium"
    ),
]


def node(*arguments, **variables):
    command = ["node", *arguments]
    done = subprocess.run(
        command, cwd=WEB, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def mp3_frames(path, samples, rate=RATE, bit_rate=64000):
    """Writes an MP3 with no tag or header, so that several can be joined, and returns its bytes."""
    with av.open(str(path), "w", options={"write_xing": "0", "id3v2_version": "0"}) as file:
        stream = file.add_stream("libmp3lame", rate=rate, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate = RATE
        file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path.read_bytes()


def write_recordings(folder):
    weather, lights = read_audio(WEATHER), read_audio(LIGHTS)
    spoken = [silence(1), weather, silence(2), lights, silence(30)]
    write_audio(folder / "microphone.wav", np.concatenate(spoken))
    write_audio(folder / "lights.wav", lights)
    write_audio(folder / "long.wav", talk(12))
    write_audio(folder / "silence.wav", silence(3))
    shutil.copy(fault("damaged.mp3"), folder)
    write_audio(folder / "chinese.wav", read_audio(fault("silence-then-chinese.flac")))
    minute = np.concatenate([weather, silence(60)])[: 60 * RATE]
    (folder / "two-hours.mp3").write_bytes(120 * mp3_frames(folder / "minute.mp3", minute))


@pytest.fixture
def audio_model(bundle):
    return bundle(single_file=True, input="audio")


def test_the_state_machine_and_subtitles():
    node("--test", "test/logic.test.mjs")


@pytest.mark.parametrize("suite", ["page", "loading"])
def test_in_chromium(audio_model, tmp_path, suite):
    write_recordings(tmp_path)
    node("--test", f"test/{suite}.test.mjs", MODEL=audio_model, SCRATCH=tmp_path)


def similarity(ours, theirs):
    """The correlation of two signals at their best alignment, as codecs' delays differ."""
    size = len(ours) + len(theirs)
    products = np.fft.irfft(np.fft.rfft(ours, size) * np.fft.rfft(theirs, size).conj())
    return products.max() / np.linalg.norm(ours) / np.linalg.norm(theirs)


def test_files_decode_as_in_python_or_say_what_was_lost(tmp_path):
    formats = speech("formats")
    readable = [*formats.glob("transcoded-*"), *formats.glob("sonnet-9s.[mo]*")]
    readable += [formats / "jfk.flac", formats / "sonnet-9s.aac"]
    readable += map(fault, ["channels-cancel.flac", "gap.webm", "late-start.mkv"])
    readable += [fault("second-track.mp4"), tmp_path / "varying.mp3"]
    slow, fast = (mp3_frames(tmp_path / "a.mp3", talk(1), bit_rate=n) for n in (32000, 64000))
    (tmp_path / "varying.mp3").write_bytes(slow + fast)
    (tmp_path / "two-rates.mp3").write_bytes(fast + mp3_frames(tmp_path / "a.mp3", talk(1), 44100))
    (tmp_path / "empty.wav").touch()
    for name in ("jfk.mp3", "jfk.flac", "sonnet-9s.webm"):
        (tmp_path / f"cut-{name}").write_bytes((formats / name).read_bytes()[:30000])
    holed = bytearray((formats / "sonnet-9s.mp4").read_bytes())
    holed[37000:40000] = bytes(3000)
    (tmp_path / "holed.mp4").write_bytes(holed)
    causes = dict.fromkeys(tmp_path.glob("cut-*"), "cut short") | {
        fault("damaged.mp3"): "damaged",
        tmp_path / "holed.mp4": "damaged at 0:0",
        fault("stale-header.wav"): "more data after 0:03",
        tmp_path / "two-rates.mp3": "could",
        fault("plain.amr"): "Convert it",
        tmp_path / "empty.wav": "empty",
    }

    problems = json.loads(node("test/decode.mjs", tmp_path, *readable, *causes))
    for path in readable:
        ours, theirs = np.fromfile(tmp_path / f"{path.name}.f32", np.float32), read_audio(path)
        assert problems[path.name] is None, path
        assert abs(len(ours) - len(theirs)) < 0.1 * RATE, path
        assert similarity(ours, theirs) > 0.9, path
    for path, cause in causes.items():
        assert cause in (problems[path.name] or ""), path


def test_the_page_gives_pythons_words_after_a_music_intro(audio_model, tmp_path):
    music = read_audio(speech("no-speech/vibe-ace.ogg"))[: 35 * RATE]
    reading = read_audio(speech("longform/concat-dev-clean_1272-128104-0000-to-0005.wav"))
    path = write_audio(tmp_path / "programme.wav", np.concatenate([music, reading]))
    python = whisperlite.load(audio_model).transcribe(path)
    page = json.loads(node("test/transcribe.mjs", audio_model, tmp_path / "site", path))
    assert page["text"].startswith("Mr. Quilter")
    assert page["details"].startswith("English ·")
    # WebAssembly's kernels round int8 differently from the native ones.
    assert wer(python.text, page["text"]) <= 0.03
