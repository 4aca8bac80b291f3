"""Choosing a window's tokens: greedy or sampled, with or without a draft, or by beam search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.state import Floats, WindowState
from ..options import Options
from .filters import Filters
from .rounds import DraftRounds
from .scores import Step, is_looping, logsumexp, make_step, top_indices


@dataclass(frozen=True)
class Search:
    """One window's task. `prefix` is text already settled, which generation continues."""

    state: WindowState
    prompt: Sequence[int]
    prefix: Sequence[int]
    filters: Filters
    limit: int
    options: Options
    loops_from: int | None = None  # tokens from which a text that repeats itself is stopped

    def processed(self, raw: Floats, tokens: Sequence[int]) -> Floats:
        logits = raw.copy() if self.options.full_scores else raw
        self.filters(logits, tokens)
        return logits

    def looping(self, tokens: Sequence[int]) -> bool:
        is_long = self.loops_from is not None and len(tokens) >= self.loops_from
        return is_long and is_looping(tokens, self.filters.ids.eot)


def sample(
    search: Search, temperature: float, seed: Sequence[int], rounds: DraftRounds | None = None
) -> list[Step]:
    """Greedy at temperature 0.

    One call scores a whole draft. Each token is then chosen exactly as it would be without
    one, random draw included, and the draft only decides how many rows of that call are valid.
    """
    rng = np.random.default_rng(seed) if temperature else None
    tokens, steps = list(search.prefix), list[Step]()
    while True:
        before = len(steps)
        if rounds:
            draft, rows = rounds.begin(
                search.state, search.prompt, tokens, search.limit - before - 1
            )
        else:
            draft, rows = [], search.state.logits([[*search.prompt, *tokens]])[0]
        for raw, guess in zip(rows, [*draft, None], strict=True):
            logits = search.processed(raw, tokens)
            token = _draw(logits, temperature, rng) if rng else int(logits.argmax())
            steps.append(make_step(token, raw, logits, logsumexp(logits), search.options))
            tokens.append(token)
            ended = token == search.filters.ids.eot or len(steps) == search.limit
            if (done := ended or search.looping(tokens)) or token != guess:
                break
        if rounds:
            rounds.end(accepted=len(steps) - before - 1)
        if done:
            return steps


def _draw(logits: Floats, temperature: float, rng: np.random.Generator) -> int:
    weights = np.cumsum(np.exp((logits.astype(np.float64) - logits.max()) / temperature))
    return int(np.searchsorted(weights, rng.random() * weights[-1], side="right"))


@dataclass(frozen=True)
class _Beam:
    tokens: tuple[int, ...]
    steps: tuple[Step, ...] = ()
    total: float = 0.0


def beam_search(search: Search) -> list[Sequence[Step]]:
    """Hugging Face's beam search without `early_stopping`; the results are best first.

    As there, log-probabilities are taken before filtering and are not renormalised.
    """
    options, eot = search.options, search.filters.ids.eot
    size = options.beam_size

    def score(beam: _Beam) -> float:
        return float(beam.total / len(beam.steps) ** options.length_penalty)

    running, finished = [_Beam(tuple(search.prefix))], list[_Beam]()
    while running:
        candidates = _extend(search, running, 2 * size)
        running = []
        for rank, beam in enumerate(candidates):
            if beam.tokens[-1] != eot and len(beam.steps) < search.limit:
                running.append(beam)
            elif rank < size:
                finished.append(beam)
        running, finished = running[:size], sorted(finished, key=score, reverse=True)[:size]
        if running and len(finished) == size and score(running[0]) <= score(finished[-1]):
            break
        if running and search.looping(running[0].tokens):
            # Runners-up may loop after the winner has ended; that is no failure of the window.
            if not finished or score(running[0]) > score(finished[0]):
                return [running[0].steps]
            if len(finished) >= options.n_best:
                break
    return [beam.steps for beam in finished]


def _extend(search: Search, beams: Sequence[_Beam], count: int) -> list[_Beam]:
    """The `count` best continuations of all beams, which advance in one decoder call."""
    rows = search.state.logits([[*search.prompt, *beam.tokens] for beam in beams])[:, 0]
    norms = [logsumexp(raw) for raw in rows]
    logits = [search.processed(raw, beam.tokens) for raw, beam in zip(rows, beams, strict=True)]
    totals = [
        (beam.total + float(logits[i][token]) - norms[i], i, int(token))
        for i, beam in enumerate(beams)
        for token in top_indices(logits[i], count)
    ]
    result = []
    for total, i, token in sorted(totals, key=lambda entry: -entry[0])[:count]:
        step = make_step(token, rows[i], logits[i], norms[i], search.options)
        result.append(_Beam((*beams[i].tokens, token), (*beams[i].steps, step), total))
    return result
