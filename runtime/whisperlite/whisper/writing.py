"""The accepted spans of a window, as segments."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

from ..audio.features import ROW_SAMPLES
from ..audio.samples import SAMPLE_RATE
from ..options import Options
from ..results import Segment, Word
from ..speech.speech_map import Stretch
from ..text.tokenizer import Tokenizer
from .spans import Span
from .word_times import spoken_tokens


def seconds(sample: int) -> float:
    """Return the time in whole milliseconds, rounded down so that it is never past the end."""
    return sample * 1000 // SAMPLE_RATE / 1000


def write_segments(
    spans: Sequence[Span], window: Stretch, tokenizer: Tokenizer, options: Options
) -> list[Segment]:
    """Return a segment for each span, less any text in its prefix, which is already written."""
    spans = [new for span in spans if (new := _after_prefix(span))]
    spans = _in_order(_lasting(spans, window), window)
    return [_segment(span, tokenizer, options.word_timestamps) for span in spans]


def _after_prefix(span: Span) -> Span | None:
    settled = len(span.attempt.prefix)
    if span.first >= settled:
        return span
    words = [w._replace(first=max(w.first, settled)) for w in span.words if w.last > settled]
    if not words:
        return None
    time = Stretch(words[0].time.start, max(span.time.end, words[-1].time.end))
    return replace(span, first=settled, time=time, words=words)


def _segment(span: Span, tokenizer: Tokenizer, with_words: bool) -> Segment:
    attempt, tokens = span.attempt, span.attempt.tokens
    logprobs = (*[0.0] * len(attempt.prefix), *attempt.hypotheses[0].token_logprobs)
    words = []
    for first, last, time in span.words if with_words else ():
        spoken = spoken_tokens(tokenizer, tokens, range(first, last))
        probability = statistics.fmean(math.exp(logprobs[index]) for index in spoken)
        text = tokenizer.decode(tokens[first:last])
        words.append(Word(seconds(time.start), seconds(time.end), text, probability))
    time, own = span.spoken if words else span.time, logprobs[span.first : span.last]
    scores = attempt.scores and replace(attempt.scores, token_logprobs=own)
    text = tokenizer.decode(span.tokens).strip()
    return Segment(
        seconds(time.start), seconds(time.end), text, span.tokens, tuple(words), scores,
        attempt.language,
    )  # fmt: skip


def _lasting(spans: Sequence[Span], window: Stretch) -> list[Span]:
    """A span of no length takes the time of its words, or else joins its neighbour."""
    joined: list[Span] = []
    for span in spans:
        if span.time.length < ROW_SAMPLES:
            span = replace(span, time=span.spoken)
        last = joined[-1] if joined and joined[-1].attempt is span.attempt else None
        if last and min(last.time.length, span.time.length) < ROW_SAMPLES:
            time = Stretch(joined.pop().time.start, span.time.end)
            span = replace(span, first=last.first, time=time, words=[*last.words, *span.words])
        joined.append(span)
    if len(joined) == 1 and joined[0].time.length < ROW_SAMPLES:
        return [replace(joined[0], time=window)]
    return joined


def _in_order(spans: Sequence[Span], window: Stretch) -> list[Span]:
    """Where two spans overlap, they meet between their words."""
    result: list[Span] = []
    for span in spans:
        time = span.time.within(window)
        if result and (last := result[-1]).time.end > time.start:
            seam = max(last.spoken.end, min(last.time.end, span.spoken.start))
            result[-1] = replace(last, time=Stretch(min(last.time.start, last.spoken.start), seam))
            time = Stretch(seam, max(time.end, span.spoken.end, seam)).within(window)
        result.append(replace(span, time=time))
    return result
