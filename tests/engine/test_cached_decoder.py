import json
import os
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from support import LIGHTS, TRAIN, WEATHER, tokens
from whisperlite import CancelledError, read_audio
from whisperlite.bundle import open_bundle
from whisperlite.engine.exactness import is_exact
from whisperlite.engine.interpreter import GraphFile
from whisperlite.engine.network import Network
from whisperlite.engine.state import Branch


@pytest.fixture(scope="module")
def floats(bundle):
    return Network(open_bundle(bundle(precision="float32")), 2)


@pytest.fixture(scope="module")
def audio(floats):
    return floats.encoder(read_audio(WEATHER), fit=True)


@pytest.fixture(scope="module")
def assert_same(sums_in_order):
    def check(ours, theirs):
        if sums_in_order:
            np.testing.assert_array_equal(ours, theirs)
        else:
            p, q = (log_softmax(np.atleast_2d(x), axis=1) for x in (ours, theirs))
            assert (np.exp(p) * (p - q)).sum(axis=1).mean() < 0.01  # at most 0.0034 on Zen 1

    return check


def test_the_runtime_knows_whether_its_decoder_is_exact(network, floats, sums_in_order):
    assert is_exact(network) == is_exact(floats) == sums_in_order


@pytest.mark.parametrize("size", [2, 7, 64, 150])
def test_int8_logits_do_not_depend_on_how_many_tokens_a_call_takes(
    network, audio, ids, assert_same, size
):
    """These calls resize the graph, so this also shows that resizing keeps the caches."""
    state, sequence = network.decoder.open(audio), [ids.sot, *range(400, 549)]
    singly = [state.logits([sequence[: i + 1]])[0, 0] for i in range(len(sequence))]
    state, starts = network.decoder.open(audio), range(0, len(sequence), size)
    together = [
        state.logits([sequence[: i + size]], len(sequence[i : i + size]))[0] for i in starts
    ]
    assert_same(np.concatenate(together), singly)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["int8", "int4", "float32"])
def test_nor_do_they_on_arm(bundle, model, audio, ids, tmp_path, precision):
    if not (python := os.environ.get("WHISPERLITE_ARM_PYTHON")):
        pytest.skip("needs WHISPERLITE_ARM_PYTHON, which .ci/arm-python makes")
    np.savez(tmp_path / "audio.npz", **vars(audio))
    said = tokens(model.transcribe(WEATHER, timestamps=False))[:12]
    sequence = json.dumps([*ids.start("en", "transcribe", False), *said])
    script, folder = Path(__file__).with_name("call_sizes.py"), bundle(precision=precision)
    command = [python, script, folder, tmp_path / "audio.npz", sequence]
    found = json.loads(subprocess.check_output(command))
    assert (found["machine"], found["moved"]) == ("aarch64", [0, 0, 0, 0])
    assert np.mean(np.equal(found["best"][3:-1], said)) > 0.8


branches = st.builds(
    lambda tail, row: Branch([50258, *tail], mask_from=1, audio_rows=range(row, 1500)),
    st.lists(st.integers(400, 402), max_size=14),
    st.sampled_from([0, 0, 50]),
)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(0, 1), st.lists(branches, min_size=1, max_size=4)), max_size=6)
)
def test_any_history_of_calls_on_two_states_gives_the_logits_of_a_fresh_one(
    network, audio, assert_same, history
):
    windows = audio, network.encoder(read_audio(TRAIN), fit=True)
    states = [network.decoder.open(window) for window in windows]
    results = [states[which].score(call) for which, call in history]
    for (which, call), result in zip(history, results, strict=True):
        for branch, logits in zip(call, result, strict=True):
            fresh = network.decoder.open(windows[which]).score([branch])[0]
            assert_same(logits, fresh)


def test_the_int8_audio_cache_stays_close_to_float32(network, floats, exact, audio, ids):
    assert network.decoder._graphs._step.dtype("cross_keys_0") == np.int8
    assert floats.decoder._graphs._step.dtype("cross_keys_0") == np.float32
    said = tokens(exact.transcribe(WEATHER))
    sequence = [*ids.start("en", "transcribe", True), *said[:-1]]
    ours, true = (
        log_softmax(n.decoder.open(audio).logits([sequence], len(said))[0], axis=1)
        for n in (network, floats)
    )
    assert (np.exp(true) * (true - ours)).sum(axis=1).mean() < 0.01


def test_beams_advance_in_one_call_and_known_tokens_cost_none(bundle, audio, ids):
    calls = []

    def count(graph):
        if "tokens" in graph.inputs:
            calls.append(set(graph["tokens"].tolist()))

    state = Network(open_bundle(bundle()), 2, count).decoder.open(audio)
    state.logits([[ids.sot, 400]])
    state.logits([[ids.sot, 400, token] for token in (1, 2, 3)])
    state.logits([[ids.sot]])
    assert calls == [{ids.sot, 400}, {1, 2, 3}]


def test_work_is_cancelled_between_decoder_calls_and_the_model_goes_on(model, monkeypatch):
    expected, cancel, calls = model.transcribe(LIGHTS), threading.Event(), []

    def after_invoke(_):
        calls.append(1)
        if len(calls) == 2:
            cancel.set()

    step = model._backend.pool.run(lambda worker: worker.network.decoder._graphs._step)
    monkeypatch.setattr(step, "_after_invoke", after_invoke)
    with pytest.raises(CancelledError):
        model.transcribe(TRAIN, cancel=cancel)
    assert len(calls) == 2
    assert model.transcribe(LIGHTS) == expected


def test_beams_that_overflow_a_static_cache_are_right_and_computed_once(bundle, ids):
    calls = []
    static = Network(
        open_bundle(bundle(seconds=2)), 2, lambda g: calls.append("tokens" in g.inputs)
    )
    state = static.listen(read_audio(WEATHER)[:32000], fit=True)
    beams = [[ids.sot, first, *range(500, 730)] for first in (400, 401)]
    state.logits(beams)
    calls.clear()
    longer = [[*beam, 730] for beam in beams]
    together = state.logits(longer)
    assert sum(calls) == 2
    fresh = static.decoder.open(state.audio).logits(longer[:1])
    np.testing.assert_allclose(together[0], fresh[0], atol=1e-3)
    assert np.abs(together[0] - together[1]).max() > 0


def test_xnnpack_takes_everything_but_the_embedding(bundle):
    left = GraphFile(bundle() / "decoder.tflite", 1).undelegated_ops()
    assert set(left) == {"EMBEDDING_LOOKUP", "GATHER"}
