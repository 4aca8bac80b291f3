"""A beam search over tokens that never leaves a grammar."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from ..decoding.filters import Filters
from ..decoding.scores import is_looping, logsumexp
from ..engine.state import Floats, WindowState
from .reading import Reader, Reading

_WIDTH = 4  # token sequences; a decoder call for four costs 1.5 times that for one
_MARGIN = math.log(1000)  # a branch this far behind the best is dropped
_LATE_MARGIN = math.log(20)  # the same, behind a command that has already ended
# Punctuation and skip words fit anywhere, so the beam would always be full of them. They are only
# followed if they are this near the likeliest token.
_FILLER_MARGIN = math.log(20)
_TOKENS_A_SECOND = 15  # a wildcard that takes more than anyone can say has run away
# Every token has some doubt, so a long command would be unlikely however well it fits. After this
# many tokens, each counts against the fit only by what it lacks of the likeliest one in its place.
_WHOLE_COST = 4


class Branch(NamedTuple):
    """Tokens, and one way to read them in the grammar."""

    tokens: tuple[int, ...]
    reading: Reading
    score: float = 0.0  # the log-probability with the words' bonus, by which branches are ranked
    excused: float = 0.0  # the part of its cost that even the likeliest tokens would have had
    trailing: float = 0.0  # what the tokens since the last letter lack of the likeliest ones

    @property
    def fit(self) -> float:
        """How well it explains the audio, on a scale that does not depend on its length."""
        return self.score + self.excused


class _Row(NamedTuple):
    logprobs: Floats
    likeliest: int


@dataclass(frozen=True)
class Search:
    """The audio lasts `seconds`, and a sequence has at most `positions` tokens.

    A branch that fits worse than `floor` is dropped. `bonus` is added for each of the grammar's
    words after the first.
    """

    state: WindowState
    reader: Reader
    filters: Filters
    seconds: float
    positions: int
    floor: float
    bonus: float

    def run(self, prompt: Sequence[int]) -> list[Branch]:
        """The branches that are a whole command and end there, best first.

        Ending is what keeps a short command from winning over a longer one that begins like it.
        """
        found: list[Branch] = []
        beam = [Branch((), self.reader.start())]
        while beam and len(prompt) + len(beam[0].tokens) <= self.positions:
            rows = self._rows(prompt, beam)
            found += [self._ended(b, rows[b.tokens]) for b in beam if b.reading.is_complete]
            least = max((branch.score for branch in found), default=-math.inf) - _LATE_MARGIN
            grown: list[Branch] = []
            for branch in beam:
                for child in self._children(branch, rows[branch.tokens], least):
                    grown.append(child)
                    if not child.reading.wildcards:
                        least = max(least, child.score - _MARGIN)
            beam = _pruned([b for b in grown if b.score > least and b.fit > self.floor])
        found.sort(key=lambda branch: -branch.score)
        return [branch for branch in found if branch.score > found[0].score - _MARGIN]

    def _rows(self, prompt: Sequence[int], beam: Sequence[Branch]) -> dict[tuple[int, ...], _Row]:
        """What follows each of the beam's token sequences."""
        sequences = list(dict.fromkeys(branch.tokens for branch in beam))
        logits = self.state.logits([[*prompt, *tokens] for tokens in sequences])[:, 0]
        rows = {}
        for tokens, row in zip(sequences, logits, strict=True):
            self.filters(row, tokens)
            row -= logsumexp(row)
            rows[tokens] = _Row(row, int(row.argmax()))
        return rows

    def _children(self, branch: Branch, row: _Row, least: float) -> Iterator[Branch]:
        """The likeliest ways to go on by one token. Those that score below `least` may be left out.

        Tokens are tried in the model's order, so most of the grammar is never looked at.
        """
        reader, reading, logprobs = self.reader, branch.reading, row.logprobs
        lowest = max(least - branch.score, self.floor - branch.fit + logprobs[row.likeliest])
        lowest -= self.bonus
        candidates = reader.candidates(reading)
        candidates = candidates[logprobs[candidates] > lowest]
        taken = 0
        for token in candidates[np.argsort(-logprobs[candidates], kind="stable")].tolist():
            if taken == _WIDTH or logprobs[token] < lowest:
                break
            readings = reader.read(reading, token)
            if logprobs[token] < logprobs[row.likeliest] - _FILLER_MARGIN:
                readings = [child for child in readings if child.key != reading.key]
            if readings:
                taken += 1
                lowest = max(lowest, logprobs[token] - _MARGIN)
                yield from (self._grown(branch, row, token, child) for child in readings)
        # A wildcard takes only what the model would write by itself.
        eot = self.filters.ids.eot
        is_text = row.likeliest < eot
        child = is_text and reader.read_as_wildcard(reading, row.likeliest, len(branch.tokens))
        has_time = len(branch.tokens) < _TOKENS_A_SECOND * self.seconds
        if child and has_time and not is_looping(branch.tokens, eot):
            yield self._grown(branch, row, row.likeliest, child)

    def _grown(self, branch: Branch, row: _Row, token: int, reading: Reading) -> Branch:
        logprob, most = float(row.logprobs[token]), float(row.logprobs[row.likeliest])
        earned = self.earned(reading) - self.earned(branch.reading)
        is_excused = len(branch.tokens) >= _WHOLE_COST
        is_letter = token != self.filters.ids.eot and not reading.gap
        return Branch(
            tokens=(*branch.tokens, token),
            reading=reading,
            score=branch.score + logprob + earned,
            excused=branch.excused - most * is_excused,
            trailing=0.0 if is_letter else branch.trailing + most - logprob,
        )

    def _ended(self, branch: Branch, row: _Row) -> Branch:
        """The bonus makes up for misheard words. It is forfeited as far as the speech goes on."""
        ended = self._grown(branch, row, self.filters.ids.eot, branch.reading)
        forfeit = min(ended.trailing, self.earned(branch.reading))
        return ended._replace(tokens=branch.tokens, score=ended.score - forfeit)

    def earned(self, reading: Reading) -> float:
        """The part of a branch's score that is bonus."""
        return self.bonus * max(0, reading.words - 1)


def _pruned(branches: Sequence[Branch]) -> list[Branch]:
    """The branches to go on with.

    A wildcard fits any speech, so branches that have one would crowd the others out. The two kinds
    therefore take turns to pick their best token sequences.
    """
    plain = _ranked(branch for branch in branches if not branch.reading.wildcards)
    wild = _ranked(branch for branch in branches if branch.reading.wildcards)
    turns = (dict.fromkeys(branch.tokens for branch in kind) for kind in (plain, wild))
    picks = dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*turns))))
    kept = list(picks)[:_WIDTH]
    return [branch for branch in plain + wild if branch.tokens in kept]


def _ranked(branches: Iterable[Branch]) -> list[Branch]:
    """Those near the best, best first. Branches that differ only in how they write are summed."""
    merged: dict[Hashable, Branch] = {}
    for branch in sorted(branches, key=lambda branch: -branch.score):
        alike = branch.reading.identity(branch.tokens)
        if first := merged.get(alike):
            branch = first._replace(score=float(np.logaddexp(first.score, branch.score)))
        merged[alike] = branch
    kept = sorted(merged.values(), key=lambda branch: -branch.score)
    return [branch for branch in kept if branch.score > kept[0].score - _MARGIN]
