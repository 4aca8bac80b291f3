"""A cue as SubRip or WebVTT, written so that a player shows its text as it is."""

from __future__ import annotations

import html
import re

from ..text.direction import is_right_to_left
from .timing import Cue
from .units import one_line

JOINER = "\u2060"  # invisible, but enough to stop a player from reading text as markup
# Players that look at a line's first letter follow the mark. The others follow the embedding.
_RIGHT_TO_LEFT, _END_OF_EMBEDDING = "\u200f\u202b", "\u202c"
INVISIBLE = JOINER + _RIGHT_TO_LEFT + _END_OF_EMBEDDING


def srt_block(number: int, cue: Cue) -> str:
    """SubRip has no escapes, yet players act on <tags>, {\\codes} and arrows."""
    text = re.sub(r"(<|\{|--(?=>))", rf"\1{JOINER}", _directed(cue))
    return f"{number}\n{timing(cue, 'srt')}\n{text}\n\n"


def vtt_block(cue: Cue) -> str:
    voice = f"<v {html.escape(one_line(cue.speaker), quote=False)}>" if cue.speaker else ""
    return f"{timing(cue, 'vtt')}\n{voice}{html.escape(_directed(cue), quote=False)}\n\n"


def timing(cue: Cue, format: str) -> str:
    """The line with the cue's start and end."""
    point = "," if format == "srt" else "."

    def clock(ms: int) -> str:
        return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"

    return f"{clock(cue.start)} --> {clock(cue.end)}"


def _directed(cue: Cue) -> str:
    """The text with direction marks, without which a full stop lands at the wrong end."""
    if not is_right_to_left(cue.text, cue.language):
        return cue.text
    return "\n".join(_RIGHT_TO_LEFT + line + _END_OF_EMBEDDING for line in cue.text.split("\n"))
