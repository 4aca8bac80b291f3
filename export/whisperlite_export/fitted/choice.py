"""Whisper's rules for the next token, as ops. `decoding/filters.py` is the same in Python."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from whisperlite.bundle import SpecialTokens
from whisperlite.bundle.manifest import MASKED

from ..checkpoint import Floats
from ..graph.ir import Graph, Tensor, constant
from ..whisper.generate import prompt_length
from ..whisper.layers import Layers


class _Stage(IntEnum):
    TEXT = 0
    FIRST_TEXT = 1
    LANGUAGE = 2
    FIRST_TIME = 3
    CLOSED = 4
    TEXT_OR_TIME = 5


class Choice(NamedTuple):
    token: Tensor
    logprob: Tensor
    no_speech: Tensor


def choose(
    g: Graph,
    layers: Layers,
    hidden: Tensor,
    tokens: Tensor,
    position: Tensor,
    timed: Tensor,
    last_time: Tensor,
) -> Choice:
    """The token after `position`. `last_time` is the latest timestamp token so far, or 0."""
    ids, n_vocab = layers.manifest.tokens, layers.manifest.dims.n_vocab
    stage = _stage(g, ids, tokens, position, timed)
    raw = _logits(g, layers, hidden)
    logits = g.add(raw, g.gather(layers.once("filters", lambda: _filters(ids, n_vocab)), stage))

    # A segment may open where the last one closed, but must close after it opened.
    earliest = g.select(g.equal(stage, _Stage.CLOSED), last_time, g.add(last_time, 1))
    passed = g.less(np.arange(ids.timestamp_begin, n_vocab)[None], earliest)
    text = g.slice(logits, 1, 0, ids.timestamp_begin)
    times = g.slice(logits, 1, ids.timestamp_begin, n_vocab - ids.timestamp_begin)
    times = g.add(times, g.select(passed, MASKED, 0.0))

    (best_text, all_text), (best_time, all_times) = (
        _peak_and_total(g, text),
        _peak_and_total(g, times),
    )
    _, everything = _peak_and_total(g, g.reshape(g.concat([all_text, all_times], 0), 1, 2))
    is_time = g.less(best_text, all_times)  # timestamps compete with text together
    return Choice(
        token=g.select(is_time, g.add(g.argmax(times), ids.timestamp_begin), g.argmax(text)),
        logprob=g.select(is_time, g.sub(best_time, all_times), g.sub(best_text, everything)),
        no_speech=g.unary(
            "EXP",
            g.sub(g.reshape(g.slice(raw, 1, ids.no_speech, 1), 1), _peak_and_total(g, raw)[1]),
        ),
    )


def _logits(g: Graph, layers: Layers, hidden: Tensor) -> Tensor:
    """[1, n_vocab], with a screened head's rescored tokens written in."""
    head = layers.head(g, hidden)
    logits = head["logits"]
    if "best_tokens" not in head:
        return logits
    changes = g.sub(head["best_logits"], g.pick(logits, head["best_tokens"]))
    spread = g.scatter(g.reshape(head["best_tokens"], -1), g.reshape(changes, -1), logits.shape[1])
    return g.add(logits, spread)


def _peak_and_total(g: Graph, logits: Tensor) -> tuple[Tensor, Tensor]:
    """The largest of [1, n], and its log-sum-exp."""
    peak = g.max(logits, 1)
    total = g.add(peak, g.unary("LOG", g.sum(g.unary("EXP", g.sub(logits, peak)), 1)))
    return g.reshape(peak, 1), g.reshape(total, 1)


def _stage(g: Graph, ids: SpecialTokens, tokens: Tensor, position: Tensor, timed: Tensor) -> Tensor:
    last = g.gather(tokens, position)
    before = g.gather(tokens, g.binary("MAXIMUM", g.sub(position, 1), 0))
    after_time = g.select(g.less(before, ids.eot), _Stage.CLOSED, _Stage.TEXT)
    with_times = g.select(g.less(last, ids.timestamp_begin), _Stage.TEXT_OR_TIME, after_time)
    length = prompt_length(ids)
    with_times = g.select(g.equal(position, length - 2), _Stage.FIRST_TIME, with_times)
    without = g.select(g.equal(position, length - 1), _Stage.FIRST_TEXT, _Stage.TEXT)
    stage = g.select(g.equal(timed, 0), without, with_times)
    return g.select(g.equal(position, 0), _Stage.LANGUAGE, stage) if ids.languages else stage


def _filters(ids: SpecialTokens, n_vocab: int) -> Tensor:
    """For each stage, what is added to the logits."""
    rows: Floats = np.full((len(_Stage), n_vocab), MASKED, np.float32)
    text, times = slice(ids.eot + 1), slice(ids.timestamp_begin, None)
    rows[[_Stage.TEXT, _Stage.FIRST_TEXT, _Stage.TEXT_OR_TIME], text] = 0
    rows[[_Stage.CLOSED, _Stage.TEXT_OR_TIME], times] = 0
    rows[_Stage.CLOSED, ids.eot] = 0
    rows[_Stage.FIRST_TIME, times][: ids.max_initial_timestamp_index + 1] = 0
    rows[_Stage.FIRST_TEXT, ids.begin_suppress] = MASKED
    rows[:, ids.suppress] = MASKED
    rows[_Stage.LANGUAGE, list(ids.languages.values())] = 0
    return constant(rows)
