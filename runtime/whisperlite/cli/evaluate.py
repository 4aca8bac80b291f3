"""whisperlite evaluate"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from ..bundle import MANIFEST, Bundle, open_bundle
from ..bundle.contents import read_metadata
from ..bundle.manifest import MANIFEST_ENTRY
from ..errors import OptionError
from ..evaluation import evaluate, load_clips
from ..evaluation.scoring import score
from ..model import Model, load
from ..network.interpreter import thread_count
from ..options import Options
from ..transcription.one_file import open_one_file
from . import report
from .arguments import add_data, add_fields, given_fields
from .atomic import write_file

_OPTIONS = "language", "task", "window", "timestamps", "vad", "beam_size", "temperature", "prompt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a bundle or a one-file .tflite model")
    add_data(parser)
    parser.add_argument(
        "--tokenizer", metavar="CHECKPOINT",
        help="for a .tflite file made elsewhere: its checkpoint, or a bundle of that",
    )  # fmt: skip
    parser.add_argument("--reference", action="store_true", help="also score TensorFlow Whisper")
    parser.add_argument("--worst", type=int, default=5, metavar="N", help="diffs (default: 5)")
    add_fields(parser, Options, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    options, progress = Options(**given_fields(args)), sys.stderr.isatty()
    clips = load_clips(args.data, split=args.split, match=args.match, limit=args.limit)
    with tempfile.TemporaryDirectory() as scratch:
        if args.model.is_file() and MANIFEST_ENTRY not in read_metadata(args.model):
            bundle = _vocabulary(args, Path(scratch))
            size = args.model.stat().st_size
            model = Model(open_one_file(bundle, thread_count(args.threads), args.model))
        else:
            bundle = open_bundle(args.model)
            size = bundle.size
            model = load(args.model, args.threads)
        results = {"model": evaluate(model, clips, options, progress)}
    print(f"{args.model}, {size / 1e6:.1f} MB\n{results['model']}")
    if args.reference:
        from whisperlite_export.reference import Reference

        reference = Reference.of(bundle.manifest)
        results["reference"] = score(reference.transcriber(options), clips, options, progress)
        print(f"\nTensorFlow reference\n{results['reference']}")
    for clip in results["model"].worst(args.worst):
        print(f"\n{clip.name}: {clip.errors} of {clip.length} wrong\n  {clip.diff}")
    for line in results["model"].skipped:
        report(f"skipped {line}")
    if args.json:
        document = {"bytes": size} | {name: asdict(result) for name, result in results.items()}
        write_file(
            Path(args.json),
            json.dumps(document, ensure_ascii=False, indent=1).encode(errors="replace"),
        )
    return 0


def _vocabulary(args: argparse.Namespace, scratch: Path) -> Bundle:
    """A bundle that has the token ids and the vocabulary of a lone .tflite file."""
    if not args.tokenizer:
        if (args.model.parent / MANIFEST).is_file():
            return open_bundle(args.model.parent)
        raise OptionError(f"{args.model} has no vocabulary; name its checkpoint with --tokenizer")
    if Path(args.tokenizer, MANIFEST).is_file():
        return open_bundle(args.tokenizer)
    from whisperlite_export.checkpoint import Checkpoint
    from whisperlite_export.description import describe, seal
    from whisperlite_export.options import ExportOptions

    checkpoint = Checkpoint(args.tokenizer)
    return seal(checkpoint, scratch, describe(checkpoint, ExportOptions(single_file=True)))
