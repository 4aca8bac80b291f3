"""whisperlite bench"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from ..bundle.atomic import write_file
from ..evaluation import bench_drafts, load_clips
from ..evaluation.tables import png
from ..options import Options
from .arguments import add_data, add_fields, comma_separated, given_fields


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="the target, named as for transcribe")
    parser.add_argument(
        "--draft", metavar="MODEL", help="default: the target's own text is the draft"
    )
    add_data(parser)
    parser.add_argument(
        "--draft-lengths", type=comma_separated(int), default=[1, 2, 3, 5, 7], metavar="A,B",
        help="tried beside plain decoding and the adaptive schedule (default: 1,2,3,5,7)",
    )  # fmt: skip
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also write a PNG plot")
    add_fields(parser, Options, ("language", "task", "window", "timestamps"))


def run(args: argparse.Namespace) -> int:
    result = bench_drafts(
        args.model,
        args.draft,
        load_clips(args.data, split=args.split, match=args.match, limit=args.limit),
        lengths=[*args.draft_lengths, None],
        options=Options(**given_fields(args)),
        threads=args.threads,
        progress=sys.stderr.isatty(),
        self_drafting=True,
    )
    print(result)
    if args.json:
        write_file(Path(args.json), json.dumps(result.rows(), indent=1).encode())
    if args.plot:
        write_file(args.plot, png(result.plot()))
    return 0
