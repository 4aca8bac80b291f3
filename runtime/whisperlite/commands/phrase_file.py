"""Reading a file with a phrase on each line."""

from __future__ import annotations

import csv
import re
from pathlib import Path

from ..errors import DataError, OptionError
from ..text.files import read_text
from .phrases import add_phrase, check_phrases

_TEMPLATE = re.compile(r"\{[^{}]+\}|<\w+>|\[[^\[\]]+\]|\([^()]*;[^()]*\)|\||^intents:$")
_EMPTY_CELLS = re.compile(r'^(?:[,;\s]|""(?=[,;\t]|$))+|(?:[,;\s]|(?<=[,;\t])"")+$')


def read_phrases(path: Path) -> tuple[str, ...]:
    """The phrases of a text file, or of a spreadsheet's one column.

    Raises `DataError`, with the line, for whatever would otherwise be taken for the wrong words.
    """
    text = read_text(path)
    if text.startswith("{\\rtf"):
        raise DataError(f"{path}, line 1: this is RTF; save it as plain text in UTF-8")
    is_table = path.suffix.lower() in (".csv", ".tsv")
    phrases: list[str] = []
    by_key: dict[bytes, str] = {}
    try:
        for number, line in enumerate(text.splitlines(), 1):
            place = f"{path}, line {number}"
            if phrase := _phrase(line, is_table):
                add_phrase(by_key, *check_phrases([phrase]))
                phrases.append(phrase)
        place = str(path)
        return check_phrases(phrases)
    except (OptionError, csv.Error) as error:
        raise DataError(f"{place}: {error}") from None


def _phrase(line: str, is_table: bool) -> str:
    """A line without a spreadsheet's quotes and empty cells."""
    line = _EMPTY_CELLS.sub("", line)
    if found := _TEMPLATE.search(line):
        raise OptionError(
            f"{found[0]!r} is template syntax, which a list would take for words; put templates "
            "in a file for --sentences"
        )
    cells = [line]
    if re.fullmatch(r'"([^"]|"")*"', line):
        cells = next(csv.reader([line]))
    elif is_table or "\t" in line:
        cells = re.split(r"[,;\t]", line)
    else:  # prose has a space after a comma, and a spreadsheet's columns have none
        cells = re.split(r"(?<=\D)[,;](?=\S)|(?<=\d)[,;](?=[^\s\d])", line)
    if len(cells) > 1:
        raise OptionError(
            f"{line!r:.60} has more than one column; keep only the phrases, and put one that has "
            "a comma in double quotes"
        )
    return cells[0].strip()
