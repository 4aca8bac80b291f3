"""Live captions from audio that arrives in chunks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audio.samples import SAMPLE_RATE, Resampler, Samples, mono_samples
from ..engine.cacheless import NO_ATTENTION
from ..errors import OptionError
from ..options import Options, with_default_task
from ..results import Caption, Word
from ..whisper.backend import WhisperBackend
from .captioner import TICK, Captioner


class Stream:
    """Feed it audio as it arrives. Stable text never changes.

    Text becomes stable at fixed points of the audio, so it does not depend on how that is chunked.
    A caller that has fallen behind passes all that is waiting at once, and gets fewer updates.
    """

    def __init__(self, backend: WhisperBackend, options: Options) -> None:
        if not backend.times_words:
            raise OptionError(NO_ATTENTION)
        if options.start or options.end or options.on_segment or options.plain:
            raise OptionError("a stream takes no start, end, on_segment or plain; leave that out")
        options = with_default_task(options, backend.manifest.task)
        self._captioner = Captioner(backend, options, self._send)
        self._rate, self._resampler = options.sample_rate, Resampler()
        self._waiting: Samples = np.empty(0, np.float32)
        self._unsent: list[Caption] = []  # kept until a call returns them, in case of Ctrl-C
        self._started = False

    def feed(self, chunk: NDArray[Any]) -> Caption | None:
        """Add samples at the stream's `sample_rate`. None until enough is new for an update."""
        self._advance(chunk)
        return self._merged() if self._unsent else None

    def updates(self, chunk: NDArray[Any]) -> Iterator[Caption]:
        """As `feed`, but with a caption of its own for each utterance that the chunk ends."""
        self._advance(chunk)
        return self._by_utterance()

    def finish(self) -> Caption:
        """Make everything heard so far stable. The stream can then be fed again."""
        self._waiting = np.concatenate([self._waiting, *self._resampler.flush()])
        self._advance(self._waiting[:0])
        self._take(len(self._waiting))
        self._captioner.end_utterance()
        self._send((), final=True)
        return self._merged()

    def _advance(self, chunk: NDArray[Any]) -> None:
        blocks = self._resampler.array(mono_samples(np.asarray(chunk)), self._rate)
        self._waiting = np.concatenate([self._waiting, *blocks])
        while len(self._waiting) >= TICK:
            self._take(TICK)
            self._captioner.tick(is_latest=len(self._waiting) < TICK)
            self._send((), final=False)

    def _take(self, count: int) -> None:
        self._captioner.timeline.extend(self._waiting[:count])
        self._waiting = self._waiting[count:]

    def _send(self, words: Sequence[Word], final: bool) -> None:
        captioner = self._captioner
        stable, tentative = "".join(word.text for word in words), captioner.tentative
        if not self._started:
            stable, tentative = stable.lstrip(), tentative if stable else tentative.lstrip()
            self._started = bool(stable)
        time = captioner.timeline.extent.end / SAMPLE_RATE
        self._unsent.append(Caption(stable, tentative, time, final, (*words,), captioner.language))

    def _by_utterance(self) -> Iterator[Caption]:
        while self._unsent:
            ends = (index + 1 for index, caption in enumerate(self._unsent) if caption.final)
            yield self._merged(next(ends, None))

    def _merged(self, count: int | None = None) -> Caption:
        captions = self._unsent[:count]
        spoken = [caption for caption in captions if caption.stable or caption.final]
        merged = replace(
            captions[-1],
            stable="".join(caption.stable for caption in captions),
            words=tuple(word for caption in captions for word in caption.words),
            final=bool(spoken) and spoken[-1].final,
        )
        del self._unsent[:count]
        return merged
