"""`whisperlite render`, and the JSON that it reads."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support import LIGHTS, WEATHER, fault, run
from whisperlite import read_audio, render
from whisperlite.documents.saved import read_json
from whisperlite.writers import FORMATS

# As commit b00b830 wrote it, without the windows' contents.
RELEASED = """{"file": "talk.mp3", "text": "Turn off the lights.", "language": "en",
"language_probs": {"en": 0.9}, "duration": 2.4, "segments": [{"start": 0.0, "end": 2.0,
"text": "Turn off the lights.", "tokens": [50364, 7956], "words": [
{"start": 0.0, "end": 0.4, "text": " Turn", "probability": 0.9},
{"start": 0.4, "end": 0.6, "text": " off", "probability": 0.3},
{"start": 0.6, "end": 0.8, "text": " the", "probability": 0.9},
{"start": 0.8, "end": 2.0, "text": " lights.", "probability": 0.9}], "scores": null}],
"windows": [], "complete": true, "warnings": [], "missed": []}"""


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    duration = len(read_audio(LIGHTS)) / 16000
    (path := Path("talk.json")).write_text(RELEASED.replace("2.4", str(duration)))
    return path


def test_saved_json_gives_what_the_transcript_would(model):
    transcript = model.transcribe(
        LIGHTS, word_timestamps=True, top_k=2, full_scores=True, max_new_tokens=3
    )
    text = render(transcript, "json", file="a.mp3")
    assert read_json(text, "a.json")[:2] == (transcript, "a.mp3")
    assert render(read_json(text, "a.json").transcript, "json", file="a.mp3") == text


def test_every_format_is_written_and_a_new_width_replaces_the_old(saved):
    assert run("render", saved, "--format", "all", "--output-dir", "out")[0] == 0
    assert sorted(path.suffix[1:] for path in Path("out").glob("talk.*")) == sorted(FORMATS)
    again = "render", saved, "--format", "srt", "--output-dir", "out", "--max-line-width", 12
    assert run(*again) == (0, "", "whisperlite: wrote out/talk.srt\n")
    assert "Turn off\nthe lights." in Path("out/talk.srt").read_text()


def test_it_replaces_neither_its_input_nor_another_text(saved):
    Path("talk.txt").write_text("My own notes on the talk")
    for format, cause in (("json", "would replace the input"), ("txt", "--overwrite")):
        status, _, log = run("render", saved, "--format", format, "--output-dir", ".")
        assert (status, cause in log) == (1, True)
    assert sorted(os.listdir()) == ["talk.json", "talk.txt"]


def test_a_correction_in_the_text_is_not_undone_by_the_words(saved):
    saved.write_text(RELEASED.replace("off the lights", "on the lights"))
    _, output, log = run("render", saved, "--format", "srt", "--max-line-width", 42)
    assert ("Turn on the lights." in output, "whisperlite align" in log) == (True, True)


@pytest.mark.parametrize(("recording", "carried"), [(LIGHTS, True), (WEATHER, False)])
def test_the_page_carries_the_recording_unless_it_is_another(saved, recording, carried):
    shutil.copy(recording, "talk.mp3")
    _, page, log = run("render", saved, "--format", "html")
    assert ("data:audio/mpeg" in page, "--audio" not in log) == (carried, carried)


@pytest.mark.parametrize(
    ("flags", "carried"),
    [
        (["all"], False),
        (["all", "--embed-audio"], True),
        (["txt,html"], True),
        (["html", "--no-embed-audio"], False),
    ],
)
def test_a_page_carries_audio_only_when_asked(saved, flags, carried):
    shutil.copy(LIGHTS, "talk.mp3")
    assert run("render", saved, "--output-dir", "out", "--format", *flags)[0] == 0
    assert ("data:audio" in Path("out/talk.html").read_text()) == carried


def test_the_recording_of_an_excerpt_is_found(model, saved):
    saved.write_text(render(model.transcribe(WEATHER, end=2), "json", file=str(WEATHER)))
    _, page, log = run("render", saved, "--format", "html")
    assert ("data:audio" in page, log) == (True, "")


def test_older_json_gets_no_audio_until_its_channel_is_known(saved):
    call = fault("call-overlap.wav")
    assert "give --channels" in run("render", saved, "--format", "html", "--audio", call)[2]
    flags = "--format", "html", "--audio", call, "--channels", 1
    assert "data:audio" in run("render", saved, *flags)[1]


@pytest.mark.parametrize("has_checksums", [False, True])
@pytest.mark.parametrize("where", ["in the segments' text", "everywhere"])
def test_nothing_of_a_redacted_name_remains(saved, where, has_checksums):
    text = fault("title-and-name.json").read_text()
    if has_checksums:
        saved.write_text(text)
        text = run("render", saved, "--format", "json")[1]
    document = json.loads(text.replace("Hale", "[name]") if where == "everywhere" else text)
    first = document["segments"][0]
    first["text"] = first["text"].replace("Hale", "[name]")
    saved.write_text(json.dumps(document))
    output = run("render", saved, "--format", "json")[1]
    clean = json.loads(output)
    assert "Hale" not in output
    assert "Mr. [name], as he" in clean["text"]
    assert (clean["windows"], [s["tokens"] for s in clean["segments"] if s["tokens"]]) == ([], [])
    assert [start <= 1.82 and end >= 2.48 for start, end in clean["redacted"]].count(True) == 1
    saved.write_text(output)
    assert run("render", saved, "--format", "json")[1:] == (output, "")


def test_json_that_was_not_edited_stays_whole(saved):
    saved.write_text(text := fault("title-and-name.json").read_text())
    _, output, log = run("render", saved, "--format", "json")
    assert (json.loads(output)["windows"], log) == (json.loads(text)["windows"], "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON at line 1"),
        (RELEASED[:200], "not JSON at line 3"),
        (RELEASED * 2, "more after its first transcript"),
        ("[]", "not a transcript"),
        (json.dumps({"text": "Hi", "segments": []}), "missing required field"),
        (RELEASED.replace('"end": 2.0', '"end": "2"'), "$.segments[0].end"),
        (RELEASED.replace('"end": 0.4', '"end": NaN'), "a time of nan"),
    ],
    ids=range(7),
)
def test_a_bad_file_gets_one_line(saved, text, cause):
    saved.write_text(text)
    status, output, log = run("render", saved)
    assert (status, output, log.count("\n")) == (1, "", 1)
    assert cause in log
