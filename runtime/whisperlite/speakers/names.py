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


def renamed(segments: Sequence[Segment], names: Sequence[str]) -> tuple[Segment, ...]:
    """As `named`, for a saved transcript. Speakers with names get new ones as they first speak."""
    speakers = dict.fromkeys(segment.speaker for segment in segments if segment.speaker)
    if all(speaker.isdecimal() for speaker in speakers):
        return tuple(named(segment, names) for segment in segments)
    new = dict(zip(speakers, names, strict=False))
    return tuple(replace(s, speaker=new.get(s.speaker or "", s.speaker)) for s in segments)


def count_warning(
    recording: str, found: int, asked: int | str | None, names: Sequence[str]
) -> str | None:
    """Say so if the speakers that were found are not as many as were asked for or named."""
    speakers = f"{found} speaker{'s' * (found != 1)}"
    if found and isinstance(asked, int) and found != asked:
        return f"only {speakers} could be told apart in {recording}, and {asked} were asked for"
    if found and names and found != len(names):
        return (
            f"{recording} has {speakers}, and speaker_names has {len(names)}; check who got which "
            "name"
        )
    return None
