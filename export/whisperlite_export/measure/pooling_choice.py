"""Choosing how a checkpoint's padding is pooled, by measuring it on one sentence.

Some checkpoints, such as large-v3-turbo, use a few fixed rows of the padding as registers, which
draw much of the attention. Even runs average those away. Runs that follow the attention keep them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from whisperlite.audio.features import ROW_SAMPLES, LogMel
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.bundle import Pooling
from whisperlite.bundle.manifest import AUDIO_ROWS
from whisperlite.bundle.pooling import POOLING, row_sizes

from ..checkpoint.checkpoint import Checkpoint, Floats
from ..checkpoint.vocabulary import mel_filters
from ..whisper.numeric import POSITIONS, NumericWhisper, Window, divergence

CHECK_CLIP = Path(__file__).with_name("synthetic-check.mp3")
_CHECK_TEXT = " A| small| boat| crossed| the| river| just| before| the| sun| went| down|."

# KL divergence from the full window, in nats a token.
_AIM = 0.01
_BEARABLE = 0.025  # if more rows do not help: tiny has 0.018 on this clip, and 0.016 with 200 runs
_RUN_COUNTS = (90, 180, 360)  # tried in turn
_LONGEST_RUN = 64
_DECODER_SHARE = 0.25  # of the encoder's, in a row's importance
# A runtime that does not know `runs` falls back on the even runs that suit turbo best.
_MEASURED = replace(POOLING, margin=8, longest_run=4, exponent=1.0, ramp=[2, 2, 4, 4, 8, 8])


class _AttentionMeter(NumericWhisper):
    """Adds up how much the speech, and then the text, attend to each row."""

    def __init__(self, checkpoint: Checkpoint, speech_rows: int) -> None:
        super().__init__(checkpoint)
        self._speech_rows = speech_rows
        self._totals = np.zeros((2, AUDIO_ROWS))

    def on_attention(self, weights: Floats, sums: Floats) -> None:
        if weights.shape[1] == AUDIO_ROWS:
            asking, by_text = slice(self._speech_rows), len(weights) != AUDIO_ROWS
            self._totals[int(by_text)] += (weights[asking] / sums[asking]).mean(axis=0)

    def importance(self) -> NDArray[np.float64]:
        by_speech, by_text = self._totals / self._totals.sum(axis=1, keepdims=True)
        rows: NDArray[np.float64] = by_speech + _DECODER_SHARE * by_text
        rows[: 2 * self._speech_rows] = np.median(rows)  # these stand out only for this clip
        return rows


def choose_pooling(
    source: Checkpoint, try_standard: bool = True, on_layer: Callable[[], object] = lambda: None
) -> Pooling:
    """Return the cheapest pooling that stays close to the full window.

    The standard one is tried first, and then measured ones with ever more runs. One clip is a
    noisy measure, so each must halve the divergence to be taken.
    """
    samples, table = read_check_clip(), source[POSITIONS]
    features, speech_rows = LogMel(mel_filters(source.dims.n_mels))(samples), _rows(samples)
    text, model = check_tokens(source), NumericWhisper(source)
    meter = _AttentionMeter(source, speech_rows)
    model.on_layer = meter.on_layer = on_layer

    def logits(model: NumericWhisper, window: Window) -> Floats:
        return model.logits(model.encode([window]), [window.bias], [text])[0]

    def candidates() -> Iterator[Pooling]:
        if try_standard:
            yield POOLING
        for count in _RUN_COUNTS:
            yield replace(_MEASURED, runs=group_rows(meter.importance(), table, count))

    exact = logits(meter, Window(features, table, np.zeros(AUDIO_ROWS, np.float32)))
    chosen, least = POOLING, np.inf
    for rule in candidates():
        window = Window.pooled(features, table, row_sizes(speech_rows, rule), rule)
        found = float(divergence(exact, logits(model, window)).mean())
        if helps := found < least / 2:
            chosen, least = rule, found
        if least <= (_AIM if helps else _BEARABLE):
            break
    return chosen


def group_rows(importance: NDArray[np.float64], positions: Floats, count: int) -> list[int]:
    """Return the sizes of `count` runs that cover all rows, and are short where rows matter.

    Neighbouring runs merge in the order that moves the rows' positions least, by importance.
    """
    products = (positions @ positions.T).astype(np.float64)

    def spread(start: int, end: int) -> float:
        block = products[start:end, start:end]
        return float(importance[start:end] @ (np.diag(block) - 2 * block.mean(1) + block.mean()))

    def cost(i: int) -> float:
        """Of removing edge `i`."""
        if not 0 < i < len(edges) - 1 or edges[i + 1] - edges[i - 1] > _LONGEST_RUN:
            return np.inf
        before, edge, after = edges[i - 1 : i + 2]
        return spread(before, after) - spread(before, edge) - spread(edge, after)

    edges = list(range(len(importance) + 1))
    costs = np.array([cost(i) for i in edges])
    while len(edges) > count + 1 and np.isfinite(costs.min()):
        i = int(costs.argmin())
        del edges[i]
        costs = np.delete(costs, i)
        costs[i - 1 : i + 1] = cost(i - 1), cost(i)
    return [end - start for start, end in pairwise(edges)]


def _rows(samples: Samples) -> int:
    return -(-len(samples) // ROW_SAMPLES)


def read_check_clip() -> Samples:
    """Decoded here, so that no change to the runtime's reader can change an export."""
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    with av.open(str(CHECK_CLIP)) as file:
        parts = [p for frame in (*file.decode(audio=0), None) for p in resampler.resample(frame)]
    return np.concatenate([part.to_ndarray()[0] for part in parts], dtype=np.float32)


def check_tokens(source: Checkpoint) -> list[int]:
    """The prompt and the clip's words, each of which is one token in Whisper's vocabularies."""
    known = {piece: token for token, piece in enumerate(source.vocabulary.pieces)}
    words = [known[word] for word in _CHECK_TEXT.encode().split(b"|") if word in known]
    return [*source.vocabulary.ids.start("en", "transcribe", timestamps=False), *words]
