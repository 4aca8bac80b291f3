"""Which row of the text cache holds which token."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .state import Branch

_Key = tuple[int, int, range | None]  # the parent's row, the token, and the audio that it hears
_ROOT = -1


class NewToken(NamedTuple):
    token: int
    position: int
    audio_rows: range | None
    tokens: Sequence[int]  # of a branch that holds this token
    path: list[int]  # that branch's cache rows

    @property
    def row(self) -> int:
        return self.path[self.position]


class Growth(NamedTuple):
    """A tree that holds just some branches, each one's rows in it, and what must be computed."""

    tree: TokenTree
    paths: list[list[int]]
    new: list[NewToken]


class TokenTree:
    """A row holds one token, and a mask shows each new token its ancestors.

    So beams and drafts share their prefixes, and a rejected draft or a dropped beam is just rows
    that get reused.
    """

    def __init__(self, rows: dict[_Key, int] | None = None) -> None:
        self._rows = rows or {}

    @property
    def size(self) -> int:
        """The cache rows that it needs, gaps included."""
        return max(self._rows.values(), default=_ROOT) + 1

    def grow(self, branches: Sequence[Branch], ascending: bool) -> Growth:
        """With `ascending`, a token's row comes after its parent's.

        Attention then sums a sequence in its own order, wherever other branches have put it, so
        that they cannot change its rounding.
        """
        rows: dict[_Key, int] = {}
        paths = [self._known_path(branch, rows) for branch in branches]
        taken, new, lowest_free = set(rows.values()), [], 0
        for branch, path in zip(branches, paths, strict=True):
            for position in range(len(path), len(branch.tokens)):
                parent, token = path[-1] if path else _ROOT, branch.tokens[position]
                audio_rows = branch.audio_rows if position >= branch.mask_from else None
                key = parent, token, audio_rows
                if key not in rows:
                    row = parent + 1 if ascending else lowest_free
                    while row in taken:
                        row += 1
                    rows[key] = lowest_free = row
                    taken.add(row)
                    new.append(NewToken(token, position, audio_rows, branch.tokens, path))
                path.append(rows[key])
        return Growth(TokenTree(rows), paths, new)

    def _known_path(self, branch: Branch, kept: dict[_Key, int]) -> list[int]:
        path, parent, find = [], _ROOT, self._rows.get
        tokens, _, mask_from, audio_rows = branch
        for position, token in enumerate(tokens):
            key = parent, token, audio_rows if position >= mask_from else None
            row = find(key)
            if row is None:
                break
            kept[key] = parent = row
            path.append(row)
        return path
