"""The flags for a closed list of phrases, and its file."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..commands.chooser import THRESHOLD
from ..commands.phrases import check_phrases
from ..text.files import read_text


def add_phrases(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--phrases", type=Path, metavar="FILE", help="choose among these, one a line, or none"
    )
    parser.add_argument(
        "--threshold", type=float, default=THRESHOLD, metavar="N",
        help="the probability that a phrase needs (default: %(default)s)",
    )  # fmt: skip


def read_phrases(path: Path) -> tuple[str, ...]:
    return check_phrases(filter(None, map(str.strip, read_text(path).splitlines())))
