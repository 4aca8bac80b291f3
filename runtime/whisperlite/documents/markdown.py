"""A paragraph as Markdown."""

from __future__ import annotations

import html
import re

from ..text.times import format_time
from .paragraphs import Paragraph, running_text, speaker_name

# The time opens the line, so marks that count only there, such as # and -, are safe already.
_MARKS = re.compile(r"[\\`*_\[\]~|$]")


def markdown(paragraph: Paragraph) -> str:
    """The time and the speaker in bold, and then the text."""
    first = paragraph[0]
    speaker = f" {_escaped(speaker_name(first.speaker))}" if first.speaker else ""
    return f"**{format_time(first.start)}{speaker}** {_escaped(running_text(paragraph))}\n\n"


def _escaped(text: str) -> str:
    return _MARKS.sub(r"\\\g<0>", html.escape(text, quote=False))
