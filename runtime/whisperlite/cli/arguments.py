"""Arguments that several commands share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import AudioError
from ..hotwords import read_terms
from ..options import Options
from ..text.spellings import advice
from ..text.times import parse_time

MODEL_HELP = "a size such as base, a Hub name, a checkpoint, or a bundle's folder or zip"


def add_fields(parser: argparse.ArgumentParser, kind: type, only: Collection[str] = ()) -> None:
    """A flag for each field of an options dataclass, with the same default."""
    for option in fields(kind):
        if only and option.name not in only:
            continue
        about, default = option.metadata, option.default
        settings: dict[str, Any] = {"default": default, "help": about["help"]}
        if about["kind"] is bool:
            settings["action"] = (
                "store_true" if default is False else argparse.BooleanOptionalAction
            )
        elif about.get("many"):
            settings |= {"type": comma_separated(about["kind"]), "metavar": "A,B"}
        elif about.get("is_time"):
            settings |= {"type": time, "metavar": "[[H:]M:]S"}
        elif "words" in about:
            settings |= {"type": _word_or_number, "metavar": "|".join([*about["words"], "N"])}
        elif "choices" in about:
            settings["choices"] = about["choices"]
        else:
            optional = default is not None and "None" in str(option.type)
            settings["type"] = or_none(about["kind"]) if optional else about["kind"]
            settings["metavar"] = about.get("metavar", "TEXT" if about["kind"] is str else "N")
        if default not in (None, ()) and about["kind"] is not bool:
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
            settings["help"] += f" (default: {shown})"
        parser.add_argument("--" + option.name.replace("_", "-"), **settings)
        if kind is Options and option.name == "hotwords":
            parser.add_argument(
                "--hotwords-file", type=Path, metavar="FILE", help="more hotwords, one a line"
            )


def given_fields(args: argparse.Namespace, kind: type = Options) -> dict[str, Any]:
    given = {f.name: getattr(args, f.name) for f in fields(kind) if hasattr(args, f.name)}
    if "hotwords" in given and getattr(args, "hotwords_file", None):
        # Read once, as it may be a pipe, or be edited during a batch.
        if not hasattr(args, "listed_hotwords"):
            args.listed_hotwords = read_terms(args.hotwords_file)
        given["hotwords"] = [*given["hotwords"], *args.listed_hotwords]
    return given


def comma_separated(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def values(text: str) -> list[Any]:
        return [kind(item) for item in text.split(",") if item]

    return values


def time(text: str) -> float:
    return parse_time(text)  # argparse names this function in its error


def _word_or_number(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def or_none(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        return None if text.lower() == "none" else kind(text)

    return number


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="default: the usable cores")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help=MODEL_HELP)
    add_threads(parser)


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        required=True,
        help="a folder of audio with its text, a table, or a dataset NAME[:CONFIG]",
    )
    parser.add_argument("--split", help="a dataset's split (default: test)")
    parser.add_argument(
        "--match", default="", metavar="TEXT", help="only clips whose name holds this"
    )
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N clips")
    parser.add_argument("--json", metavar="FILE", help="also write the report as JSON")
    add_threads(parser)


def check_spellings(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    """Another tool's flag gets an error that names ours."""
    flags = parser._option_string_actions
    ours = [flag[2:].replace("-", "_") for flag in flags if flag.startswith("--")]
    for argument in takewhile("--".__ne__, argv):
        flag = argument.partition("=")[0]
        name = flag.lstrip("-").replace("-", "_")
        is_known = any(known.startswith(flag) for known in flags)  # argparse takes abbreviations
        if (
            flag.startswith("-")
            and name.isidentifier()
            and not is_known
            and not _has_value(flag, flags)
        ):
            remedy = advice(name, ours, lambda other: "--" + other.replace("_", "-"))
            parser.exit(2, f"whisperlite: there is no flag {flag}; {remedy}\n")


def _has_value(flag: str, flags: Collection[str]) -> bool:
    """As in -oDIR."""
    return flag[:2] in flags


def standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise AudioError("standard input is closed; pipe audio into it, or give a file")
    return sys.stdin.buffer
