"""The accepted spans of a window, as segments on the recording's clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..audio.samples import SAMPLE_RATE
from ..results import Segment
from ..text.tokenizer import Tokenizer
from .listener import Outcome
from .segments import Span
from .words import make_words

_SHORTEST = 0.02  # seconds: one step of Whisper's timestamps


def write_segments(
    outcome: Outcome, offset: int, tokenizer: Tokenizer, eot: int, language: str
) -> list[Segment]:
    """`offset` is the window's first sample, and `language` is that of the text."""
    heard = outcome.heard
    assert heard is not None
    best, lead_in, used = heard.hypotheses[0], outcome.lead_in / SAMPLE_RATE, outcome.used

    def time(seconds: float) -> float:  # rounded down, so never past the audio's end
        within = min(max(seconds - lead_in, 0), used / SAMPLE_RATE)
        return int((offset / SAMPLE_RATE + within) * 1000 + 1e-6) / 1000

    written = [
        span
        for span in outcome.spans
        if tokenizer.decode(best.tokens[span.first : span.last]).strip()
    ]
    segments = []
    for span in _lasting(written, lead_in, lead_in + used / SAMPLE_RATE):
        part = slice(span.first, span.last)
        tokens, logprobs = best.tokens[part], best.token_logprobs[part]
        scores = heard.scores and replace(heard.scores, token_logprobs=logprobs)
        text = tokenizer.decode(tokens).strip()
        segment = Segment(time(span.start), time(span.end), text, tokens, scores=scores)
        if heard.token_times:
            spoken = [i for i, token in enumerate(tokens) if token < eot]
            before = sum(token < eot for token in best.tokens[: span.first])
            times = heard.token_times[before : before + len(spoken) + 1]
            words = make_words(
                tokenizer,
                language,
                [tokens[i] for i in spoken],
                [logprobs[i] for i in spoken],
                [time(t) for t in times],
            )
            start, end = words[0].start, words[-1].end
            segment = replace(segment, words=words)
            segment = replace(segment, start=start, end=end) if start < end else segment
        segments.append(segment)
    return segments


def _lasting(spans: Sequence[Span], start: float, end: float) -> list[Span]:
    """A span of no length joins its neighbour, and one that has none takes the whole window."""
    joined: list[Span] = []
    for span in spans:
        if joined and min(_length(joined[-1], start), _length(span, start)) < _SHORTEST:
            joined[-1] = joined[-1]._replace(last=span.last, end=span.end)
        else:
            joined.append(span)
    if joined and _length(joined[0], start) < _SHORTEST:
        return [joined[0]._replace(start=start, end=end)]
    return joined


def _length(span: Span, earliest: float) -> float:
    return span.end - max(span.start, earliest) + 1e-9
