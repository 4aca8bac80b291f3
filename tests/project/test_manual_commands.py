"""Every `whisperlite` command in the manual is understood, and those that can run here succeed."""

import argparse
import itertools
import re
import shlex
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from support import CLI, LIGHTS, ROOT, SAMPLES, lane, run, speaker_model, write_audio
from whisperlite import read_audio

SAID = "Turn off the lights in the kitchen."
# Stand-ins for the reader's own text files, unless the page shows one.
TEXTS = {
    ".txt": SAID,
    ".srt": f"1\n00:00:01,000 --> 00:00:03,000\n{SAID}\n",
    ".vtt": f"WEBVTT\n\n00:01.000 --> 00:03.000\n{SAID}\n",
    ".yaml": "language: en\nintents:\n  TurnOff:\n    data:\n    - sentences: [lights off]\n",
}
AUDIO = ".wav", ".mp3", ".flac", ".m4a", ".mp4", ".ogg", ".opus", ".mkv", ".webm"
BEFORE_OUTPUTS = "-o", "--output-dir", "--json", "--plot", ">"
BEFORE_FOLDERS = "transcribe", "--calibration", "--data"
# These need hardware, or would reach the network beyond this machine.
CANNOT_RUN = {"microphone", "--device", "--host", "--wyoming-host", "--zeroconf"}


def commands(page):
    """The arguments of each command in the page's shell blocks, with any redirection."""
    for block in re.findall(r"^ *```(?:sh|bash)\n(.*?)```", page.read_text(), re.S | re.M):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            while words:
                end = next((i for i, w in enumerate(words) if w in ("&&", "|", "&")), len(words))
                command, words = words[:end], words[end + 1 :]
                while command and re.match(r"[A-Z_]+=", command[0]):
                    del command[0]
                if command and Path(command[0]).name == "whisperlite":
                    yield command[1:]


def without(words, sign):
    """The words less a redirection, and the file that it names."""
    if sign not in words:
        return words, None
    at = words.index(sign)
    return words[:at] + words[at + 2 :], Path(words[at + 1])


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if any(commands(page))
]


def test_every_command_has_flags_that_exist():
    found = [words for page in PAGES for words in commands(page)]
    assert len(found) > 30
    for words in found:
        name, *arguments = without(without(words, "<")[0], ">")[0]
        parser = argparse.ArgumentParser(shlex.join(words))
        import_module(f"whisperlite.cli.{name}").add_arguments(parser)
        parser.parse_args(arguments)


def provide(path, before, page, bundle):
    """Makes a stand-in for a file of the reader's, or for one that a step outside the page made."""
    if path.suffix in (*AUDIO, *TEXTS, ".json"):
        path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in AUDIO:
        write_audio(path, np.repeat(read_audio(LIGHTS), 2), container="wav", layout="stereo")
    elif path.suffix in TEXTS:
        shown = re.search(rf"```{path.suffix[1:]}\n(.*?)```", page.read_text(), re.S)
        path.write_text(shown[1] if shown else TEXTS[path.suffix])
    elif path.suffix == ".json":
        flags = "--format", "json", "--word-timestamps"
        path.write_text(run("transcribe", LIGHTS, "--model", bundle(), *flags)[1])
    elif path == Path("models/base"):
        shutil.copytree(bundle("openai/whisper-base"), path)
    elif path == Path("models/tiny-optimum"):
        shutil.copytree(lane("ONNX"), path)
    elif path == Path(".venv-onnx2tf/bin/onnx2tf"):
        Path(".venv-onnx2tf").symlink_to(lane("ONNX2TF").parents[1])
    elif before in BEFORE_FOLDERS:
        shutil.copytree(SAMPLES, path)


def serve(words):
    """Starts the server on free ports, and stops it once it listens."""
    pairs = zip(["", *words], words, strict=False)
    command = [*CLI, *("0" if before.endswith("-port") else word for before, word in pairs)]
    with subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        log = ""
        while "127.0.0.1:" not in log and (line := server.stderr.readline()):
            log += line
        server.terminate()
        log += server.communicate(timeout=60)[1]
    return server.returncode, "", log


def execute(words, source):
    if words[0] == "serve":
        return serve(words)
    if words[0] == "listen":
        return run(*words, input=(read_audio(LIGHTS) * 32767).astype("<i2").tobytes())
    return run(*words, input=source.read_bytes()) if source else run(*words)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_succeed_in_order(page, bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES, "samples")
    for words in filter(CANNOT_RUN.isdisjoint, commands(page)):
        for before, word in itertools.pairwise(words):
            if before not in BEFORE_OUTPUTS and word[0] != "-" and not Path(word).exists():
                provide(Path(word), before, page, bundle)
        words, source = without(words, "<")
        words, target = without(words, ">")
        if words[0] == "export" and page.stem != "README":  # other tests verify each layout
            words.append("--no-verify")
        if "--speakers" in words:  # another test downloads the default, from a mock Hub
            words += ["--speaker-model", str(speaker_model())]
        status, output, log = execute(words, source)
        assert status == 0, (shlex.join(words), log)
        if target:
            target.write_text(output)
