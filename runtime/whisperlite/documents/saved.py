"""A transcript read back from the JSON that any release wrote."""

from __future__ import annotations

import json
import logging
import math
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..errors import DataError
from ..results import Transcript
from .edits import cleared

_LATEST = 10**7  # seconds: four months
_REMEDY = "give a file that `whisperlite transcribe --format json` wrote"


class Saved(NamedTuple):
    """`file` names the recording, as it was given then. Older JSON has no `checksums`."""

    transcript: Transcript
    file: str | None
    checksums: list[int] | None


def read_json(text: str, name: str) -> Saved:
    """The transcript in `text`. Messages call it `name`."""
    try:
        document = json.loads(text)
        transcript = msgspec.convert(document, Transcript, dec_hook=_logits)
        checksums = msgspec.convert(document.get("checksums"), list[int] | None)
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
    file = document.get("file")
    return Saved(transcript, file if isinstance(file, str) else None, checksums)


def without_old_text(saved: Saved, name: str) -> Transcript:
    """The transcript, with nothing left in it that would undo an edit or give a redaction away."""
    transcript = cleared(saved.transcript, saved.checksums)
    if transcript is not saved.transcript:
        logging.getLogger("whisperlite").warning(
            f"{name} has been edited, so only its segments' text is used, and a page is silent "
            "where that changed; `whisperlite align` times it again"
        )
    return transcript


def _logits(_: type, rows: Any) -> Any:
    """JSON has no infinity, so a suppressed token's logit is null there."""
    return np.array([[-math.inf if x is None else x for x in row] for row in rows], np.float32)
