"""What the search needs to know of a set of commands, whether phrases or templates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from .patterns import Pattern


class Meaning(NamedTuple):
    """A command: its text as the user's list or template has it, and what that asks for."""

    text: str
    intent: str | None
    slots: dict[str, Any]

    @property
    def identity(self) -> str:
        """Equal for sentences that ask for the same, whatever the case of their wildcards."""
        if self.intent is None:
            return self.text
        return repr((self.intent, sorted(self.slots.items()))).lower()


class Grammar(Protocol):
    """`pattern` has the commands' keys, and `skip` those of words that may come anywhere.

    `hints` are texts that prepare the model for the commands' words, when given as its prompt.
    """

    language: str
    pattern: Pattern
    skip: Pattern | None
    hints: Sequence[str]

    def meaning(self, key: bytes, wildcards: Sequence[str]) -> Meaning | None:
        """The command with a key of `pattern`, given the words of its wildcards, if it is valid."""
