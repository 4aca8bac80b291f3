import json
import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import whisperlite
from support import CLI, LIGHTS, WEATHER, WEATHER_TEXT, run, silence, talk, wer, write_audio

FORMS = "txt", "json"


def test_json_mirrors_the_api_with_the_same_defaults(bundle, model):
    status, output, log = run(
        "transcribe", "-", "--model", bundle(), "--format", "json", input=WEATHER.read_bytes()
    )
    assert (status, log) == (0, "")
    assert output == whisperlite.render(model.transcribe(WEATHER), "json", file="-")


def test_one_bad_file_does_not_stop_the_rest(bundle, tmp_path):
    other = shutil.copy(LIGHTS, tmp_path / WEATHER.with_suffix(".wav").name)
    out = tmp_path / "out"
    status, _, log = run(
        "transcribe", WEATHER, "absent.wav", other, "--model", bundle(), "--output-dir", out
    )
    assert status == 1
    assert "absent.wav: No such file" in log
    assert "weather" in (out / "synthetic-weather.mp3.txt").read_text()
    assert "kitchen" in (out / "synthetic-weather.wav.txt").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["transcribe", WEATHER, "--language", "Elvish", "--model"], "unknown language 'Elvish'"),
        (["transcribe", WEATHER, "--language", "yue", "--model"], "no token for it"),
        (["transcribe", WEATHER, "--threads", "0", "--model"], "threads"),
        (["transcribe", WEATHER, "--output-dir", WEATHER, "--model"], "exists"),
        (["transcribe", WEATHER, "--format", "srt,json", "--model"], "--output-dir"),
        (["transcribe", WEATHER, "--skip-existing", "--model"], "--output-dir"),
        (["transcribe", WEATHER, "--start", "1:00", "--model"], "start is 1:00, but"),
        (["transcribe", __file__, "--model"], "not audio"),
        (["export", "openai/whisper-tiny", "-o"], "--overwrite"),
        (["evaluate", "--data", os.path.dirname(__file__)], "no audio clips"),
    ],
)
def test_a_mistake_gets_one_line(bundle, arguments, cause):
    status, output, log = run(*arguments, bundle())
    assert (status, output, log.count("\n")) == (1, "", 1)
    assert cause in log


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_finished_outputs(bundle, tmp_path, stop):
    long, out = write_audio(tmp_path / "long.wav", talk(60)), tmp_path / "out"
    command = [*CLI, "transcribe", WEATHER, long, "--model", bundle(), "--output-dir", out]
    command += ["--threads", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "wrote" in process.stderr.readline()
        process.send_signal(stop)
        assert (process.stderr.read(), process.wait()) == ("whisperlite: interrupted\n", 130)
    assert sorted(os.listdir(out)) == [".whisperlite.jsonl", "synthetic-weather.txt"]


def test_listen_captions_raw_pcm(bundle):
    pcm = (whisperlite.read_audio(WEATHER) * 32000).astype("<i2").tobytes() + b"\0"
    status, output, _ = run("listen", "--model", bundle(), "--format", "json", input=pcm)
    assert status == 0
    assert (
        wer(WEATHER_TEXT, "".join(json.loads(line)["stable"] for line in output.splitlines())) < 0.1
    )


def test_listen_ends_each_utterance_with_a_newline_and_marks_it_in_json(bundle):
    lights = whisperlite.read_audio(LIGHTS)
    pcm = (np.concatenate([lights, silence(2), lights]) * 32000).astype("<i2").tobytes()
    text, lines = (run("listen", "--model", bundle(), "--format", f, input=pcm)[1] for f in FORMS)
    assert re.fullmatch(r"([Tt]urn off .*kitchen\.\n){2}", text)
    captions = [json.loads(line) for line in lines.splitlines()]
    marked = "".join(c["stable"] + "\n" * c["final"] for c in captions)
    assert marked.replace("\n ", "\n") == text


@pytest.mark.parametrize("form", ["wav", "mp3", "bare mp3"])
def test_listen_refuses_an_audio_file(bundle, tmp_path, form):
    codec = "pcm_s16le" if form == "wav" else "mp3"
    data = write_audio(tmp_path / f"a.{form[-3:]}", talk(1), codec).read_bytes()
    data = data[data.index(b"\xff") :] if form == "bare mp3" else data
    status, output, log = run("listen", "--model", bundle(), input=data)
    assert (status, output, "not raw PCM" in log) == (1, "", True)


@pytest.mark.parametrize(
    ("command", "closed"), [(["transcribe", "-"], 0), (["listen"], 0), (["transcribe", LIGHTS], 1)]
)
def test_a_closed_stream_gets_one_line(bundle, command, closed):
    status, _, log = run(*command, "--model", bundle(), preexec_fn=lambda: os.close(closed))
    assert (status, log.count("\n"), "is closed" in log) == (1, 1, True)


def test_a_closed_stderr_and_latin_1_names_do_no_harm(bundle, tmp_path):
    audio = shutil.copy(LIGHTS, tmp_path / os.fsdecode(b"caf\xe9.mp3"))
    folder = shutil.copytree(bundle(), tmp_path / os.fsdecode(b"mod\xe8le"))
    flags = "--model", folder, "--output-dir", tmp_path
    assert run("transcribe", audio, *flags, preexec_fn=lambda: os.close(2))[0] == 0
    assert "kitchen" in audio.with_suffix(".txt").read_text()


def test_full_scores_of_long_audio_are_refused(bundle, tmp_path):
    long = write_audio(tmp_path / "long.wav", talk(3))
    status, _, log = run(
        "transcribe", long, "--model", bundle(), "--format", "json", "--full-scores"
    )
    assert (status, "over 30 s" in log) == (1, True)


def test_a_microphone_that_cannot_open_gets_one_line(bundle):
    status, _, log = run("listen", "microphone", "--model", bundle(), "--device", "no such device")
    assert (status, log.count("\n")) == (1, 1)
    assert "PortAudio" in log or "--device" in log


def test_inspect_shows_the_bundle(bundle):
    status, output, _ = run("inspect", bundle())
    assert status == 0
    for fact in (
        "openai/whisper-tiny",
        "[1, 80, -1]",
        "subgraph 0 but GATHER x2, EMBEDDING_LOOKUP",
    ):
        assert fact in output
    assert re.search(r"FULLY_CONNECTED +12", output)
    assert "not a whole TFLite file" in run("inspect", WEATHER)[2]


def test_the_runtime_imports_no_framework(bundle):
    code = (
        "import sys, whisperlite.cli, whisperlite.evaluation;"
        "whisperlite.cli.main(sys.argv[1:]);"
        "print({'tensorflow', 'transformers', 'torch', 'whisperlite_export'} & set(sys.modules))"
    )
    output = subprocess.run(
        [sys.executable, "-c", code, "transcribe", LIGHTS, "--model", bundle(), "--prompt", "Hi"],
        capture_output=True,
        text=True,
    ).stdout
    assert "kitchen" in output
    assert output.endswith("set()\n")
