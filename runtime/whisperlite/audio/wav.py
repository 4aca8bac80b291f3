"""Whether a WAV file's header tells the truth about its length."""

import os
import re
from typing import IO, Literal

_NO_LENGTH = 0x7FFF0000  # a WAV written to a pipe declares this or more, or 0
_CHUNK_NAME = re.compile(rb"\0?(LIST|[iI][dD]3|TAG|cue |bext|iXML|JUNK|_PMX|smpl|RIFF)")

Header = Literal["whole", "endless", "stale"]


def header_state(file: IO[bytes]) -> Header:
    """Is "endless" for a WAV that declares no length, "stale" for too little, and else "whole"."""
    start, head = file.tell(), file.read(1 << 16)
    size, at = file.seek(0, os.SEEK_END) - start, 12
    state: Header = "whole"
    while head[:4] == b"RIFF" and head[8:12] == b"WAVE" and at + 8 <= len(head):
        name, length = head[at : at + 4], int.from_bytes(head[at + 4 : at + 8], "little")
        at += 8 + length + length % 2
        if name != b"data":
            continue
        declared = int.from_bytes(head[4:8], "little") + 8
        file.seek(start + min(at, size))
        if not 0 < length < _NO_LENGTH:
            state = "endless"
        elif size - max(at, declared) > 1024 and not _CHUNK_NAME.match(file.read(5)):
            state = "stale"
        break
    file.seek(start)
    return state
