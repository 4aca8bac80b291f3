"""whisperlite export"""

import argparse

from whisperlite_export import ExportOptions, export

from .arguments import add_fields, given_fields


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", help="a size, a Hub name, a folder (a LoRA adapter too) or a .pt file"
    )
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the bundle to make")
    add_fields(parser, ExportOptions)


def run(args: argparse.Namespace) -> int:
    export(args.checkpoint, args.output, **given_fields(args, ExportOptions))
    return 0
