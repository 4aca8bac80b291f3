"""A transcript read back from the JSON that any release wrote."""

from __future__ import annotations

import json
import logging
import math
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..errors import DataError
from ..results import Segment, Transcript

_LATEST = 10**7  # seconds: four months
_REMEDY = "give a file that `whisperlite transcribe --format json` wrote"


class Saved(NamedTuple):
    """`file` names the recording, as it was given then."""

    transcript: Transcript
    file: str | None


def read_json(text: str, name: str) -> Saved:
    """The transcript in `text`. Messages call it `name`."""
    try:
        document = json.loads(text)
        transcript = msgspec.convert(document, Transcript, dec_hook=_logits)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise DataError(
                f"{name} has more after its first transcript; give one a file"
            ) from None
        raise DataError(
            f"{name} is not JSON at line {error.lineno}: {error.msg}; {_REMEDY}"
        ) from None
    except (msgspec.ValidationError, RecursionError, ValueError) as error:
        raise DataError(f"{name} is not a transcript ({error}); {_REMEDY}") from None
    times = [transcript.duration, *(time for s in transcript.segments for time in (s.start, s.end))]
    times += (time for s in transcript.segments for w in s.words for time in (w.start, w.end))
    for time in times:
        if not 0 <= time <= _LATEST:
            raise DataError(f"{name} has a time of {time} s; times are seconds from the start")
    if _letters(transcript.text) != "".join(_letters(s.text) for s in transcript.segments):
        _warn(f"in {name}, the whole text differs from that of the segments, which is used")
    file = document.get("file")
    return Saved(transcript, file if isinstance(file, str) else None)


def without_stale_words(transcript: Transcript, name: str) -> Transcript:
    """Drops the words of each segment whose text was corrected, as they would undo that."""
    segments = tuple(replace(s, words=()) if _is_stale(s) else s for s in transcript.segments)
    if segments != transcript.segments:
        _warn(
            f"in {name}, some segments' text differs from their words, so the text is used with "
            "rougher times; `whisperlite align` times it again"
        )
    return replace(transcript, segments=segments)


def _is_stale(segment: Segment) -> bool:
    spelled = "".join(word.text for word in segment.words)
    return bool(segment.words) and spelled.split() != segment.text.split()


def _letters(text: str) -> str:
    return "".join(text.split())


def _logits(_: type, rows: Any) -> Any:
    """JSON has no infinity, so a suppressed token's logit is null there."""
    return np.array([[-math.inf if x is None else x for x in row] for row in rows], np.float32)


def _warn(message: str) -> None:
    logging.getLogger("whisperlite").warning(message)
