"""Measuring a checkpoint on speech, for the precisions and options that need it."""

from __future__ import annotations

import logging
import math
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from whisperlite.audio.features import N_SAMPLES, ROW_SAMPLES
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.bundle import Manifest
from whisperlite.bundle.pooling import row_sizes
from whisperlite.engine.interpreter import Signature, thread_count
from whisperlite.engine.network import Network
from whisperlite.errors import AudioError, DataError
from whisperlite.evaluation.clips import load_clips

from ..checkpoint.checkpoint import Checkpoint
from ..greedy import decode_greedily, likeliest_language
from ..options import ExportOptions
from ..whisper.calibrated import Statistics
from ..whisper.dense import Subspace
from ..whisper.four_bits import Rounded
from ..writer import Calibration, write_scratch
from . import low_rank
from .pooling_choice import check_tokens, read_check_clip
from .rounding import Utterance, round_checkpoint

_ENOUGH = 600  # seconds of speech: base diverges over twice as far after 360 as after 710
_ENOUGH_CLIPS = 8  # for int16x8, so that each mode of decoding comes up
_ENOUGH_TO_FIT = 60  # seconds, which give turbo a few rows for each of its channels
_MOST_ROWS = 50_000  # for int4, which holds them all: 1 GB in the widest layer of turbo
_RELEVANT = 12.0  # logits further than this below a step's best do not matter
_log = logging.getLogger("whisperlite")


class _Ranges(dict[str, Statistics]):
    def __init__(self, head: str) -> None:
        self._logits = f"{head}:out"

    def observe(self, graph: Signature) -> None:
        for name in graph.observed:
            found = Statistics.of(graph[name])
            if name == self._logits:  # one range for all: most tokens never come up here
                best = graph[name].max(axis=1)
                low, high = (
                    np.full_like(found.low, x) for x in (best.min() - _RELEVANT, best.max())
                )
                found = replace(found, low=low, high=high)
            self[name] = self[name] + found if name in self else found


class _Peaks(dict[str, NDArray[np.float32]]):
    def observe(self, graph: Signature) -> None:
        (name,) = graph.observed
        key = name.partition(":")[0]
        self[key] = np.maximum(graph[name][0], self.get(key, 0))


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


def calibrate(
    source: Checkpoint, speech: Sequence[Samples], folder: Path, planned: Manifest
) -> Calibration:
    """Measure what the `planned` bundle needs. `folder` is for scratch."""
    if planned.low_rank:
        return Calibration(subspaces=_fit_subspaces(source, speech, planned, planned.low_rank))
    if planned.precision == "int4":
        return Calibration(rounded=_round(source, speech, folder, planned))
    ranges, peaks = _Ranges(source.head_name), _Peaks()
    observe = peaks.observe if planned.precision == "int16x8" else ranges.observe
    _log.info("calibrating on %d clips", len(speech))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        network = Network(
            write_scratch(source, Path(scratch), planned), thread_count(None), observe
        )
        spoken = _seconds(_transcribe(network, speech))
    if ranges and spoken < _ENOUGH:
        _log.warning("%.0f s of speech is too little to calibrate on; give ten minutes", spoken)
    if peaks and len(speech) < _ENOUGH_CLIPS:
        _log.warning("%d clips are too few to calibrate on; give %d", len(speech), _ENOUGH_CLIPS)
    return Calibration(ranges, peaks)


def _round(
    source: Checkpoint, speech: Sequence[Samples], folder: Path, planned: Manifest
) -> dict[str, Rounded]:
    """Round to four bits on the clips, or with none on the built-in sentence."""
    if speech:
        rows = sum(len(row_sizes(len(clip) // ROW_SAMPLES, planned.pooling)) for clip in speech)
        speech = speech[:: math.ceil(rows / _MOST_ROWS)]
        _log.info("calibrating on %d clips", len(speech))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            bundle = write_scratch(source, Path(scratch), planned)
            heard = _transcribe(Network(bundle, thread_count(None)), speech)
    else:
        _log.warning(
            "int4 is rounded to suit one built-in sentence; with --calibration and a few minutes "
            "of speech it would stay about twice as close to the checkpoint"
        )
        heard = [Utterance(read_check_clip(), check_tokens(source))]
    depth = source.dims.n_audio_layer * source.has_encoder + source.dims.n_text_layer
    with tqdm(desc="rounding", total=depth, unit="layer", leave=False, disable=None) as bar:
        return round_checkpoint(source, heard, planned.pooling, bar.update)


def _seconds(heard: Sequence[Utterance]) -> float:
    return sum(len(utterance.samples) for utterance in heard) / SAMPLE_RATE


def _fit_subspaces(
    source: Checkpoint, speech: Sequence[Samples], planned: Manifest, share: float
) -> dict[str, Subspace]:
    parts = low_rank.excerpts(speech, planned.pooling)
    seconds = sum(map(len, parts)) / SAMPLE_RATE
    _log.info("fitting low-rank layers to %.0f s of %d clips", seconds, len(parts))
    if seconds < _ENOUGH_TO_FIT:
        _log.warning("%.0f s of speech is too little to fit layers to; give more clips", seconds)
    with tqdm(total=source.dims.n_audio_layer, unit="layer", leave=False, disable=None) as bar:
        spectra = low_rank.measure_spectra(source, parts, planned.pooling, bar.update)
    return low_rank.choose_subspaces(spectra, share)


def _transcribe(network: Network, speech: Sequence[Samples]) -> list[Utterance]:
    """Decode each clip, and return those that gave text.

    The clips take turns with and without timestamps, earlier text and the fitted window.
    """
    manifest, ids, text = network.manifest, network.manifest.tokens, list[int]()
    bar = tqdm(speech, "calibrating", unit="clip", leave=False, disable=None)
    heard = []
    for index, samples in enumerate(bar):
        samples = samples[: network.encoder.max_samples]
        state = network.listen(samples, fit=index % 8 != 1)
        language = manifest.language or likeliest_language(state, ids)
        timestamps = index % 2 == 0 and "timestamps" not in manifest.untrained
        context = [ids.sot_prev, *text] if index % 4 == 2 else []
        prompt = [*context, *ids.start(language, manifest.task, timestamps)]
        tokens = decode_greedily(state, manifest, prompt)[0]
        text = [token for token in tokens if token < ids.eot]
        if text:
            heard.append(Utterance(samples, [*prompt, *tokens]))
    if not heard:
        raise DataError(f"none of the {len(speech)} calibration clips is usable (no speech)")
    return heard
