"""`verify` passes honest exports, and fails those that are wrong."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from checkpoints import TinyCopy
from support import SAMPLES, TINY, speech
from whisperlite import read_audio
from whisperlite.bundle import pooling
from whisperlite.decoding import filters, rounds
from whisperlite.engine.encoder import Encoder
from whisperlite_export import export, verify
from whisperlite_export.measure.pooling_choice import CHECK_CLIP
from whisperlite_export.verification.comparison import speech_rows, with_encoder_errors
from whisperlite_export.verification.report import ClipCheck, Differences, Verification
from whisperlite_export.verification.tolerances import tolerances


@pytest.fixture(autouse=True)
def _one_reference(reference, monkeypatch):
    """Every test here compares with whisper-tiny, which is built in TensorFlow only once."""
    monkeypatch.setattr("whisperlite_export.reference.model.Reference", lambda _: reference)


def blamed(result):
    return {failure.split()[0] for failure in result.failures}


def swap_layers(copy, part):
    for name in [name for name in copy.weights if name.startswith(f"model.{part}.layers.1.")]:
        other = name.replace("layers.1", "layers.2")
        copy.weights[name], copy.weights[other] = copy.weights[other], copy.weights[name]


def double(copy, name):
    copy.weights[f"model.{name}.weight"] *= 2


def add_noise(copy, name, size):
    copy.with_noise(f"model.{name}.weight", size)


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("precision", "fault", "column"),
    [
        ("int8", (swap_layers, "encoder"), "encoder"),
        ("int8", (double, "decoder.layers.1.fc2"), "likely"),
        slow("int8", (swap_layers, "decoder"), "logits"),
        slow("int8", (double, "encoder.layers.1.fc2"), "encoder"),
        slow("int8", (add_noise, "decoder.layers.1.fc1", 3e-2), "logits"),
        slow("float32", (add_noise, "encoder.layers.1.fc1", 1e-3), "encoder"),
    ],
)
def test_an_export_of_wrong_weights_fails(bundle, tmp_path, precision, fault, column):
    change, *arguments = fault
    change(copy := TinyCopy(), *arguments)
    result = verify(bundle(copy.save(tmp_path), precision=precision), checkpoint=TINY)
    assert column in blamed(result)
    assert str(result).endswith("FAIL")


@pytest.mark.parametrize("precision", ["int8", slow("int4")])
def test_an_encoder_with_a_twentieth_of_its_rows_spoilt_fails(bundle, monkeypatch, precision):
    """The mean row and the text are still within their tolerances."""
    encode = Encoder.__call__

    def spoil(*arguments, **keywords):
        audio = encode(*arguments, **keywords)
        audio.hidden[::20] = 0
        return audio

    monkeypatch.setattr(Encoder, "__call__", spoil)
    assert "bad_rows" in (columns := blamed(verify(bundle(precision=precision))))
    assert columns <= {"bad_rows", "bad_window"}


# Turbo in int8, on the default clip: rows 164 to 176 are its closing silence, and 9 of those are
# bad, as are 252 of the padding's.
TURBOS_BAD_ROWS = np.r_[164:170, 172, 173, 176, 200:1460:5]


@pytest.mark.parametrize(
    ("layers", "spoilt", "columns"),
    [
        pytest.param(4, np.r_[1425:1500], {"bad_window"}, id="the end of the padding"),
        pytest.param(4, np.r_[100:108], {"bad_rows"}, id="a twentieth of the speech"),
        pytest.param(32, TURBOS_BAD_ROWS, set(), id="turbo's registers"),
        pytest.param(12, TURBOS_BAD_ROWS, {"bad_window"}, id="as many in small"),
        pytest.param(32, np.r_[TURBOS_BAD_ROWS, 100:108], {"bad_rows"}, id="turbo's speech"),
        pytest.param(32, np.r_[1000:1500], {"bad_window"}, id="a third of turbo's window"),
    ],
)
def test_only_a_deep_encoder_may_have_more_bad_rows_and_only_in_silence(
    network, layers, spoilt, columns
):
    theirs = np.random.default_rng(0).standard_normal((1500, 384), np.float32)
    ours = theirs.copy()
    ours[spoilt] = theirs[spoilt - 1]
    found = with_encoder_errors(Differences(), ours, theirs, speech_rows(read_audio(CHECK_CLIP)))
    dims = replace(network.manifest.dims, n_audio_layer=layers)
    most = tolerances(replace(network.manifest, dims=dims))
    assert blamed(Verification((ClipCheck("clip", found, 0, 0),), most)) == columns


def test_the_registers_that_rounding_moves_do_not_fail_an_honest_export(bundle):
    result = verify(bundle())
    assert result.passed
    assert result.clips[0].differences.bad_window > 0


def test_float32_has_the_references_tokens_on_the_samples(bundle):
    result = verify(bundle(precision="float32"), sorted(SAMPLES.glob("*.mp3")))
    assert result.passed
    assert [clip.agreeing for clip in result.clips] == [clip.tokens for clip in result.clips]


@pytest.mark.slow
def test_float32_has_the_references_tokens_on_real_speech(bundle):
    files = sorted(speech("librispeech").glob("dev-clean-mp3_1272*"))[::15]
    result = verify(bundle(precision="float32"), files)
    assert result.passed
    assert [clip.agreeing for clip in result.clips] == [clip.tokens for clip in result.clips]


def test_the_check_covers_the_fitted_window(bundle, monkeypatch):
    """No retry, on the full window or otherwise, may hide the fault."""
    pool = pooling.pool

    def pool_backwards(table, sizes, rule):
        return pool(table if len(sizes) == len(table) else table[::-1], sizes, rule)

    monkeypatch.setattr(pooling, "pool", pool_backwards)
    assert blamed(verify(bundle())) == {"fitted"}


def test_the_check_runs_the_runtimes_filters(bundle, monkeypatch):
    def forbid_words(logits, tokens, ids):
        if len(tokens) < 12 and len(tokens) % 2:
            logits[logits[: ids.eot].argmax()] = -np.inf

    monkeypatch.setattr(filters, "TIMESTAMP_RULES", (*filters.TIMESTAMP_RULES, forbid_words))
    assert blamed(verify(bundle())) == {"fitted"}


def test_the_check_runs_the_runtimes_drafts(bundle, monkeypatch):
    begin = rounds.DraftRounds.begin

    def with_rows_out_of_step(*arguments):
        guesses, logits = begin(*arguments)
        return guesses, logits[::-1]

    monkeypatch.setattr(rounds.DraftRounds, "begin", with_rows_out_of_step)
    assert "fitted" in blamed(verify(bundle()))


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="lists the mapped files")
def test_an_honest_export_passes_and_is_left_closed(tmp_path, monkeypatch):
    """Windows cannot rename a folder into place while a file in it is mapped."""
    rename, mapped = Path.rename, []

    def rename_and_look(source, target):
        mapped.append(str(source) in Path("/proc/self/maps").read_text())
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_and_look)
    export(TINY, tmp_path / "tiny", pooling="standard")
    assert mapped == [False]
