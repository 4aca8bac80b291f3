"""The Kotlin library's parts that need no Android, on a JVM with the real libLiteRt."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path

import ai_edge_litert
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
    silence,
    speech,
    wer,
)
from whisperlite import read_audio

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
LIBRARY = ROOT / "clients/android/whisperlite/src/main/kotlin/whisperlite"
LONG = "longform/librivox-en-sonnet1.mp3"
CHANNELS = {44100: 2, 48000: 1, 8000: 1}


def tone(hertz, rate):
    return np.sin(2 * np.pi * hertz * np.arange(rate // 10) / rate).astype(np.float32)


@pytest.fixture(scope="module")
def folder(bundle):
    return bundle(single_file=True, input="audio")


@pytest.fixture(scope="module")
def printed(bundle, folder, stored, tmp_path_factory):
    """The fields of each line that Scenarios.kt prints, by its scenario."""
    tools, place = lane("KOTLIN"), tmp_path_factory.mktemp("kotlin")
    recordings = {
        "short": read_audio(LIGHTS),
        "long": read_audio(speech(LONG)),
        "dictation": np.concatenate([read_audio(WEATHER), silence(2)]),
        "chinese": read_audio(speech("multilingual/aishell-BAC009S0764W0122.wav")),
    }
    for rate, channels in CHANNELS.items():
        too_high = tone(11000, rate) * (rate > RATE)
        recordings[f"tones-{rate}"] = (tone(1000, rate) + too_high).repeat(channels)
    for name, samples in recordings.items():
        samples.tofile(place / name)
    old = stored("--single-file --input audio", LAST_RELEASE)
    (place / "model").symlink_to(next(folder.glob("*.tflite")))
    (place / "stored").symlink_to(next(old.glob("*.tflite")))
    (place / "encoder").symlink_to(bundle() / "encoder.tflite")

    def run(*command):
        path = f"{tools / 'bin'}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "CONDA_PREFIX": str(tools), "JAVA_HOME": ""}
        return subprocess.check_output(command, cwd=place, env=environment).decode()

    litert = ai_edge_litert.__path__[0]
    sources = (ROOT / "clients/c/src" / name for name in ("signature.c", "model_file.c"))
    linking = f"-L{litert}", "-lLiteRt", f"-Wl,-rpath,{litert}"
    run("cc", "-shared", "-fPIC", "-o", "signature.so", *sources, *linking)
    run("javac", "-d", "litert", HERE / "Interpreter.java")
    quick = "-J-XX:TieredStopAtLevel=1"
    options = "-Werror", "-jvm-target", "17", "-cp", "litert", "-include-runtime", "-d", "app.jar"
    run("kotlinc", quick, *options, *LIBRARY.glob("*.kt"), HERE / "Scenarios.kt")
    output = run(
        "java", "-Xmx64m", "-XX:MaxDirectMemorySize=200m", "--enable-native-access=ALL-UNNAMED",
        "-Dstdout.encoding=UTF-8", f"-Dsignature={place / 'signature.so'}",
        "-cp", f"app.jar{os.pathsep}litert", "ScenariosKt", place,
    )  # fmt: skip
    lines = defaultdict(list)
    for scenario, *fields in (line.split("\t") for line in output.splitlines()):
        lines[scenario].append(fields)
    return lines


def said(lines):
    return "".join(text for _, _, text, *_ in lines)


def test_real_speech_in_parts_gives_pythons_segments(printed, folder):
    expected = whisperlite.load(folder).transcribe(speech(LONG)).segments
    starts, ends, texts, languages, missed = zip(*printed["long"], strict=True)
    assert len(texts) > 4
    assert [text.strip() for text in texts] == [segment.text for segment in expected]
    assert [*map(float, starts)] == pytest.approx([s.start for s in expected], abs=0.01)
    assert [*map(float, ends)] == pytest.approx([s.end for s in expected], abs=0.01)
    assert {*languages, *missed} == {"en", "false"}


def test_progress_rises_to_the_recordings_length(printed):
    seconds = [float(done) for (done,) in printed["progress"]]
    assert len(seconds) > 1
    assert seconds == sorted(set(seconds))
    assert seconds[-1] == pytest.approx(len(read_audio(speech(LONG))) / RATE)


def test_dictation_gives_tentative_text_and_then_the_sentence_at_its_pause(printed):
    *segments, last = printed["live"]
    assert printed["tentative"][0][0].startswith(" The weather will be")
    assert wer(WEATHER_TEXT, said(segments)) < 0.1
    assert last == ["finishing"]


@pytest.mark.parametrize(("locale", "words"), [("zh-CN", "处于"), ("zh-Hant-TW", "處於")])
def test_a_locale_chooses_the_script(printed, locale, words):
    assert words in said(printed[locale])


def test_cancelling_stops_one_recording_and_not_the_one_beside_it(printed):
    assert "CancellationException" in printed["cancelled"][0][0]
    assert printed["cancelled text"] == []
    assert "turn off the lights" in said(printed["beside"]).lower()


def test_twenty_minutes_fit_in_a_heap_that_cannot_hold_them(printed):
    assert printed["silence"] == [["null"]]


def test_a_stored_model_in_part_of_a_buffer_takes_a_locale(printed):
    assert "turn off the lights" in said(printed["stored"]).lower()


@pytest.mark.parametrize(
    ("scenario", "error"),
    [
        ("unknown language", 'IllegalArgumentException: the model does not know the language "xx'),
        ("not finite", "IllegalArgumentException: a sample is not a finite number"),
        ("wrong model", "IllegalArgumentException: the model has no serving_stream"),
        ("no model", "IllegalArgumentException"),
        ("finished", "IllegalStateException: the recording is finished"),
        ("closed", "CancellationException"),
    ],
)
def test_a_mistake_is_an_exception(printed, scenario, error):
    assert error in printed[scenario][0][0]


@pytest.mark.parametrize("rate", CHANNELS)
def test_resampling_keeps_a_tone_and_drops_one_above_8_khz(printed, rate):
    found, expected = np.array(printed[f"resampled-{rate}"][0], float), tone(1000, RATE)
    assert len(found) == len(expected)
    assert np.abs(found - expected)[40:-40].max() < 0.01
