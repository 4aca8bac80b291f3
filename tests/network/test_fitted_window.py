import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whisperlite
from support import LIGHTS, WEATHER, tokens, wer
from whisperlite.network import pooling
from whisperlite.network.encoder import Encoder
from whisperlite.network.interpreter import GraphFile


@given(st.integers(1, 1500))
def test_rows_cover_the_window_and_leave_the_speech_alone(speech_rows):
    sizes = pooling.row_sizes(speech_rows, pooling.POOLING)
    assert sizes.sum() == 1500
    assert (sizes[:speech_rows] == 1).all()
    table = np.arange(1500, dtype=np.float32)[:, None]
    np.testing.assert_allclose(pooling.pool(table, sizes)[:, 0], sizes.cumsum() - (sizes + 1) / 2)


@given(st.integers(1, 140))
def test_a_short_clip_spends_its_spare_rows_on_shorter_runs(speech_rows):
    sizes = pooling.row_sizes(speech_rows, pooling.POOLING)
    assert len(sizes) <= 256
    assert sizes.max() < 16


def test_fit_hears_the_same_words_on_far_fewer_rows(model):
    fit, full = (model.transcribe(WEATHER, window=window) for window in ("fit", "full"))
    assert wer(full.text, fit.text) == 0
    assert fit.windows[0].audio_rows < 350
    assert full.windows[0].audio_rows == 1500


def test_the_stock_signature_is_the_elastic_one_with_nothing_pooled(bundle, network):
    samples = whisperlite.read_audio(WEATHER)
    file = GraphFile(bundle() / "encoder.tflite", 2)
    elastic = file.signature("encode").run(
        input_features=network.log_mel(samples)[None],
        row_positions=file.signature("positions").run()["positions"],
        audio_bias=np.zeros(1500, np.float32),
    )
    stock = network.encoder(samples, fit=False).hidden
    np.testing.assert_allclose(elastic["hidden"][0], stock, atol=1e-4)


def test_running_on_after_a_fragment_is_decoded_again_on_the_full_window(model, monkeypatch):
    fragment = whisperlite.read_audio(WEATHER)[:16000]
    options = {"temperature": 0, "timestamps": False, "language": "en", "vad": False}
    full = model.transcribe(fragment, window="full", **options)
    assert model.transcribe(fragment, **options).windows[0].audio_rows < 1500
    # The fitted window is made to hear far more than a second could hold, with no loop in it.
    speech, encode = (
        np.concatenate([*map(whisperlite.read_audio, (WEATHER, LIGHTS))]),
        Encoder.__call__,
    )
    monkeypatch.setattr(Encoder, "__call__", lambda e, x, fit: encode(e, speech if fit else x, fit))
    retried = model.transcribe(fragment, **options)
    assert retried.windows[0].audio_rows == 1500
    assert tokens(retried) == tokens(full)


@pytest.mark.parametrize("timestamps", [False, True])
def test_stopping_early_is_decoded_again_on_the_full_window(model, monkeypatch, timestamps):
    samples = np.concatenate([*map(whisperlite.read_audio, (WEATHER, LIGHTS))])
    options = {"temperature": 0, "timestamps": timestamps, "language": "en"}
    full = model.transcribe(samples, window="full", **options)
    assert model.transcribe(samples, **options).windows[0].audio_rows < 1500
    encode = Encoder.__call__  # the fitted window is made to hear only the first second
    monkeypatch.setattr(
        Encoder, "__call__", lambda e, x, fit: encode(e, x[:16000] if fit else x, fit)
    )
    assert tokens(model.transcribe(samples, **options)) == tokens(full)


def test_a_loop_is_decoded_again_on_the_full_window(exact, monkeypatch):
    options = {"temperature": 0, "timestamps": False, "language": "en"}
    full = exact.transcribe(LIGHTS, window="full", **options)
    # Cutting the padding off, where pooling would keep it, makes Whisper loop.
    monkeypatch.setattr(pooling, "row_sizes", lambda rows, rule: np.ones(rows, np.int64))
    monkeypatch.setattr(pooling, "pool", lambda table, sizes: table[: len(sizes)])
    retried = exact.transcribe(LIGHTS, **options)
    assert retried.windows[0].audio_rows == 1500
    assert tokens(retried) == tokens(full)
