"""Reading a file with a phrase on each line."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import DataError, OptionError
from ..text.list_file import read_list
from .phrases import add_phrase, check_phrases

_TEMPLATE = re.compile(r"[{}|]|<\w+>|\[[^\[\]]+\]|\([^()]*;[^()]*\)|^intents:$")


def read_phrases(path: Path) -> tuple[str, ...]:
    """The phrases of a text file, or of a spreadsheet's one column.

    Raises `DataError`, with the line, for whatever would otherwise be taken for the wrong words.
    """
    phrases: list[str] = []
    by_key: dict[bytes, str] = {}
    try:
        for number, phrase in read_list(path):
            place = f"{path}, line {number}"
            add_phrase(by_key, *check_phrases([phrase]))
            if found := _TEMPLATE.search(phrase):
                raise OptionError(
                    f"{found[0]!r} is markup or template syntax; save a list as plain text, and "
                    "put templates in a file for --sentences"
                )
            phrases.append(phrase)
        place = str(path)
        return check_phrases(phrases)
    except OptionError as error:
        raise DataError(f"{place}: {error}") from None
