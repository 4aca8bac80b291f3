"""`whisperlite align`, on a real model."""

import json
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pysubs2
import pytest

from support import LIGHTS, ROOT, WEATHER, WEATHER_TEXT, run, silence, speech, write_audio
from whisperlite import read_audio

LIGHTS_TEXT = "Turn off the lights in the kitchen."


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("voice", ["synthetic", pytest.param("real", marks=pytest.mark.slow)])
def test_the_manuals_three_commands_give_corrected_subtitles(bundle, voice):
    if voice == "real":
        shutil.copy(speech("meetings/ES2004a_0948.flac"), "meeting.flac")
    else:
        samples = np.r_[read_audio(WEATHER), silence(1), read_audio(LIGHTS)]
        write_audio("meeting.flac", samples, "flac")
    model = bundle("openai/whisper-base") if voice == "real" else bundle()
    manual = (ROOT / "docs" / "documents.md").read_text().partition("\n## ")[0]
    transcribe, align, render = (
        [model if word == "base" else word for word in shlex.split(line)]
        for line in re.findall(r"^whisperlite (.*)", manual, re.MULTILINE)
    )
    assert run(*transcribe)[0] == 0
    text = Path("meeting/meeting.txt")
    corrected = re.sub(r"\bthe\b", "Thé", text.read_text("utf-8"), count=1)
    assert "Thé" in corrected
    text.write_text(corrected, "utf-8")
    assert (run(*align)[0], run(*render)[0]) == (0, 0)

    cues = pysubs2.load("meeting/meeting.srt")
    assert " ".join(cue.plaintext for cue in cues).split() == corrected.split()
    assert all(a.end < b.start for a, b in pairwise(cues))
    assert max(len(line) for cue in cues for line in cue.plaintext.splitlines()) <= 42
    assert cues[-1].end / 1000 == pytest.approx(len(read_audio("meeting.flac")) / 16000, abs=3)
    assert text.read_text("utf-8") == corrected


def test_subtitles_keep_their_cues_and_get_new_times(bundle):
    weather = read_audio(WEATHER)
    write_audio("a.wav", np.r_[silence(3), weather, silence(4), read_audio(LIGHTS)])
    first = WEATHER_TEXT.replace(", ", ",\n")
    times = "00:00:00,000 --> 00:00:01,000"
    Path("a.srt").write_text(f"1\n{times}\n{first}\n\n2\n{times}\n<i>{LIGHTS_TEXT}</i>\n")
    command = "align", "a.wav", "a.srt", "--model", bundle()
    status, output, log = run(*command)
    assert (status, log) == (0, "")
    assert re.sub(".* --> .*", times, output) == Path("a.srt").read_text()
    starts = [cue.start / 1000 for cue in pysubs2.SSAFile.from_string(output)]
    assert starts == pytest.approx([3, 7 + len(weather) / 16000], abs=0.5)
    assert f"\n{first}\n" in run(*command, "--format", "vtt")[1]


def test_each_line_of_a_text_is_a_cue_unless_it_is_too_long_for_one(bundle):
    write_audio("a.wav", np.r_[read_audio(LIGHTS), read_audio(WEATHER)])
    Path("a.txt").write_text(f"Turn off\nthe lights in the kitchen.\n{WEATHER_TEXT}\n")
    cues = pysubs2.SSAFile.from_string(run("align", "a.wav", "a.txt", "--model", bundle())[1])
    assert [cue.plaintext for cue in cues[:2]] == ["Turn off", "the lights in the kitchen."]
    assert len(cues) == 4
    assert max(len(line) for cue in cues for line in cue.plaintext.splitlines()) <= 42


def test_each_speakers_lines_are_timed_on_their_own_channel(bundle):
    second = read_audio(WEATHER)
    first = np.r_[silence(2), read_audio(LIGHTS), silence(9)][: len(second)]
    write_audio("call.wav", np.stack([first, second], axis=1), layout="stereo")
    Path("call.txt").write_text(f"Speaker 2: {LIGHTS_TEXT}\nAnn: {WEATHER_TEXT}\n")
    flags = "--model", bundle(), "--channels", "separate", "--format", "json"
    segments = json.loads(run("align", "call.wav", "call.txt", *flags)[1])["segments"]
    assert [(s["speaker"], s["channel"], s["text"]) for s in segments] == [
        ("Ann", 2, WEATHER_TEXT),
        ("2", 1, LIGHTS_TEXT),
    ]
    assert [s["start"] for s in segments] == pytest.approx([0, 2], abs=0.5)
    Path("call.txt").write_text(LIGHTS_TEXT)
    assert "names no speakers" in run("align", "call.wav", "call.txt", *flags)[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.mp3", "a.srt", "--output-dir", "."], "would replace the input a.srt"),
        (["a.srt", "a.mp3"], "the recording first"),
        (["a.mp3", "absent.txt"], "cannot read absent.txt"),
        (["a.mp3", "a.docx"], "give plain text"),
        (["a.mp3", "/dev/null"], "holds no text"),
    ],
)
def test_a_mistake_gets_one_line_before_the_model_is_loaded(arguments, cause):
    shutil.copy(LIGHTS, "a.mp3")
    Path("a.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    status, output, log = run("align", *arguments, "--model", "/no/such/model")
    assert (status, output, log.count("\n"), cause in log) == (1, "", 1, True)
