import numpy as np
import pytest

from support import TINY, WEATHER
from whisperlite import read_audio
from whisperlite.bundle import open_bundle
from whisperlite.engine.network import Network
from whisperlite_export.checkpoint.checkpoint import EMBEDDING, Checkpoint


@pytest.fixture(scope="module")
def logits(bundle, model, ids):
    """The int8 decoder's logits for a transcript, and the checkpoint's own for the same states."""
    states = []

    def keep(graph):
        if "logits" in graph.outputs:
            states.append(graph["hidden"].copy())

    said = model.transcribe(WEATHER).windows[0].hypotheses[0].tokens
    network = Network(open_bundle(bundle()), 2, keep)
    state = network.listen(read_audio(WEATHER), fit=True)
    sequence = [*ids.start("en", "transcribe", timestamps=True), *said[:-1]]
    ours = state.logits([sequence], len(sequence))[0]
    return ours, np.concatenate(states) @ Checkpoint(TINY)[f"{EMBEDDING}.weight"].T


def test_the_likeliest_tokens_get_all_eight_bits(logits):
    ours, exact = logits
    likeliest = np.argsort(-exact, axis=1)[:, :5]
    assert np.abs(np.take_along_axis(ours - exact, likeliest, axis=1)).mean() < 0.04


def test_so_do_timestamps_languages_and_no_speech_however_unlikely(logits, ids):
    error = np.subtract(*logits)
    assert error[:, ids.eot :].std() < 0.1 < error[:, : ids.eot].std() < 0.4
