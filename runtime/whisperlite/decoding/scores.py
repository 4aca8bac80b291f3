"""Probabilities of tokens, and the signs of a decoding gone wrong."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.state import Floats
from ..options import Options
from ..results import Hypothesis

_LOOP_TOKENS = 10


def logsumexp(logits: Floats) -> float:
    peak = float(logits.max())
    if peak == -math.inf:
        return peak
    return peak + math.log(np.exp(logits - peak).sum())


def top_indices(values: Floats, count: int) -> NDArray[np.intp]:
    """Where the `count` largest finite values are, largest first."""
    # Each block's maximum is a candidate, so the `count` best of them bound what can qualify.
    starts = np.arange(0, len(values), max(1, len(values) // (8 * count)))
    peaks = np.sort(np.maximum.reduceat(values, starts))
    bound = peaks[-count] if len(peaks) >= count else -np.inf
    found = np.flatnonzero(values >= max(bound, np.finfo(np.float32).min))
    if len(found) > count:
        found = np.sort(found[np.argpartition(-values[found], count - 1)[:count]])
    return found[np.argsort(-values[found], kind="stable")]


class Step(NamedTuple):
    token: int
    logprob: float
    top_tokens: tuple[tuple[int, float], ...] = ()
    raw: Floats | None = None
    processed: Floats | None = None


def make_step(token: int, raw: Floats, processed: Floats, norm: float, options: Options) -> Step:
    """`processed - norm` are the log-probabilities. Keeps only the detail that was asked for."""
    best = top_indices(processed, options.top_k) if options.top_k else ()
    top = tuple((int(other), float(processed[other]) - norm) for other in best)
    logits = (raw, processed) if options.full_scores else ()
    return Step(token, float(processed[token]) - norm, top, *logits)


def make_hypothesis(steps: Sequence[Step], text: str, options: Options) -> Hypothesis:
    tokens, logprobs, top, raw, processed = zip(*steps, strict=True)
    return Hypothesis(
        text=text,
        tokens=tokens,
        token_logprobs=logprobs,
        score=sum(logprobs) / len(steps) ** options.length_penalty,
        top_tokens=top if options.top_k else (),
        raw_logits=np.stack(raw) if options.full_scores else None,
        processed_logits=np.stack(processed) if options.full_scores else None,
    )


def compression_ratio(text: str) -> float:
    data = text.encode()
    return len(data) / len(zlib.compress(data))


def is_looping(tokens: Sequence[int], eot: int) -> bool:
    """Whether the text's end repeats what came just before it, for a period and ten tokens."""
    text = [token for token in tokens if token < eot]
    for period in range(1, len(text) // 2 + 1):
        if text[-1 - period] == text[-1]:
            span = max(period, _LOOP_TOKENS)
            if text[-span:] == text[-span - period : -period]:
                return True
    return False


def without_loop(tokens: Sequence[int], eot: int) -> list[int]:
    """Text tokens, up to where a loop at their end has gone round once."""
    text = list(tokens)
    if not is_looping(text, eot):
        return text

    def repeated(period: int) -> int:
        earlier = zip(reversed(text), reversed(text[:-period]), strict=False)
        return next((n for n, (a, b) in enumerate(earlier) if a != b), len(text) - period)

    period = max(range(1, len(text) // 2 + 1), key=repeated)
    said_twice = repeated(period) <= period  # a third round has not begun
    return text if said_twice else text[: -repeated(period)]


def length_without_loop(tokens: Sequence[int], eot: int) -> int:
    """Return how many of `tokens`, timestamps included, come before a loop's second round."""
    text = [index for index, token in enumerate(tokens) if token < eot]
    kept = len(without_loop([tokens[index] for index in text], eot))
    return text[kept] if kept < len(text) else len(tokens)
