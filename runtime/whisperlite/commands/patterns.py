"""Sets of keys as regular expressions, which are matched a byte at a time and never expanded.

`after(pattern, key)` is the pattern for what may follow that key: its Brzozowski derivative. So
only the beginnings that the model proposes are ever built. Patterns are immutable and compared by
identity, and templates that share a part share its derivatives. None is the empty set.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

_CACHED_STEPS = 50_000  # about 20 MB when full; a command takes a few thousand


class Pattern(ABC):
    """`first` has the bytes that its keys start with. `ends` says whether the empty key is one."""

    __slots__ = "ends", "first"
    ends: bool
    first: frozenset[int]

    @abstractmethod
    def derive(self, byte: int) -> Pattern | None:
        """What may follow `byte`, which is one of `first`."""

    @abstractmethod
    def spell(self, key: bytes, start: int) -> dict[int, str]:
        """For each end at which `key[start:end]` matches, the text as its template has it."""

    def labels(self) -> Iterator[int]:
        """The numbers of the `Label`s that the empty key reaches."""
        yield from ()


@lru_cache(maxsize=_CACHED_STEPS)
def _derived(pattern: Pattern, byte: int) -> Pattern | None:
    return pattern.derive(byte)


def after(pattern: Pattern | None, key: Iterable[int]) -> Pattern | None:
    """What may follow `key`, or None if nothing in `pattern` starts with it."""
    for byte in key:
        if pattern is None or byte not in pattern.first:
            return None
        pattern = _derived(pattern, byte)
    return pattern


class Leaf(Pattern):
    """A pattern with no parts."""

    __slots__ = ()

    @property
    @abstractmethod
    def text(self) -> str:
        """The text for the key that led here, if it `ends`."""

    def spell(self, key: bytes, start: int) -> dict[int, str]:
        found, end = {}, start
        rest: Pattern | None = self
        while isinstance(rest, Leaf):
            if rest.ends:
                found[end] = rest.text
            rest = after(rest, key[end : end + 1]) if end < len(key) else None
            end += 1
        return found


class Words(Leaf):
    """Fixed texts by their keys: a trie, whose nodes are found by bisection when needed."""

    __slots__ = "_begun", "_keys", "_texts"

    def __init__(
        self, texts: Mapping[bytes, str], keys: Sequence[bytes] = (), begun: bytes = b""
    ) -> None:
        self._texts, self._keys, self._begun = texts, keys or sorted(texts), begun
        self.ends = begun in texts
        first, keys = [], self._keys
        at = bisect_left(keys, begun) + self.ends
        while at < len(keys) and keys[at].startswith(begun):
            first.append(byte := keys[at][len(begun)])
            at = bisect_left(keys, begun + bytes([byte, 255, 255]), at + 1)
        self.first = frozenset(first)

    @property
    def text(self) -> str:
        return self._texts[self._begun]

    def derive(self, byte: int) -> Pattern:
        return Words(self._texts, self._keys, self._begun + bytes([byte]))


class Label(Words):
    """The end of a template, by which a match says which templates it belongs to."""

    __slots__ = ("_number",)

    def __init__(self, number: int) -> None:
        super().__init__({b"": ""})
        self._number = number

    def labels(self) -> Iterator[int]:
        yield self._number


class Then(Pattern):
    """One pattern, then another."""

    __slots__ = "head", "tail"

    def __init__(self, head: Pattern, tail: Pattern) -> None:
        self.head, self.tail = head, tail
        self.ends = head.ends and tail.ends
        self.first = head.first | tail.first if head.ends else head.first

    def derive(self, byte: int) -> Pattern | None:
        rest = after(self.head, [byte])
        within = rest and (Then(rest, self.tail) if rest.first else self.tail)
        return either([within, after(self.tail, [byte])]) if self.head.ends else within

    def spell(self, key: bytes, start: int) -> dict[int, str]:
        found: dict[int, str] = {}
        for middle, head in self.head.spell(key, start).items():
            for end, tail in self.tail.spell(key, middle).items():
                found.setdefault(end, head + tail)
        return found

    def labels(self) -> Iterator[int]:
        return self.tail.labels() if self.ends else iter(())


class Either(Pattern):
    """Any one of some patterns."""

    __slots__ = ("members",)

    def __init__(self, members: Sequence[Pattern]) -> None:
        self.members = members
        self.ends = any(member.ends for member in members)
        self.first = frozenset().union(*(member.first for member in members))

    def derive(self, byte: int) -> Pattern | None:
        return either([_derived(member, byte) for member in self.members if byte in member.first])

    def spell(self, key: bytes, start: int) -> dict[int, str]:
        found: dict[int, str] = {}
        for member in self.members:
            if member.ends or (start < len(key) and key[start] in member.first):
                found = member.spell(key, start) | found
        return found

    def labels(self) -> Iterator[int]:
        return (label for member in self.members if member.ends for label in member.labels())


class AnyOrder(Pattern):
    """All of two or more patterns, in any order."""

    __slots__ = ("items",)

    def __init__(self, items: Sequence[Pattern]) -> None:
        self.items = items
        self.ends = all(item.ends for item in items)
        self.first = frozenset().union(*(item.first for item in items))

    def _splits(self) -> Iterator[tuple[Pattern, Pattern]]:
        """Each item, with all the others."""
        for index, item in enumerate(self.items):
            others = [*self.items[:index], *self.items[index + 1 :]]
            yield item, AnyOrder(others) if others[1:] else others[0]

    def derive(self, byte: int) -> Pattern | None:
        # An item that matches nothing can as well come last, so the first one takes the byte.
        rests = [(after(item, [byte]), others) for item, others in self._splits()]
        return either([Then(rest, others) for rest, others in rests if rest])

    def spell(self, key: bytes, start: int) -> dict[int, str]:
        found = {start: " "} if self.ends else {}
        for item, others in self._splits():
            for middle, head in item.spell(key, start).items():
                for end, tail in others.spell(key, middle).items() if middle > start else ():
                    found.setdefault(end, head + tail)
        return found


def either(patterns: Iterable[Pattern | None]) -> Pattern | None:
    """Their union. Those that begin alike are joined, so that the beginning is derived once."""
    members: dict[Pattern, None] = {}
    tails: dict[Pattern, list[Then]] = {}
    for pattern in filter(None, patterns):
        for member in pattern.members if isinstance(pattern, Either) else [pattern]:
            if isinstance(member, Then):
                tails.setdefault(member.head, []).append(member)
            else:
                members[member] = None
    for head, alike in tails.items():
        rests = list(dict.fromkeys(member.tail for member in alike))
        members[Then(head, Either(rests)) if rests[1:] else alike[0]] = None
    return Either(list(members)) if len(members) > 1 else next(iter(members), None)


def sequence(patterns: Sequence[Pattern | None]) -> Pattern | None:
    """One after the other; there must be at least one."""
    joined = patterns[-1]
    for pattern in reversed(patterns[:-1]):
        joined = pattern and joined and Then(pattern, joined)
    return joined
