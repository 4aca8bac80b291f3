"""Times as a media player shows them, such as 1:39 and 1:02:03."""

import math
import re

from ..errors import OptionError

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?([^:]+)")


def format_time(seconds: float) -> str:
    """M:SS, or H:MM:SS from an hour on. It rounds down, so playing from there misses nothing."""
    minutes, whole = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole:02}" if hours else f"{minutes}:{whole:02}"


def format_span(start: float, end: float) -> str:
    """A stretch such as "1:39 to 1:42", widened to whole seconds."""
    return f"{format_time(start)} to {format_time(max(math.ceil(end), int(start) + 1))}"


def parse_time(text: str) -> float:
    """The seconds in "S", "M:S" or "H:M:S", where S may have a fraction."""
    try:
        if match := _TIME.fullmatch(text.strip()):
            return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + float(match[3])
    except ValueError:
        pass
    raise OptionError(f"{text!r} is not a time; give seconds, M:S or H:M:S")
