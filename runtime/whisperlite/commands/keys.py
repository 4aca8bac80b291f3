"""Keys, by which text is compared, and a vocabulary's tokens as parts of keys.

A key is a text's letters and digits in lower case, as UTF-8. So every way to write a sentence
counts for it, whatever its case, spacing, punctuation or split into tokens. The only punctuation
in a key is that of numbers: a minus sign, a point between digits, and the signs % and °.
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..text.tokenizer import Tokenizer

WILDCARD = b"\xff"  # stands for a wildcard's words; no UTF-8 text has this byte
UNIT_SIGNS = "%°"

_NOT_A_LETTER = re.compile(r"(?P<minus>(?<!\w)-(?=\d))|(?P<point>(?<=\d)[.,:](?=\d))|[^\w']|_")
_PLAIN_SIGNS = str.maketrans("\u2019\u2212\u2013", "'--")


def spoken(text: str) -> str:
    """The text in lower case, with a space for each run of punctuation.

    Apostrophes and the punctuation of numbers stay.
    """

    def kept(found: re.Match[str]) -> str:
        # Marks such as Hindi's vowels are letters here, and so is a part of a character.
        is_letter = unicodedata.category(found[0]) in ("Mn", "Mc", "Cs")
        return found[0] if is_letter or found.lastgroup or found[0] in UNIT_SIGNS else " "

    folded = unicodedata.normalize("NFKC", text).lower().translate(_PLAIN_SIGNS)
    return " ".join(_NOT_A_LETTER.sub(kept, folded).split())


def key_of(text: str) -> bytes:
    letters = spoken(text).replace(" ", "").replace("'", "").replace("ς", "σ")
    return letters.replace(",", ".").replace(":", ".").encode(errors="surrogateescape")


@lru_cache(maxsize=1024)
def number_sign(last: bytes, gap: bytes) -> bytes:
    """What the punctuation `gap` adds to a key that ends in the byte `last`, if a digit follows."""
    before = "0" if last.isdigit() else "a" * len(last)
    return key_of(f"{before}{gap.decode(errors='ignore')}0")[len(before) : -1]


class Vocabulary:
    """The `pieces` and `keys` of the text tokens. `marks` are the tokens with no letter."""

    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        self.pieces = [tokenizer.piece(token) for token in range(size)]
        self.keys = [_piece_key(piece) for piece in self.pieces]
        signs = {b"", *(sign.encode() for sign in UNIT_SIGNS)}
        self.marks = frozenset(token for token, key in enumerate(self.keys) if key in signs)
        by_first: dict[int | None, list[int]] = defaultdict(list)
        for token, key in enumerate(self.keys):
            by_first[None if token in self.marks else key[0]].append(token)
        self._by_first = {first: np.array(tokens) for first, tokens in by_first.items()}

    def starting_with(self, firsts: Iterable[int]) -> NDArray[np.intp]:
        """The marks, and the tokens whose key starts with one of these bytes."""
        groups = [self._by_first[first] for first in (None, *firsts) if first in self._by_first]
        return np.concatenate(groups)


def _piece_key(piece: bytes) -> bytes:
    word = piece.lstrip()
    return word.lower() if word.isalnum() else key_of(piece.decode(errors="surrogateescape"))
