"""The flags for voice commands, which `transcribe`, `listen` and `serve` share."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..commands import Commands, Sentences
from ..commands.chooser import THRESHOLD
from ..commands.phrase_file import read_phrases

__all__ = ["add_phrases", "read_commands", "read_phrases"]


def add_phrases(parser: argparse.ArgumentParser) -> None:
    files = parser.add_mutually_exclusive_group()
    files.add_argument(
        "--phrases", type=Path, metavar="FILE", help="choose among these, one a line, or none"
    )
    files.add_argument(
        "--sentences", type=Path, metavar="FILE",
        help="choose among these templates, in Home Assistant's YAML or JSON format, or none",
    )  # fmt: skip
    parser.add_argument(
        "--threshold", type=float, default=THRESHOLD, metavar="N",
        help="the probability that a command needs (default: %(default)s)",
    )  # fmt: skip


def read_commands(args: argparse.Namespace) -> Commands | None:
    """What the flags give `Model.choose` to choose among; None if neither file was named."""
    if args.sentences:
        return Sentences.load(args.sentences)
    return read_phrases(args.phrases) if args.phrases else None
