"""Reading a file with a term on each line."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

from ..errors import DataError
from ..options import LONGEST_HOTWORD, MOST_HOTWORDS
from ..text.list_file import read_list


def read_terms(path: Path) -> list[str]:
    """The terms of a text file, or of a spreadsheet's one column. Raises `DataError`."""
    entries = list(islice(read_list(path), MOST_HOTWORDS + 1))
    if not 1 <= len(entries) <= MOST_HOTWORDS:
        found = "too many" if entries else "no"
        raise DataError(f"{path} has {found} terms; give from 1 to {MOST_HOTWORDS}, one a line")
    for line, term in entries:
        if len(term) > LONGEST_HOTWORD or "\t" in term:
            raise DataError(
                f"{path}, line {line}: {term!r:.40} has a tab or over {LONGEST_HOTWORD} "
                "characters; give each term a line of its own"
            )
    return [term for _, term in entries]
