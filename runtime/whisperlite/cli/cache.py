"""whisperlite cache"""

import argparse
import os
from pathlib import Path

from ..catalog.names import as_repository
from ..catalog.store import Entry, entries, models_folder
from ..errors import OptionError
from ..evaluation.tables import table
from . import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=["list", "clear"], default="list", help="default: list"
    )
    parser.add_argument("names", nargs="*", metavar="MODEL", help="default: every model")


def run(args: argparse.Namespace) -> int:
    chosen = list(dict.fromkeys(map(_find, args.names))) or entries()
    rows = [(entry.source, f"{entry.size / 1e6:.0f}") for entry in chosen]
    total = f"{len(rows)} {'model' if len(rows) == 1 else 'models'}"
    if args.action == "list":
        print(f"{table(('model', 'MB'), rows)}\n" * bool(rows) + f"{total} in {models_folder()}")
        return 0
    for entry in chosen:
        entry.remove()
    report(f"removed {total}; downloaded checkpoints stay in the Hub's cache (`hf cache`)")
    return 0


def _find(name: str) -> Entry:
    """The source may be gone by now, so both readings of the name are tried."""
    for place in (Path(os.path.expanduser(name)), as_repository(name)):
        if (entry := Entry.of(place)) in entries():
            return entry
    raise OptionError(f"{name} is not in the cache; `whisperlite cache` lists what is")
