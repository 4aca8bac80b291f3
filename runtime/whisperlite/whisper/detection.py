"""The language of a recording's first speech."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from functools import partial

from ..audio.reader import Audio, Reader
from ..options import Options
from ..pipeline.backend import Context
from ..pipeline.planner import Planner
from .backend import WhisperBackend
from .recognizer import Recognizer

_TOKENS = 4  # enough to tell words from a description of a sound


def detect_language(backend: WhisperBackend, audio: Audio, options: Options) -> dict[str, float]:
    """Return each language's probability, in the first window if there is no speech."""
    options = replace(
        options, max_new_tokens=_TOKENS, temperature=0, draft_length=0, timestamps=False
    )
    transcriber, probs, first = backend.transcriber(options), dict[str, float](), None
    with closing(iter(Reader.from_options(audio, options))) as blocks:
        planner = Planner(blocks, 0, backend.max_samples, options)
        while ahead := planner.ahead():
            first = first or ahead
            if window := planner.plan(ahead):
                work = partial(transcriber.transcribe, audio=window, before=Context)
                result = backend.run(work, options)
                probs = result.detection.probs if result.detection else probs
                if result.context.language:
                    break

    def of_first_window(recognizer: Recognizer) -> dict[str, float]:
        assert first is not None  # the reader refuses audio without samples
        state = recognizer.network.listen(first.audio, options.window == "fit")
        return recognizer.language_probs(state, options.languages)

    return probs or backend.run(of_first_window, options)
