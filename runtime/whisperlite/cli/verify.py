"""whisperlite verify"""

import argparse

from whisperlite_export import verify

from ..engine.devices import DEVICES
from . import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="MODEL", help="a bundle, or a name as for transcribe")
    parser.add_argument("audio", nargs="*", help="default: a sentence of synthetic speech")
    parser.add_argument("--checkpoint", help="default: the one that the manifest names")
    parser.add_argument(
        "--device", choices=DEVICES, default="cpu", help="where the encoder runs (default: cpu)"
    )


def run(args: argparse.Namespace) -> int:
    result = verify(args.bundle, args.audio, checkpoint=args.checkpoint, device=args.device)
    print(result)
    if not result.passed:
        report(f"{args.bundle} differs from its checkpoint: {result.failures[0]}; export it again")
    return int(not result.passed)
