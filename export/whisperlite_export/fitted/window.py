"""One window in the graph: encoded on a fitted window, decoded, and retried on the full one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from whisperlite.audio.features import ROW_SECONDS
from whisperlite.bundle import pooling
from whisperlite.bundle.manifest import AUDIO_ROWS

from ..graph.ir import Elastic, Graph, Operand, Shape, State, Tensor, constant, subgraph
from ..whisper.attention import Cache
from ..whisper.decoder import project
from ..whisper.encoder import POSITIONS, encode
from ..whisper.generate import FREE, prompt_length
from ..whisper.int8_attention import Int8Cache
from ..whisper.layers import Layers
from .fronts import Front, Sound, loud_rows
from .loop import Sentence, generate

_STATIC_ROWS = (250, 400, 600, 900, AUDIO_ROWS)  # 5, 8, 12, 18 and 30 s
_PLAN_STEP = 10  # rows between the elastic sizes that the file has a plan for
# A fitted window that needs more tokens than this is taken to loop. Speech has some three a second
# in English, and a script with no tokens of its own is only decoded twice.
_SPARE_TOKENS, _TOKENS_A_ROW = 24, 12 * ROW_SECONDS
_SHORTEST_STOP = 3.0  # seconds of loud sound, from which under a token a second is an early stop


class Windows:
    """Makes the subgraphs once, so that all signatures share them and their packed weights."""

    def __init__(self, layers: Layers, front: Front) -> None:
        self._layers, self._front = layers, front
        self._manifest = layers.manifest
        self._core: Graph | None = None

    def transcribe(self, g: Graph, sound: Sound, template: Tensor) -> Sentence:
        seconds = g.mul(g.reshape(g.sum(loud_rows(g, sound), 1), 1), ROW_SECONDS)
        inputs = {"source": sound.source, "rows": sound.rows, "loud": seconds, "template": template}
        self._core = self._core or subgraph("window", inputs, self._attempts)
        return Sentence(**g.call(self._core, inputs))

    def _attempts(self, g: Graph, given: State) -> State:
        ids = self._manifest.tokens
        state: dict[str, Operand] = {
            **given,
            "tokens": given["template"],
            "position": np.array([0]),
        }
        state |= {"logprob": np.zeros(1), "no_speech": np.zeros(1)}

        def wanted(g: Graph, s: State) -> Tensor:
            return g.less(-1, s["rows"])

        def attempt(g: Graph, s: State) -> State:
            inputs = {name: s[name] for name in ("source", "rows", "template")}
            static = self._layers.for_2_14
            found = self._branches(g, inputs, _STATIC_ROWS) if static else self._elastic(g, inputs)
            endless = g.unary(
                "LOGICAL_NOT", g.equal(g.gather(found["tokens"], found["position"]), ids.eot)
            )
            said = g.cast(g.sub(found["position"], prompt_length(ids)), np.float32)
            stopped = g.all(g.less(said, s["loud"]), g.less(_SHORTEST_STOP, s["loud"]))
            fitted_below = _STATIC_ROWS[-2] + 1 if static else AUDIO_ROWS
            again = g.all(g.any(endless, stopped), g.less(s["rows"], fitted_below))
            return s | found | {"rows": g.select(again, AUDIO_ROWS, -1)}

        done = g.repeat("attempt", wanted, attempt, state)
        return {name: done[name] for name in Sentence._fields}

    def _limit(self, rows: int) -> int:
        last = self._manifest.dims.n_text_ctx - 1
        return last if rows >= AUDIO_ROWS else min(last, _SPARE_TOKENS + int(rows * _TOKENS_A_ROW))

    def _branches(self, g: Graph, inputs: State, sizes: Sequence[int]) -> State:
        """TFLite 2.14 cannot resize what XNNPACK has taken, so it chooses among fixed windows."""
        size, *larger = sizes
        if not larger:
            return self._fixed(g, inputs, size)
        fits = subgraph(f"rows_{size}", inputs, lambda g, s: self._fixed(g, s, size))
        rest = subgraph(f"over_{size}", inputs, lambda g, s: self._branches(g, s, larger))
        return g.branch(g.less(inputs["rows"], size + 1), fits, rest, inputs)

    def _fixed(self, g: Graph, s: State, speech_rows: int) -> State:
        layers, front, rule = self._layers, self._front, self._manifest.pooling
        sizes = pooling.row_sizes(speech_rows, rule)
        part = g.slice(s["source"], 2, 0, len(sizes) * front.rate + front.extra)
        positions = constant(pooling.pool(layers.checkpoint[POSITIONS], sizes)[None])
        bias = constant(pooling.attention_bias(sizes, rule))
        hidden = encode(
            g, layers, front.features(g, part), positions, bias if sizes.max() > 1 else None
        )
        limit = self._limit(speech_rows)
        audio = project(g, layers, hidden)
        return generate(g, layers, audio, bias, s["template"], np.array([limit]), limit)._asdict()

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

        rows = Elastic(AUDIO_ROWS)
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
        bias, tensors = heard.pop("bias"), list(heard.values())
        kind = Int8Cache if self._layers.int8_attention else Cache
        width = len(kind._fields)
        audio = [kind._make(tensors[i : i + width]) for i in range(0, len(tensors), width)]
        limit = g.gather(np.array([self._limit(rows) for rows in steps]), plan)
        return generate(g, self._layers, audio, bias, s["template"], limit, None)._asdict()

    def _listen(self, g: Graph, s: State) -> State:
        """A run's mean position is the difference of two running sums, over its size."""
        layers, table = self._layers, self._layers.checkpoint[POSITIONS]
        sums = constant(np.cumsum(np.pad(table, ((1, 0), (0, 0))), axis=0, dtype=np.float64))
        starts, sizes = g.sub(s["ends"], s["sizes"]), g.cast(s["sizes"], np.float32)
        totals = g.sub(g.gather(sums, s["ends"]), g.gather(sums, starts))
        positions = g.div(totals, g.reshape(sizes, -1, 1))
        bias = g.mul(g.unary("LOG", sizes), self._manifest.pooling.exponent)
        hidden = encode(g, layers, self._front.features(g, s["part"]), positions, bias)
        outputs = {"bias": bias}
        for i, cache in enumerate(project(g, layers, hidden)):
            outputs |= {f"{part}_{i}": tensor for part, tensor in cache._asdict().items()}
        return outputs


def padded(g: Graph, tokens: Tensor, eot: int) -> Tensor:
    """[1, n_text_ctx], with end-of-text in the places that were not filled."""
    return g.reshape(g.select(g.equal(tokens, FREE), eot, tokens), 1, tokens.shape[0])
