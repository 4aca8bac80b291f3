"""Bundles that a release's own exporter wrote open in today's runtime, and say the same."""

import json

import pytest

import whisperlite
from support import (
    EACH_RELEASE,
    FIRST_RELEASE,
    LAST_RELEASE,
    RELEASES,
    SAMPLES,
    SECOND_RELEASE,
    TINY,
    WEATHER,
    run,
    tokens,
)
from whisperlite.bundle.contents import read_contents
from whisperlite_export import verify

CALIBRATED = f"--precision full-int8 --calibration {SAMPLES}"
OLD_TARGET = "--target tflite-2.14"
AUDIO = "--single-file --input audio"
FIT = "--single-file --window fit"
BOTH = [
    "", "--precision float32", "--precision int4", CALIBRATED, "--seconds 6", OLD_TARGET,
    f"{OLD_TARGET} --precision float32", f"{OLD_TARGET} {CALIBRATED}",
    "--seconds 6 --precision int4", "--single-file",
    "--single-file --precision float32 --language en --seconds 10",
    "--single-file --graph transformers", "ONNX",
]  # fmt: skip
NEW_IN_THE_LAST = [
    "--device gpu", "--pooling measured", f"--low-rank 0.9 --calibration {SAMPLES}",
    f"--precision int16x8 --seconds 6 --calibration {SAMPLES}",
]  # fmt: skip
LAYOUTS = {
    FIRST_RELEASE: [*BOTH, "ONNX --precision float32"],
    SECOND_RELEASE: [*BOTH, FIT, f"{FIT} --target litert", AUDIO, f"{AUDIO} {OLD_TARGET}"],
    LAST_RELEASE: ["", "--precision int4", "--single-file", FIT, AUDIO, *NEW_IN_THE_LAST],
}
QUICK = {
    (FIRST_RELEASE, ""), (FIRST_RELEASE, "--single-file"),
    (LAST_RELEASE, ""), (LAST_RELEASE, AUDIO),
}  # fmt: skip


def case(commit, flags):
    marks = () if (commit, flags) in QUICK else pytest.mark.slow
    return pytest.param(
        commit, flags, marks=marks, id=f"{commit} {flags.replace(str(SAMPLES), '')}"
    )


@pytest.mark.parametrize(
    ("commit", "flags"), [case(commit, flags) for commit in LAYOUTS for flags in LAYOUTS[commit]]
)
def test_a_stored_bundle_gives_the_releases_tokens_and_scores(released, stored, commit, flags):
    folder = stored(flags, commit)
    before = {file: file.stat().st_mtime_ns for file in folder.iterdir()}
    command = "transcribe", WEATHER, "--model", folder, "--format", "json"
    (then,) = json.loads(released("-m", "whisperlite", *command, commit=commit))["windows"]
    result = whisperlite.load(folder).transcribe(WEATHER)
    assert tokens(result) == then["hypotheses"][0]["tokens"]
    logprobs = result.windows[0].hypotheses[0].token_logprobs
    assert logprobs == pytest.approx(then["hypotheses"][0]["token_logprobs"], abs=0.2)
    assert {file: file.stat().st_mtime_ns for file in folder.iterdir()} == before


@pytest.mark.parametrize("commit", EACH_RELEASE)
def test_a_stored_bundle_keeps_every_feature(stored, commit):
    folder = stored("", commit)
    options = {"word_timestamps": True, "beam_size": 2, "prompt": "Hello."}
    assert len(whisperlite.load(folder).transcribe(WEATHER, **options).segments[0].words) > 10
    status, output, _ = run("inspect", folder)
    assert (status, TINY in output) == (0, True)


@pytest.mark.parametrize("commit", RELEASES)
@pytest.mark.slow
def test_a_stored_bundle_still_verifies(stored, commit):
    assert verify(stored("", commit)).passed


@pytest.mark.parametrize("commit", RELEASES)
@pytest.mark.parametrize("flags", ["--decoder-layers 0,3", f"--decoder-only {OLD_TARGET}"])
@pytest.mark.slow
def test_a_stored_student_drafts_for_old_and_new_teachers(
    stored, bundle, sums_in_order, commit, flags
):
    student = stored(flags, commit)
    for teacher in (stored("", commit), bundle()):
        drafted = whisperlite.load(teacher, draft=student).transcribe(WEATHER, draft_length=2)
        plain = whisperlite.load(teacher).transcribe(WEATHER, draft_length=0)
        assert drafted == plain if sums_in_order else tokens(drafted) == tokens(plain)


def signatures(folder):
    (file,) = folder.glob("*.tflite")
    return read_contents(file).signatures


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (AUDIO, {"input": "audio"}),
        *(
            pytest.param(*pair, marks=pytest.mark.slow)
            for pair in [
                ("--single-file", {}),
                (FIT, {"window": "fit"}),
                (f"{FIT} --target litert", {"window": "fit", "target": "litert"}),
                (f"{AUDIO} {OLD_TARGET}", {"input": "audio", "target": "tflite-2.14"}),
            ]
        ),
    ],
)
def test_a_new_one_file_model_takes_the_calls_of_a_released_one(stored, bundle, flags, options):
    then = signatures(stored(flags, LAST_RELEASE))
    now = signatures(bundle(single_file=True, **options))
    assert "serving_default" in then
    for name, old in then.items():
        assert now[name]["inputs"] == old["inputs"], name
        assert now[name]["outputs"].items() >= old["outputs"].items(), name
