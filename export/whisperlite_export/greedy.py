"""Plain greedy decoding, for calibration.

The runtime's own search is not used, so that tuning it cannot change an export.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from whisperlite.bundle import Manifest, SpecialTokens
from whisperlite.engine.state import WindowState

from .checkpoint.checkpoint import Floats

_MOST_TOKENS = 128


def likeliest_language(state: WindowState, ids: SpecialTokens) -> str:
    logits = state.logits([[ids.sot]])[0, 0]
    return max(ids.languages, key=lambda code: logits[ids.languages[code]], default="en")


def decode_greedily(
    state: WindowState, manifest: Manifest, prompt: Sequence[int], most: int = _MOST_TOKENS
) -> tuple[list[int], Floats]:
    """Return the tokens that follow `prompt`, and the unfiltered logits [tokens, n_vocab]."""
    ids, tokens, rows = manifest.tokens, list[int](), []
    limit = min(most, manifest.dims.n_text_ctx - len(prompt))
    while len(tokens) < limit and ids.eot not in tokens:
        rows.append(state.logits([[*prompt, *tokens]])[0, 0])
        tokens.append(_choose(rows[-1].copy(), ids, prompt[-1] != ids.no_timestamps, not tokens))
    return tokens, np.array(rows)


def _choose(logits: Floats, ids: SpecialTokens, timestamps: bool, is_first: bool) -> int:
    logits[[*ids.suppress, *ids.control, *(ids.begin_suppress if is_first else ())]] = -np.inf
    text, times = logits[: ids.eot + 1], logits[ids.timestamp_begin :]
    # Neighbouring timestamps share their probability, so they compete with the text together.
    if timestamps and (is_first or np.logaddexp.reduce(times) > text.max()):
        return ids.timestamp_begin + int(times.argmax())
    return int(text.argmax())
