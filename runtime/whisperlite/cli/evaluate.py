"""whisperlite evaluate"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from ..bundle import MANIFEST, Bundle, open_bundle
from ..bundle.atomic import write_file
from ..bundle.contents import read_metadata
from ..bundle.manifest import MANIFEST_ENTRY
from ..catalog import find_bundle
from ..catalog.loading import load
from ..engine.interpreter import thread_count
from ..errors import OptionError
from ..evaluation import Clip, Evaluation, comparison, evaluate, load_clips
from ..evaluation.comparison import Candidate
from ..evaluation.scoring import score
from ..evaluation.tables import png
from ..model import Model
from ..one_file.backend import OneFileBackend
from ..options import Options
from . import report
from .arguments import add_data, add_fields, given_fields

_OPTIONS = "language", "task", "window", "timestamps", "vad", "beam_size", "temperature", "prompt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", nargs="+", help="models, named as for transcribe, or one-file .tflite models"
    )
    add_data(parser)
    parser.add_argument(
        "--tokenizer", metavar="CHECKPOINT",
        help="for a .tflite file made elsewhere: its checkpoint, or a bundle of that",
    )  # fmt: skip
    parser.add_argument("--reference", action="store_true", help="also score TensorFlow Whisper")
    parser.add_argument("--worst", type=int, default=5, metavar="N", help="diffs (default: 5)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also write a PNG plot")
    add_fields(parser, Options, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    options = Options(**given_fields(args))
    if args.reference and len(args.model) > 1:
        raise OptionError("--reference takes one model; leave it or the other models out")
    clips = load_clips(args.data, split=args.split, match=args.match, limit=args.limit)
    with tempfile.TemporaryDirectory() as scratch:
        found = [(name, *_find(name, args.tokenizer, Path(scratch))) for name in args.model]
        jobs = [(*model, args.threads, clips, options) for model in found]
        if len(jobs) == 1:
            candidates = [_measure(*jobs[0])]
            document = _report_one(args, candidates[0], found[0][1], clips, options)
        else:
            candidates = [_measure_alone(*job) for job in jobs]
            document = _report_several(candidates)
    for line in candidates[0].evaluation.skipped:
        report(f"skipped {line}")
    if args.json:
        text = json.dumps(document, ensure_ascii=False, indent=1)
        write_file(Path(args.json), text.encode(errors="replace"))
    if args.plot:
        write_file(args.plot, png(comparison.as_plot(comparison.rows(candidates))))
    return 0


def _find(name: str, tokenizer: str | None, scratch: Path) -> tuple[Bundle, Path | None]:
    """The bundle, or else a file made elsewhere with a bundle that has its vocabulary."""
    path = find_bundle(name)
    if path.is_file() and MANIFEST_ENTRY not in read_metadata(path):
        return _vocabulary(path, tokenizer, scratch), path
    return open_bundle(path), None


def _measure(
    name: str,
    bundle: Bundle,
    file: Path | None,
    threads: int | None,
    clips: list[Clip],
    options: Options,
) -> Candidate:
    if file:
        backend = OneFileBackend(bundle, thread_count(threads), file)
        model, size = Model(lambda: backend), file.stat().st_size
    else:
        model, size = load(bundle.path, threads), bundle.size
    scored = evaluate(model, clips, options, sys.stderr.isatty())
    return Candidate(name, scored, size, comparison.peak_memory())


def _measure_alone(*job: Any) -> Candidate:
    """In a new process, so that the peak of memory is this model's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, *job).result()


def _report_one(
    args: argparse.Namespace, only: Candidate, bundle: Bundle, clips: list[Clip], options: Options
) -> dict[str, Any]:
    results: dict[str, Evaluation] = {"model": only.evaluation}
    print(f"{only.name}, {only.bytes / 1e6:.1f} MB\n{only.evaluation}")
    if args.reference:
        from whisperlite_export.reference.model import Reference

        transcriber = Reference.of(bundle.manifest).transcriber(options)
        results["reference"] = score(transcriber, clips, options, sys.stderr.isatty())
        print(f"\nTensorFlow reference\n{results['reference']}")
    for clip in only.evaluation.worst(args.worst):
        print(f"\n{clip.name}: {clip.errors} of {clip.length} wrong\n  {clip.diff}")
    return {"bytes": only.bytes} | {name: asdict(result) for name, result in results.items()}


def _report_several(candidates: list[Candidate]) -> dict[str, Any]:
    rows = comparison.rows(candidates)
    print(comparison.as_table(rows))
    return {"comparison": rows, "models": list(map(asdict, candidates))}


def _vocabulary(file: Path, tokenizer: str | None, scratch: Path) -> Bundle:
    """A bundle that has the token ids and the vocabulary of a lone .tflite file."""
    if not tokenizer:
        if (file.parent / MANIFEST).is_file():
            return open_bundle(file.parent)
        raise OptionError(f"{file} has no vocabulary; name its checkpoint with --tokenizer")
    if Path(tokenizer, MANIFEST).is_file():
        return open_bundle(tokenizer)
    from whisperlite_export.checkpoint.checkpoint import Checkpoint
    from whisperlite_export.description import describe, seal
    from whisperlite_export.options import ExportOptions

    checkpoint = Checkpoint(tokenizer)
    return seal(checkpoint, scratch, describe(checkpoint, ExportOptions(single_file=True)))
