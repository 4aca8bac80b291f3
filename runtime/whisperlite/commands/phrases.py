"""A closed list of phrases, as the tokens that may follow any beginning of one.

Text is compared by its key: its letters and digits in lower case, as UTF-8. So every way to write a
phrase counts for it, whatever its case, spacing, punctuation or split into tokens.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from ..errors import OptionError
from ..text.tokenizer import Tokenizer

MOST_PHRASES, LONGEST_PHRASE = 10_000, 200

_LONGEST_PIECE = 32  # bytes of a token that are worth looking for
_NOT_A_LETTER = re.compile(r"[^\w']|_")


def spoken(text: str) -> str:
    """In lower case, with a space for each run of punctuation. Apostrophes stay."""

    def kept(found: re.Match[str]) -> str:  # a mark such as Hindi's vowels, or part of a letter
        return found[0] if unicodedata.category(found[0]) in ("Mn", "Mc", "Cs") else " "

    folded = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    return " ".join(_NOT_A_LETTER.sub(kept, folded).split())


def key_of(text: str) -> bytes:
    letters = spoken(text).replace(" ", "").replace("'", "")
    return letters.replace("ς", "σ").encode(errors="surrogateescape")


def check_phrases(phrases: Iterable[str]) -> tuple[str, ...]:
    if isinstance(phrases, str | bytes) or not isinstance(phrases, Iterable):
        raise OptionError(f"phrases is a {type(phrases).__name__}; give a list of strings")
    listed = tuple(islice(phrases, MOST_PHRASES + 1))
    if not 1 <= len(listed) <= MOST_PHRASES:
        found = "too many" if listed else "no"
        raise OptionError(f"there are {found} phrases; give from 1 to {MOST_PHRASES}")
    for phrase in listed:
        if not isinstance(phrase, str) or len(phrase) > LONGEST_PHRASE:
            raise OptionError(
                f"{phrase!r:.40} is not a phrase; give text of at most {LONGEST_PHRASE} characters"
            )
    return listed


class Spellings:
    """A vocabulary's tokens by their keys. `marks` are those that have none."""

    def __init__(self, tokenizer: Tokenizer, tokens: Iterable[int]) -> None:
        self.keys = {t: key_of(tokenizer.piece(t).decode(errors="surrogateescape")) for t in tokens}
        self.tokens: dict[bytes, list[int]] = defaultdict(list)
        for token, key in self.keys.items():
            self.tokens[key].append(token)
        self.marks = np.array(self.tokens.pop(b""))
        self.tree = lru_cache(maxsize=4)(lambda phrases: PhraseTree(phrases, self))


class PhraseTree:
    """`phrase_at` has each key's phrase. Of phrases with one key, the first stands for all."""

    def __init__(self, phrases: Sequence[str], spellings: Spellings) -> None:
        self.spellings = spellings
        self.phrase_at: dict[bytes, str] = {}
        for phrase in phrases:
            if not any(map(str.isalnum, phrase)) or re.search("[\ud800-\udfff]", phrase):
                raise OptionError(f"the phrase {phrase!a} is not words; correct it or take it out")
            twin = self.phrase_at.setdefault(key_of(phrase), phrase)
            if twin is not phrase and re.findall(r"\d+", twin) != re.findall(r"\d+", phrase):
                raise OptionError(
                    f"{twin!r} and {phrase!r} differ only in punctuation; spell their numbers out"
                )
        self._keys = sorted(self.phrase_at)
        self._next: dict[bytes, NDArray[np.intp]] = {}

    def next_tokens(self, begun: bytes) -> NDArray[np.intp]:
        """Those that bring the text with the key `begun` nearer to a phrase."""
        if begun not in self._next:
            later = self._keys[bisect_left(self._keys, begun) :]
            rests = {
                key[len(begun) :][:_LONGEST_PIECE]
                for key in takewhile(lambda key: key.startswith(begun), later)
            }
            pieces = {rest[:length] for rest in rests for length in range(1, len(rest) + 1)}
            tokens = [token for piece in pieces for token in self.spellings.tokens.get(piece, ())]
            self._next[begun] = np.array(sorted(tokens), np.intp)
        return self._next[begun]
