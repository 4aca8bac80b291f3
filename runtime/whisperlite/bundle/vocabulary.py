"""The `filters_vocab` file that Android Whisper apps read: mel filters, then token bytes."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_MAGIC = 0x5553454E


def parse_vocabulary(data: bytes) -> tuple[NDArray[np.float32], list[bytes]]:
    """The mel filters [n_mels, 201] and the bytes of each text token."""
    _, bands, bins = struct.unpack_from("<3i", data)
    filters = np.frombuffer(data, "<f4", bands * bins, 12).reshape(bands, bins)
    pieces, end, length_at = [], 16 + filters.nbytes, struct.Struct("<i").unpack_from
    while end < len(data):
        start = end + 4
        end = start + length_at(data, end)[0]
        pieces.append(data[start:end])
    return filters, pieces


def pack_vocabulary(filters: NDArray[np.float32], pieces: Sequence[bytes]) -> bytes:
    header = struct.pack("<3i", _MAGIC, *filters.shape)
    entries = b"".join(struct.pack("<i", len(piece)) + piece for piece in pieces)
    count = struct.pack("<i", len(pieces))
    return header + filters.astype("<f4").tobytes() + count + entries
