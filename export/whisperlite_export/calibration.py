"""The range of every layer's activations while the model really transcribes."""

from __future__ import annotations

import logging
import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from whisperlite.audio.features import N_SAMPLES
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.errors import AudioError, DataError
from whisperlite.evaluation.clips import load_clips
from whisperlite.network.interpreter import Signature, thread_count
from whisperlite.network.network import Network

from .checkpoint import Checkpoint
from .greedy import decode_greedily, likeliest_language
from .options import ExportOptions
from .whisper.calibrated import Statistics
from .writer import write_observed

_ENOUGH = 600  # seconds of speech: base diverges over twice as far after 360 as after 710
_RELEVANT = 12.0  # logits further than this below a step's best do not matter
_log = logging.getLogger("whisperlite")


class _Ranges(dict[str, Statistics]):
    def __init__(self, head: str) -> None:
        self._logits = f"{head}:out"

    def observe(self, graph: Signature) -> None:
        for name in graph.outputs:
            if ":" not in name:
                continue
            found = Statistics.of(graph[name])
            if name == self._logits:  # one range for all: most tokens never come up here
                best = graph[name].max(axis=1)
                low, high = (
                    np.full_like(found.low, x) for x in (best.min() - _RELEVANT, best.max())
                )
                found = replace(found, low=low, high=high)
            self[name] = self[name] + found if name in self else found


def read_speech(options: ExportOptions) -> list[Samples]:
    """Read the first window of each calibration clip.

    A folder's clips are taken evenly from all of it, as neighbours share a speaker.
    """
    data, count = str(options.calibration), options.calibration_clips
    split, limit = (None, None) if os.path.exists(data) else ("train", count)
    clips = load_clips(data, split=options.calibration_split or split, limit=limit)
    clips = clips[:: math.ceil(len(clips) / count)]
    speech, problems = [], []
    for clip in clips:
        try:
            samples = clip.read()[:N_SAMPLES].copy()
        except AudioError as error:
            problems.append(str(error))
            continue
        if samples.any():
            speech.append(samples)
    if not speech:
        reason = problems[0] if problems else "they are silent"
        raise DataError(f"none of the {len(clips)} calibration clips is usable ({reason})")
    for problem in problems:
        _log.warning("left out of calibration: %s", problem)
    return speech


def calibrate(source: Checkpoint, options: ExportOptions, folder: Path) -> dict[str, Statistics]:
    """Return the statistics of each dense layer's input and output. `folder` is for scratch."""
    speech, ranges = read_speech(options), _Ranges(source.head_name)
    _log.info("calibrating on %d clips", len(speech))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        observed = write_observed(source, Path(scratch), options.language)
        network = Network(observed, thread_count(None), ranges.observe)
        spoken = sum(_transcribe(network, speech)) / SAMPLE_RATE
    if not spoken:
        raise DataError(f"none of the {len(speech)} calibration clips is usable (no speech)")
    if spoken < _ENOUGH:
        _log.warning("%.0f s of speech is too little to calibrate on; give ten minutes", spoken)
    return ranges


def _transcribe(network: Network, speech: Sequence[Samples]) -> Iterator[int]:
    """Decode each clip, and yield its length if it gave text.

    The clips take turns with and without timestamps, earlier text and the fitted window.
    """
    manifest, ids, text = network.manifest, network.manifest.tokens, list[int]()
    bar = tqdm(speech, "calibrating", unit="clip", leave=False, disable=None)
    for index, samples in enumerate(bar):
        state = network.listen(samples, fit=index % 8 != 1)
        language = manifest.language or likeliest_language(state, ids)
        timestamps = index % 2 == 0 and "timestamps" not in manifest.untrained
        context = [ids.sot_prev, *text] if index % 4 == 2 else []
        prompt = [*context, *ids.start(language, manifest.task, timestamps)]
        text = [token for token in decode_greedily(state, manifest, prompt)[0] if token < ids.eot]
        del state  # or the next clip would save its caches, which observed graphs cannot
        if text:
            yield len(samples)
