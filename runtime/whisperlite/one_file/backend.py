"""A one-file model as a backend."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from .. import thresholds as th
from ..audio.features import ROW_SAMPLES
from ..bundle import Bundle
from ..engine.pool import Pool, checkpoint
from ..options import Options
from ..pipeline.backend import Backend, Context, Detection, WindowResult
from ..results import Hypothesis, Window
from ..speech.speech_map import Stretch
from ..speech.timeline import Excerpt
from ..whisper.request import Attempt
from ..whisper.review import Accept, Findings, Split, review, voices_to_report
from ..whisper.spans import Span, ending_of, fit_to_speech, read_spans
from ..whisper.writing import write_segments
from .models import Generation, OneFile, open_one_file


class OneFileBackend(Backend[OneFile]):
    """`path` may be a file made elsewhere; `bundle` then supplies its vocabulary and token ids.

    It has one worker, as each window takes its language or its state from the one before.
    """

    def __init__(self, bundle: Bundle, threads: int, path: Path | None = None) -> None:
        super().__init__(bundle)
        self._model = model = open_one_file(bundle, self.front.log_mel, threads, path)
        self.max_samples = model.max_samples
        self.pool = Pool(lambda _: model, [], threads, workers=1)

    def transcriber(self, options: Options) -> OneFileTranscriber:
        return OneFileTranscriber(
            self, options, self._model.check(options), self._model.chooses_windows
        )


@dataclass
class OneFileTranscriber:
    backend: OneFileBackend
    options: Options
    notes: list[str]
    chooses_windows: bool
    is_sequential: bool = True

    def transcribe(
        self, graphs: OneFile, audio: Excerpt, before: Callable[[], Context]
    ) -> WindowResult:
        window, context, speech = audio.window, before(), audio.speech
        context = replace(context, language=self.options.language or context.language)
        windows: list[Window] = []
        missed: list[Stretch] = []

        def decode(part: Stretch) -> tuple[Generation, Findings]:
            checkpoint()
            made = graphs.generate(audio.samples(part), self.options, context, audio.is_last)
            found = self._read(made, part)
            assert found.attempt is not None
            windows.append(Window(*part.times, found.attempt.audio_rows, found.attempt.hypotheses))
            return made, found

        def reviewed(part: Stretch, is_retry: bool = False) -> list[Span]:
            """The model cannot say whether a sound is speech, so the detector alone decides."""
            screens = self.options.vad
            if screens and not speech.voices(part):
                return []
            found = replace(decode(part)[1], screens=screens, may_split=screens and not is_retry)
            verdict, spans, again = review(found, speech), list[Span](), list[Stretch]()
            if isinstance(verdict, Split):
                again += Stretch(part.start, verdict.at), Stretch(verdict.at, part.end)
            else:
                missed.extend(verdict.missed)
            if isinstance(verdict, Accept):
                spans += fit_to_speech(verdict.spans, speech) if screens else verdict.spans
                again += verdict.retry
            for stretch in again:
                if is_retry or stretch == part:
                    missed.extend(voices_to_report(speech, stretch))
                else:
                    spans += reviewed(stretch, is_retry=True)
            return sorted(spans, key=lambda span: span.time.start)

        if self.chooses_windows:
            made, found = decode(window)
            spans, context = list(found.spans), replace(context, state=made.state)
            missed += (Stretch(window.start + a, window.start + b) for a, b in made.missed)
            window = Stretch(window.start, window.start + made.used).within(window)
        else:
            spans = reviewed(window)
        detection = Detection(spans[0].attempt.language) if spans else None
        if detection and (self.chooses_windows or speech.voiced_seconds(window) >= th.SURE):
            context = replace(context, language=context.language or detection.language)
        segments = write_segments(spans, window, self.backend.tokenizer, self.options)
        return WindowResult(window.end, context, segments, windows, sorted(missed), detection)

    def _read(self, made: Generation, window: Stretch) -> Findings:
        ids, tokenizer = self.backend.ids, self.backend.tokenizer
        hypothesis = Hypothesis(tokenizer.decode(made.tokens).strip(), made.tokens)
        attempt = Attempt(
            made.language, (hypothesis,), self.backend.max_samples // ROW_SAMPLES,
            ending=ending_of((), made.tokens, ids.eot, self.options),
        )  # fmt: skip
        spans = read_spans(attempt, ids, tokenizer, window, window.start, self.options)
        return Findings(window, attempt, spans)
