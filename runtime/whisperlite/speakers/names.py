"""Speakers' names in place of their numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..errors import OptionError
from ..results import Segment


def checked_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the names without the spaces around them, as in "Ana, Ben"."""
    stripped = tuple(" ".join(name.split()) for name in names)
    if "" in stripped:
        raise OptionError("speaker_names holds an empty name; give a name for each speaker")
    return stripped


def named(segment: Segment, names: Sequence[str]) -> Segment:
    """Return the segment with the name for its speaker's number, if there is one."""
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    return replace(segment, speaker=by_number.get(segment.speaker or "", segment.speaker))
