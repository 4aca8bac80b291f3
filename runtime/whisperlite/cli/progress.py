"""One progress bar for a batch, on a terminal."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Progress:
    """A file's share of the bar is its size, which is known without opening it."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._sizes = [max(1, os.path.getsize(s)) if os.path.isfile(s) else 1 for s in sources]
        self._done = [0] * len(sources)
        self._lock = threading.Lock()
        self._bar: Any = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=sum(self._sizes) or 1, leave=False, bar_format=_FORMAT)

    def name(self, index: int) -> None:
        """Shows which file is being waited for."""
        if self._bar is not None:
            self._bar.set_description_str(f"file {index + 1} of {len(self._sizes)}")

    def update(self, index: int, seconds: float, total: float | None) -> None:
        """The `progress` option for one file. Any thread may call it."""
        if self._bar is not None and total:
            with self._lock:
                done = int(min(1, seconds / total) * self._sizes[index])
                self._bar.update(done - self._done[index])
                self._done[index] = done

    def print(self, text: str) -> None:
        """Prints to standard output, above the bar."""
        with nullcontext() if self._bar is None else self._bar.external_write_mode():
            print(text, end="", flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
