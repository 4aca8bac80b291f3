"""From a recording's phrases to its speakers' turns.

Phrases are gathered into many tight clusters, and these are merged in pairs. Only the clusters'
centres are ever compared, so memory grows with the recording's length and not with its square.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .labelling import Turn
from .models import Floats
from .phrases import FRAME_RATE, Phrase

# Similarities are correlations of embeddings. The figures are of CAM++ on read speech and meetings.
_TIGHT = 0.55  # most phrases of 2 s are this like their speaker's centre, and none like another's
_SAME = 0.65  # of 1,378 pairs of readers, one had centres that were more alike
_DOUBT = 1.0  # seconds; over a cluster's seconds, it is how much less alike noise may make it seem
_SHORT_RECORDING = 150.0  # seconds of speech; a longer one has more laughs and coughs to cluster
_TOLD_APART = 0.15  # less alike, if the segmentation separates two clusters wherever they meet
_BRIEF_MEETING = 2.0  # seconds in the same chunks, at which that verdict counts half
_RELIABLE = 0.7  # seconds; a shorter phrase joins a cluster, and has no say in forming one
_VOICE_PULL = 0.5  # seconds; what the rest of its voice in the chunk counts for in a phrase
_MOST_CLUSTERS = 100  # to begin with, which bounds the work; smaller ones join them at the end

Labels = NDArray[np.intp]


def find_turns(phrases: Sequence[Phrase], count: int | None = None) -> list[Turn]:
    """Return who speaks when, in order. `count` is the number of speakers, if it is known."""
    speakers = cluster(phrases, count).tolist() if phrases else []
    return sorted(
        Turn(start / FRAME_RATE, end / FRAME_RATE, speaker)
        for phrase, speaker in zip(phrases, speakers, strict=True)
        for start, end in phrase.spans
    )


def cluster(phrases: Sequence[Phrase], count: int | None = None) -> Labels:
    """Return a speaker for each phrase."""
    embeddings = np.array([phrase.embedding for phrase in phrases])
    # An export that ends in a ReLU has no negative values, which would make all voices seem alike.
    vectors = _unit(embeddings - embeddings.mean(axis=1, keepdims=True))
    seconds = np.array([phrase.seconds for phrase in phrases], np.float32)
    chunks = _numbered([phrase.chunk for phrase in phrases])
    voices = _numbered([3 * phrase.chunk + phrase.voice for phrase in phrases])
    long = seconds >= min(_RELIABLE, seconds.max())
    centres = _centres(vectors[long], seconds[long], chunks[long], voices[long], count)
    fits = seconds[:, None] * (vectors @ centres.T)
    of_voice = _sums(voices, fits) / _sums(voices, seconds[:, None])
    return np.asarray((fits + _VOICE_PULL * of_voice[voices]).argmax(axis=1))


def _centres(
    vectors: Floats, seconds: Floats, chunks: Labels, voices: Labels, count: int | None
) -> Floats:
    """Return the speakers' centres: merge clusters until there are `count`, or none are alike.

    Small clusters go first, so that a given count is not spent on a cough.
    """
    doubt = _DOUBT * max(1.0, seconds.sum() / _SHORT_RECORDING) ** 0.5
    labels = _tight_clusters(vectors, seconds)
    largest = np.argsort(-np.bincount(labels, seconds), kind="stable")[:_MOST_CLUSTERS]
    members = (largest[:, None] == labels) * seconds  # [clusters, phrases]
    tables = [members @ vectors, _sums(chunks, members.T).T, _sums(voices, members.T).T]
    while len(tables[0]) > (count or 1):
        sums, by_chunk, by_voice = tables
        likeness = _unit(sums) @ _unit(sums).T - _TOLD_APART * _separation(by_chunk, by_voice)
        smaller = np.minimum.outer(by_chunk.sum(axis=1), by_chunk.sum(axis=1))
        costs = (1 - likeness) * np.log1p(smaller)
        np.fill_diagonal(costs, np.inf)
        if not count:
            costs[likeness + doubt / smaller < _SAME] = np.inf
        if costs.min() == np.inf:
            break
        kept, merged = np.unravel_index(costs.argmin(), costs.shape)
        for table in tables:
            table[kept] += table[merged]
        tables = [np.delete(table, merged, axis=0) for table in tables]
    return _unit(tables[0])


def _tight_clusters(vectors: Floats, seconds: Floats) -> Labels:
    """Put each phrase, longest first, in the cluster that it is like, or else in a new one."""
    labels = np.zeros(len(vectors), np.intp)
    sums, centres, found = np.zeros_like(vectors), np.zeros_like(vectors), 0
    for index in np.argsort(-seconds, kind="stable"):
        labels[index] = label = np.append(centres[:found] @ vectors[index], _TIGHT).argmax()
        found = max(found, int(label) + 1)
        sums[label] += seconds[index] * vectors[index]
        centres[label] = _unit(sums[label])
    return labels


def _separation(by_chunk: Floats, by_voice: Floats) -> Floats:
    """Return the share of two clusters' time in the same chunks that they spent as two voices."""
    met, as_one = (np.sqrt(table) @ np.sqrt(table).T for table in (by_chunk, by_voice))
    return np.asarray((met - as_one) / (met + _BRIEF_MEETING))


def _sums(labels: Labels, rows: Floats) -> Floats:
    sums = np.zeros((labels.max() + 1, rows.shape[1]), np.float32)
    np.add.at(sums, labels, rows)
    return sums


def _numbered(keys: Sequence[int] | Labels) -> Labels:
    return np.unique(keys, return_inverse=True)[1]


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))
