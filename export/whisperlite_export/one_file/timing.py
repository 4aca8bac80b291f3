"""Fitting segments to their words, by where the decoder heard each token.

Whisper opens its first segment at 0:00 however long the music before the speech is, and may give
a whole window one pair of timestamps. All places and lengths are in audio rows.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whisperlite.bundle import SpecialTokens, rules
from whisperlite.bundle.manifest import AUDIO_ROWS
from whisperlite.text.languages import UNSPACED

from ..graph.ir import Graph, State, constant
from ..graph.values import Value, tensors, values
from ..whisper.choice import prompt_length
from ..whisper.layers import Layers
from .pieces import BREATH, ROWS, Map, to_rows
from .review import Review

_LONGEST, _SHORTEST = to_rows(12.0), to_rows(2.0)  # a longer segment is split, into no shorter ones
_TIMESTAMP_ERROR = to_rows(rules.TIMESTAMP_ERROR)
_REACH = to_rows(rules.LONGEST_TAIL)  # how far a word may extend from where its token was heard
_LEAD = to_rows(0.2)  # a token is usually heard this far into its word
_WITNESSES = 3  # tokens at a segment's edge, as one alone may attend anywhere

_WORD = re.compile(f"[ {UNSPACED}]")
_CLAUSE, _SENTENCE = re.compile("[,;:，、；：،]$"), re.compile("[.?!。？！؟।]$")


class Timing:
    def __init__(self, layers: Layers) -> None:
        self._ids = layers.manifest.tokens
        pieces, size = layers.checkpoint.vocabulary.pieces, layers.manifest.dims.n_vocab
        self._opens, self._closes = (constant(x) for x in word_edges(pieces, size))

    def __call__(self, found: Review, window: Map, may_split: Value) -> Review:
        """`found` with its segments trimmed, and the long ones split."""
        g = may_split.g
        start = {"tokens": found.tokens, "heard": found.heard, "length": found.length}
        start |= {"voice": window.voice, "quietness": window.quietness, "may_split": may_split}
        done = g.repeat(
            "time",
            lambda g, s: s["changed"],
            self._step,
            {**tensors(start), "changed": np.array([True])},
        )
        return found._replace(**values(g, {name: done[name] for name in ("tokens", "length")}))

    def _step(self, g: Graph, state: State) -> State:
        s, ids = values(g, state), self._ids
        tokens, heard = trimmed(ids, s["tokens"], s["heard"], s["voice"]), s["heard"]
        places = np.arange(len(tokens))
        opens, closes = (Value(g, x)[tokens].cast(np.int32) for x in (self._opens, self._closes))
        strength = closes.delayed()
        is_break = (opens > 0) & (s["length"] > places)
        place, row = best_break(ids, tokens, heard, is_break.where(strength, -1), s["quietness"])
        has_room = s["length"] + 2 <= len(tokens) - prompt_length(ids)
        splits = s["may_split"] & has_room & (place > 0)

        sources = (splits & (place + 2 <= places)).where(places - 2, places)
        is_new = splits & (place <= places) & (place + 2 > places)
        return tensors(
            {
                "tokens": is_new.where(row + ids.timestamp_begin, tokens[sources]),
                "heard": heard[sources],
                "length": splits.where(s["length"] + 2, s["length"]),
                "changed": splits,
            }
        )


def word_edges(pieces: Sequence[bytes], size: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """For each token: 1 if a word starts with it; and 1 if it ends a clause, or 2 a sentence."""
    opens, closes = np.zeros((2, size), np.uint8)
    for token, piece in enumerate(pieces):
        text = piece.decode(errors="replace")
        opens[token] = bool(_WORD.match(text))
        closes[token] = 2 if _SENTENCE.search(text) else bool(_CLAUSE.search(text))
    return opens, closes


def trimmed(ids: SpecialTokens, tokens: Value, heard: Value, voice: Value) -> Value:
    """`tokens` with each timestamp that is far outside its segment's words moved to their voice.

    Only a token that was heard near a voice counts, as attention also rests on a piece's start.
    """
    places, is_time = np.arange(len(tokens)), tokens >= ids.timestamp_begin
    is_text = tokens < ids.eot
    counts = (heard >= 0) & (voice.sliding_sum(-_LEAD, _LEAD + 1)[heard.at_least(0)] > 0)

    def outermost(step: int) -> Value:
        """For a timestamp, the nearest row of the tokens on this side; or one past the window."""
        inside, row = is_time, Value.of(tokens.g, 2 * AUDIO_ROWS)
        for distance in range(1, _WITNESSES + 1):
            others = np.clip(places + step * distance, 0, places[-1])
            inside &= is_text[others]
            row = (inside & counts[others]).where(row.at_most(heard[others] * step), row)
        return row * step

    first, last = outermost(1), outermost(-1)
    voiced = Value.of(voice.g, ROWS).selected(voice, AUDIO_ROWS).padded(1, 1)
    voiced_before = voice.cast(np.int32).padded(1, 0).cumsum()
    next_voice = voiced[voiced_before[(first - _REACH).at_least(0).at_most(AUDIO_ROWS)] + 1]
    last_voice = voiced[voiced_before[(last + _REACH).at_least(0).at_most(AUDIO_ROWS)]]
    start, end = next_voice.at_most(first) - _LEAD, last_voice.at_least(last) + _LEAD

    own, following = _times_around(ids, tokens)
    moves_start = (first < following) & (start > own + _TIMESTAMP_ERROR)
    tokens = moves_start.where(start + ids.timestamp_begin, tokens)
    own, _ = _times_around(ids, tokens)
    moves_end = (last > own.delayed()) & (end < own - _TIMESTAMP_ERROR)
    return moves_end.where(end + ids.timestamp_begin, tokens)


def best_break(
    ids: SpecialTokens, tokens: Value, heard: Value, strength: Value, quietness: Value
) -> tuple[Value, Value]:
    """The token before which to split a long segment, or 0; and the row between the two parts.

    `strength` is that of the punctuation before each token, or -1 inside a word.
    """
    opened, closed = _times_around(ids, tokens)
    is_text, rows = tokens < ids.eot, (heard - _LEAD).at_least(0)
    possible = is_text & is_text.delayed() & (strength >= 0) & (closed - opened > _LONGEST)
    possible &= (opened + _SHORTEST <= rows) & (rows + _SHORTEST <= closed)
    in_order = heard >= heard.delayed(2)
    # In a pause `quietness` is near 0, and in a word it falls by up to 2 for each row of a BREATH.
    score = strength.cast(np.float32) + quietness[rows] * (1 / (2 * BREATH))
    place = (possible & in_order).where(score, -np.inf).argmax()
    return place, rows[place]


def _times_around(ids: SpecialTokens, tokens: Value) -> tuple[Value, Value]:
    """For each token, the rows of the last timestamp up to it and of the first one after it."""
    is_time = tokens >= ids.timestamp_begin
    times = (tokens - ids.timestamp_begin).selected(is_time, 0).padded(1, 1)
    count = is_time.cast(np.int32).cumsum()
    return times[count], times[count + 1]
