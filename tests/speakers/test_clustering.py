"""Chunks of audio and clusters of embeddings, with no model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import RATE
from whisperlite.speakers.clustering import cluster
from whisperlite.speakers.phrases import Chunker, Phrase

NOISE = np.random.default_rng(0).normal(size=40 * RATE).astype(np.float32)


@given(st.lists(st.integers(0, len(NOISE)), min_size=1, max_size=6))
def test_chunks_cover_each_frame_once_however_the_audio_arrives(cuts):
    *blocks, _ = np.split(NOISE, sorted(cuts))
    chunker, frames = Chunker(), []
    for chunk in [c for block in blocks for c in chunker.feed(block)] + chunker.finish():
        assert len(chunk.samples) <= 10 * RATE
        assert chunk.samples[0] == NOISE[chunk.first * 160]
        frames += range(chunk.first + chunk.own.start, chunk.first + chunk.own.stop)
    assert frames == list(range(max(cuts) // 160))


def phrases(speakers, shared=0.0, rectified=False, chunks=None):
    """Phrases of 2 s, as noisy as CAM++'s. Voices have `shared` of their variance in common."""
    rng = np.random.default_rng(1)
    voices = rng.normal(size=(10, 192))
    voices = np.sqrt(shared) * voices[-1] + np.sqrt(1 - shared) * voices
    embeddings = (voices[speakers] + 0.7 * rng.normal(size=(len(speakers), 192))).astype("f")
    places = chunks or [(index, 0) for index in range(len(speakers))]
    return [
        Phrase([(0, 200)], 2.0, embedding.clip(0) if rectified else embedding, *place)
        for embedding, place in zip(embeddings, places, strict=True)
    ]


def in_order(labels):
    return [list(dict.fromkeys(labels)).index(label) for label in labels]


@pytest.mark.parametrize("rectified", [False, True])
@pytest.mark.parametrize("count", [1, 2, 8])
def test_the_speakers_are_counted_with_or_without_a_last_relu(count, rectified):
    speakers = list(range(count)) * 10
    assert in_order(cluster(phrases(speakers, 0.45, rectified))) == speakers


def test_like_voices_stay_two_if_the_segmentation_tells_them_apart():
    speakers = [0, 1] * 30
    assert len(set(cluster(phrases(speakers, 0.72)))) == 1
    together = [(index // 2, speaker) for index, speaker in enumerate(speakers)]
    assert in_order(cluster(phrases(speakers, 0.72, chunks=together))) == speakers


def test_a_given_count_is_not_spent_on_a_stray_sound():
    speakers = [0, 1] * 60
    found = phrases(speakers, 0.6) + phrases([5])
    assert in_order(cluster(found, 2))[:-1] == speakers


def test_one_short_phrase_is_one_speaker_whatever_is_asked():
    assert cluster([phrases([0])[0]._replace(seconds=0.2)], 3).tolist() == [0]
