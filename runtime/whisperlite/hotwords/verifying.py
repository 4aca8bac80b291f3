"""Asking the model how likely other tokens are in place of some of a text's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..decoding.scores import logsumexp
from ..engine.state import Branch, WindowState

_FOLLOWING = 2  # tokens; they show whether a trial covers the same audio as the words it replaces
_MOST_ALIVE = 64  # trials after their first token, which bounds a window's time and memory


class Trial(NamedTuple):
    """`tokens` in place of the text's from `start` to `stop`, if they are within `allowance`."""

    start: int
    stop: int
    tokens: tuple[int, ...]
    allowance: float


def margins(
    state: WindowState,
    prompt: Sequence[int],
    tokens: Sequence[int],
    logprobs: Sequence[float],
    trials: Sequence[Trial],
) -> dict[Trial, float]:
    """The trials that pass, each with the nats that are left of its allowance.

    All trials advance together on the token tree, a token in each call. A margin can only fall,
    so a trial ends once it is negative. Most end at their first token, which is already cached.
    """
    tails = {trial: (*trial.tokens, *tokens[trial.stop :][:_FOLLOWING]) for trial in trials}
    alive = {t: t.allowance - sum(logprobs[t.start : t.stop + _FOLLOWING]) for t in tails}
    text = Branch([*prompt, *tokens[:-1]])  # the tree forgets whatever a call leaves out
    passed: dict[Trial, float] = {}
    depth = 0
    while alive:
        by_context: dict[tuple[int, ...], list[Trial]] = {}
        for trial in alive:
            by_context.setdefault((*tokens[: trial.start], *tails[trial][:depth]), []).append(trial)
        rows = state.score([*(Branch([*prompt, *context]) for context in by_context), text])
        for row, group in zip(rows, by_context.values(), strict=False):
            norm = logsumexp(row)
            for trial in group:
                alive[trial] += float(row[tails[trial][depth]]) - norm
        depth += 1
        best = sorted((t for t in alive if alive[t] > 0), key=lambda trial: -alive[trial])
        passed |= {trial: alive[trial] for trial in best if len(tails[trial]) == depth}
        alive = {t: alive[t] for t in [t for t in best if t not in passed][:_MOST_ALIVE]}
    return passed
