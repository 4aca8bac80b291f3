"""Whisper in NumPy, for measuring a checkpoint before its graphs are written.

All clips pass through one layer before the next is read, so only that layer's weights are held.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whisperlite.bundle import Pooling, pooling

from ..checkpoint.checkpoint import Checkpoint, Floats
from ..checkpoint.weights import EMBEDDING

POSITIONS = "encoder.embed_positions.weight"
EPSILON = 1e-5  # of every layer norm
# GELU(x) = x * sigmoid(x * p(x^2)) to within 3e-6, for this minimax polynomial p.
GELU_LOGIT = (2.2387155e-06, -6.117114e-05, -0.00024967973, 0.072937521, 1.5956563)

_BLOCK = 1 << 16  # values that stay in the CPU's cache through several passes


class Window(NamedTuple):
    """The encoder's input, in which a row may stand for several rows of padding."""

    features: Floats  # [n_mels, 2 * rows]
    positions: Floats  # [rows, n_state]
    bias: Floats  # [rows]

    @classmethod
    def pooled(
        cls, features: Floats, table: Floats, sizes: NDArray[np.int64], rule: Pooling
    ) -> Window:
        positions, bias = pooling.pool(table, sizes, rule), pooling.attention_bias(sizes, rule)
        return cls(features[:, : 2 * len(sizes)], positions, bias)


class NumericWhisper:
    """A subclass may override `dense`, `norm` or `on_attention` to measure those layers."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.on_layer: Callable[[], object] = lambda: None

    def encode(self, windows: Sequence[Window]) -> list[Floats]:
        """Return the hidden states [rows, n_state] of each window."""
        dims, ends = self.checkpoint.dims, _ends([window.bias for window in windows])
        x = np.concatenate([self._convolve(w.features) + w.positions for w in windows])
        for index in range(dims.n_audio_layer):
            block = f"encoder.layers.{index}"
            y = self.norm(x, f"{block}.self_attn_layer_norm")
            parts = [np.split(self.dense(y, f"{block}.self_attn.{p}_proj"), ends) for p in "qkv"]
            attended = [
                self._attend(queries, keys, values, window.bias, dims.n_audio_head)
                for window, queries, keys, values in zip(windows, *parts, strict=True)
            ]
            del parts
            x += self.dense(np.concatenate(attended), f"{block}.self_attn.out_proj")
            x += self._mlp(x, block)
            self.on_layer()
        return np.split(self.norm(x, "encoder.layer_norm"), ends)

    def logits(
        self, hidden: Sequence[Floats], biases: Sequence[Floats], texts: Sequence[Sequence[int]]
    ) -> list[Floats]:
        """Return what follows each token of each text, [tokens, n_vocab], given its audio."""
        head = self.checkpoint[f"{self.checkpoint.head_name}.weight"]
        return np.split(self.decode(hidden, biases, texts) @ head.T, _ends(texts))

    def decode(
        self, hidden: Sequence[Floats], biases: Sequence[Floats], texts: Sequence[Sequence[int]]
    ) -> Floats:
        """Return the hidden states [tokens, n_state] of all the texts, one after another."""
        source, heads = self.checkpoint, self.checkpoint.dims.n_text_head
        audio, audio_ends, ends = np.concatenate(hidden), _ends(hidden), _ends(texts)
        places = np.concatenate([np.arange(len(text)) for text in texts])
        x = source[f"{EMBEDDING}.weight"][np.concatenate(texts)]
        x += source["decoder.embed_positions.weight"][places]
        causal = [np.triu(np.full((len(text),) * 2, -np.inf, np.float32), 1) for text in texts]
        for index in range(source.dims.n_text_layer):
            block = f"decoder.layers.{index}"
            for name, masks in ((f"{block}.self_attn", causal), (f"{block}.encoder_attn", biases)):
                y = self.norm(x, f"{name}_layer_norm")
                rows, row_ends = (y, ends) if masks is causal else (audio, audio_ends)
                queries = np.split(self.dense(y, f"{name}.q_proj"), ends)
                cache = (np.split(self.dense(rows, f"{name}.{p}_proj"), row_ends) for p in "kv")
                parts = zip(queries, *cache, masks, strict=True)
                attended = np.concatenate([self._attend(q, k, v, m, heads) for q, k, v, m in parts])
                x += self.dense(attended, f"{name}.out_proj")
            x += self._mlp(x, block)
            self.on_layer()
        return self.norm(x, "decoder.layer_norm")

    def dense(self, x: Floats, name: str) -> Floats:
        y = x @ self.checkpoint[f"{name}.weight"].T
        y += self.bias(name)
        return y

    def bias(self, name: str) -> Floats | np.float32:
        return np.float32(0) if name.endswith("k_proj") else self.checkpoint[f"{name}.bias"]

    def norm(self, x: Floats, name: str) -> Floats:
        x = x - x.mean(axis=1, keepdims=True)
        variance = np.einsum("rc,rc->r", x, x)[:, None] / np.float32(x.shape[1])
        x /= np.sqrt(variance + np.float32(EPSILON))
        x *= self.checkpoint[f"{name}.weight"]
        x += self.checkpoint[f"{name}.bias"]
        return np.asarray(x)

    def on_attention(self, weights: Floats, sums: Floats) -> None:
        """Called for each head, with its weights [queries, keys] before division by their sums."""

    def _attend(
        self, queries: Floats, keys: Floats, values: Floats, bias: Floats, heads: int
    ) -> Floats:
        size, result = queries.shape[1] // heads, np.empty_like(queries)
        for start in range(0, queries.shape[1], size):
            head = slice(start, start + size)
            weights = (queries[:, head] * np.float32(size**-0.5)) @ keys[:, head].T
            weights += bias
            weights -= weights.max(axis=1, keepdims=True)
            np.exp(np.maximum(weights, -60, out=weights), out=weights)  # denormals are slow
            sums = weights.sum(axis=1, keepdims=True)
            self.on_attention(weights, sums)
            result[:, head] = weights @ values[:, head] / sums
        return result

    def _mlp(self, x: Floats, block: str) -> Floats:
        y = self.dense(self.norm(x, f"{block}.final_layer_norm"), f"{block}.fc1")
        return self.dense(_gelu(y), f"{block}.fc2")

    def _convolve(self, features: Floats) -> Floats:
        x = features.T
        for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
            weight, padded = self.checkpoint[f"{name}.weight"], np.pad(x, ((1, 1), (0, 0)))
            taps = np.stack([padded[tap : tap + len(x) : stride] for tap in range(3)], axis=2)
            x = taps.reshape(len(taps), -1) @ weight.reshape(len(weight), -1).T
            x = _gelu(x + self.checkpoint[f"{name}.bias"])
        return x


def _ends(parts: Sequence[Floats] | Sequence[Sequence[int]]) -> NDArray[np.int64]:
    return np.cumsum([len(part) for part in parts[:-1]], dtype=np.int64)


def _gelu(x: Floats) -> Floats:
    """Apply GELU in place."""
    flat = x.reshape(-1)
    for start in range(0, len(flat), _BLOCK):
        part = flat[start : start + _BLOCK]
        square, logit = np.minimum(part * part, 36), np.full_like(part, GELU_LOGIT[0])
        for coefficient in GELU_LOGIT[1:]:
            logit *= square
            logit += coefficient
        part /= 1 + np.exp(np.minimum(-part * logit, 80))
    return x


def divergence(exact: Floats, other: Floats) -> Floats:
    """Return the KL divergence of each row of logits from the exact ones, in nats."""
    p, q = (x - x.max(axis=1, keepdims=True) for x in (exact, other))
    p, q = (x - np.log(np.exp(x).sum(axis=1, keepdims=True)) for x in (p, q))
    return np.asarray((np.exp(p) * (p - q)).sum(axis=1))
