"""Whether a decoder's results are the same to the bit however its tokens are grouped into calls.

The graphs are built for that, given matrix products that sum in order. XNNPACK's do, except on
AMD's first Zen cores, where the order turns with the column of the result.
"""

from __future__ import annotations

import numpy as np

from .encoder import EncodedAudio
from .network import Network

_TOKENS = 8  # int8 can round one token's difference away, but not all of these
_AUDIO_ROWS = 16


def is_exact(network: Network) -> bool:
    """Decode a few tokens in one call, and again with each a column further left."""
    manifest = network.manifest
    if manifest.kind != "elastic":  # a call takes one token, or the whole text
        return True
    hidden = np.random.default_rng(0).standard_normal((_AUDIO_ROWS, manifest.dims.n_state), "f")
    state = network.decoder.open(EncodedAudio(hidden, np.zeros(_AUDIO_ROWS, np.float32)))
    tokens = [manifest.tokens.sot, *range(1, _TOKENS)]
    together = state.logits([tokens])
    state.logits([[tokens[0], 0]])  # another branch, which drops all but the first from the cache
    return np.array_equal(state.logits([tokens]), together)
