"""How accurate and how fast a model is on labelled clips."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tqdm import tqdm

from ..audio.samples import SAMPLE_RATE, Samples
from ..errors import AudioError, DataError
from ..model import Model
from ..options import Options, with_default_task
from ..text.languages import language_code
from .clips import Clip
from .metrics import bootstrap, compare
from .tables import table

# Samples and their language, if it is known, to the text and its language.
Transcriber = Callable[[Samples, str | None], tuple[str, str]]


@dataclass(frozen=True)
class Rate:
    """In percent, with the 95 % bootstrap interval."""

    metric: str
    rate: float
    low: float
    high: float
    clips: int
    length: int


@dataclass(frozen=True)
class ScoredClip:
    name: str
    reference: str
    hypothesis: str
    metric: str
    errors: int
    length: int
    diff: str


@dataclass(frozen=True)
class Evaluation:
    """`seconds` leave out reading the audio. `skipped` says why a clip was not scored."""

    rates: tuple[Rate, ...]
    audio_seconds: float
    seconds: float
    clips: tuple[ScoredClip, ...]
    skipped: tuple[str, ...]

    def worst(self, count: int = 5) -> list[ScoredClip]:
        return sorted((c for c in self.clips if c.errors), key=lambda c: -c.errors)[:count]

    def __str__(self) -> str:
        speed = f"{self.audio_seconds / self.seconds:.1f}"
        rows = [
            (r.metric, f"{r.rate:.2f}", f"{r.low:.2f} to {r.high:.2f}", r.clips, r.length, speed)
            for r in self.rates
        ]
        return table(("metric", "%", "95 % interval", "clips", "length", "x real time"), rows)


def evaluate(
    model: Model, clips: Sequence[Clip], options: Options | None = None, progress: bool = False
) -> Evaluation:
    """A clip's own language is used unless `options` names one."""
    settings = with_default_task(options or Options(), model._backend.manifest.task)

    def transcribe(samples: Samples, language: str | None) -> tuple[str, str]:
        result = model.transcribe(samples, **vars(replace(settings, language=language)))
        return result.text, result.language or "en"

    return score(transcribe, clips, settings, progress)


def score(
    transcribe: Transcriber, clips: Sequence[Clip], options: Options, progress: bool
) -> Evaluation:
    scored, skipped, audio_seconds, seconds = [], [], 0.0, 0.0
    languages = [options.language or (c.language and language_code(c.language)) for c in clips]
    for clip, known in zip(tqdm(clips, unit="clip", disable=not progress), languages, strict=True):
        try:
            if not clip.text:
                raise AudioError("it has no transcript")
            samples = clip.read()
        except AudioError as error:
            skipped.append(f"{clip.name}: {error}")
            continue
        began = time.perf_counter()
        text, language = transcribe(samples, known)
        seconds += time.perf_counter() - began
        audio_seconds += len(samples) / SAMPLE_RATE
        written = "en" if options.task == "translate" else known or language
        scored.append(
            ScoredClip(clip.name, clip.text, text, **vars(compare(clip.text, text, written)))
        )
    if not scored:
        raise DataError(
            f"no clip could be scored ({skipped[0] if skipped else 'there are none'}); give "
            "readable audio, with a text column, or a .txt beside each file"
        )
    rates = []
    for metric in ("WER", "CER"):
        if group := [clip for clip in scored if clip.metric == metric]:
            errors, lengths = [c.errors for c in group], [c.length for c in group]
            rates.append(Rate(metric, *bootstrap(errors, lengths), len(group), sum(lengths)))
    return Evaluation(tuple(rates), audio_seconds, seconds, tuple(scored), tuple(skipped))
