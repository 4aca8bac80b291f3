"""How deep a template is, and how many ways hassil may try to match one text to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from .keys import WILDCARD
from .patterns import AnyOrder, Either, Pattern, Then, after

DEEPEST = 100  # matching takes up to four of Python's 1,000 frames for each level
MOST_ORDERS = 1000  # hassil tries that many in about 0.1 s; six optional parts have 720


class Complexity(NamedTuple):
    depth: int = 1
    orders: int = 1


def complexity(pattern: Pattern, known: dict[Pattern, Complexity]) -> Complexity:
    """`known` remembers the parts that templates share."""
    if pattern in known:
        return known[pattern]
    if isinstance(pattern, Then):
        depths, orders = zip(
            *(complexity(p, known) for p in (pattern.head, pattern.tail)), strict=True
        )
        known[pattern] = Complexity(1 + max(depths), math.prod(orders))
    elif isinstance(pattern, Either):
        depths, orders = zip(*(complexity(p, known) for p in pattern.members), strict=True)
        known[pattern] = Complexity(1 + max(depths), max(orders))
    elif isinstance(pattern, AnyOrder):
        depths, orders = zip(*(complexity(p, known) for p in pattern.items), strict=True)
        count = len(pattern.items)
        own = math.perm(count, _count_movable(pattern.items)) if count <= DEEPEST else 1
        known[pattern] = Complexity(count + max(depths), own * math.prod(orders))
    return known.setdefault(pattern, Complexity())


def _count_movable(items: Sequence[Pattern]) -> int:
    """The parts whose place a text does not settle: optional ones, wildcards, and those alike."""
    movable = {n for n, item in enumerate(items) if item.ends or WILDCARD[0] in item.first}
    for one, other in combinations(set(range(len(items))) - movable, 2):
        if _overlap(items[one], items[other]):
            movable |= {one, other}
    return len(movable)


def _overlap(one: Pattern, other: Pattern) -> bool:
    """Whether a key of one begins a key of the other. A long search counts as finding one."""
    pairs: list[tuple[Pattern | None, Pattern | None]] = [(one, other)]
    for step, (left, right) in enumerate(pairs):
        if left and right:
            if left.ends or right.ends or step > MOST_ORDERS:
                return True
            pairs += [(after(left, [b]), after(right, [b])) for b in left.first & right.first]
    return False
