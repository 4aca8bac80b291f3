"""The ways in which Whisper writes numbers and their units: in digits and signs, or in words."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice, product

from unicode_rbnf import RbnfEngine

from .keys import UNIT_SIGNS, key_of, spoken
from .patterns import Leaf, Pattern

_MOST_VARIANTS = 32  # of one text, as they multiply with each number in it
_LONGEST_NUMBER = 5  # words, as in "quatre-vingt-dix-sept"
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}([.,][0-9]{3})+")
_PLAIN = re.compile(r"-?(0|[1-9][0-9]{0,11})([.,][0-9]{1,2})?")
_PARTS = re.compile(rf"-?[0-9]+(?:[.,:][0-9]+)*|[{UNIT_SIGNS}]|[^\s0-9{UNIT_SIGNS}]+")
_UNITS = {
    "%": "percent, pour cent, Prozent, procent, por ciento, per cento, por cento",
    "°": "degree, degrees, degré, degrés, Grad, grados, gradi, graus, graden",
    "oz": "ounce, ounces",
}


@cache
def _engine(language: str) -> RbnfEngine | None:
    with suppress(ValueError):
        return RbnfEngine.for_language(language)
    return None


@lru_cache(maxsize=10_000)
def in_words(number: str, language: str) -> tuple[bytes, ...]:
    """The keys of a number such as "-1.5" in words; none if the language has no rules for it."""
    engine = _engine(language)
    if engine is None:
        return ()
    try:
        spelled = engine.format_number(number).text_by_ruleset.values()
    except Exception:  # its errors have no common base, and some rules cannot do fractions
        return ()
    keys = list(map(key_of, spelled))
    if number.startswith("-"):  # "minus 5"
        ends = product(keys, in_words(number[1:], language))
        keys += [
            key.removesuffix(end) + key_of(number[1:]) for key, end in ends if key.endswith(end)
        ]
    return tuple(dict.fromkeys(keys))


@cache
def _in_signs(language: str) -> dict[bytes, bytes]:
    """The digits or the sign for the key of each common number or unit in words."""
    numbers = map(str, [*range(101), *range(200, 1001, 100)])
    signs = {key: number.encode() for number in numbers for key in in_words(number, language)}
    for sign, words in _UNITS.items():
        signs |= dict.fromkeys(map(key_of, words.split(",")), sign.encode())
    return signs


def variants(text: str, language: str) -> list[bytes]:
    """The keys that `text` may be heard as, its own first."""
    signs, parts = _in_signs(language), _PARTS.findall(spoken(text))
    keys = [part.encode() if part.isascii() and part.isalpha() else key_of(part) for part in parts]
    choices: list[list[bytes]] = []
    at = 0
    while at < len(parts):
        ends = range(min(len(parts), at + _LONGEST_NUMBER), at, -1)
        end = next((end for end in ends if b"".join(keys[at:end]) in signs), at + 1)
        own = b"".join(keys[at:end])
        choices.append([own, *([signs[own]] if own in signs else _spelled(parts[at], language))])
        at = end
    return [b"".join(chosen) for chosen in islice(product(*choices), _MOST_VARIANTS)]


def _spelled(part: str, language: str) -> Iterable[bytes]:
    """The other keys of a number in digits, or of a unit's sign."""
    if part in _UNITS:
        return [b""] * (part in UNIT_SIGNS) + [key_of(word) for word in _UNITS[part].split(",")]
    if not part[-1].isdigit():
        return ()
    bare = re.sub("[.,:]", "", part)
    if _GROUPED.fullmatch(part):
        return [bare.encode(), *in_words(bare, language)]
    if not _PLAIN.fullmatch(part):  # a time, a version or a code
        return [bare.encode()] * (bare != part)
    grouped = [key_of(f"{int(part):,}")] if bare == part and len(part) > 3 else []
    return [*grouped, *in_words(part.replace(",", "."), language)]


class Digits(Leaf):
    """The numbers of a range in digits, however many they are.

    `tenths` are the digits that may follow a decimal point. Thousands may be set apart.
    """

    __slots__ = "_begun", "_range", "_tenths"

    def __init__(self, whole: range, tenths: Collection[int], begun: str = "") -> None:
        self._range, self._tenths, self._begun = whole, tenths, begun
        self.ends = self._is_member(begun)
        self.first = frozenset(ord(sign) for sign in self._next_signs())

    @property
    def text(self) -> str:
        return self._begun.replace(".", "") if _GROUPED.fullmatch(self._begun) else self._begun

    def derive(self, byte: int) -> Pattern | None:
        rest = Digits(self._range, self._tenths, self._begun + chr(byte))
        return rest if rest.ends or rest.first else None

    def _is_member(self, written: str) -> bool:
        if _GROUPED.fullmatch(written):
            return int(written.replace(".", "")) in self._range
        if not re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9])?", written):
            return False
        tenths = int(written.replace(".", "")) * (1 if "." in written else 10)
        whole, tenth = divmod(tenths, 10)
        is_minus_zero = written.startswith("-") and not tenths
        return whole in self._range and (not tenth or tenth in self._tenths) and not is_minus_zero

    def _next_signs(self) -> Iterator[str]:
        """Those that may follow, judged by length alone."""
        begun = self._begun
        widest = len(str(max(abs(self._range.start), abs(self._range.stop - 1))))
        has_room = sum(map(str.isdigit, begun)) < widest
        has_fraction = bool(self._tenths)
        if not begun and self._range.start < 0:
            yield "-"
        if begun.endswith(".") or (has_room and (widest > 3 or "." not in begun)):
            yield from "0123456789"
        may_group = has_room and widest > 3
        if begun[-1:].isdigit() and (may_group or (has_fraction and "." not in begun)):
            yield "."
