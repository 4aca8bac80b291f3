"""Several recordings in order, with the work on later ones begun while earlier ones are taken."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from operator import length_hint
from typing import Any

from ..audio.reader import Audio
from ..options import Options
from .backend import Backend
from .recording import Recording


class Batch:
    def __init__(self, backend: Backend[Any], recordings: Iterable[Audio], options: Options):
        self._backend, self._options = backend, options
        self._transcriber = backend.transcriber(options)
        self._is_single = length_hint(recordings) == 1
        self._upcoming = iter(recordings)
        self._begun: deque[Recording] = deque()  # and not yet handed out
        self._error: Exception | None = None

    def __iter__(self) -> Generator[Recording, None, None]:
        try:
            while self._begun or self._begin():
                yield self._begun.popleft()
        finally:
            for recording in self._begun:
                recording.close()
        if self._error:
            raise self._error

    def _begin(self) -> bool:
        """Take one more input. If the caller's iterator fails, that error waits for its turn."""
        try:
            audio = next(self._upcoming)
        except StopIteration:
            return False
        except Exception as error:
            self._upcoming, self._error = iter(()), error
            return False
        others = None if self._is_single else self._later
        self._begun.append(
            Recording(self._backend, audio, self._options, self._transcriber, others)
        )
        return True

    def _later(self) -> Iterator[Recording]:
        yield from list(self._begun)
        while self._begin():
            yield self._begun[-1]
