"""How likely each phrase of a closed list is, by a beam search that never leaves the list."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..decoding.filters import Filters
from ..decoding.scores import logsumexp
from ..network.graphs import TILE
from ..network.state import Floats, WindowState
from .phrases import PhraseTree

_MARGIN = math.log(1000)  # a branch this far behind the best is dropped
_MOST_MARKS = 2  # in a row
# Every token has some doubt, so a long phrase would be unlikely however well it fits. After this
# many tokens, each costs only what it lacks of the likeliest one in its place.
_WHOLE_COST = 4


class _Branch(NamedTuple):
    logprob: float
    tokens: tuple[int, ...]
    key: bytes
    marks: int


@dataclass(frozen=True)
class ClosedSearch:
    """A sequence has at most `positions` tokens. One less likely than `floor` is dropped."""

    state: WindowState
    tree: PhraseTree
    filters: Filters
    positions: int
    floor: float

    def run(self, prompt: Sequence[int]) -> dict[str, float]:
        """For each phrase that was reached, the log-probability that the text is it, and ends.

        Ending is what keeps a short phrase from winning over a longer one that begins like it.
        """
        found: dict[str, float] = defaultdict(lambda: -math.inf)
        beam, floor = [_Branch(0.0, (), b"", 0)], math.log(self.floor) if self.floor else -math.inf
        while beam and len(prompt) + len(beam[0].tokens) <= self.positions:
            grown: list[_Branch] = []
            rows = self.state.logits([[*prompt, *branch.tokens] for branch in beam])
            for branch, (logits,) in zip(beam, rows, strict=True):
                self.filters(logits, branch.tokens)
                is_early = len(branch.tokens) < _WHOLE_COST
                base = branch.logprob - (logsumexp(logits) if is_early else float(logits.max()))
                if phrase := self.tree.phrase_at.get(branch.key):
                    ends = base + float(logits[self.filters.ids.eot])
                    found[phrase] = float(np.logaddexp(found[phrase], ends))
                grown += _children(branch, base, logits, self.tree)
            grown.sort(reverse=True)
            best = max([*found.values(), *(branch.logprob for branch in grown[:1])], default=0)
            beam = [
                branch for branch in grown[:TILE] if branch.logprob > max(floor, best - _MARGIN)
            ]
        return dict(found)


def _children(branch: _Branch, base: float, logits: Floats, tree: PhraseTree) -> Iterator[_Branch]:
    tokens = tree.next_tokens(branch.key)
    if branch.marks < _MOST_MARKS:
        tokens = np.concatenate([tokens, tree.spellings.marks])
    for token in tokens[np.argsort(-logits[tokens])[:TILE]].tolist():
        key = tree.spellings.keys[token]
        marks = 0 if key else branch.marks + 1
        yield _Branch(base + float(logits[token]), (*branch.tokens, token), branch.key + key, marks)
