"""Moving through a file to a given time without decoding the audio before it."""

from __future__ import annotations

import math

import av
from av.container import InputContainer

# Their timestamps count samples, or nearly so, and FFmpeg can find any of them.
_INDEXED = ("aiff", "caf", "flac", "matroska", "mov", "w64", "wav")
UNTIMED = ("mp3", "aac")  # bare frames: their times are counted, and their length may be a guess
# Files of these kinds may be several joined end to end, so only walking through their packets
# gives the time. That is still far quicker than decoding them.
_WALKED = (*UNTIMED, "ogg")
_SYNC = b"\xff"  # the first byte of every bare frame


class CannotSeekError(Exception):
    """The file must be decoded from its beginning for its clock to be right."""


def can_seek(container: InputContainer) -> bool:
    return container.format.name.partition(",")[0] in (*_INDEXED, *_WALKED)


def skip_to(container: InputContainer, stream: av.AudioStream, time: float) -> int:
    """Leaves the container at about `time`, and returns the bytes of the packets that it read."""
    if container.format.name not in _WALKED:
        container.seek(int(time * av.time_base))
        return 0
    bare, size, previous = container.format.name in UNTIMED, 0, -math.inf
    target = time / float(stream.time_base or 1)
    for packet in container.demux(stream):
        if packet.pts is None or packet.pts < previous or packet.has_sidedata("new_extradata"):
            break  # the end, or a join
        if bare and memoryview(packet)[:1] != _SYNC:
            break  # a tag, or damage
        size, previous = size + packet.size, packet.pts
        if packet.pts >= target:
            return size
    raise CannotSeekError


def samples_between(first: av.AudioFrame, later: av.AudioFrame) -> int:
    """From the start of one frame to that of the other, at the later one's rate.

    Matroska rounds its timestamps to milliseconds. Most codecs have frames of one size, which
    gives the exact count back.
    """
    if first.time is None or later.time is None or not later.time_base:
        raise CannotSeekError
    count = round((later.time - first.time) * later.sample_rate)
    whole_frames = first.samples + later.samples * round((count - first.samples) / later.samples)
    tick = float(later.time_base) * later.sample_rate  # in samples
    return whole_frames if abs(whole_frames - count) < round(tick) else count
