"""whisperlite cache"""

import argparse
import os
from pathlib import Path

from ..catalog.store import Entry, entries, models_folder
from ..errors import OptionError
from ..evaluation.tables import table
from ..hub.names import as_repository
from . import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=["list", "clear", "prune"], default="list",
        help="prune removes what other versions exported (default: list)",
    )  # fmt: skip
    parser.add_argument("names", nargs="*", metavar="MODEL", help="default: every model")


def run(args: argparse.Namespace) -> int:
    named = dict.fromkeys(entry for name in args.names for entry in _find(name))
    chosen = list(named) or entries()
    rows = [(_label(entry), f"{entry.size / 1e6:.0f}") for entry in chosen]
    total = f"{len(rows)} {'model' if len(rows) == 1 else 'models'}"
    if args.action == "list":
        print(f"{table(('model', 'MB'), rows)}\n" * bool(rows) + f"{total} in {models_folder()}")
        return 0
    if args.action == "prune":
        report(f"bundles of other versions removed: {sum(entry.prune() for entry in chosen)}")
        return 0
    for entry in chosen if args.names else chosen + entries(finished=False):
        entry.remove()
    report(f"removed {total}; downloaded checkpoints stay in the Hub's cache (`hf cache`)")
    return 0


def _label(entry: Entry) -> str:
    return entry.source if entry.device == "cpu" else f"{entry.source} ({entry.device})"


def _find(name: str) -> list[Entry]:
    """A name's entries. It is read as a path and then as a Hub name, as its source may be gone."""
    for place in (Path(os.path.expanduser(name)), as_repository(name)):
        if found := [entry for entry in entries() if entry == Entry.of(place, entry.device)]:
            return found
    raise OptionError(f"{name} is not in the cache; `whisperlite cache` lists what is")
