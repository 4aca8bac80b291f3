"""A recording's speakers, found by voice on the model's workers while it is transcribed."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from ..audio.samples import Samples
from ..engine.pool import Task, checkpoint
from ..options import Options
from ..results import Segment
from ..speakers.clustering import find_turns
from ..speakers.labelling import label
from ..speakers.models import SpeakerModels
from ..speakers.phrases import Chunk, Chunker, Phrase, phrases_in, with_words
from .backend import Backend

_CHUNKS_AHEAD = 8  # for each worker; with more waiting, reading stops, as each holds its audio


class Diarizer:
    """Pass a recording's blocks through `listen`, and then give all its segments to `label`."""

    def __init__(self, backend: Backend[Any], options: Options) -> None:
        self._backend, self._options = backend, options
        self._models = SpeakerModels(options.speaker_model)
        self._tasks: deque[Task[list[Phrase]]] = deque()
        self._phrases: list[Phrase] = []

    def listen(self, blocks: Iterable[Samples], first: int) -> Iterator[Samples]:
        """Yield the blocks, which begin at the sample `first`, and set the workers on them."""
        chunker = Chunker(first)
        for block in blocks:
            self._submit(chunker.feed(block))
            yield block
        self._submit(chunker.finish())

    def label(self, segments: Sequence[Segment]) -> list[Segment]:
        """Return the segments with their speakers' numbers, cut where the speaker changes."""
        self._collect(0)
        count = self._options.speakers if self._options.speakers != "auto" else None
        turns = find_turns(with_words(self._phrases, segments), count)
        return label(segments, turns, self._backend.tokenizer.decode)

    def close(self) -> None:
        while self._tasks:
            self._tasks.pop().abandoned = True

    def _submit(self, chunks: Iterable[Chunk]) -> None:
        pool, options = self._backend.pool, self._options
        for chunk in chunks:
            work = partial(self._describe, chunk)
            self._tasks.append(pool.submit(work, options.priority, options.cancel))
            self._collect(_CHUNKS_AHEAD * pool.size)

    def _describe(self, chunk: Chunk, _graphs: object) -> list[Phrase]:
        return phrases_in(chunk, self._models, checkpoint)

    def _collect(self, left: int) -> None:
        while len(self._tasks) > left:
            self._phrases += self._tasks[0].result()
            self._tasks.popleft()
