"""On each interpreter that apps ship, each kind of export gives the right text or is refused."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import LIGHTS, ROOT, SAMPLES, WEATHER, WEATHER_TEXT, silence, wer, write_audio
from whisperlite import read_audio

VERSIONS = "2.14", "1.0.1", "1.2.0", "1.3.0", "1.4.0", "2.1.0", "newest"
OLD = "tflite-2.14"
# The options of each kind, and the versions that must refuse it. Any other must run it.
KINDS = [
    ({}, {"2.14"}),
    ({"precision": "float32"}, {"2.14"}),
    ({"precision": "full-int8", "calibration": SAMPLES}, {"2.14"}),
    ({"precision": "int4"}, {"2.14"}),
    ({"seconds": 6.5}, {"2.14"}),
    ({"target": OLD}, set()),
    ({"target": OLD, "precision": "float32"}, set()),
    ({"single_file": True}, set()),
    ({"single_file": True, "precision": "float32"}, set()),
    ({"single_file": True, "window": "fit"}, set()),
    ({"single_file": True, "window": "fit", "target": "litert"}, {"2.14"}),
    ({"single_file": True, "input": "audio"}, {"2.14"}),
    ({"single_file": True, "input": "audio", "target": OLD}, set()),
]


def check(cases, audio, said, version, xnnpack):
    if not (folder := os.environ.get("WHISPERLITE_INTERPRETERS")):
        pytest.skip("needs WHISPERLITE_INTERPRETERS, which .ci/interpreters makes")
    cases = list(cases)
    client = Path(folder, "python/bin/python"), Path(__file__).with_name("client.py")
    paths = os.pathsep.join([str(ROOT / "runtime"), str(Path(folder, version))])
    command = [*client, xnnpack, audio, *(path for path, _ in cases)]
    lines = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}).splitlines()
    for number, (line, (_, refusers)) in enumerate(zip(lines, cases, strict=True)):
        result = json.loads(line)
        assert ("refused" in result) == (version in refusers), (number, result)
        assert "refused" in result or wer(said, result["text"]) < 0.15, (number, result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "xnnpack"),
    [*((version, "on") for version in VERSIONS), (VERSIONS[0], "off"), (VERSIONS[-1], "off")],
)
def test_right_or_refused(bundle, stored, version, xnnpack):
    def cases():
        yield from ((bundle(**options), refusers) for options, refusers in KINDS)
        yield stored(""), {"2.14", "1.2.0", "1.3.0"}
        yield stored("--single-file"), {"1.2.0", "1.3.0"}

    check(cases(), WEATHER, WEATHER_TEXT, version, xnnpack)


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_an_audio_input_model_reads_its_earlier_text(bundle, tmp_path, version):
    """It does so after the pause, in a subgraph that one sentence never reaches."""
    samples = np.concatenate([read_audio(WEATHER), silence(3), read_audio(LIGHTS)])
    audio = write_audio(tmp_path / "speech.wav", samples)
    cases = ((bundle(**options), refusers) for options, refusers in KINDS if "input" in options)
    check(cases, audio, f"{WEATHER_TEXT} Turn off the lights in the kitchen.", version, "on")
