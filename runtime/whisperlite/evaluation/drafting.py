"""What draft/verify decoding gains over plain decoding."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tqdm import tqdm

from ..audio.reader import Audio
from ..catalog.loading import load
from ..errors import OptionError
from ..model import Model
from ..options import Options, effective
from ..pipeline.recording import Recording
from ..results import Transcript
from .clips import Clip
from .tables import table


@dataclass
class DraftRun:
    """Totals for one draft length: 0 is plain decoding, and None the adaptive schedule.

    `decoder_seconds` cover both decoders but no encoder; `total_seconds` cover everything.
    `margins` has, for each clip whose tokens differ from plain decoding's, the gap in
    log-probability between plain decoding's token and its runner-up where they part.
    """

    length: int | None
    by_itself: bool = False  # with no draft but the model's own
    decoder_seconds: float = 0.0
    total_seconds: float = 0.0
    drafted: int = 0
    histogram: Counter[int] = field(default_factory=Counter)
    margins: list[float] = field(default_factory=list)

    @property
    def acceptance(self) -> float:
        return sum(self.histogram.elements()) / max(self.drafted, 1)

    @property
    def label(self) -> str:
        if self.by_itself:
            return "self-drafting"
        return {0: "plain", None: "adaptive"}.get(self.length, str(self.length))


@dataclass(frozen=True)
class DraftReport:
    """`runs[0]` is plain decoding."""

    runs: tuple[DraftRun, ...]

    def rows(self) -> list[dict[str, Any]]:
        plain = self.runs[0]
        return [
            {
                "draft_length": run.label,
                "decoder_seconds": run.decoder_seconds,
                "decoder_speedup": _speedup(plain.decoder_seconds, run.decoder_seconds),
                "total_seconds": run.total_seconds,
                "total_speedup": _speedup(plain.total_seconds, run.total_seconds),
                "acceptance": run.acceptance,
                "mismatches": len(run.margins),
                "mismatch_margins": run.margins,
                "accepted_lengths": dict(sorted(run.histogram.items())),
            }
            for run in self.runs
        ]

    def __str__(self) -> str:
        header = "draft length", "decoder s", "speed-up", "total s", "speed-up", "acceptance"
        lines = []
        for row in self.rows():
            label, *figures, mismatches, _, histogram = row.values()
            rounds = " ".join(f"{length}:{count}" for length, count in histogram.items())
            lines.append((label, *(f"{figure:.2f}" for figure in figures), mismatches, rounds))
        return table((*header, "mismatches", "accepted length:rounds"), lines)

    def plot(self) -> Any:
        """A matplotlib figure of the speed-ups and the accepted lengths."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 3.6), layout="constrained")
        speed, lengths = figure.subplots(1, 2)
        rows = self.rows()[1:]
        labels = [row["draft_length"] for row in rows]
        for key, name in (("decoder_speedup", "decoder"), ("total_speedup", "end to end")):
            speed.plot(labels, [row[key] for row in rows], "o-", label=name)
        speed.axhline(1, color="grey", linewidth=0.8)
        speed.set(xlabel="draft length", ylabel="speed-up over plain decoding")
        for label, row in zip(labels, rows, strict=True):
            counts = row["accepted_lengths"]
            lengths.plot(list(counts), list(counts.values()), "o-", label=label)
        lengths.set(xlabel="tokens accepted in a round", ylabel="rounds")
        speed.legend()
        lengths.legend(title="draft length")
        return figure


def _speedup(plain: float, drafted: float) -> float:
    """Where no clip had speech, nothing was decoded, and neither way is faster."""
    return plain / drafted if drafted else 1.0


def bench_drafts(
    target: str | os.PathLike[str],
    draft: str | os.PathLike[str] | None,
    clips: Sequence[Clip],
    *,
    lengths: Sequence[int | None] = (1, 2, 3, 5, 7, None),
    options: Options | None = None,
    threads: int | None = None,
    progress: bool = False,
    self_drafting: bool = False,
) -> DraftReport:
    """With no `draft` bundle, the draft is text: the target's own transcript of each clip.

    `self_drafting` adds a run of the target as it decodes when it is given no draft.
    """
    settings = replace(options or Options(), temperature=0.0, draft_text=None)
    if settings.beam_size > 1:
        raise OptionError("a draft does not apply to beam search; leave beam_size at 1")
    runs = [DraftRun(length) for length in dict.fromkeys([0, *lengths])]
    if self_drafting:
        runs.append(DraftRun(None, by_itself=True))
    shared = load(target, threads, draft)
    shared._split("take a draft")
    # An adaptive run gets a model of its own, as its account earns from all work done.
    models = [
        load(target, threads, None if run.by_itself else draft) if run.length is None else shared
        for run in runs
    ]
    for model in dict.fromkeys(models):
        model.transcribe(clips[0].read(), draft_length=1, temperature=0)  # warms it up
    for clip in tqdm(clips, unit="clip", disable=not progress):
        samples = clip.read()
        plain: Transcript | None = None
        base = replace(settings, language=settings.language or clip.language)
        for run, model in zip(runs, models, strict=True):
            text = plain.text if plain and draft is None and not run.by_itself else None
            drafting = replace(base, draft_length=run.length, draft_text=text)
            result = _timed(model, samples, drafting, run)
            plain = plain or result
            if (place := _parting(plain, result)) is not None:
                detail = shared.transcribe(samples, **vars(replace(base, draft_length=0, top_k=2)))
                steps = [top for w in detail.windows for top in w.hypotheses[0].top_tokens]
                (_, best), (_, second) = steps[place]
                run.margins.append(best - second)
    return DraftReport(tuple(runs))


def _timed(model: Model, audio: Audio, options: Options, run: DraftRun) -> Transcript:
    began = time.perf_counter()
    backend = model._split("take a draft")
    options = effective(options, backend.manifest.task)
    transcriber = backend.transcriber(options)
    result, tally = Recording(backend, audio, options, transcriber).transcript(), transcriber.tally
    run.total_seconds += time.perf_counter() - began
    run.decoder_seconds += tally.decoder_seconds
    run.drafted += tally.drafted
    run.histogram.update(tally.accepted)
    return result


def _parting(a: Transcript, b: Transcript) -> int | None:
    first, second = ([t for w in r.windows for t in w.hypotheses[0].tokens] for r in (a, b))
    return next((i for i, (x, y) in enumerate(zip(first, second, strict=False)) if x != y), None)
