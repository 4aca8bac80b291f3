"""The signatures of a cached decoder, whose input tensors hold one window's caches in place."""

from __future__ import annotations

import math
import platform
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..bundle import Manifest
from ..bundle.manifest import MASKED, MAX_TOKENS, PROJECT_ROWS
from .encoder import EncodedAudio
from .interpreter import GraphFile
from .state import Floats
from .token_tree import NewToken

_CACHE_STEP = 64  # attention costs what the text cache holds, and growing it costs a copy
TILE = 8  # XNNPACK's kernels work on this many rows at once, so a ninth costs as much as several
_RESIZE_TOKENS = 5  # resizing a call costs as much as this many more tokens in it
_BLAS_ROWS = 16
# On Arm, XNNPACK has a separate kernel for one row, which rounds differently from the others.
_LEAST_TOKENS = 1 if platform.machine().lower() in ("x86_64", "amd64") else 2

Shapes = dict[str, tuple[int, ...]]


class Caches(NamedTuple):
    """A copy of a window's caches, for when another window needs the tensors."""

    capacity: int
    tensors: dict[str, NDArray[Any]]


class Decoded(NamedTuple):
    hidden: Floats  # [tokens, n_state]
    queries: Floats  # [tokens, layers, heads, size]
    keys: Floats  # [layers, heads, tokens, size]
    values: Floats  # [layers, heads, size, tokens]


class DecoderGraphs:
    """Not safe for threads: each worker has its own."""

    def __init__(self, file: GraphFile, manifest: Manifest) -> None:
        self._manifest = manifest
        self._dims = dims = manifest.dims
        self._static = manifest.static_windows
        self._layers = range(dims.n_text_layer)
        names = [(w.signature("project"), w.signature("decode")) for w in self._static]
        self._pairs = [
            (file.signature(project), file.signature(decode))
            for project, decode in names or [("project", "decode")]
        ]
        self._project, self._step = self._pairs[0]
        self._head = file.signature("logits")
        self.width = 1 if self._static else MAX_TOKENS
        self._least = min(_LEAST_TOKENS, self.width)
        self._per_token_bias = manifest.audio_bias == "per-token"
        self._bias: Floats = np.zeros(0, np.float32)
        self._capacity = 0
        self._projected = False  # whether the audio cache still lies in `project`'s outputs
        self._check_manifest()

    def _check_manifest(self) -> None:
        dims, manifest = self._dims, self._manifest
        self._step.expect(
            new_keys=(dims.n_text_layer, dims.n_text_head, None, dims.head_size),
            self_keys_0=(dims.n_text_head, dims.n_text_ctx, dims.head_size),
            audio_bias=(None, None) if self._per_token_bias else (None,),
        )
        self._step.expect_presence("cross_key_scale_0", manifest.audio_cache == "int8")
        self._head.expect(logits=(None, dims.n_vocab))
        self._head.expect_presence("best_tokens", manifest.head == "screened")

    def start(self, audio: EncodedAudio) -> None:
        """Project the audio into its cache, and empty the text cache."""
        hidden = self._fit_to(audio)
        rows, step, project = len(hidden), self._step, self._project
        if self._static or self._manifest.audio_cache == "int8":  # its scales need every row
            project.run(hidden=hidden[None])
            self._projected = True  # the first call's size is awaited, which saves a resize
            return
        self.reserve(1, 1)
        calls = math.ceil(rows / PROJECT_ROWS)
        block = math.ceil(rows / calls)
        for begin in range(0, rows, block):
            part = slice(begin, begin + block)
            project.run(hidden=hidden[None, part])
            for i in self._layers:
                step[f"cross_keys_{i}"][:, part] = project[f"cross_keys_{i}"]
                step[f"cross_values_{i}"][:, :, part] = project[f"cross_values_{i}"]

    def save(self) -> Caches:
        self.reserve(1, 1)
        names = [*self._project.outputs, *self._cache_shapes("self", self._capacity)]
        return Caches(self._capacity, {name: self._step[name].copy() for name in names})

    def restore(self, audio: EncodedAudio, caches: Caches) -> None:
        self._fit_to(audio)
        self.reserve(caches.capacity, 1)
        for name, tensor in caches.tensors.items():
            self._step[name][:] = tensor

    def _fit_to(self, audio: EncodedAudio) -> Floats:
        """Choose the graphs for this audio. Returns the rows that they take."""
        hidden, bias = audio.hidden, audio.bias
        for window, pair in zip(self._static, self._pairs, strict=False):
            spare = len(window.row_sizes) - len(bias)
            if spare >= 0:  # a student's window may be longer than its target's
                self._project, self._step = pair
                hidden = np.pad(hidden, ((0, spare), (0, 0)))
                bias = np.pad(bias, (0, spare), constant_values=MASKED)
                break
        self._bias, self._capacity, self._projected = bias, 0, False
        return hidden

    def reserve(self, rows: int, count: int) -> None:
        """Size the caches for the audio and `rows` of text, before a call of `count` tokens."""
        if rows <= self._capacity:
            return
        step = self._step
        capacity = math.ceil(rows / _CACHE_STEP) * _CACHE_STEP
        if self._static:
            capacity = self._dims.n_text_ctx
        text = self._cache_shapes("self", capacity)
        kept = {name: step[name].copy() for name in text if self._capacity}
        audio = self._cache_shapes("cross", len(self._bias))
        step.resize(audio | text | self._call_shapes(self._call_size(count), capacity))
        for name in text:
            step[name][:] = 0  # masked rows are multiplied by zero, which a NaN would survive
        for name, old in kept.items():
            step[name][:, : old.shape[1], : old.shape[2]] = old
        if not self._per_token_bias:
            step["audio_bias"][:] = self._bias
        if self._projected:
            for name in self._project.outputs:
                step[name][:] = self._project[name]
        self._capacity, self._projected = capacity, False

    def _cache_shapes(self, name: str, rows: int) -> Shapes:
        heads, size = self._dims.n_text_head, self._dims.head_size
        shapes = {"keys": (heads, rows, size), "values": (heads, size, rows)}
        return {f"{name}_{kind}_{i}": shapes[kind] for kind in shapes for i in self._layers}

    def _call_shapes(self, count: int, capacity: int) -> Shapes:
        shapes = {"tokens": (count,), "positions": (count,), "mask": (count, capacity + count)}
        rows = len(self._bias)
        return shapes | {"audio_bias": (count, rows) if self._per_token_bias else (rows,)}

    def decode(self, batch: Sequence[NewToken]) -> Decoded:
        """Compute the tokens, and write them into the text cache."""
        step, count = self._step, len(batch)
        filler = [batch[-1]] * (self._call_size(count) - count)
        self._write_call([*batch, *filler], count)
        step.invoke()
        decoded = Decoded(
            hidden=step["hidden"][:count].copy(),
            queries=step["cross_queries"].transpose(2, 0, 1, 3)[:count].copy(),
            keys=step["new_keys"][:, :, :count].copy(),
            values=step["new_values"][..., :count].copy(),
        )
        self.write(batch, decoded)
        return decoded

    def write(self, batch: Sequence[NewToken], decoded: Decoded) -> None:
        rows = [item.row for item in batch]
        run = range(rows[0], rows[0] + len(rows))
        where = slice(run.start, run.stop) if rows == list(run) else np.array(rows)
        for i in self._layers:
            self._step[f"self_keys_{i}"][:, where] = decoded.keys[i]
            self._step[f"self_values_{i}"][:, :, where] = decoded.values[i]

    def _call_size(self, count: int) -> int:
        """Drafts vary in length, so their calls settle on one tile and are filled up to it."""
        current = self._step.shape("tokens")[0]
        if count == 1 or max(count, current) > TILE or count < current - _RESIZE_TOKENS:
            return max(count, self._least)
        if count <= current:
            return current
        return count if current == self._least else TILE

    def _write_call(self, batch: Sequence[NewToken], count: int) -> None:
        """Tokens after the first `count` only fill the call up, and no other attends to them."""
        step, capacity = self._step, self._capacity
        step.resize(self._call_shapes(len(batch), capacity))
        step["tokens"][:] = [item.token for item in batch]
        step["positions"][:] = [item.position for item in batch]
        mask = step["mask"]
        mask[:] = MASKED
        paths: dict[int, NDArray[np.intp]] = {}
        for line, item in zip(mask, batch, strict=True):
            if id(item.path) not in paths:
                paths[id(item.path)] = np.array(item.path)
            line[paths[id(item.path)][: item.position + 1]] = 0
        # This call's tokens are not in the cache yet; their columns follow the cache's.
        rows = np.array([item.row for item in batch[:count]])
        mask[:, capacity : capacity + count] = mask[:, rows]
        mask[:, rows] = MASKED
        if self._per_token_bias:
            for line, item in zip(step["audio_bias"], batch, strict=True):
                line[:] = self._bias
                if item.audio_rows is not None:
                    line[: item.audio_rows.start] = line[item.audio_rows.stop :] = MASKED

    def logits(self, hidden: Floats) -> Floats:
        logits = np.empty((len(hidden), self._dims.n_vocab), np.float32)
        for begin in range(0, len(hidden), self.width):
            states = hidden[begin : begin + self.width]
            count, part = len(states), logits[begin : begin + self.width]
            head = self._head.run(hidden=states.repeat(self._least, 0) if count == 1 else states)
            part[:] = head["logits"][:count]
            if self._manifest.head == "screened":  # it ranked on 4-bit weights, and rescored these
                lines = np.arange(count)[:, None]
                part[lines, head["best_tokens"][:count]] = head["best_logits"][:count]
        return logits

    def attention(self, queries: Floats, rows: int) -> Floats:
        """The alignment heads' scores on the first audio rows, for queries as `decode` gives."""
        heads, size = self._manifest.alignment_heads, self._dims.head_size
        # In small blocks, BLAS keeps to one thread. Its others would spin on XNNPACK's cores.
        keys = np.zeros((len(heads), math.ceil(rows / _BLAS_ROWS) * _BLAS_ROWS, size), np.float32)
        for index, (layer, head) in enumerate(heads):
            keys[index, :rows] = self._step[f"cross_keys_{layer}"][head, :rows]
        chosen = np.array([queries[:, layer, head].T for layer, head in heads])
        scores = keys.reshape(len(heads), -1, _BLAS_ROWS, size) @ chosen[:, None]
        by_row = scores.reshape(len(heads), -1, len(queries))[:, :rows]
        return np.ascontiguousarray(by_row.transpose(0, 2, 1))
