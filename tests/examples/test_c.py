"""The C example, built by the manual's command and run under AddressSanitizer."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import whisperlite
from support import LIGHTS, RATE, ROOT, WEATHER, WEATHER_TEXT, talk, wer, write_audio
from whisperlite import read_audio

pytestmark = pytest.mark.slow

CHECKS = "-std=c11 -Wall -Wextra -pedantic -Werror -g -fsanitize=address,undefined"


@pytest.fixture(scope="module")
def folder(bundle):
    return bundle(single_file=True, input="audio")


@pytest.fixture(scope="module")
def transcribe(folder, tmp_path_factory):
    if not shutil.which("cc") and not os.environ.get("CI"):
        pytest.skip("needs a C compiler")
    place = tmp_path_factory.mktemp("c")
    (place / "examples").symlink_to(ROOT / "examples")
    build = re.search(r"^LITERT=.*\ncc .*", (ROOT / "docs" / "c.md").read_text(), re.M).group()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = f"{build} {CHECKS} -fno-sanitize-recover=all"
    subprocess.run(command, shell=True, check=True, cwd=place, env=os.environ | {"PATH": path})

    def run(audio, *flags, model=None, **options):
        """With no PATH, and so no Python. A sanitizer's finding gives the exit status 99."""
        file = model or next(folder.glob("*.tflite"))
        done = subprocess.run(
            [place / "transcribe", "-j1", *flags, file, audio], capture_output=True,
            env={"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}, **options,
        )  # fmt: skip
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


def test_a_long_recording_with_a_tune_first_gives_pythons_words(transcribe, folder, tmp_path):
    time = np.arange(RATE // 2) / RATE
    notes = [np.sin(2 * np.pi * 220 * 2 ** (step / 12) * time) for step in (0, 4, 7, 12) * 6]
    tune = np.concatenate([0.3 * np.exp(-5 * time) * note for note in notes]).astype(np.float32)
    file = write_audio(tmp_path / "long.wav", np.concatenate([tune, talk(4)]))
    status, lines, errors = transcribe(file)
    assert status == 0, errors
    assert lines.startswith("The weather")
    assert lines.count("ticket") == 4
    assert lines.splitlines() == [
        s.text for s in whisperlite.load(folder).transcribe(file).segments
    ]


@pytest.mark.parametrize(
    ("codec", "layout"), [("pcm_s24le", "stereo"), ("pcm_f32le", "mono"), ("pcm_s32le", "mono")]
)
def test_other_sample_formats_are_read_from_a_pipe(transcribe, tmp_path, codec, layout):
    samples = read_audio(WEATHER).repeat(1 + (layout == "stereo"))
    file = write_audio(tmp_path / "a.wav", samples, codec, layout=layout)
    status, lines, errors = transcribe("-", "-m", "-len", input=file.read_bytes())
    assert status == 0, errors
    assert wer(WEATHER_TEXT, lines) < 0.1


def test_bad_audio_is_a_message(transcribe, tmp_path):
    samples = read_audio(LIGHTS)
    good = write_audio(tmp_path / "good.wav", samples).read_bytes()
    length = good.index(b"data") + 4
    not_finite = np.full(RATE, np.nan, np.float32)
    cases = {
        "not a WAV file": LIGHTS.read_bytes(),
        "ends before its first sample": good[:30],
        "not 16 kHz": write_audio(tmp_path / "a.wav", samples, rate=44100).read_bytes(),
        "not a finite number": write_audio(
            tmp_path / "a.wav", not_finite, "pcm_f32le"
        ).read_bytes(),
        "more audio than": good[:length] + (16000).to_bytes(4, "little") + good[length + 4 :],
        "cut short": good[:-1001],
    }
    for message, data in cases.items():
        status, lines, errors = transcribe("-", input=data)
        assert status == 1, errors
        assert message in errors
    assert "lights" in lines  # the file that is cut short


def test_a_bad_model_or_option_is_a_message(transcribe, bundle, folder, tmp_path):
    audio = write_audio(tmp_path / "a.wav", read_audio(LIGHTS))
    (tmp_path / "cut.tflite").write_bytes(next(folder.glob("*.tflite")).read_bytes()[:-100])
    cases = [
        ("is missing", tmp_path / "none.tflite", []),
        ("not a whole .tflite", tmp_path / "cut.tflite", []),
        ("not a whole .tflite", audio, []),
        ("no serving_stream", bundle() / "encoder.tflite", []),
        ("does not know this language", None, ["-lxx"]),
        ("1 to 256", None, ["-j0"]),
    ]
    for message, model, flags in cases:
        status, _, errors = transcribe(audio, *flags, model=model)
        assert status == 1, errors
        assert message in errors
