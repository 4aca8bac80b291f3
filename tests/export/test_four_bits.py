"""int4: the rounding, and the graphs that are written from it."""

import logging
import shutil

import numpy as np
import pytest

import whisperlite
from support import RATE, SAMPLES, TINY, WEATHER, WEATHER_TEXT, speech, wer
from whisperlite.bundle import open_bundle
from whisperlite.bundle.pooling import POOLING
from whisperlite.engine.interpreter import GraphFile
from whisperlite.engine.network import Network
from whisperlite_export import export
from whisperlite_export.checkpoint.checkpoint import Checkpoint
from whisperlite_export.graph import flatbuffer
from whisperlite_export.graph.ir import Elastic, Graph
from whisperlite_export.measure.rounding import round_layers
from whisperlite_export.measure.rows import fitted_windows
from whisperlite_export.whisper.four_bits import Int4Dense
from whisperlite_export.whisper.numeric import NumericWhisper, divergence

QUILTER = "librispeech/dev-clean_1272-128104-0000.flac"


def layer(seed, inputs=128):
    """Weights and inputs like Whisper's: correlated, off centre, and with a few huge channels."""
    rng = np.random.default_rng(seed)
    weight = rng.standard_t(3, (48, inputs)).astype(np.float32)
    x = rng.normal(size=(3000, 24)) @ rng.normal(size=(24, inputs)) + rng.normal(
        size=(3000, inputs)
    )
    x[:, rng.choice(inputs, 3)] *= 10
    return weight, (x + 5).astype(np.float32)


def error(found, exact):
    return np.square(found - exact).sum() / np.square(exact - exact.mean(axis=0)).sum()


@pytest.mark.parametrize("seed", range(3))
def test_rounding_beats_the_nearest_step_on_rows_that_it_has_not_seen(seed):
    weight, x = layer(seed)
    (rounded,), unseen = round_layers([weight], x[:2000], 64), x[2000:]
    step = np.abs(weight).max(axis=1, keepdims=True) / 7
    nearest = error(unseen @ (np.rint(weight / step) * step).T, unseen @ weight.T)
    assert error(unseen @ rounded.weight().T + rounded.shift, unseen @ weight.T) < nearest / 10


@pytest.mark.parametrize("inputs", [128, 48])
def test_the_graph_computes_what_was_rounded(inputs, tmp_path):
    weight, x = layer(0, inputs)
    (rounded,), bias, g = round_layers([weight], x, 64), weight[:, 0], Graph("g")
    g.output("y", Int4Dense(rounded, bias)(g, g.input("x", (1, Elastic(9), inputs))))
    flatbuffer.write(tmp_path / "g.tflite", [g])
    file = GraphFile(tmp_path / "g.tflite", 1)
    found = file.signature("g").run(x=x[None, :50])["y"][0]
    assert error(found, x[:50] @ rounded.weight().T + rounded.shift + bias) < 1e-3
    assert file.undelegated_ops() == []


def test_dead_rows_and_channels_round_to_finite_weights():
    weight, x = layer(0)
    weight[3], weight[:, 5], x[:, 7] = 0, 0, 0
    for rows in (x, x[:1], np.zeros_like(x)):
        (rounded,) = round_layers([weight], rows, 64)
        assert not rounded.weight()[3].any()
        assert error(x @ rounded.weight().T, x @ weight.T) < 0.2


def test_int4_without_speech_is_small_and_transcribes(bundle):
    folder = bundle(precision="int4")
    assert open_bundle(folder).size < 36e6
    assert wer(WEATHER_TEXT, whisperlite.load(folder).transcribe(WEATHER).text) < 0.15


@pytest.mark.slow
def test_speech_brings_int4_closer_to_the_checkpoint(bundle, tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        without = export(TINY, tmp_path / "m", precision="int4", pooling="standard", verify=False)
    assert "--calibration" in caplog.text

    source, plain, cases = Checkpoint(TINY), whisperlite.load(bundle()), []
    model = NumericWhisper(source)
    for file in sorted(speech("librispeech").glob("test-other_*"))[::8]:
        samples = whisperlite.read_audio(file)[: 10 * RATE]
        said = plain.transcribe(samples, timestamps=False).segments[0].tokens
        tokens = [*source.vocabulary.ids.start("en", "transcribe", False), *said]
        windows = fitted_windows(source, [samples], POOLING)
        cases.append(
            (samples, tokens, *model.logits(model.encode(windows), [windows[0].bias], [tokens]))
        )

    def distance(folder):
        network, each = Network(open_bundle(folder), 1), []
        for samples, tokens, exact in cases:
            logits = network.listen(samples, fit=True).logits([tokens], len(tokens))[0]
            each += [*divergence(exact, logits)[3:]]
        return np.mean(each)

    # Real speech: the samples are in the built-in sentence's own voice, and gain nothing.
    (clips := tmp_path / "clips").mkdir()
    for file in sorted(speech("librispeech").glob("train-clean_*"))[::14]:
        shutil.copy(file, clips)
    calibrated = bundle(precision="int4", calibration=clips)
    assert distance(calibrated) < 0.75 * distance(without)  # 0.068 against 0.135


@pytest.mark.slow
@pytest.mark.parametrize(
    "layout",
    [{"single_file": True, "input": "audio", "calibration": SAMPLES}, {"seconds": 6}],
    ids=["audio", "static"],
)
def test_other_layouts_take_int4(bundle, layout):
    model = whisperlite.load(bundle(precision="int4", **layout))
    assert "middle classes" in model.transcribe(speech(QUILTER)).text
