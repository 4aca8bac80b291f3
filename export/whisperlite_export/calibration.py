"""The range of every layer's activations while the model really transcribes."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from whisperlite import AudioError, DataError, Model
from whisperlite.audio.features import N_SAMPLES
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.bundle import Bundle
from whisperlite.evaluation.clips import Clip
from whisperlite.network.interpreter import Signature, thread_count
from whisperlite.network.network import Network
from whisperlite.transcription.recognizer import SplitRecognizer

from .whisper.calibrated import Statistics

_ENOUGH = 600  # seconds of speech: base diverges over twice as far after 360 as after 710
_RELEVANT = 12.0  # logits further than this below a step's best do not matter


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


def calibrate(bundle: Bundle, clips: Sequence[Clip], head: str) -> dict[str, Statistics]:
    """`bundle` has observed graphs. The clips take turns in each mode of decoding."""
    ranges = _Ranges(head)
    model = Model(SplitRecognizer(Network(bundle, thread_count(None), ranges.observe)))
    problems, spoken, text = [], 0.0, None
    for index, clip in enumerate(
        tqdm(clips, "calibrating", unit="clip", leave=False, disable=None)
    ):
        try:
            samples = clip.read()[:N_SAMPLES]
        except AudioError as error:
            problems.append(str(error))
            continue
        text = model.transcribe(
            samples,
            temperature=0,
            draft_length=0,  # a rejected guess is no state that the model reaches
            timestamps=index % 2 == 0,
            window="full" if index % 8 == 1 else "fit",
            prompt=text if index % 4 == 2 else None,
        ).text
        spoken += len(samples) / SAMPLE_RATE if text else 0
    if not spoken:
        reason = problems[0] if problems else "no speech was heard"
        raise DataError(f"none of the {len(clips)} calibration clips is usable ({reason})")
    log = logging.getLogger("whisperlite")
    for problem in problems:
        log.warning("left out of calibration: %s", problem)
    if spoken < _ENOUGH:
        log.warning("%.0f s of speech is too little to calibrate on; give ten minutes", spoken)
    return ranges
