"""One progress bar for a batch, on a terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate
from typing import Any

from ..audio.sources import quotable
from . import report

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Progress:
    """A file's share of the bar is its size, which is known without opening it."""

    def __init__(self, sources: Sequence[str], names_files: bool = False) -> None:
        self._sources, self._names_files = sources, names_files
        sizes = (max(1, os.path.getsize(s)) if os.path.isfile(s) else 1 for s in sources)
        self._starts, self._index = [0, *accumulate(sizes)], 0
        self._bar: Any = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=self._starts[-1] or 1, leave=False, bar_format=_FORMAT)

    def begin(self, index: int) -> None:
        """Moves on to another file."""
        self._index = index
        self.update(0, 1)
        if self._names_files:
            report(quotable(self._sources[index]))
        if self._bar is not None:
            self._bar.set_description_str(f"file {index + 1} of {len(self._sources)}")

    def update(self, seconds: float, total: float | None) -> None:
        """The `progress` option, for the present file."""
        if self._bar is not None and total:
            start, end = self._starts[self._index : self._index + 2]
            self._bar.update(start + int(min(1, seconds / total) * (end - start)) - self._bar.n)

    def print(self, text: str) -> None:
        """Prints to standard output, above the bar."""
        with nullcontext() if self._bar is None else self._bar.external_write_mode():
            print(text, end="", flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
