"""Whisper's rules for the next token, as ops. `decoding/filters.py` is the same in Python."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from whisperlite.bundle import SpecialTokens
from whisperlite.bundle.manifest import MASKED

from ..checkpoint.checkpoint import Floats
from ..graph.ir import Graph, Tensor, constant
from ..graph.values import Value, joined
from .layers import Layers

FREE = -1  # a place in the sequence that the model fills

# Whisper learned from subtitles, which describe a sound as "(barks)" or "[Music]". Decoding
# suppresses these marks, and then it invents words. The sign for a song may well precede words.
_DESCRIPTION_MARKS = {b"(", b"[", b"*", b"((", b"[["}


class _Stage(IntEnum):
    """Each has a row of filters. A file without timestamps needs only the first three."""

    TEXT = 0
    FIRST_TEXT = 1
    LANGUAGE = 2
    FIRST_TIME = 3
    OPENED = 4
    TEXT_OR_TIME = 5
    CLOSED = 6


class Choice(NamedTuple):
    """A token with the scores of its step.

    `description` is the log-odds of describing a sound, against the likeliest text token.
    `languages` has each language's logit.
    """

    token: Value
    logprob: Value
    no_speech: Value
    description: Value
    languages: Value


def prompt_length(ids: SpecialTokens) -> int:
    """The tokens from start-of-transcript to the text. With timestamps, the last is the first."""
    return 4 if ids.languages else 2


def next_logits(g: Graph, layers: Layers, hidden: Tensor) -> Value:
    """[1, n_vocab], with a screened head's rescored tokens written in."""
    head = layers.head(g, hidden)
    logits = head["logits"]
    if "best_tokens" not in head:
        return Value(g, logits)
    changes = g.sub(head["best_logits"], g.pick(logits, head["best_tokens"]))
    spread = g.scatter(g.reshape(head["best_tokens"], -1), g.reshape(changes, -1), logits.shape[1])
    return Value(g, g.add(logits, spread))


def choose_text(layers: Layers, raw: Value, position: Value) -> Value:
    """The token after `position`, for a file that has neither timestamps nor scores."""
    ids = layers.manifest.tokens
    stage = _with_language(ids, position, _untimed_stage(ids, position))
    return Value(raw.g, raw.g.argmax(_filtered(layers, raw, stage, _Stage.FIRST_TIME).tensor))


def choose(
    layers: Layers, raw: Value, tokens: Value, position: Value, timed: Value, last_time: Value
) -> Choice:
    """The token after `position`. `last_time` is the latest timestamp token so far, or 0."""
    g, ids, n_vocab = raw.g, layers.manifest.tokens, layers.manifest.dims.n_vocab
    stage = timed.where(_timed_stage(ids, tokens, position), _untimed_stage(ids, position))
    stage = _with_language(ids, position, stage)
    logits = _filtered(layers, raw, stage, len(_Stage)).tensor
    text = Value(g, g.slice(logits, 1, 0, ids.timestamp_begin))
    times = Value(g, g.slice(logits, 1, ids.timestamp_begin, n_vocab - ids.timestamp_begin))

    # A segment may open where the last one closed, but must close after it opened.
    earliest = timed.where(stage.equals(_Stage.CLOSED).where(last_time, last_time + 1), 0)
    times += (earliest > np.arange(ids.timestamp_begin, n_vocab)[None]).where(MASKED, 0.0)

    best_text, all_text = _peak_and_total(text)
    best_time, all_times = _peak_and_total(times)
    _, everything = _peak_and_total(joined(all_text, all_times).reshape(1, 2))
    # Neighbouring timestamps share their probability, so they compete with text together.
    is_time = best_text < timed.where(all_times, best_time)
    text_token, time_token = (Value(g, g.argmax(x.tensor)) for x in (text, times))

    flat = raw.reshape(n_vocab)
    _, marks = _peak_and_total(flat[np.array([_description_marks(layers)])])
    return Choice(
        token=is_time.where(time_token + ids.timestamp_begin, text_token),
        logprob=is_time.where(best_time, best_text)
        - (is_time & timed).where(all_times, everything),
        no_speech=(flat[ids.no_speech] - _peak_and_total(raw)[1]).apply("EXP"),
        description=marks - best_text,
        languages=flat[np.array(list(ids.languages.values()) or [0])],
    )


def _description_marks(layers: Layers) -> list[int]:
    """Those that the checkpoint suppresses. With none, a token that is never likely stands in."""
    ids, pieces = layers.manifest.tokens, layers.checkpoint.vocabulary.pieces
    marks = [t for t in ids.suppress if t < len(pieces) and pieces[t].strip() in _DESCRIPTION_MARKS]
    return marks or [ids.sot]


def _peak_and_total(logits: Value) -> tuple[Value, Value]:
    """The largest of [1, n], and its log-sum-exp."""
    g = logits.g
    peak = Value(g, g.max(logits.tensor, 1))
    total = peak + Value(g, g.sum((logits - peak).apply("EXP").tensor, 1)).apply("LOG")
    return peak.reshape(1), total.reshape(1)


def _untimed_stage(ids: SpecialTokens, position: Value) -> Value:
    return position.equals(prompt_length(ids) - 1).where(_Stage.FIRST_TEXT, _Stage.TEXT)


def _timed_stage(ids: SpecialTokens, tokens: Value, position: Value) -> Value:
    first = prompt_length(ids) - 1
    last, before = tokens[position], tokens[(position - 1).at_least(0)]
    closed = (before < ids.timestamp_begin) & (position > first)
    after_time = closed.where(_Stage.CLOSED, _Stage.OPENED)
    stage = (last < ids.timestamp_begin).where(_Stage.TEXT_OR_TIME, after_time)
    return position.equals(first - 1).where(_Stage.FIRST_TIME, stage)


def _with_language(ids: SpecialTokens, position: Value, stage: Value) -> Value:
    return position.equals(0).where(_Stage.LANGUAGE, stage) if ids.languages else stage


def _filtered(layers: Layers, raw: Value, stage: Value, stages: int) -> Value:
    ids, n_vocab = layers.manifest.tokens, layers.manifest.dims.n_vocab
    filters = layers.once("filters", lambda: constant(_filters(ids, n_vocab)[:stages]))
    return raw + Value(raw.g, filters)[stage]


def _filters(ids: SpecialTokens, n_vocab: int) -> Floats:
    """For each stage, what is added to the logits."""
    rows: Floats = np.zeros((len(_Stage), n_vocab), np.float32)
    rows[:, [*ids.suppress, *ids.control]] = MASKED
    rows[_Stage.FIRST_TEXT, ids.begin_suppress] = MASKED
    rows[_Stage.FIRST_TIME :, ids.no_timestamps] = MASKED
    rows[_Stage.FIRST_TIME, : ids.timestamp_begin] = MASKED
    rows[_Stage.FIRST_TIME, ids.timestamp_begin + ids.max_initial_timestamp_index + 1 :] = MASKED
    rows[_Stage.OPENED, ids.timestamp_begin :] = MASKED
    rows[_Stage.CLOSED, : ids.eot] = MASKED
    rows[_Stage.LANGUAGE] = MASKED
    rows[_Stage.LANGUAGE, list(ids.languages.values())] = 0
    return rows
