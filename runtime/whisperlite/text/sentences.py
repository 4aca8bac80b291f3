"""Where a sentence ends, and how consecutive texts are joined."""

from __future__ import annotations

import re
from collections.abc import Iterable

_TITLES = "Mr|Mrs|Ms|Mx|Dr|Dra|Prof|Rev|St|Mt|Capt|Lt|Sgt|Gov|Sr|Sra|Srta|Mme|Mlle|Hr|Fr"
_TITLE = re.compile(rf"\b(?:{_TITLES})\.?$")
_ABBREVIATION = re.compile(r"(?<![\w'’-])(?:[A-HJ-Z]|vs|(?:[A-Za-z]\.)+[A-Za-z])\.$")  # J., e.g.
_SENTENCE_END = re.compile(r"[.!?…。！？؟।][\"'”’»)\]」』]*$")

# Thai, Lao, Burmese, Japanese and Chinese, with their punctuation.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u3000-\u30ff\u3400-\u9fff\uff01-\uff9f]"
_CLOSES_UNSPACED = re.compile(rf"{_UNSPACED}[\W\d]*$")
_OPENS_UNSPACED = re.compile(rf"[\W\d]*{_UNSPACED}")
_TAIL = 32  # characters at a text's end that decide, so that a long text costs no more


def ends_with_title(text: str) -> bool:
    """Whether its last word is one such as "Mr.", which belongs to the name after it."""
    return bool(_TITLE.search(text[-_TAIL:]))


def ends_sentence(text: str) -> bool:
    """Whether it ends with a sentence's last mark. The point of "Mr." or "e.g." is none."""
    tail = text.rstrip()[-_TAIL:]
    is_abbreviation = ends_with_title(tail) or _ABBREVIATION.search(tail)
    return bool(_SENTENCE_END.search(tail)) and not is_abbreviation


def separator(before: str, after: str) -> str:
    """What goes between two texts: a space, unless they meet in a script that has none.

    Digits and punctuation belong to the script beside them, but two numbers never merge.
    """
    if not (before and after):
        return ""
    is_unspaced = _CLOSES_UNSPACED.search(before[-_TAIL:]) and _OPENS_UNSPACED.match(after)
    return "" if is_unspaced and not (before[-1] + after[0]).isdecimal() else " "


def join_texts(texts: Iterable[str]) -> str:
    """The texts of consecutive segments as one."""
    whole = ""
    for text in texts:
        whole += separator(whole, text) + text
    return whole
