"""What an export measures of its checkpoint: the pooling, low-rank layers and int16 ranges."""

import numpy as np
import pytest

import whisperlite
from support import SAMPLES, TINY, WEATHER, WEATHER_TEXT, speech, wer
from whisperlite.bundle import open_bundle, read_manifest
from whisperlite.bundle.contents import read_contents
from whisperlite.bundle.pooling import POOLING
from whisperlite.engine.network import Network
from whisperlite_export.checkpoint.checkpoint import Checkpoint
from whisperlite_export.measure import low_rank, pooling_choice
from whisperlite_export.whisper.numeric import POSITIONS, NumericWhisper, Window

QUILTER = "librispeech/dev-clean_1272-128104-0000.flac"


def test_the_numpy_model_is_the_exported_one(bundle):
    network, source = Network(open_bundle(bundle(precision="float32")), 1), Checkpoint(TINY)
    samples, tokens = whisperlite.read_audio(WEATHER), [50258, 50259, 50359, 50363, 440]
    state = network.listen(samples, fit=True)
    rule, model = network.manifest.pooling, NumericWhisper(source)
    window = Window.pooled(network.log_mel(samples), source[POSITIONS], state.audio.sizes, rule)
    (logits,) = model.logits(model.encode([window]), [window.bias], [tokens])
    np.testing.assert_allclose(logits, state.logits([tokens], len(tokens))[0], atol=5e-3)


def test_rows_that_draw_attention_get_runs_of_their_own():
    importance = np.ones(1500)
    importance[[565, 1457]] = 1e5
    runs = pooling_choice.group_rows(importance, Checkpoint(TINY)[POSITIONS], 60)
    assert (len(runs), sum(runs)) == (60, 1500)
    assert {565, 566, 1457, 1458} <= set(np.cumsum(runs))


@pytest.mark.slow
def test_a_checkpoint_that_the_standard_pooling_does_not_suit_gets_its_own(bundle, monkeypatch):
    assert read_manifest(bundle(pooling="auto")).pooling == POOLING
    too_coarse = type(POOLING)(margin=0, longest_run=600, least_rows=1, exponent=0.2, tail=[])
    monkeypatch.setattr(pooling_choice, "POOLING", too_coarse)
    assert sum(pooling_choice.choose_pooling(Checkpoint(TINY)).runs) == 1500


@pytest.mark.slow
@pytest.mark.parametrize("layout", [{}, {"seconds": 6}, {"single_file": True, "input": "audio"}])
def test_every_layout_transcribes_with_measured_runs(bundle, layout):
    folder = bundle(pooling="measured", **layout)
    assert read_manifest(folder).pooling.runs
    transcript = whisperlite.load(folder).transcribe(WEATHER)
    assert wer(WEATHER_TEXT, transcript.text) < 0.1


@pytest.mark.parametrize("shape", [(64, 64), (256, 64), (64, 256)])
def test_a_layer_of_low_rank_is_recovered_and_a_full_one_is_kept(shape):
    rng = np.random.default_rng(0)

    def normal(*size):
        return rng.standard_normal(size, np.float32)

    weights = {"low": normal(shape[0], 16) @ normal(16, shape[1]), "full": normal(*shape)}
    x, bias = normal(2000, shape[1]) + 3, normal(shape[0])
    spectra = {k: low_rank.principal_components(x, x @ w.T + bias, w) for k, w in weights.items()}
    subspaces = low_rank.choose_subspaces(spectra, 0.8)
    assert list(subspaces) == ["low"]
    (first, inner), (second, outer) = subspaces["low"].factors(weights["low"], bias)
    assert len(first) == 16
    exact = x @ weights["low"].T + bias
    assert np.abs((x @ first.T + inner) @ second.T + outer - exact).max() < 0.01 * exact.std()


@pytest.mark.slow
def test_a_low_rank_encoder_is_smaller_and_hears_other_speech(bundle):
    folder = bundle(low_rank=0.8, calibration=SAMPLES)
    saved = (bundle() / "encoder.tflite").stat().st_size - (
        folder / "encoder.tflite"
    ).stat().st_size
    assert saved > 0.15 * 4 * 12 * 384**2
    text = whisperlite.load(folder).transcribe(speech(QUILTER)).text
    assert "middle classes" in text.lower()  # on Zen 1, it writes "Middle Classes"


@pytest.mark.slow
def test_int16x8_has_no_float_tensor_and_hears_other_speech(bundle):
    folder = bundle(precision="int16x8", seconds=6, calibration=SAMPLES)
    contents = [read_contents(folder / f"{part}.tflite") for part in ("encoder", "decoder")]
    assert [(found.ops["SOFTMAX"] > 0, found.float_ops) for found in contents] == [(True, {})] * 2
    transcript = whisperlite.load(folder).transcribe(speech(QUILTER), word_timestamps=True)
    assert "middle classes" in transcript.text
    assert 4.5 < transcript.segments[-1].words[-1].end < 6


@pytest.mark.slow
def test_the_real_english_only_checkpoint_transcribes(bundle):
    model = whisperlite.load(bundle("openai/whisper-tiny.en"))
    transcript = model.transcribe(WEATHER, word_timestamps=True)
    assert (model.languages, wer(WEATHER_TEXT, transcript.text)) == (("en",), 0)
    assert len([word for s in transcript.segments for word in s.words]) == len(WEATHER_TEXT.split())
