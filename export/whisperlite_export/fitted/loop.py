"""The cached decoding loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from whisperlite.bundle.manifest import MASKED

from ..graph.ir import Elastic, Graph, Operand, State, Tensor, as_tensor
from ..whisper.attention import Cache
from ..whisper.decoder import decode
from ..whisper.generate import FREE, prompt_length
from ..whisper.int8_attention import Int8Cache
from ..whisper.layers import Layers
from .choice import choose

_GROWTH = 48  # rows: the loop copies its text cache on every step, so that starts small

_ZERO = np.array([0])


class Sentence(NamedTuple):
    """`tokens` is FREE after `position`. `logprob` is the sum over what was generated."""

    tokens: Tensor
    position: Tensor
    logprob: Tensor
    no_speech: Tensor


def generate(
    g: Graph,
    layers: Layers,
    audio: Sequence[Cache | Int8Cache],
    bias: Tensor,
    template: Tensor,
    limit: Operand,
    capacity: int | None,
) -> Sentence:
    """Fill `template` up to position `limit`. With no `capacity`, the text cache grows."""
    dims, ids = layers.manifest.dims, layers.manifest.tokens
    rows = capacity or Elastic(_GROWTH)
    untimed = g.gather(template, as_tensor(np.array([prompt_length(ids) - 1])))
    state: dict[str, Operand] = {
        "position": _ZERO,
        "tokens": template,
        "logprob": np.zeros(1),
        "no_speech": np.zeros(1),
        "last_time": _ZERO,
        "timed": g.cast(g.equal(untimed, FREE), np.int32),
        "limit": limit,
        "capacity": np.array([int(rows)]),
        "bias": bias,
        "mask": g.fill((1, rows), MASKED),
    }
    for i, cache in enumerate(audio):
        state |= {f"audio_{i}_{part}": tensor for part, tensor in cache._asdict().items()}
        state[f"keys_{i}"] = g.fill((dims.n_text_head, rows, dims.head_size), 0.0)
        state[f"values_{i}"] = g.fill((dims.n_text_head, dims.head_size, rows), 0.0)
    cache_kind = type(audio[0])

    def unfinished(g: Graph, s: State) -> Tensor:
        ended = g.equal(g.gather(s["tokens"], s["position"]), ids.eot)
        return g.all(g.less(s["position"], s["limit"]), g.unary("LOGICAL_NOT", ended))

    def has_room(g: Graph, s: State) -> Tensor:
        return g.all(unfinished(g, s), g.less(s["position"], s["capacity"]))

    def step(g: Graph, s: State) -> State:
        return _step(g, layers, s, cache_kind)

    def fill_and_grow(g: Graph, s: State) -> State:
        return _grown(g, g.repeat("step", has_room, step, s))

    if capacity:
        done = g.repeat("step", unfinished, step, state)
    else:
        done = g.repeat("grow", unfinished, fill_and_grow, state)
    return Sentence(*(done[name] for name in Sentence._fields))


def _grown(g: Graph, s: State) -> State:
    grown = dict(s, capacity=g.add(s["capacity"], _GROWTH))
    for name, tensor in s.items():
        if name.startswith(("keys_", "values_", "mask")):
            axis = 2 if name.startswith("values_") else 1
            grown[name] = g.extend(tensor, axis, _GROWTH, MASKED if name == "mask" else 0.0)
    return grown


def _step(g: Graph, layers: Layers, s: State, kind: type[Cache] | type[Int8Cache]) -> State:
    """Read the token at `position`, and write the next one if its place is free."""
    ids, depth = layers.manifest.tokens, range(layers.manifest.dims.n_text_layer)
    position, tokens = s["position"], s["tokens"]
    make: Callable[..., Cache | Int8Cache] = kind
    audio = [make(*(s[f"audio_{i}_{part}"] for part in kind._fields)) for i in depth]
    past = [Cache(s[f"keys_{i}"], s[f"values_{i}"]) for i in depth]
    mask = g.concat([s["mask"], np.zeros((1, 1))], 1)
    token = g.gather(tokens, position)
    hidden, new, _ = decode(g, layers, token, position, mask, past, audio, s["bias"])

    choice = choose(g, layers, hidden, tokens, position, s["timed"], s["last_time"])
    following = g.add(position, 1)
    given = g.gather(tokens, following)
    is_free = g.equal(given, FREE)
    token = g.select(is_free, choice.token, given)
    is_scored = g.all(is_free, g.less(0, position)) if ids.languages else is_free
    updated = dict(
        s,
        position=following,
        tokens=g.update(tokens, token, following),
        logprob=g.add(s["logprob"], g.select(is_scored, choice.logprob, 0.0)),
        no_speech=g.select(g.equal(position, 0), choice.no_speech, s["no_speech"]),
        last_time=g.select(g.less(token, ids.timestamp_begin), s["last_time"], token),
        mask=g.update(s["mask"], as_tensor(np.zeros((1, 1))), g.concat([_ZERO, position], 0)),
    )
    row, column = g.concat([_ZERO, position, _ZERO], 0), g.concat([_ZERO, _ZERO, position], 0)
    for i in depth:
        updated[f"keys_{i}"] = g.update(past[i].keys, new[i].keys, row)
        updated[f"values_{i}"] = g.update(past[i].values, new[i].values, column)
    return updated
