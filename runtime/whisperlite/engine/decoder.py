"""The cached decoder, and how the states of several windows share its graphs."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

import numpy as np

from ..bundle import Manifest
from .encoder import EncodedAudio
from .graphs import Caches, Decoded, DecoderGraphs
from .interpreter import GraphFile
from .pool import checkpoint
from .state import Branch, Floats, WindowState
from .token_tree import NewToken, TokenTree


class CachedDecoder:
    """The graphs hold the caches of the state that used them last, which is the resident.

    Another state moves those out to the resident, if anyone still holds that, and its own in.
    """

    def __init__(self, file: GraphFile, manifest: Manifest) -> None:
        self.manifest = manifest
        self._graphs = DecoderGraphs(file, manifest)
        self._resident: weakref.ref[CachedState] | None = None

    def open(self, audio: EncodedAudio) -> WindowState:
        state = CachedState(self, audio)
        self.graphs_of(state)
        return state

    def graphs_of(self, state: CachedState) -> DecoderGraphs:
        """Return the graphs with the caches of `state` in them, after any more urgent work."""
        checkpoint()
        if (holder := self._resident() if self._resident else None) is not state:
            if holder:
                holder.saved = self._graphs.save()
            self._resident = None  # while the tensors are nobody's, in case of an error
            if state.saved:
                self._graphs.restore(state.audio, state.saved)
            else:
                self._graphs.start(state.audio)
            self._resident, state.saved = weakref.ref(state), None
        return self._graphs


class CachedState(WindowState):
    """Computes only the tokens that it has not seen after the same prefix."""

    def __init__(self, decoder: CachedDecoder, audio: EncodedAudio) -> None:
        super().__init__(audio)
        self.saved: Caches | None = None
        self._decoder = decoder
        self._tree = TokenTree()
        self._hidden: dict[int, Floats] = {}  # by cache row
        self._queries: dict[int, Floats] = {}
        # Beams that overflow a static cache take turns in it. What they displace is kept here, by
        # its sequence, or every step would compute each beam again.
        self._spilled: dict[tuple[int, ...], Decoded] | None = None

    def score(self, branches: Sequence[Branch]) -> Floats:
        graphs = self._decoder.graphs_of(self)
        if (paths := self._feed(graphs, branches)) is not None:
            rows = (r for b, path in zip(branches, paths, strict=True) for r in path[-b.last :])
            return graphs.logits(np.array([self._hidden[row] for row in rows]))
        beams = [tuple(branch.tokens) for branch in branches]
        self._spilled = {
            tokens: decoded
            for tokens, decoded in (self._spilled or {}).items()
            if any(beam[: len(tokens)] == tokens for beam in beams)
        }
        return np.concatenate([self.score([branch]) for branch in branches])

    def alignment(self, tokens: Sequence[int], rows: int, first: int = 0) -> Floats:
        graphs = self._decoder.graphs_of(self)
        (path,) = self._feed(graphs, [Branch(tokens)]) or []
        return graphs.attention(np.array([self._queries[row] for row in path[first:]]), rows)

    def _feed(self, graphs: DecoderGraphs, branches: Sequence[Branch]) -> list[list[int]] | None:
        """The cache rows of each branch; None if together they overflow a static cache."""
        manifest = self._decoder.manifest
        elastic = manifest.kind == "elastic"
        tree, paths, new = self._tree.grow(branches, ascending=elastic)
        if not new:
            return paths
        size = tree.size
        if not elastic and size > manifest.dims.n_text_ctx:
            return None
        self._tree = TokenTree()  # until its rows are all written, in case the work is stopped
        graphs.reserve(size, min(len(new), graphs.width))
        for begin in range(0, len(new), graphs.width):
            batch = new[begin : begin + graphs.width]
            decoded = self._decode(self._decoder.graphs_of(self), batch)
            for item, hidden, queries in zip(batch, decoded.hidden, decoded.queries, strict=True):
                self._hidden[item.row], self._queries[item.row] = hidden, queries
        self._tree = tree
        return paths

    def _decode(self, graphs: DecoderGraphs, batch: Sequence[NewToken]) -> Decoded:
        if self._spilled is None:
            return graphs.decode(batch)
        (item,) = batch
        sequence = tuple(item.tokens[: item.position + 1])
        if sequence in self._spilled:
            graphs.write(batch, self._spilled[sequence])
        else:
            self._spilled[sequence] = graphs.decode(batch)
        return self._spilled[sequence]
