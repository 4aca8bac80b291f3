"""The C library, built by the manual's commands and run under AddressSanitizer, and on Arm."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import whisperlite
from support import (
    LAST_RELEASE,
    LIGHTS,
    RATE,
    ROOT,
    WEATHER,
    WEATHER_TEXT,
    lane,
    speech,
    talk,
    wer,
    write_audio,
)
from whisperlite import read_audio

pytestmark = pytest.mark.slow

WARNINGS = "-Wall -Wextra -pedantic -Werror"
CHECKS = f"{WARNINGS} -g -fsanitize=address,undefined -fno-sanitize-recover=all"
# With no PATH, and so no Python. A sanitizer's finding gives the exit status 99.
BARE = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}


def manual(opening):
    """The manual's block of code that starts so, from there on."""
    return re.search(
        rf"^({re.escape(opening)}.*?)^```", (ROOT / "docs/c.md").read_text(), re.M | re.S
    )[1]


def shell(commands, place, **variables):
    if not shutil.which("cmake") and not os.environ.get("CI"):
        pytest.skip("needs CMake and a C compiler")
    if not (place / "clients").exists():
        (place / "clients").symlink_to(ROOT / "clients")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | variables | {"PATH": path}
    subprocess.run(["sh", "-ec", commands], check=True, cwd=place, env=environment)


@pytest.fixture(scope="module")
def folder(bundle):
    return bundle(single_file=True, input="audio")


@pytest.fixture(scope="module")
def model_file(folder):
    return next(folder.glob("*.tflite"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The installed folder, moved, and without its build."""
    place = tmp_path_factory.mktemp("c")
    shell(manual("LITERT=").partition("installed/bin")[0], place, CFLAGS=CHECKS)
    shutil.rmtree(place / "build")
    return (place / "installed").rename(place / "moved")


@pytest.fixture(scope="module")
def transcribe(installed, model_file):
    def run(audio, *flags, model=model_file, **options):
        command = [installed / "bin/transcribe", "-j1", *flags, model, audio]
        done = subprocess.run(command, capture_output=True, env=BARE, **options)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run


@pytest.fixture(scope="module")
def library(installed, model_file, tmp_path_factory):
    """Runs a scenario of library.c on WEATHER. The manual's CMake lines link it."""
    place = tmp_path_factory.mktemp("app")
    read_audio(WEATHER).tofile(place / "samples")
    (place / "manual.c").write_text(manual("#include <stdio.h>"))
    (place / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(app C)
        add_executable(app {Path(__file__).with_name("library.c")} manual.c)
        {manual("find_package")}
        add_executable(static_app {Path(__file__).with_name("library.c")})
        target_link_libraries(static_app PRIVATE whisperlite::static)
    """)
    shell(f"cmake . -DCMAKE_PREFIX_PATH={installed}; cmake --build .", place, CFLAGS=CHECKS)

    def run(scenario, *span, model=model_file, program="app"):
        command = [place / program, scenario, model, place / "samples", *map(str, span)]
        done = subprocess.run(command, capture_output=True, text=True, env=BARE)
        assert done.returncode in (0, 1), done.stderr
        return [tuple(line.split("\t")) for line in done.stdout.splitlines()]

    return run


@pytest.fixture(scope="module")
def weather(library):
    return library("path")


def test_the_library_gives_the_text_and_then_its_progress(weather):
    *segments, (kind, seconds) = weather
    assert wer(WEATHER_TEXT, "".join(text for _, text in segments)) < 0.1
    assert (kind, float(seconds)) == ("progress", pytest.approx(len(read_audio(WEATHER)) / RATE))


def test_the_static_library_loads_from_memory(library, weather):
    assert library("memory", program="static_app") == weather


def test_a_model_loads_from_inside_another_file(library, weather, model_file, tmp_path):
    archive, size = tmp_path / "app.apk", model_file.stat().st_size
    archive.write_bytes(bytes(5004) + model_file.read_bytes() + bytes(99))
    assert library("descriptor", 5004, size, model=archive) == weather
    wrong = {(5004, size - 100): "not a whole", (5004, size + 100): "ends too soon", (5, 0): "of 4"}
    for span, message in wrong.items():
        ((kind, text),) = library("descriptor", *span, model=archive)
        assert kind == "error"
        assert message in text


def test_a_cancelled_model_transcribes_the_next_recording(library, weather):
    assert library("cancel") == [*weather, *[("cancelled", "1"), *weather] * 2]


def test_tentative_text_comes_before_the_segment(library, weather):
    (kind, text), *later = library("tentative")
    assert kind == "tentative"
    assert text.startswith(" The weather will be")
    assert [line for line in later if line[0] != "tentative"] == weather


@pytest.mark.parametrize(("locale", "words"), [("zh-CN", "处于"), ("zh_TW.UTF-8", "處於")])
def test_a_locale_chooses_the_script(transcribe, locale, words):
    assert words in transcribe(speech("multilingual/aishell-BAC009S0764W0122.wav"), "-l", locale)[1]


def test_a_stored_model_takes_a_locale_too(transcribe, stored, tmp_path):
    """Its release knew no locales, so the library gives it the language alone."""
    (model,) = stored("--single-file --input audio", LAST_RELEASE).glob("*.tflite")
    audio = write_audio(tmp_path / "a.wav", read_audio(LIGHTS))
    assert "lights" in transcribe(audio, "-len-US", model=model)[1]
    assert "does not know this language" in transcribe(audio, "-lxx-US", model=model)[2]


def test_the_library_is_cross_compiled_and_runs_on_arm(model_file, tmp_path):
    arm = lane("ARM_PYTHON").parent
    litert = str(arm / "packages/ai_edge_litert")
    shell(manual("cmake -S clients/c -B build-arm"), tmp_path, ARM_LITERT=litert, CFLAGS=WARNINGS)
    audio = write_audio(tmp_path / "a.wav", read_audio(LIGHTS)[: 3 * RATE // 2])
    qemu = "qemu-aarch64", "-cpu", "cortex-a76", "-L", arm / "root"
    command = [*qemu, tmp_path / "build-arm/transcribe", "-j1", "-len-GB", model_file, audio]
    assert "turn off the lights" in subprocess.check_output(command, text=True).lower()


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


def test_a_bad_model_or_option_is_a_message(transcribe, bundle, model_file, tmp_path):
    audio = write_audio(tmp_path / "a.wav", read_audio(LIGHTS))
    (tmp_path / "cut.tflite").write_bytes(model_file.read_bytes()[:-100])
    cases = [
        ("is missing", tmp_path / "none.tflite", []),
        ("not a whole .tflite", tmp_path / "cut.tflite", []),
        ("not a whole .tflite", audio, []),
        ("no serving_stream", bundle() / "encoder.tflite", []),
        ("does not know this language", model_file, ["-lxx"]),
        ("1 to 256", model_file, ["-j0"]),
    ]
    for message, model, flags in cases:
        status, _, errors = transcribe(audio, *flags, model=model)
        assert status == 1, errors
        assert message in errors
