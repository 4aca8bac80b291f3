"""The accepted spans of a window, as segments."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..audio.features import ROW_SAMPLES
from ..audio.samples import SAMPLE_RATE
from ..options import Options
from ..results import Segment, Word
from ..speech.speech_map import Stretch
from ..text.tokenizer import Tokenizer
from .request import Recognition
from .spans import Span
from .word_times import spoken_tokens


@dataclass(frozen=True)
class Piece:
    """A span of `prefix` and the best hypothesis after it."""

    heard: Recognition
    span: Span
    prefix: Sequence[int] = ()

    @property
    def all_tokens(self) -> tuple[int, ...]:
        return (*self.prefix, *self.heard.hypotheses[0].tokens)

    @property
    def tokens(self) -> tuple[int, ...]:
        return self.all_tokens[self.span.first : self.span.last]


def seconds(sample: int) -> float:
    """Return the time in whole milliseconds, rounded down so that it is never past the end."""
    return sample * 1000 // SAMPLE_RATE / 1000


def write_segments(
    pieces: Sequence[Piece], window: Stretch, tokenizer: Tokenizer, options: Options
) -> list[Segment]:
    """Return a segment for each piece, less any text in its prefix, which is already written."""
    pieces = [new for piece in pieces if (new := _after_prefix(piece))]
    pieces = _in_order(_lasting(pieces, window), window)
    return [_segment(piece, tokenizer, options.word_timestamps) for piece in pieces]


def _after_prefix(piece: Piece) -> Piece | None:
    span, settled = piece.span, len(piece.prefix)
    if span.first >= settled:
        return piece
    words = [w._replace(first=max(w.first, settled)) for w in span.words if w.last > settled]
    if not words:
        return None
    time = Stretch(words[0].time.start, max(span.time.end, words[-1].time.end))
    return replace(piece, span=Span(settled, span.last, time, words))


def _segment(piece: Piece, tokenizer: Tokenizer, with_words: bool) -> Segment:
    span, heard, tokens = piece.span, piece.heard, piece.all_tokens
    logprobs = (*[0.0] * len(piece.prefix), *heard.hypotheses[0].token_logprobs)
    words = []
    for first, last, time in span.words if with_words else ():
        spoken = spoken_tokens(tokenizer, tokens, range(first, last))
        probability = statistics.fmean(math.exp(logprobs[index]) for index in spoken)
        text = tokenizer.decode(tokens[first:last])
        words.append(Word(seconds(time.start), seconds(time.end), text, probability))
    time = span.spoken if words else span.time
    scores = heard.scores and replace(heard.scores, token_logprobs=logprobs[span.first : span.last])
    text = tokenizer.decode(piece.tokens).strip()
    return Segment(
        seconds(time.start), seconds(time.end), text, piece.tokens, tuple(words), scores,
        heard.language,
    )  # fmt: skip


def _lasting(pieces: Sequence[Piece], window: Stretch) -> list[Piece]:
    """A span of no length takes the time of its words, or else joins its neighbour."""
    joined: list[Piece] = []
    for piece in pieces:
        span = piece.span
        if span.time.length < ROW_SAMPLES:
            span = replace(span, time=span.spoken)
        last = joined[-1].span if joined and joined[-1].heard is piece.heard else None
        if last and min(last.time.length, span.time.length) < ROW_SAMPLES:
            joined.pop()
            time = Stretch(last.time.start, span.time.end)
            span = Span(last.first, span.last, time, [*last.words, *span.words])
        joined.append(replace(piece, span=span))
    if len(joined) == 1 and joined[0].span.time.length < ROW_SAMPLES:
        return [replace(joined[0], span=replace(joined[0].span, time=window))]
    return joined


def _in_order(pieces: Sequence[Piece], window: Stretch) -> list[Piece]:
    """Where two pieces overlap, they meet between their words."""
    result: list[Piece] = []
    for piece in pieces:
        time = piece.span.time.within(window)
        if result and (last := result[-1].span).time.end > time.start:
            seam = max(last.spoken.end, min(last.time.end, piece.span.spoken.start))
            before = Stretch(min(last.time.start, last.spoken.start), seam)
            result[-1] = replace(result[-1], span=replace(last, time=before))
            time = Stretch(seam, max(time.end, piece.span.spoken.end, seam)).within(window)
        result.append(replace(piece, span=replace(piece.span, time=time)))
    return result
