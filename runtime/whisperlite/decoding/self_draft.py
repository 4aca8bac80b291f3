"""The model as its own draft.

Whisper will start in the middle of a window if it cannot hear the audio before that point and its
first token is that point's timestamp. Look-ahead decoders start at such points, and share each call
of the main decoder as extra rows. When the main decoder gets there, their text is its draft.

The constants were chosen by counting calls and rows for base on LibriSpeech train-clean.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..audio.features import ROW_SAMPLES
from ..audio.samples import Samples
from ..engine.encoder import EncodedAudio
from ..engine.graphs import TILE
from ..engine.network import Network
from ..engine.state import Branch, Floats, WindowState
from .drafts import Draft
from .filters import Filters, closes_segment

_SPACING = 150  # audio rows between look-aheads, at most: each wastes about three tokens
_LEAST_SPACING = 75  # in a short clip, which has rows to spare in its calls
_AHEAD_TOKENS = 24  # twice what is said before the next look-ahead's start
# By how many of the last tokens match a look-ahead's: the odds that its next one is right, and how
# many look-aheads further on such a match is still believed.
_ODDS = {1: 0.45, 2: 0.75, 3: 0.85}
_REACH = {1: 1, 2: 2, 3: 99}
_REOPENING_ODDS = 0.6  # that a segment opens at the timestamp at which the last one closed
_LEAST_CHANCE = 0.15  # about what a row costs, in plain steps
_MEETING = 2  # tokens in common that show two streams to be at the same words
_PAUSE_ROWS = 5


@dataclass(eq=False)
class _LookAhead:
    number: int
    audio_rows: range
    timestamp: int
    tokens: list[int] = field(default_factory=list)


class _Match(NamedTuple):
    """A look-ahead's tokens before `end` are the last `length` of some text."""

    ahead: _LookAhead
    end: int
    length: int


def starting_rows(samples: Samples, audio: EncodedAudio) -> list[int]:
    """Return the quietest encoded row near each of some even steps through the speech."""
    length = len(samples) // ROW_SAMPLES
    starts = audio.row_edges[audio.row_edges < length]
    rows = len(starts)
    spacing = min(_SPACING, max(_LEAST_SPACING, rows // (TILE - 1)))
    count = round(rows / spacing)
    if count < 2:
        return []
    frames = samples[: length * ROW_SAMPLES].reshape(length, ROW_SAMPLES)
    energy = np.convolve(
        np.einsum("rs,rs->r", frames, frames)[starts], np.ones(_PAUSE_ROWS), "same"
    )
    leeway = rows // count // 3
    earliest = (rows * step // count - leeway for step in range(1, count))
    return [row + int(energy[row : row + 2 * leeway].argmin()) for row in earliest]


class SelfDraft(Draft):
    """Drafts from look-aheads that start at `rows`. `stem` is their prompt: no earlier text."""

    def __init__(
        self,
        network: Network,
        audio: EncodedAudio,
        stem: Sequence[int],
        rows: Sequence[int],
        adaptive: bool,
    ) -> None:
        self.knows_its_odds = adaptive
        self._ids, self._piece = network.manifest.tokens, network.tokenizer.piece
        self._stem = stem
        self._filters = Filters(self._ids, timestamps=False)
        timestamps = self._ids.timestamp_begin + audio.row_edges
        self._running = [
            _LookAhead(number, range(row, len(audio.bias)), int(timestamps[row]))
            for number, row in enumerate(rows, 1)
        ]
        self._limit = min(_AHEAD_TOKENS, network.manifest.dims.n_text_ctx - len(stem) - 1)
        self._places: dict[tuple[bytes, ...], list[tuple[_LookAhead, int]]] = defaultdict(list)
        self._reached = 0  # the last look-ahead whose text the main decoder has met

    def propose(self, tokens: Sequence[int], count: int) -> list[int]:
        text = [token for token in tokens if token < self._ids.eot]
        self._follow(text)
        guesses, chance, number = list[int](), 1.0, self._reached
        if closes_segment(tokens, self._ids):
            guesses, chance = [tokens[-1]], _REOPENING_ODDS
        if self.knows_its_odds:
            count = min(count, TILE - 1)
        while len(guesses) < count:
            match = next((m for m in self._matches(text, number) if m.ahead.tokens[m.end :]), None)
            chance *= _ODDS[match.length] if match else 0
            if not match or (self.knows_its_odds and chance < _LEAST_CHANCE):
                break
            number = match.ahead.number
            text.append(match.ahead.tokens[match.end])
            guesses.append(text[-1])
        return guesses

    def _follow(self, text: Sequence[int]) -> None:
        """Note how far the main decoder has come, and end the look-aheads that it has reached."""
        match = next(iter(self._matches(text, self._reached)), None)
        if match and match.length >= _MEETING:
            self._reached = match.ahead.number
            self._running = [ahead for ahead in self._running if ahead.number > self._reached]

    def _key(self, tokens: Sequence[int]) -> tuple[bytes, ...]:
        """Return the tokens in lower case, as a look-ahead starts with a capital letter."""
        return tuple(self._piece(token).lower() for token in tokens)

    def _matches(self, text: Sequence[int], number: int) -> list[_Match]:
        """Find the end of `text` in the look-aheads from `number` on: longest, then nearest."""
        key, found = self._key(text[-max(_ODDS) :]), []
        for length in range(len(key), 0, -1):
            for ahead, end in self._places.get(key[-length:], ()):
                if 0 <= ahead.number - number <= _REACH[length]:
                    found.append(_Match(ahead, end, length))
        return sorted(found, key=lambda match: (-match.length, match.ahead.number))

    def verify(self, state: WindowState, branch: Branch) -> tuple[Floats, int]:
        aheads = self._running[: max(0, TILE - branch.last)]
        logits = state.score([branch, *map(self._branch, aheads)])
        for ahead, row in zip(aheads, logits[branch.last :], strict=True):
            if not self._advance(ahead, row):
                self._running.remove(ahead)
        return logits[: branch.last], len(aheads)

    def _branch(self, ahead: _LookAhead) -> Branch:
        tokens = [*self._stem, ahead.timestamp, *ahead.tokens]
        return Branch(tokens, mask_from=len(self._stem), audio_rows=ahead.audio_rows)

    def _advance(self, ahead: _LookAhead, logits: Floats) -> bool:
        """Add a token, and return whether to go on. It stops where a later one's text begins."""
        self._filters(logits, ahead.tokens)
        token = int(logits[: self._ids.eot + 1].argmax())
        if token == self._ids.eot:
            return False
        ahead.tokens.append(token)
        key = self._key(ahead.tokens[-max(_ODDS) :])
        for length in range(1, len(key) + 1):
            self._places[key[-length:]].append((ahead, len(ahead.tokens)))
        met = any(m.length >= _MEETING for m in self._matches(ahead.tokens, ahead.number + 1))
        return not met and len(ahead.tokens) < self._limit
