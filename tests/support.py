"""Speech, commands and comparisons that many tests use."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import av
import numpy as np
import pytest

from whisperlite import cli, read_audio
from whisperlite.evaluation.metrics import compare

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "samples"
WEATHER, TRAIN, LIGHTS = (
    SAMPLES / f"synthetic-{name}.mp3" for name in ("weather", "train", "lights")
)
WEATHER_TEXT = (
    "The weather will be cold and clear tomorrow morning, with a light wind from the north."
)
TINY = "openai/whisper-tiny"
FIRST_RELEASE, SECOND_RELEASE, LAST_RELEASE = "72b42d0", "b00b830", "7078ef0"
RELEASES = {FIRST_RELEASE: 1, SECOND_RELEASE: 2, LAST_RELEASE: 2}  # and their bundle formats
EACH_RELEASE = FIRST_RELEASE, pytest.param(SECOND_RELEASE, marks=pytest.mark.slow), LAST_RELEASE
RATE = 16000
CLI = [sys.executable, "-m", "whisperlite"]

_SPEECH = Path(os.environ.get("WHISPERLITE_SPEECH", ROOT.parent / "shared" / "speech"))


def missing(reason):
    """Skips a test whose data is absent. In CI it fails, so that no run passes by skipping."""
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    (pytest.fail if in_ci else pytest.skip)(reason)


def speech(name):
    if not (_SPEECH / name).exists():
        missing(f"needs {name} in the real speech that WHISPERLITE_SPEECH points to")
    return _SPEECH / name


def fault(name):
    """An input that the first release got wrong."""
    return speech(f"../faults/{name}")


def speaker_model():
    """An export of CAM++, the default voice embedding model."""
    return speech("../models/campplus.onnx")


def lane(variable):
    """The path that a variable of `.ci/slow-lanes` gives. Without it, the test is skipped."""
    if not (path := os.environ.get(f"WHISPERLITE_{variable}")):
        pytest.skip(f"needs WHISPERLITE_{variable}, which .ci/slow-lanes sets")
    return Path(path)


def onnx_flags():
    """The flags of `export` that convert whisper-tiny's ONNX export."""
    folder, program = (os.environ.get(f"WHISPERLITE_{name}") for name in ("ONNX", "ONNX2TF"))
    if not (folder and program):
        pytest.skip("needs WHISPERLITE_ONNX and WHISPERLITE_ONNX2TF, which .ci/slow-lanes sets")
    return "--onnx", folder, "--onnx2tf", program


def wer(reference, hypothesis, language="en"):
    result = compare(reference, hypothesis, language)
    return result.errors / result.length


def tokens(transcript):
    return [token for window in transcript.windows for token in window.hypotheses[0].tokens]


def silence(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def talk(repeats):
    """About 13 s of three sentences for each repeat."""
    clips = [part for path in (WEATHER, TRAIN, LIGHTS) for part in (read_audio(path), silence(0.3))]
    return np.concatenate(clips * repeats)


def run(*arguments, **options):
    """Runs a `whisperlite` command, and returns its status, its output and its log.

    It runs in this process, unless there are `options` for a new one, such as `input` or `env`.
    """
    if options:
        return spawn(*arguments, **options)
    with _restoring_process(), _captured("stdout", 1) as output, _captured("stderr", 2) as log:
        try:
            status = cli.main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code or 0
    return status, output[0], log[0]


@contextmanager
def _restoring_process():
    """Undoes what a command sets up for its whole process."""
    logger = logging.getLogger("whisperlite")
    before = logger.handlers[:], logger.propagate, logger.level
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        logger.handlers, logger.propagate = before[:2]
        logger.setLevel(before[2])
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _captured(name, descriptor):
    """Yields a list that ends up holding all that Python or native code wrote to the stream."""
    text, saved = [], os.dup(descriptor)
    settings = {"encoding": "utf-8", "errors": "backslashreplace", "closefd": False}
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), descriptor)
        stream = open(descriptor, "w", buffering=1, **settings)  # noqa: SIM115  (loggers keep it)
        try:
            with mock.patch.object(sys, name, stream):
                yield text
        finally:
            stream.flush()
            os.dup2(saved, descriptor)
            os.close(saved)
        file.seek(0)
        text.append(file.read().decode())


def spawn(*arguments, **options):
    """As `run`, but always in a new process."""
    command = [*CLI, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, timeout=600, **options)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def write_audio(path, samples, codec="pcm_s16le", container=None, rate=RATE, layout="mono"):
    """`samples` are float32, with the channels interleaved."""
    with av.open(str(path), "w", format=container) as file:
        stream = file.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="flt", layout=layout)
        frame.sample_rate = rate
        file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path
