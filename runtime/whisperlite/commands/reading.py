"""How tokens are read in a grammar: as its words, as skip words, or as a wildcard's."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text.languages import WITHOUT_SPACES
from .grammar import Grammar
from .keys import WILDCARD, Vocabulary, number_sign
from .patterns import Pattern, after

_MOST_MARKS = 2  # tokens of punctuation in a row
_DIGITS = frozenset(b"0123456789")
_NUMBER_SIGNS = frozenset(b"-.")


class Reading(NamedTuple):
    """How far some tokens have come in a grammar."""

    rest: Pattern  # what may follow
    key: bytes = b""  # what was read, without skip words and with one byte for each wildcard
    gap: tuple[bytes, ...] = ()  # the punctuation since the last letter
    skipping: Pattern | None = None  # what may follow in a skip word that was just read
    wildcards: tuple[slice, ...] = ()  # their tokens
    words: int = 0  # of the grammar's own

    @property
    def in_wildcard(self) -> bool:
        return self.key.endswith(WILDCARD)

    @property
    def may_go_on(self) -> bool:
        """Whether no skip word is half read."""
        return self.skipping is None or self.skipping.ends

    @property
    def is_complete(self) -> bool:
        return bool(self.key) and self.rest.ends and self.may_go_on

    def identity(self, tokens: Sequence[int]) -> Hashable:
        """Equal for readings that differ only in case, spacing or the kind of punctuation."""
        spans = tuple(tuple(tokens[span]) for span in self.wildcards)
        return self.key, bool(self.gap), self.skipping, spans


class Reader:
    """Takes a `Reading` on by a token."""

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self._grammar, self._vocabulary = grammar, vocabulary
        self._is_spaced = grammar.language not in WITHOUT_SPACES

    def start(self) -> Reading:
        return Reading(self._grammar.pattern)

    def candidates(self, reading: Reading) -> NDArray[np.intp]:
        """Tokens among which are all that `read` takes."""
        patterns = reading.rest, reading.skipping, self._grammar.skip
        first = frozenset().union(*(pattern.first for pattern in patterns if pattern))
        return self._vocabulary.starting_with(first | _DIGITS if first & _NUMBER_SIGNS else first)

    def read(self, reading: Reading, token: int) -> list[Reading]:
        """The ways to read `token` as punctuation, as part of a command or of a skip word."""
        rest, key, gap, skipping, wildcards, words = reading
        letters, piece = self._vocabulary.keys[token], self._vocabulary.pieces[token]
        is_mark, found = token in self._vocabulary.marks, []
        if is_mark and len(gap) < _MOST_MARKS:
            found.append(reading._replace(gap=(*gap, piece)))
        if not letters:
            return found
        starts_word = self._starts_word(reading, token)
        if skipping and (further := after(skipping, letters)):
            found.append(Reading(rest, key, (), further, wildcards, words))
        needs_new_word = skipping is not None or reading.in_wildcard
        if not reading.may_go_on or (needs_new_word and not starts_word):
            return found
        may_skip = starts_word and not reading.in_wildcard  # a wildcard takes them as its own
        if may_skip and (begun := after(self._grammar.skip, letters)):
            found.append(Reading(rest, key, (), begun, wildcards, words))
        if gap and letters[0] in _DIGITS:
            letters = number_sign(key[-1:], b"".join(gap) + b" " * piece[:1].isspace()) + letters
        if further := after(rest, letters):
            found.append(Reading(further, key + letters, (), None, wildcards, words + starts_word))
        return found

    def read_as_wildcard(self, reading: Reading, token: int, index: int) -> Reading | None:
        """The reading of `token`, which is number `index`, as part of a wildcard."""
        if not self._vocabulary.keys[token]:
            return None  # `read` takes punctuation, which joins the wildcard if more words follow
        if reading.in_wildcard:
            *earlier, last = reading.wildcards
            return reading._replace(gap=(), wildcards=(*earlier, slice(last.start, index + 1)))
        rest = after(reading.rest, WILDCARD)
        if not (rest and reading.may_go_on and self._starts_word(reading, token)):
            return None
        wildcards = *reading.wildcards, slice(index, index + 1)
        return Reading(rest, reading.key + WILDCARD, (), None, wildcards, reading.words)

    def whole_readings(self, tokens: Sequence[int]) -> list[Reading]:
        """The ways to read all of `tokens` as a command, those with most of its own words first."""
        readings = [self.start()]
        for index, token in enumerate(tokens):
            wild = (self.read_as_wildcard(reading, token, index) for reading in readings)
            own = (child for reading in readings for child in self.read(reading, token))
            grown = filter(None, chain(own, wild))
            readings = list({(r.key, r.gap, r.skipping): r for r in grown}.values())
        whole = [reading for reading in readings if reading.is_complete]
        return sorted(whole, key=lambda reading: -reading.words)

    def _starts_word(self, reading: Reading, token: int) -> bool:
        is_first = not (reading.key or reading.skipping)
        is_apart = bool(reading.gap) or self._vocabulary.pieces[token][:1].isspace()
        return is_first or is_apart or not self._is_spaced
