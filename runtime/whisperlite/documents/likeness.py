"""Whether a file of any output format is a transcript of the same speech as a given text."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path

_RUN = 12  # bytes of letters: about three words, which unrelated texts seldom share
_SHARED = 0.5  # of the shorter text's runs; corrections and another model leave more than this
_NOT_SPEECH = re.compile(r"<[^<>]*>|&\w+;|Speaker \d+|\AWEBVTT|\Astart\tend\t.*")


def holds_text(path: Path, text: str) -> bool:
    """Whether most of `text` is in the file, or most of the file in `text`."""
    ours, theirs = _runs(text), _runs(_text_of(path))
    if not (ours and theirs):
        return ours == theirs
    return len(ours & theirs) >= _SHARED * min(len(ours), len(theirs))


def _text_of(path: Path) -> str:
    text = path.read_bytes().decode("utf-8-sig", "replace")
    if path.suffix == ".json":
        with suppress(ValueError, TypeError, KeyError):
            return str(json.loads(text)["text"] or "")
    if path.suffix == ".html":
        text = text.partition("<main>")[2].partition("</main>")[0] or text
    return _NOT_SPEECH.sub("", text)


def _runs(text: str) -> set[bytes]:
    """Every run of its letters. Digits are left out, as most formats are full of times."""
    letters = "".join(filter(str.isalpha, text.casefold())).encode()
    starts = range(max(1, len(letters) - _RUN + 1)) if letters else ()
    return {letters[start : start + _RUN] for start in starts}
