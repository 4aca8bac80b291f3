"""A closed list of phrases: the grammar with nothing but fixed sentences."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from ..errors import OptionError
from .grammar import Meaning
from .keys import key_of
from .numbers import variants
from .patterns import Pattern, Words

MOST_PHRASES, LONGEST_PHRASE = 10_000, 200


def check_phrases(phrases: Iterable[str]) -> tuple[str, ...]:
    """The phrases as a tuple; raises `OptionError` if one of them could never be chosen."""
    if isinstance(phrases, str | bytes) or not isinstance(phrases, Iterable):
        raise OptionError(
            f"phrases is a {type(phrases).__name__}; give a list of strings, or Sentences"
        )
    listed = tuple(islice(phrases, MOST_PHRASES + 1))
    if not 1 <= len(listed) <= MOST_PHRASES:
        found = "too many" if listed else "no"
        raise OptionError(f"there are {found} phrases; give from 1 to {MOST_PHRASES}")
    for phrase in listed:
        if not isinstance(phrase, str) or len(phrase) > LONGEST_PHRASE:
            raise OptionError(
                f"{phrase!r:.40} is not a phrase; give text of at most {LONGEST_PHRASE} characters"
            )
    distinct_phrases(listed)
    return listed


@lru_cache(maxsize=4)
def distinct_phrases(phrases: tuple[str, ...]) -> dict[bytes, str]:
    """The phrases by their keys. Of those with one key, the first stands for all."""
    by_key: dict[bytes, str] = {}
    for phrase in phrases:
        add_phrase(by_key, phrase)
    return by_key


def add_phrase(by_key: dict[bytes, str], phrase: str) -> None:
    if not any(map(str.isalnum, phrase)) or re.search("[\ud800-\udfff]", phrase):
        raise OptionError(f"the phrase {phrase!a} is not words; correct it or take it out")
    twin = by_key.setdefault(key_of(phrase), phrase)
    if twin is not phrase and re.findall(r"\d+", twin) != re.findall(r"\d+", phrase):
        raise OptionError(
            f"{twin!r} and {phrase!r} differ only in punctuation; spell their numbers out"
        )


class PhraseList:
    """`language` is the one in which the phrases' numbers may be spelled."""

    def __init__(self, phrases: tuple[str, ...], language: str) -> None:
        own = distinct_phrases(phrases)
        others = {key: text for text in reversed(own.values()) for key in variants(text, language)}
        self._texts = others | own
        self.language = language
        self.hints: Sequence[str] = phrases
        self.pattern: Pattern = Words(self._texts)
        self.skip: Pattern | None = None

    def meaning(self, key: bytes, wildcards: Sequence[str]) -> Meaning:
        return Meaning(self._texts[key], None, {})


phrase_list = lru_cache(maxsize=8)(PhraseList)
