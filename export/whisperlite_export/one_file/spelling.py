"""Tokens to UTF-8 bytes, as ops."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..graph.ir import Graph, Tensor, constant

TEXT_BYTES = 4096  # nine for each of the decoder's positions; running text has about four


class Speller:
    """Reads the bytes from the vocabulary file, which the model's metadata names as well."""

    def __init__(self, file: bytes, pieces: Sequence[bytes], n_vocab: int) -> None:
        self.table = constant(np.frombuffer(file, np.uint8))
        lengths = np.array([len(piece) for piece in pieces])
        # The file ends with the pieces, each after the four bytes of its length.
        ends = len(file) - (lengths + 4).sum() + np.cumsum(lengths + 4)
        special = (0, n_vocab - len(pieces))
        self._lengths = constant(np.pad(lengths, special))
        self._starts = constant(np.pad(ends - lengths, special))

    def __call__(self, g: Graph, tokens: Tensor, strip: bool) -> tuple[Tensor, Tensor]:
        """The text, padded with zeros, and where each token ends in it.

        A byte's place in the table is its place in the text plus its token's shift. So the changes
        of shift are scattered to where the tokens start, and summed.
        """
        lengths, count = g.gather(self._lengths, tokens), tokens.shape[0]
        ends = g.cumsum(lengths)
        starts = g.sub(ends, lengths)
        shifts = g.sub(g.gather(self._starts, tokens), starts)
        changes = g.sub(shifts, g.concat([np.array([0]), g.slice(shifts, 0, 0, count - 1)], 0))
        size = TEXT_BYTES + 1  # with a place for whatever is past the end
        scattered = g.scatter(g.binary("MINIMUM", starts, TEXT_BYTES), changes, size)
        places = np.arange(size)
        written = g.less(places, g.binary("MINIMUM", g.slice(ends, 0, count - 1, 1), TEXT_BYTES))
        sources = g.select(written, g.add(g.cumsum(scattered), places), 0)
        text = g.select(written, g.cast(g.gather(self.table, sources), np.int32), 0)
        whole, rest = (g.slice(text, 0, start, TEXT_BYTES) for start in (0, 1))
        if strip:
            whole = g.select(g.equal(g.slice(text, 0, 0, 1), ord(" ")), rest, whole)
        return whole, g.binary("MINIMUM", ends, TEXT_BYTES)
