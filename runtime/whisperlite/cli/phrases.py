"""The flags for voice commands, which `transcribe`, `listen` and `serve` share."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..audio.samples import SAMPLE_RATE
from ..commands import Commands, Sentences
from ..commands.chooser import THRESHOLD
from ..commands.phrase_file import read_phrases
from ..commands.utterances import utterances
from ..errors import OptionError
from ..model import Model
from . import report
from .arguments import given_fields


def add_phrases(parser: argparse.ArgumentParser) -> None:
    files = parser.add_mutually_exclusive_group()
    files.add_argument(
        "--phrases", type=Path, metavar="FILE", help="choose among these, one a line, or none"
    )
    files.add_argument(
        "--sentences", type=Path, metavar="FILE",
        help="choose among the templates of a file or folder in Home Assistant's format, or none",
    )  # fmt: skip
    parser.add_argument(
        "--home-assistant", action="store_true",
        help="merge --sentences into Home Assistant's built-in sentences, rules and lists",
    )  # fmt: skip
    parser.add_argument(
        "--threshold", type=float, default=THRESHOLD, metavar="N",
        help="the probability that a command needs (default: %(default)s)",
    )  # fmt: skip


def read_commands(args: argparse.Namespace) -> Commands | None:
    """What the flags give `Model.choose` to choose among; None if neither file was named."""
    if args.sentences:
        return Sentences.load(args.sentences, home_assistant=args.home_assistant)
    if args.home_assistant:
        raise OptionError("--home-assistant needs --sentences, for the language and your names")
    return read_phrases(args.phrases) if args.phrases else None


def print_commands(
    model: Model, commands: Commands, args: argparse.Namespace, pcm: Iterable[bytes]
) -> None:
    """Print each command in a stream of 16-bit samples, as soon as a pause ends it.

    As text, other speech goes to standard error, so that a pipe gets nothing but commands.
    """
    if args.format not in ("txt", "json"):
        raise OptionError("a command is no subtitle; give --format txt or json")
    options = given_fields(args) | {"threshold": args.threshold, "sample_rate": SAMPLE_RATE}
    model.choose(np.zeros(SAMPLE_RATE, np.float32), commands, **options)  # refuses bad options now
    chunks = (np.frombuffer(data, "<i2") for data in pcm)
    for stretch, samples in utterances(chunks, args.sample_rate, model._backend.max_samples):
        choice = model.choose(samples, commands, **options)
        if args.format == "json" and (choice.text or choice.heard):
            times = dict(zip(("start", "end"), stretch.times, strict=True))
            print(json.dumps(times | asdict(choice), ensure_ascii=False), flush=True)
        elif choice.text:
            print(choice.text, flush=True)
        elif choice.heard:
            report(f"no command; heard: {choice.heard}")
