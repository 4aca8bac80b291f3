"""A list of terms, indexed by their sound."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Indel

from .sounds import sound

_NEAREST = 3  # terms for one sound; a fourth mended nothing
_QUERIES = 128  # at once, which bounds the memory
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u200b\ufeff]")


class Terms:
    """Immutable, so threads may share it."""

    def __init__(self, terms: Sequence[str]) -> None:
        texts = (unicodedata.normalize("NFC", _CONTROLS.sub(" ", term)) for term in terms)
        sounds = {text: key for term in texts if (key := sound(text := " ".join(term.split())))}
        self._texts, self._sounds = list(sounds), list(sounds.values())
        self.longest_sound = max(map(len, self._sounds), default=0)
        self.has_digits = any(re.search(r"\d", text) for text in self._texts)

    def __len__(self) -> int:
        return len(self._texts)

    def near(self, sounds: Sequence[str], least: Sequence[float]) -> Iterator[tuple[int, str]]:
        """The number of each sound with its nearest terms, if their similarity is its `least`."""
        for begin in range(0, len(sounds), _QUERIES):
            part = slice(begin, begin + _QUERIES)
            similarities = process.cdist(
                sounds[part], self._sounds, scorer=Indel.normalized_similarity
            )
            for number, row in enumerate(similarities, begin):
                found = np.flatnonzero(row >= least[number])
                for index in found[np.argsort(-row[found], kind="stable")[:_NEAREST]]:
                    yield number, self._texts[index]


@lru_cache(maxsize=2)
def index_terms(terms: tuple[str, ...]) -> Terms:
    """A batch or a server gives the same list for every recording, and it is indexed once."""
    return Terms(terms)
