"""One progress bar for a batch, on a terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class Progress:
    """A file's share is its size, which is known without opening it."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._sizes = [max(1, os.path.getsize(s)) if os.path.isfile(s) else 1 for s in sources]
        self._bar: Any = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=sum(self._sizes) or 1, leave=False, bar_format=_FORMAT)

    @contextmanager
    def file(self, index: int) -> Iterator[Callable[[float, float | None], None] | None]:
        """Gives the `progress` option for that file."""
        if self._bar is None:
            yield None
            return
        before, size = self._bar.n, self._sizes[index]

        def update(seconds: float, total: float | None) -> None:
            share = min(1, seconds / total) if total else 0
            self._bar.update(before + int(share * size) - self._bar.n)

        self._bar.set_description_str(f"file {index + 1} of {len(self._sizes)}")
        try:
            yield update
        finally:
            update(1, 1)

    def print(self, text: str) -> None:
        """To standard output, above the bar."""
        with nullcontext() if self._bar is None else self._bar.external_write_mode():
            print(text, end="", flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
