from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import whisperlite
from support import LIGHTS, WEATHER, silence, tokens, wer
from whisperlite.bundle import pooling
from whisperlite.engine.encoder import Encoder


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


@given(st.integers(1, 1500), st.sets(st.integers(1, 1499), max_size=30))
def test_measured_runs_keep_their_edges_beyond_the_speech(speech_rows, cuts):
    runs = np.diff([0, *sorted(cuts), 1500]).tolist()
    rule = replace(pooling.POOLING, margin=8, runs=runs, ramp=[2, 4])
    sizes = pooling.row_sizes(speech_rows, rule)
    assert sizes.sum() == 1500
    assert sizes.min() >= 1
    assert (sizes[: speech_rows + 8] == 1).all()
    assert {cut for cut in cuts if cut > speech_rows + 14} <= set(sizes.cumsum())
    taken = pooling.pool(np.arange(1500, dtype=np.float32)[:, None], sizes, rule)[:, 0]
    np.testing.assert_array_equal(taken, np.floor(sizes.cumsum() - (sizes + 1) / 2 + 0.5))


def test_fit_hears_the_same_words_on_far_fewer_rows(model):
    fit, full = (model.transcribe(WEATHER, window=window) for window in ("fit", "full"))
    assert wer(full.text, fit.text) == 0
    assert fit.windows[0].audio_rows < 350
    assert full.windows[0].audio_rows == 1500


def test_a_command_before_a_long_silence_is_encoded_once(model, monkeypatch):
    calls, encode = [], Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda *call: calls.append(1) or encode(*call))
    audio = np.concatenate([whisperlite.read_audio(LIGHTS), silence(7)])
    hiss = 0.001 * np.random.default_rng(0).standard_normal(len(audio), np.float32)
    assert "kitchen" in model.transcribe(audio + hiss).text
    assert len(calls) == 1


def test_a_loop_is_stopped_early_and_written_once(exact, monkeypatch):
    # Cutting the padding off, where pooling would keep it, makes Whisper loop.
    monkeypatch.setattr(pooling, "row_sizes", lambda rows, rule: np.ones(rows, np.int64))
    monkeypatch.setattr(pooling, "pool", lambda table, sizes, rule: table[: len(sizes)])
    result = exact.transcribe(LIGHTS, temperature=0, timestamps=False, language="en")
    assert result.windows[0].hypotheses[0].text.count("kitchen") > 1
    assert len(tokens(result)) < 100
    assert result.text.count("kitchen") == 1
