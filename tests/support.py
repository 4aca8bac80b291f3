"""Speech, commands and comparisons that many tests use."""

import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from whisperlite import read_audio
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
RATE = 16000
CLI = [sys.executable, "-m", "whisperlite"]

_SPEECH = Path(os.environ.get("WHISPERLITE_SPEECH", ROOT.parent / "shared" / "speech"))


def speech(name):
    if not (_SPEECH / name).exists():
        pytest.skip("needs the real speech that WHISPERLITE_SPEECH points to")
    return _SPEECH / name


def fault(name):
    """An input that the first release got wrong."""
    return speech(f"../faults/{name}")


def onnx_flags():
    """The flags of `export` that convert whisper-tiny's ONNX export."""
    folder, program = (os.environ.get(f"WHISPERLITE_{name}") for name in ("ONNX", "ONNX2TF"))
    if not (folder and program):
        pytest.skip("needs WHISPERLITE_ONNX and WHISPERLITE_ONNX2TF: see docs/onnx.md")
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
