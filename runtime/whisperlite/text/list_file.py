"""A file with an entry on each line, as editors and spreadsheets save it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import DataError
from .files import read_text

_QUOTED = r'"(?:[^"]|"")*"'
_CELL = re.compile(rf"\s*({_QUOTED}(?=\s*(?:[,;\t]|$))|[^,;\t]+)")
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")
_LIST_MARK = re.compile(r"\s*(?:[-*+·•‣▪◦\u2013\u2014\uf0b7]|(?P<number>\d+)[.)])(?:\s+|$)")


def read_list(path: Path) -> Iterator[tuple[int, str]]:
    """Each entry with its line's number, without comments, bullets and numbering.

    An entry in double quotes is taken as it is. A `.csv` or `.tsv` file must have one column.
    """
    is_table = path.suffix.lower() in (".csv", ".tsv")
    numbered: dict[str, str] = {}
    for line, text in enumerate(read_text(path).splitlines(), 1):
        if not re.fullmatch(_QUOTED, text.strip(",; \t")):
            text = _COMMENT.sub("", text)
        mark = _LIST_MARK.match(text)
        if mark and (rest := text[mark.end() :]):
            text = rest
        elif mark and not mark["number"]:
            continue
        cells = _CELL.findall(text) if is_table else [text.strip().strip(",;")]
        entries = [entry for cell in cells if (entry := _unquoted(cell.strip()))]
        if len(entries) > 1:
            raise DataError(
                f"{path}, line {line}: {text!r:.60} has more than one column; keep one, and put "
                "an entry that has a comma in double quotes"
            )
        for entry in entries:
            if mark and (n := mark["number"]) and numbered.setdefault(entry, n) != n:
                raise DataError(
                    f"{path}, line {line}: {entry!r:.60} is numbered twice; take one out, or put "
                    "both in double quotes if the numbers are spoken"
                )
            yield line, entry


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').strip() if re.fullmatch(_QUOTED, cell) else cell
