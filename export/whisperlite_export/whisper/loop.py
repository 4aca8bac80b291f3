"""The cached greedy decoding loop, which every one-file model uses."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from whisperlite.bundle import Manifest
from whisperlite.bundle.manifest import MASKED

from ..graph.ir import Graph, Operand, State, Tensor, as_tensor, loop_graphs
from ..graph.values import Value, tensors, values
from .alignment import attended_row
from .attention import Cache
from .choice import FREE, choose, choose_text, next_logits, prompt_length
from .layers import Layers
from .reading import Audio, read, row_axis, text_caches, text_state, with_elastic_rows

_GROWTH = 48  # rows: the loop copies its text cache on every step, so that starts small

_ZERO = np.array([0])


class Context(NamedTuple):
    """The text cache of tokens before start-of-transcript. Its first `length` rows are in use."""

    caches: Sequence[Cache]
    length: Value


def make_template(
    g: Graph, manifest: Manifest, language: Operand, task: Operand, untimed: Operand
) -> Tensor:
    """A prompt followed by free places. `untimed` is the no-timestamps token, or FREE."""
    ids = manifest.tokens
    rest = np.full(manifest.dims.n_text_ctx - prompt_length(ids), FREE)
    named = [language, task] if ids.languages else []
    return g.concat([np.array([ids.sot]), *named, untimed, rest], 0)


def padded(g: Graph, tokens: Tensor, eot: int) -> Tensor:
    """[1, n_text_ctx], with end-of-text in the places that were not filled."""
    return g.reshape(g.select(g.equal(tokens, FREE), eot, tokens), 1, tokens.shape[0])


def generate(
    g: Graph,
    layers: Layers,
    audio: Audio,
    template: Tensor,
    limit: Operand,
    capacity: int | None,
    context: Context | None = None,
) -> State:
    """Fill `template` up to position `limit`. With no `capacity`, the text cache grows.

    The result has `tokens`, which are FREE after `position`. In an audio-input model it also has
    the sum of `logprob`, `no_speech` and `languages` from the first step, and `description` from
    the step that chooses the first word (see `Choice`). Its `places` are the audio rows at which
    the tokens were heard.
    """
    state: dict[str, Operand] = {"position": _ZERO, "tokens": template, "limit": limit}
    state |= audio.state() | _text_cache(g, layers, capacity or _GROWTH, context)
    if _is_scored(layers):
        ids = layers.manifest.tokens
        state |= {name: np.zeros(1) for name in ("logprob", "no_speech", "description")}
        state |= {
            "languages": np.zeros(len(ids.languages) or 1),
            "last_time": _ZERO,
            "places": np.zeros(layers.manifest.dims.n_text_ctx, np.int32),
            "timed": Value(g, template)[prompt_length(ids) - 1].equals(FREE).tensor,
            "context_length": _ZERO if context is None else context.length.tensor,
            "context_rows": np.array([0 if context is None else context.caches[0].keys.shape[1]]),
        }
    unfinished, step = partial(_unfinished, layers), partial(_step, layers)
    if capacity:
        graphs = layers.once(
            f"loop_{capacity}", lambda: loop_graphs("step", unfinished, step, state)
        )
        return g.loop(graphs, state)

    def has_room(g: Graph, s: State) -> Tensor:
        return g.all(unfinished(g, s), g.less(s["position"], s["capacity"]))

    def fill_and_grow(g: Graph, s: State) -> State:
        return _grown(g, g.repeat("step", has_room, step, s))

    state["capacity"] = np.array([_GROWTH])
    like = with_elastic_rows({name: as_tensor(value) for name, value in state.items()})
    graphs = layers.once("loop", lambda: loop_graphs("grow", unfinished, fill_and_grow, like))
    return g.loop(graphs, state)


def _is_scored(layers: Layers) -> bool:
    return layers.manifest.kind == "audio-file"


def _text_cache(g: Graph, layers: Layers, rows: int, context: Context | None) -> State:
    """The rows of `context`, then `rows` empty ones."""
    dims = layers.manifest.dims
    if context is None:
        heads, size = dims.n_text_head, dims.head_size
        empty = Cache(g.fill((heads, rows, size), 0.0), g.fill((heads, size, rows), 0.0))
        return text_state([empty] * dims.n_text_layer) | {"mask": g.fill((1, rows), MASKED)}
    caches = [
        Cache(g.extend(keys, 1, rows, 0.0), g.extend(values, 2, rows, 0.0))
        for keys, values in context.caches
    ]
    used = context.length > np.arange(caches[0].keys.shape[1])[None]
    return text_state(caches) | {"mask": used.where(0.0, MASKED).tensor}


def _grown(g: Graph, s: State) -> State:
    grown = dict(s, capacity=g.add(s["capacity"], _GROWTH))
    for name, tensor in s.items():
        if axis := row_axis(name):
            grown[name] = g.extend(tensor, axis, _GROWTH, MASKED if name == "mask" else 0.0)
    return grown


def _unfinished(layers: Layers, g: Graph, state: State) -> Tensor:
    s = values(g, state)
    ended = s["tokens"][s["position"]].equals(layers.manifest.tokens.eot)
    return ((s["position"] < s["limit"]) & ~ended).tensor


def _step(layers: Layers, g: Graph, state: State) -> State:
    """Read the token at `position`, and write the next one if its place is free."""
    s, depth = values(g, state), range(layers.manifest.dims.n_text_layer)
    position, tokens, scored = s["position"], s["tokens"], _is_scored(layers)
    place = position + s["context_length"] if scored else position
    row = (position + s["context_rows"] if scored else position).tensor

    past, audio = text_caches(layers, state), Audio.within(layers, state)
    mask = g.concat([state["mask"], np.zeros((1, 1))], 1)
    found = read(g, layers, tokens[position].tensor, place.tensor, mask, past, audio)
    new, logits = text_caches(layers, found), next_logits(g, layers, found["hidden"])

    following = position + 1
    given = tokens[following]
    is_free = given.equals(FREE)
    if scored:
        chosen, scores = _scored_choice(layers, s, logits, is_free)
        looked_at = attended_row(g, found["attention"], audio.bias)
        scores["places"] = s["places"].replaced(following, Value(g, looked_at))
    else:
        chosen, scores = choose_text(layers, logits, position), {}
    updated = tensors(scores) | {
        "position": following.tensor,
        "tokens": tokens.replaced(following, is_free.where(chosen, given)).tensor,
        "mask": g.update(state["mask"], as_tensor(np.zeros((1, 1))), g.concat([_ZERO, row], 0)),
    }
    at = Cache(g.concat([_ZERO, row, _ZERO], 0), g.concat([_ZERO, _ZERO, row], 0))
    for i in depth:
        updated[f"keys_{i}"] = g.update(past[i].keys, new[i].keys, at.keys)
        updated[f"values_{i}"] = g.update(past[i].values, new[i].values, at.values)
    return updated


def _scored_choice(
    layers: Layers, s: dict[str, Value], logits: Value, is_free: Value
) -> tuple[Value, dict[str, Value]]:
    """The best token, and the entries of the state that it changes."""
    ids, position = layers.manifest.tokens, s["position"]
    choice = choose(layers, logits, s["tokens"], position, s["timed"], s["last_time"])
    at_start, at_first_word = position.equals(0), position.equals(prompt_length(ids) - 1)
    counts = is_free & ~at_start if ids.languages else is_free
    is_time = is_free & (choice.token >= ids.timestamp_begin)
    return choice.token, {
        "logprob": s["logprob"] + counts.where(choice.logprob, 0.0),
        "no_speech": at_start.where(choice.no_speech, s["no_speech"]),
        "languages": at_start.where(choice.languages, s["languages"]),
        "description": at_first_word.where(choice.description, s["description"]),
        "last_time": is_time.where(choice.token, s["last_time"]),
    }
