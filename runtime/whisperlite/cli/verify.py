"""whisperlite verify"""

import argparse

from whisperlite_export import verify

from . import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="MODEL", help="a bundle, or a name as for transcribe")
    parser.add_argument("audio", nargs="*", help="default: a sentence of synthetic speech")
    parser.add_argument("--checkpoint", help="default: the one that the manifest names")


def run(args: argparse.Namespace) -> int:
    result = verify(args.bundle, args.audio, checkpoint=args.checkpoint)
    print(result)
    if not result.passed:
        report(f"{args.bundle} differs from its checkpoint: {result.failures[0]}; export it again")
    return int(not result.passed)
