"""One window in the graph: encoded on a fitted window, decoded, and retried on the full one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Protocol

import numpy as np

from whisperlite.audio.features import ROW_SECONDS
from whisperlite.bundle import Pooling, pooling
from whisperlite.bundle.manifest import AUDIO_ROWS

from ..graph.ir import Elastic, Graph, Operand, Shape, State, Tensor, as_tensor, constant, subgraph
from ..graph.values import Value, values
from ..whisper.choice import prompt_length
from ..whisper.decoder import project, project_layer
from ..whisper.encoder import POSITIONS, encode
from ..whisper.layers import Layers
from ..whisper.reading import Audio
from ..whisper.shared import BLOCK_ROWS, SharedLayers
from .fronts import Front, Sound

SKIP = -1  # as a sound's rows: nothing is encoded or decoded

_STATIC_BLOCKS = (3, 4, 5, 7, 10)  # the sizes of the fixed windows, besides the full one
_PLAN_STEP = 10  # rows between the elastic sizes that the file has a plan for
# A fitted window that needs more tokens than this is taken to loop. Speech has some three a second
# in English, and a script with no tokens of its own is only decoded twice.
_SPARE_TOKENS, _TOKENS_A_ROW = 24, 12 * ROW_SECONDS
SHORTEST_STOP = 3.0  # seconds of speech, from which under a token a second is an early stop


class Decoder(Protocol):
    def blank(self) -> dict[str, Operand]:
        """The result for a window that is skipped. `tokens` and `position` are among it."""

    def __call__(
        self, g: Graph, audio: Audio, request: State, limit: Operand, capacity: int | None, /
    ) -> State:
        """The result for the encoded audio. `limit` and `capacity` are as for `generate`."""


def window_layers(layers: Layers) -> Layers:
    """The layers for `Windows` and its decoder."""
    return SharedLayers.of(layers) if layers.for_2_14 else layers


def _static_rows(rule: Pooling) -> list[int]:
    """For each fixed window, the most rows of speech that fit its blocks once they are pooled."""
    counts = {rows: len(pooling.row_sizes(rows, rule)) for rows in range(1, AUDIO_ROWS)}
    fitting = (
        max((rows for rows, count in counts.items() if count <= blocks * BLOCK_ROWS), default=0)
        for blocks in _STATIC_BLOCKS
    )
    return sorted({*fitting, AUDIO_ROWS} - {0})


def _after(g: Graph, x: Tensor, earlier: Sequence[Tensor]) -> Tensor:
    """Return `x`, such that whatever reads it runs once the `earlier` tensors are made.

    TFLite runs every call of a subgraph that is ready before it returns to XNNPACK's ops. It would
    project all layers' blocks before it joined any, and so hold the audio cache twice.
    """
    for tensor in earlier:
        x = g.add(x, g.mul(g.slice(g.reshape(tensor, -1), 0, 0, 1), 0.0))
    return x


class Windows:
    """Makes the subgraphs once, so that all signatures share them and their packed weights."""

    def __init__(self, layers: Layers, front: Front, decoder: Decoder) -> None:
        self._layers, self._front, self._decoder = layers, front, decoder
        self._manifest = layers.manifest
        self._static_rows = _static_rows(layers.manifest.pooling)

    def transcribe(self, g: Graph, sound: Sound, request: State) -> State:
        """What the decoder makes of `sound` and `request`."""
        inputs = sound._asdict() | request
        if self._layers.for_2_14:
            return self._in_fixed_windows(g, inputs)
        return g.call(self._graph("window", inputs, self._attempts), inputs)

    def _graph(self, name: str, like: State, build: Callable[[Graph, State], State]) -> Graph:
        return self._layers.once(name, lambda: subgraph(name, like, build))

    def _has_failed(self, s: dict[str, Value]) -> Value:
        """Whether decoding never ended, or stopped early."""
        ids = self._manifest.tokens
        endless = ~s["tokens"][s["position"]].equals(ids.eot)
        said = (s["position"] - prompt_length(ids)).cast(np.float32)
        return endless | ((said < s["speech"]) & (s["speech"] > SHORTEST_STOP))

    def _attempts(self, g: Graph, given: State) -> State:
        def wanted(g: Graph, s: State) -> Tensor:
            return g.less(SKIP, s["rows"])

        def attempt(g: Graph, state: State) -> State:
            found = self._elastic(g, {name: state[name] for name in given})
            s = values(g, state | found)
            again = self._has_failed(s) & (s["rows"] < AUDIO_ROWS)
            return found | {"rows": again.where(AUDIO_ROWS, SKIP).tensor}

        blank = self._decoder.blank()
        done = g.repeat("attempt", wanted, attempt, {**given, **blank})
        return {name: done[name] for name in blank}

    def _in_fixed_windows(self, g: Graph, given: State) -> State:
        """TFLite 2.14 cannot resize what XNNPACK has taken, so it chooses among fixed windows.

        Their branches follow each other. Nested in another, each would be given its memory again
        on every call, whether it runs or not.
        """
        found = {name: as_tensor(blank) for name, blank in self._decoder.blank().items()}
        rows = Value(g, given["rows"])

        def keep(g: Graph, s: State) -> State:
            return {name: g.reshape(s[name], *s[name].shape) for name in found}

        for shorter, size in pairwise([SKIP, *self._static_rows]):
            inputs, runs = given | found, (rows > shorter) & (rows <= size)
            if size == AUDIO_ROWS:
                runs |= (rows > SKIP) & self._has_failed(values(g, inputs))
            window = self._graph(f"rows_{size}", inputs, partial(self._fixed, speech_rows=size))
            found = g.branch(runs.tensor, window, self._graph("keep", inputs, keep), inputs)
        return found

    def _decode(
        self, g: Graph, audio: Audio, request: State, limit: Operand, capacity: int | None
    ) -> State:
        found = self._decoder(g, audio, request, limit, capacity)
        return {name: found[name] for name in self._decoder.blank()}

    def _limit(self, rows: int) -> int:
        last = self._manifest.dims.n_text_ctx - 1
        return last if rows >= AUDIO_ROWS else min(last, _SPARE_TOKENS + int(rows * _TOKENS_A_ROW))

    def _fixed(self, g: Graph, s: State, speech_rows: int) -> State:
        layers, front, rule = self._layers, self._front, self._manifest.pooling
        sizes = pooling.row_sizes(speech_rows, rule)
        part = g.slice(s["source"], 2, 0, len(sizes) * front.rate + front.extra)
        positions = constant(pooling.pool(layers.checkpoint[POSITIONS], sizes, rule)[None])
        bias = constant(pooling.attention_bias(sizes, rule))
        hidden = encode(
            g, layers, front.features(g, part), positions, bias if sizes.max() > 1 else None
        )
        caches, limit = [], self._limit(speech_rows)
        for index in range(self._manifest.dims.n_text_layer):
            caches.append(project_layer(g, layers, hidden, index))
            hidden = _after(g, hidden, caches[-1])
        return self._decode(g, Audio(caches, bias), s, np.array([limit]), limit)

    def _elastic(self, g: Graph, s: State) -> State:
        """Slices of a computed length stay off XNNPACK, but a subgraph that they are passed to is
        resized and stays on it."""
        front, source = self._front, s["source"]
        steps = range(0, AUDIO_ROWS + 1, _PLAN_STEP)
        plans = [pooling.row_sizes(rows, self._manifest.pooling) for rows in steps]
        ends = np.concatenate([np.cumsum(plan) for plan in plans])
        counts = np.array([len(plan) for plan in plans])
        plan = g.gather(np.ceil(np.arange(AUDIO_ROWS + 1) / _PLAN_STEP).astype(np.int32), s["rows"])
        first, count = g.gather(np.cumsum(counts) - counts, plan), g.gather(counts, plan)

        rows = Elastic(AUDIO_ROWS)  # a smaller start saves memory, but LiteRT 1.2 then miscomputes
        length = g.add(g.mul(count, front.rate), front.extra)
        shape: Shape = (*source.shape[:2], Elastic(source.shape[2]), *source.shape[3:])
        size = g.concat(
            [np.array(source.shape[:2]), length, *(np.array([n]) for n in source.shape[3:])], 0
        )
        inputs = {
            "part": g.op("SLICE", [source, np.zeros(len(shape), np.int32), size], shape),
            "ends": g.op("SLICE", [ends, first, count], (rows,), np.int32),
            "sizes": g.op("SLICE", [np.concatenate(plans), first, count], (rows,), np.int32),
        }
        heard = g.call(subgraph("listen", inputs, self._listen), inputs)
        limit = g.gather(np.array([self._limit(rows) for rows in steps]), plan)
        return self._decode(g, Audio.within(self._layers, heard), s, limit, None)

    def _positions(self, g: Graph, ends: Tensor, sizes: Tensor) -> Tensor:
        """Return each run's position, as `pooling.pool` does."""
        table = self._layers.checkpoint[POSITIONS]
        if self._manifest.pooling.runs:
            halves = g.gather((np.arange(AUDIO_ROWS + 1) + 1) // 2, sizes)
            return g.gather(table, g.sub(ends, halves))
        # A mean is the difference of two running sums, over the run's size.
        sums = constant(np.cumsum(np.pad(table, ((1, 0), (0, 0))), axis=0, dtype=np.float64))
        totals = g.sub(g.gather(sums, ends), g.gather(sums, g.sub(ends, sizes)))
        return g.div(totals, g.reshape(g.cast(sizes, np.float32), -1, 1))

    def _listen(self, g: Graph, s: State) -> State:
        layers, sizes = self._layers, g.cast(s["sizes"], np.float32)
        positions = self._positions(g, s["ends"], s["sizes"])
        bias = g.mul(g.unary("LOG", sizes), self._manifest.pooling.exponent)
        hidden = encode(g, layers, self._front.features(g, s["part"]), positions, bias)
        return Audio(project(g, layers, hidden), bias).state()
