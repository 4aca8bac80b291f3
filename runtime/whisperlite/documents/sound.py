"""A small copy of a recording for a page to carry."""

from __future__ import annotations

import io
import threading
from dataclasses import replace
from itertools import chain

import av
import numpy as np

from ..audio.reader import Reader
from ..audio.samples import SAMPLE_RATE
from ..audio.sources import Audio
from ..engine.turns import stop_if_set
from ..options import Options

_BIT_RATE = 32000  # clear for speech, and 14 MB an hour
_QUICK = {"compression_level": "7"}  # LAME's fast setting


def page_sound(audio: Audio, options: Options) -> bytes:
    """The part of the recording that `options` select. Separate channels are mixed."""
    if not isinstance(options.channels, int):
        options = replace(options, channels="mix")
    return as_mp3(Reader.from_options(audio, options), options.cancel)


def as_mp3(reader: Reader, cancel: threading.Event | None = None) -> bytes:
    """What the reader gives, on the recording's clock: anything before its start is silence.

    Every browser plays MP3, and seeks in it exactly if its bit rate is constant. The original
    may be a video of gigabytes, or in a format that no browser plays.
    """
    lead_in = (
        np.zeros(min(SAMPLE_RATE, reader.first - start), np.float32)
        for start in range(0, reader.first, SAMPLE_RATE)
    )
    data = io.BytesIO()
    with av.open(data, "w", format="mp3") as file:
        stream = file.add_stream("mp3", SAMPLE_RATE, _QUICK, layout="mono", bit_rate=_BIT_RATE)
        for samples in chain(lead_in, reader):
            stop_if_set(cancel)
            frame = av.AudioFrame.from_ndarray(np.clip(samples, -1, 1)[None], "fltp", "mono")
            frame.sample_rate = SAMPLE_RATE
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return data.getvalue()
