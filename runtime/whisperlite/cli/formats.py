"""The flags that say what to write and where, shared by `transcribe`, `align` and `render`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..audio.sources import quotable
from ..errors import DataError, OptionError, first_line
from ..subtitles.timing import CHARS_PER_SECOND
from ..text.files import read_text
from ..writers import FORMATS, Layout


def add_formats(parser: argparse.ArgumentParser, default: str | None = "txt") -> None:
    shown = default or "that of the text, or srt for plain text"
    parser.add_argument(
        "--format", type=formats, default=default, metavar="A,B",
        help=f"{', '.join(FORMATS)} or all (default: {shown})",
    )  # fmt: skip
    parser.add_argument("--output-dir", type=Path, metavar="DIR", help="default: standard output")
    parser.add_argument(
        "--overwrite", action="store_true",
        help="replace files in the way of an output, whatever they were made from",
    )  # fmt: skip
    parser.add_argument("--max-line-width", type=int, metavar="N", help="columns a subtitle line")
    parser.add_argument("--max-line-count", type=int, metavar="N", help="lines a subtitle")
    parser.add_argument(
        "--max-chars-per-second", type=float, default=CHARS_PER_SECOND, metavar="N",
        help="a faster subtitle stays on into the pause after it (default: %(default)g)",
    )  # fmt: skip


def formats(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := {*names} - {*FORMATS, "all"}:
        raise argparse.ArgumentTypeError(
            f"invalid choice: {min(unknown)!r} (choose from {', '.join(FORMATS)}, all)"
        )
    return list(FORMATS if "all" in names else dict.fromkeys(names))


def checked_layout(args: argparse.Namespace) -> Layout:
    """The subtitles' limits. Bad values of any of these flags are refused."""
    if not args.output_dir and len(args.format or ()) > 1:
        raise OptionError("several formats need a folder to write to; add --output-dir")
    return Layout(args.max_line_width, args.max_line_count, args.max_chars_per_second)


def read_input(name: str) -> tuple[str, str]:
    """The text of a file or of standard input, and what messages call it."""
    shown = "standard input" if name == "-" else quotable(name)
    try:
        return read_text(Path("/dev/stdin" if name == "-" else name)), shown
    except OSError as error:
        raise DataError(f"cannot read {shown}: {first_line(error)}; check the path") from None
