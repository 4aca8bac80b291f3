"""A limit on the work that one window's retries may take.

Work is counted in encoder rows, and not by a clock, so that the text never depends on timing.
"""

from __future__ import annotations

from .. import thresholds as th
from ..audio.features import ROW_SAMPLES
from ..bundle import Pooling
from ..bundle.pooling import row_sizes
from ..speech.speech_map import Stretch


class Budget:
    """Starts at `times` what ordinary speech of the window's length costs."""

    def __init__(self, window: Stretch, times: float, pooling: Pooling, fit: bool) -> None:
        self._pooling, self._fit = pooling, fit
        self._left = times * self._usual_cost(window)

    def spend(self, rows: int = 0, tokens: int = 0) -> None:
        self._left -= rows + tokens * th.ROWS_A_TOKEN

    def spend_all(self) -> None:
        self._left = 0

    def affords(self, *windows: Stretch, tokens: int = 0) -> bool:
        """Return whether there is enough for those new windows, and for that many more tokens."""
        return sum(map(self._usual_cost, windows)) + tokens * th.ROWS_A_TOKEN <= self._left

    def rows(self, window: Stretch) -> int:
        """Return how many rows the encoder would have for the window, with no pause pooled."""
        sizes = row_sizes(window.length // ROW_SAMPLES, self._pooling)
        return len(sizes) if self._fit else int(sizes.sum())

    def _usual_cost(self, window: Stretch) -> float:
        tokens = th.LONE_WORD_TOKENS + th.USUAL_SPEECH * window.seconds
        return self.rows(window) + tokens * th.ROWS_A_TOKEN
