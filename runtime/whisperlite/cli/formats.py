"""The flags that say what to write and where, shared by `transcribe`, `align` and `render`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..audio.sources import quotable
from ..errors import DataError, OptionError, first_line
from ..subtitles.cues import LINES, WIDTH
from ..subtitles.timing import CHARS_PER_SECOND
from ..text.files import decode_text
from ..writers import FORMATS, Layout
from .arguments import or_none, standard_input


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
    limit: dict[str, Any] = {"type": or_none(int), "default": argparse.SUPPRESS, "metavar": "N"}
    parser.add_argument(
        "--max-line-width", **limit,
        help=f"columns in a subtitle's line; none gives a cue for each segment (default: {WIDTH})",
    )  # fmt: skip
    parser.add_argument(
        "--max-line-count", **limit, help=f"lines in a subtitle, or none (default: {LINES})"
    )
    parser.add_argument(
        "--max-chars-per-second", type=float, default=CHARS_PER_SECOND, metavar="N",
        help="a faster subtitle stays on into the pause after it (default: %(default)g)",
    )  # fmt: skip
    parser.add_argument(
        "--embed-audio", action=argparse.BooleanOptionalAction,
        help="put the text's speech into the page (default: only if --format names html)",
    )  # fmt: skip


def formats(text: str) -> Sequence[str]:
    """`FORMATS` itself, if html is meant only as one of all."""
    names = [name.strip() for name in text.split(",")]
    if unknown := {*names} - {*FORMATS, "all"}:
        raise argparse.ArgumentTypeError(
            f"invalid choice: {min(unknown)!r} (choose from {', '.join(FORMATS)}, all)"
        )
    if "all" in names and "html" not in names:
        return FORMATS
    return list(FORMATS if "all" in names else dict.fromkeys(names))


def checked_layout(args: argparse.Namespace) -> Layout:
    """What these flags ask for. Bad values are refused."""
    if not args.output_dir and len(args.format or ()) > 1:
        raise OptionError("several formats need a folder to write to; add --output-dir")
    return Layout(
        getattr(args, "max_line_width", WIDTH),
        getattr(args, "max_line_count", LINES),
        args.max_chars_per_second,
        embeds_audio=args.format is not FORMATS if args.embed_audio is None else args.embed_audio,
    )


def given_text_layout(args: argparse.Namespace, has_cues: bool) -> Layout:
    """For a text that a person has divided: its cues or lines stay, unless a limit is given."""
    layout = replace(checked_layout(args), keep_lines=has_cues)
    if "max_line_width" in args or "max_line_count" in args:
        return layout
    return replace(layout, width=None) if has_cues else replace(layout, keep_segments=True)


def read_input(name: str) -> tuple[str, str]:
    """The text of a file or of standard input, and what messages call it."""
    shown = "standard input" if name == "-" else quotable(name)
    try:
        data = standard_input().read() if name == "-" else Path(name).read_bytes()
        return decode_text(data, shown), shown
    except OSError as error:
        raise DataError(f"cannot read {shown}: {first_line(error)}; check the path") from None
