"""Bundles that the release's own exporter wrote open in today's runtime, and say the same."""

import json

import pytest

import whisperlite
from support import SAMPLES, TINY, WEATHER, run, tokens
from whisperlite_export import verify

CALIBRATED = f"--precision full-int8 --calibration {SAMPLES}"
OLD_TARGET = "--target tflite-2.14"


def slow(flags):
    return pytest.param(flags, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "flags",
    [
        "", "--precision float32", slow("--precision int4"), slow(CALIBRATED), slow("--seconds 6"),
        OLD_TARGET, slow(f"{OLD_TARGET} --precision float32"), "--single-file",
        slow("--single-file --precision float32 --language en --seconds 10"),
        slow(f"{OLD_TARGET} {CALIBRATED}"), slow("--seconds 6 --precision int4"),
        slow("--single-file --graph transformers"), slow("ONNX"), slow("ONNX --precision float32"),
    ],
)  # fmt: skip
def test_a_stored_bundle_gives_the_releases_tokens_and_scores(released, stored, flags):
    folder = stored(flags)
    before = {file: file.stat().st_mtime_ns for file in folder.iterdir()}
    command = "transcribe", WEATHER, "--model", folder, "--format", "json"
    (then,) = json.loads(released("-m", "whisperlite", *command))["windows"]
    result = whisperlite.load(folder).transcribe(WEATHER)
    assert tokens(result) == then["hypotheses"][0]["tokens"]
    logprobs = result.windows[0].hypotheses[0].token_logprobs
    assert logprobs == pytest.approx(then["hypotheses"][0]["token_logprobs"], abs=0.2)
    assert {file: file.stat().st_mtime_ns for file in folder.iterdir()} == before


def test_a_stored_bundle_keeps_every_feature(stored):
    folder = stored("")
    options = {"word_timestamps": True, "beam_size": 2, "prompt": "Hello."}
    assert len(whisperlite.load(folder).transcribe(WEATHER, **options).segments[0].words) > 10
    assert verify(folder).passed
    status, output, _ = run("inspect", folder)
    assert (status, TINY in output) == (0, True)


@pytest.mark.parametrize("flags", ["--decoder-layers 0,3", f"--decoder-only {OLD_TARGET}"])
@pytest.mark.slow
def test_a_stored_student_drafts_for_old_and_new_teachers(stored, bundle, flags):
    for teacher in (stored(""), bundle()):
        drafted = whisperlite.load(teacher, draft=stored(flags)).transcribe(WEATHER, draft_length=2)
        assert drafted == whisperlite.load(teacher).transcribe(WEATHER, draft_length=0)
