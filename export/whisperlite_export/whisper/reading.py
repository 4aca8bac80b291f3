"""One pass of the decoder's layers, inside a one-file model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..graph.ir import Elastic, Graph, State, Tensor, subgraph
from .alignment import aligned_attention
from .attention import Cache
from .decoder import decode
from .int8_attention import Int8Cache
from .layers import Layers

# For each tensor, the axes that count the cache's rows, and those that count the new tokens.
_ROW_AXES = {"keys": 1, "values": 2, "mask": 1}
_TOKEN_AXES = {"tokens": 0, "positions": 0, "mask": 0}
_RESULT_AXES = {"hidden": 0, "keys": 1, "values": 2, "attention": 1}


class Audio(NamedTuple):
    """Each layer's cache of the encoded audio, and the attention bias of its pooled rows."""

    caches: Sequence[Cache | Int8Cache]
    bias: Tensor | None

    def state(self) -> State:
        """The tensors by name, to be passed to a subgraph."""
        named = {} if self.bias is None else {"bias": self.bias}
        for i, cache in enumerate(self.caches):
            named |= {f"audio_{i}_{part}": tensor for part, tensor in cache._asdict().items()}
        return named

    @classmethod
    def within(cls, layers: Layers, state: State) -> Audio:
        """The reverse of `state`."""
        kind = Int8Cache if layers.int8_attention else Cache
        make: Callable[..., Cache | Int8Cache] = kind
        depth = range(layers.manifest.dims.n_text_layer)
        caches = [make(*(state[f"audio_{i}_{part}"] for part in kind._fields)) for i in depth]
        return cls(caches, state.get("bias"))


def text_caches(layers: Layers, state: State) -> list[Cache]:
    """Each layer's `keys` and `values` in `state`."""
    depth = range(layers.manifest.dims.n_text_layer)
    return [Cache(state[f"keys_{i}"], state[f"values_{i}"]) for i in depth]


def text_state(caches: Sequence[Cache]) -> State:
    """The reverse of `text_caches`."""
    return {f"{p}_{i}": t for i, cache in enumerate(caches) for p, t in cache._asdict().items()}


def row_axis(name: str) -> int | None:
    """The axis along which a tensor grows, if it is part of the text cache."""
    return _ROW_AXES.get(name.split("_")[0])


def with_elastic_rows(state: State) -> State:
    """Tensors like these, for a subgraph that takes a text cache of any length."""
    return _sized(state, _ROW_AXES, Elastic)


def _sized(state: State, axes: dict[str, int], size: Callable[[int], int]) -> State:
    def resized(name: str, tensor: Tensor) -> Tensor:
        axis = axes.get(name.split("_")[0])
        return replace(
            tensor, shape=tuple(size(n) if i == axis else n for i, n in enumerate(tensor.shape))
        )

    return {name: resized(name, tensor) for name, tensor in state.items()}


def read(
    g: Graph,
    layers: Layers,
    tokens: Tensor,
    positions: Tensor,
    mask: Tensor,
    past: Sequence[Cache],
    audio: Audio,
) -> State:
    """Return the tokens' `hidden` states, their `text_state` and their aligned `attention`.

    An audio-input model reads both its earlier text and each new token. XNNPACK packs a weight for
    each op that reads it, so both call one subgraph, where the interpreter can resize that.
    """
    given = {"tokens": tokens, "positions": positions, "mask": mask}
    given |= text_state(past) | audio.state()
    if layers.manifest.kind != "audio-file" or layers.for_2_14:
        return _read(layers, g, given)
    like = _sized(with_elastic_rows(given), _TOKEN_AXES, Elastic)
    found = g.call(
        layers.once("read", lambda: subgraph("read", like, partial(_read, layers))), given
    )
    for name, tensor in _sized(found, _RESULT_AXES, lambda _: tokens.shape[0]).items():
        found[name].shape = tensor.shape
    return found


def _read(layers: Layers, g: Graph, s: State) -> State:
    text = s["tokens"], s["positions"], s["mask"], text_caches(layers, s)
    found = decode(g, layers, *text, *Audio.within(layers, s))
    results = {"hidden": found.hidden} | text_state(found.new)
    if layers.manifest.kind == "audio-file":
        results["attention"] = aligned_attention(g, layers, found.cross_weights)
    return results
