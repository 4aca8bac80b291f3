"""The model as its own draft.

Whisper will start in the middle of a window if it cannot hear the audio before that point and its
first token is that point's timestamp. Such scouts ride as extra rows in the exact stream's decoder
calls, and their text is waiting as its draft when it arrives.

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
from ..network.encoder import EncodedAudio
from ..network.graphs import TILE
from ..network.network import Network
from ..network.state import Branch, Floats, WindowState
from .drafts import Draft
from .filters import Filters, closes_segment

_SPACING = 150  # audio rows between scouts, at most: each wastes some three tokens on its ends
_LEAST_SPACING = 75  # in a short clip, which has rows to spare in its calls
_SCOUT_TOKENS = 24  # twice what is said before the next scout's start
# By how many of the last tokens match a scout's: the odds that its next one is right too, and how
# many scouts ahead such a match is still believed.
_ODDS = {1: 0.45, 2: 0.75, 3: 0.85}
_REACH = {1: 1, 2: 2, 3: 99}
_REOPENING_ODDS = 0.6  # that a segment opens at the timestamp at which the last one closed
_LEAST_CHANCE = 0.15  # about what a row costs, in plain steps
_MEETING = 2  # tokens in common that show two streams to be at the same words
_PAUSE_ROWS = 5


@dataclass(eq=False)
class _Scout:
    number: int
    audio_rows: range
    timestamp: int
    tokens: list[int] = field(default_factory=list)


class _Match(NamedTuple):
    """A scout's tokens before `end` are the last `length` of some text."""

    scout: _Scout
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
    """`stem` is the scouts' prompt: earlier text does not help them. `rows` are their starts."""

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
            _Scout(number, range(row, len(audio.bias)), int(timestamps[row]))
            for number, row in enumerate(rows, 1)
        ]
        self._limit = min(_SCOUT_TOKENS, network.manifest.dims.n_text_ctx - len(stem) - 1)
        self._places: dict[tuple[bytes, ...], list[tuple[_Scout, int]]] = defaultdict(list)
        self._reached = 0  # the number of the last scout whose text the exact stream has met

    def propose(self, tokens: Sequence[int], count: int) -> list[int]:
        text = [token for token in tokens if token < self._ids.eot]
        self._follow(text)
        guesses, chance, number = list[int](), 1.0, self._reached
        if closes_segment(tokens, self._ids):
            guesses, chance = [tokens[-1]], _REOPENING_ODDS
        if self.knows_its_odds:
            count = min(count, TILE - 1)
        while len(guesses) < count:
            match = next((m for m in self._matches(text, number) if m.scout.tokens[m.end :]), None)
            chance *= _ODDS[match.length] if match else 0
            if not match or (self.knows_its_odds and chance < _LEAST_CHANCE):
                break
            number = match.scout.number
            text.append(match.scout.tokens[match.end])
            guesses.append(text[-1])
        return guesses

    def _follow(self, text: Sequence[int]) -> None:
        """Note how far the exact stream has come, and end the scouts that it has caught up with."""
        match = next(iter(self._matches(text, self._reached)), None)
        if match and match.length >= _MEETING:
            self._reached = match.scout.number
            self._running = [scout for scout in self._running if scout.number > self._reached]

    def _key(self, tokens: Sequence[int]) -> tuple[bytes, ...]:
        """Case is ignored, as a scout takes its first word for the start of a sentence."""
        return tuple(self._piece(token).lower() for token in tokens)

    def _matches(self, text: Sequence[int], number: int) -> list[_Match]:
        """Where the end of `text` stands in the scouts from `number` on: longest, then nearest."""
        key, found = self._key(text[-max(_ODDS) :]), []
        for length in range(len(key), 0, -1):
            for scout, end in self._places.get(key[-length:], ()):
                if 0 <= scout.number - number <= _REACH[length]:
                    found.append(_Match(scout, end, length))
        return sorted(found, key=lambda match: (-match.length, match.scout.number))

    def verify(self, state: WindowState, branch: Branch) -> tuple[Floats, int]:
        scouts = self._running[: max(0, TILE - branch.last)]
        logits = state.score([branch, *map(self._branch, scouts)])
        for scout, row in zip(scouts, logits[branch.last :], strict=True):
            if not self._advance(scout, row):
                self._running.remove(scout)
        return logits[: branch.last], len(scouts)

    def _branch(self, scout: _Scout) -> Branch:
        tokens = [*self._stem, scout.timestamp, *scout.tokens]
        return Branch(tokens, mask_from=len(self._stem), audio_rows=scout.audio_rows)

    def _advance(self, scout: _Scout, logits: Floats) -> bool:
        """Whether the scout goes on: it stops where a later one's text begins."""
        self._filters(logits, scout.tokens)
        token = int(logits[: self._ids.eot + 1].argmax())
        if token == self._ids.eot:
            return False
        scout.tokens.append(token)
        key = self._key(scout.tokens[-max(_ODDS) :])
        for length in range(1, len(key) + 1):
            self._places[key[-length:]].append((scout, len(scout.tokens)))
        met = any(m.length >= _MEETING for m in self._matches(scout.tokens, scout.number + 1))
        return not met and len(scout.tokens) < self._limit
