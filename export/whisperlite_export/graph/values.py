"""Tensors with Python's operators, so that a rule in a graph reads as it would in NumPy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .ir import Graph, State, Tensor, constant

Term: TypeAlias = "Value | NDArray[Any] | float"


@dataclass(frozen=True, eq=False)
class Value:
    """A vector in the graph `g`. A number is a vector of length 1. Each operator adds an op."""

    g: Graph
    tensor: Tensor

    __array_ufunc__ = None  # so that `array < value` comes here, and not to NumPy

    @classmethod
    def of(cls, g: Graph, data: NDArray[Any] | float) -> Value:
        return cls(g, constant(np.atleast_1d(data)))

    def __len__(self) -> int:
        return self.tensor.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("a graph's value is not known yet; use &, |, ~ or where")

    def _operand(self, term: Term) -> Tensor:
        if isinstance(term, Value):
            return term.tensor
        return constant(np.atleast_1d(np.asarray(term, self.tensor.dtype)))

    def _binary(self, name: str, a: Term, b: Term, dtype: DTypeLike | None = None) -> Value:
        return Value(self.g, self.g.binary(name, self._operand(a), self._operand(b), dtype))

    def __add__(self, other: Term) -> Value:
        return self._binary("ADD", self, other)

    def __sub__(self, other: Term) -> Value:
        return self._binary("SUB", self, other)

    def __rsub__(self, other: Term) -> Value:
        return self._binary("SUB", other, self)

    def __mul__(self, other: Term) -> Value:
        return self._binary("MUL", self, other)

    def __truediv__(self, other: Term) -> Value:
        """Integers are rounded towards zero."""
        return self._binary("DIV", self, other)

    def __rtruediv__(self, other: Term) -> Value:
        return self._binary("DIV", other, self)

    def __lt__(self, other: Term) -> Value:  # type: ignore[misc]
        return self._binary("LESS", self, other, np.bool_)

    def __gt__(self, other: Term) -> Value:  # type: ignore[misc]
        return self._binary("LESS", other, self, np.bool_)

    def __le__(self, other: Term) -> Value:  # type: ignore[misc]
        return self._binary("LESS_EQUAL", self, other, np.bool_)

    def __ge__(self, other: Term) -> Value:  # type: ignore[misc]
        return self._binary("LESS_EQUAL", other, self, np.bool_)

    def __and__(self, other: Term) -> Value:
        return self._binary("LOGICAL_AND", self, other)

    def __or__(self, other: Term) -> Value:
        return self._binary("LOGICAL_OR", self, other)

    def __invert__(self) -> Value:
        return self.apply("LOGICAL_NOT")

    def __getitem__(self, places: Value | NDArray[Any] | int) -> Value:
        indices = places.tensor if isinstance(places, Value) else np.atleast_1d(places)
        return Value(self.g, self.g.gather(self.tensor, indices))

    def equals(self, other: Term) -> Value:
        return self._binary("EQUAL", self, other, np.bool_)

    def at_least(self, other: Term) -> Value:
        return self._binary("MAXIMUM", self, other)

    def at_most(self, other: Term) -> Value:
        return self._binary("MINIMUM", self, other)

    def apply(self, op: str) -> Value:
        return Value(self.g, self.g.unary(op, self.tensor))

    def reshape(self, *shape: int) -> Value:
        return Value(self.g, self.g.reshape(self.tensor, *shape))

    def cast(self, dtype: DTypeLike) -> Value:
        return Value(self.g, self.g.cast(self.tensor, dtype))

    def where(self, yes: Term, no: Term) -> Value:
        """`yes` where this is true, and `no` elsewhere."""
        typed = next((term for term in (yes, no) if isinstance(term, Value)), None)
        typed = typed if typed is not None else Value.of(self.g, np.asarray(yes))
        return Value(self.g, self.g.select(self.tensor, typed._operand(yes), typed._operand(no)))

    def max(self) -> Value:
        return Value(self.g, self.g.max(self.tensor, 0))

    def sum(self) -> Value:
        return Value(self.g, self.g.sum(self.tensor, 0))

    def cumsum(self) -> Value:
        return Value(self.g, self.g.cumsum(self.tensor))

    def argmax(self) -> Value:
        return Value(self.g, self.g.argmax(self.reshape(1, len(self)).tensor))

    def count(self) -> Value:
        """How many entries are true."""
        return self.cast(np.int32).sum()

    def first(self) -> Value:
        """The place of the first true entry, or the length if there is none."""
        return len(self) - self.where(np.arange(len(self), 0, -1), 0).max()

    def end(self) -> Value:
        """The place after the last true entry, or 0 if there is none."""
        return self.where(np.arange(1, len(self) + 1), 0).max()

    def sliding_sum(self, start: int, stop: int) -> Value:
        """For each place i, the sum from i + start to before i + stop. True counts as 1."""
        terms = self.cast(np.int32) if self.tensor.dtype == np.bool_ else self
        totals, places = terms.padded(1, 0).cumsum(), np.arange(len(self))
        low, high = (totals[np.clip(places + shift, 0, len(self))] for shift in (start, stop))
        return high - low

    def padded(self, before: int, after: int, value: float = 0) -> Value:
        ends = [self._operand(np.full(count, value)) for count in (before, after)]
        parts = [part for part in (ends[0], self.tensor, ends[1]) if part.shape[0]]
        return Value(self.g, self.g.concat(parts, 0))

    def delayed(self, count: int = 1) -> Value:
        """For each place, the entry `count` before it. The first entry stands in at the start."""
        return self[np.maximum(np.arange(len(self)) - count, 0)]

    def scattered(self, places: Value, size: int) -> Value:
        """A vector of zeros with these entries added at `places`."""
        return Value(self.g, self.g.scatter(places.tensor, self.tensor, size))

    def selected(self, keep: Value, fill: int) -> Value:
        """The entries that `keep` marks, moved to the front and followed by `fill`."""
        places = (keep.cast(np.int32).cumsum() - 1).at_least(0)
        return keep.where(self - fill, 0).scattered(places, len(self)) + fill

    def replaced(self, start: Value, part: Value) -> Value:
        """With `part` written at `start`. It must fit."""
        return Value(self.g, self.g.update(self.tensor, part.tensor, start.tensor))


def values(g: Graph, state: State) -> dict[str, Value]:
    return {name: Value(g, tensor) for name, tensor in state.items()}


def tensors(named: Mapping[str, Value]) -> State:
    return {name: value.tensor for name, value in named.items()}


def joined(*parts: Value) -> Value:
    g = parts[0].g
    return Value(g, g.concat([part.tensor for part in parts], 0))
