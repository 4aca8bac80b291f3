"""A transcript as one HTML page, where a click on a word plays the recording from there."""

from __future__ import annotations

import base64
import hashlib
from html import escape
from importlib import resources
from pathlib import PureWindowsPath
from urllib.parse import quote

from ..results import Segment, Transcript, Word
from ..subtitles.units import one_line
from ..text.direction import is_right_to_left
from ..text.sentences import separator
from ..text.times import format_time
from .paragraphs import Paragraph, Paragraphs, running_text, speaker_name

_DOUBTFUL = 0.5  # in a trial on a meeting, nearly every wrong word had a lower probability

_PAGE = """\
<!doctype html>
<html>
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<header lang="en">
<h1>{title}</h1>
<p>To play from a word, click it, or reach it with Tab and the arrow keys and press Enter.
Escape pauses. Doubtful words are highlighted.</p>
{warnings}</header>
<main>
{paragraphs}</main>
<footer lang="en">
<label hidden>The recording was not found. Choose it: <input type="file"></label>
<audio controls preload="metadata"{source}></audio>
</footer>
<script>{script}</script>
</body>
</html>
"""


def page(transcript: Transcript, file: str | None, mp3: bytes | None) -> str:
    """The page carries `mp3`. Without it, it plays a file beside it with the name of `file`."""
    style, script = (
        resources.files(__package__).joinpath(name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    name = "" if file in (None, "-") else PureWindowsPath(file or "").name  # takes either slash
    if mp3 is not None:
        source = f' src="data:audio/mpeg;base64,{base64.b64encode(mp3).decode()}"'
    else:
        source = f' src="./{quote(name, safe="", errors="replace")}"' if name else ""
    grouper = Paragraphs()
    paragraphs = [found for segment in transcript.segments for found in grouper.add(segment)]
    return _PAGE.format(
        policy="default-src 'none'; img-src data:; media-src 'self' file: data: blob:; "
        f"style-src {_digest(style)}; script-src {_digest(script)}",
        title=escape(one_line(name) or "Transcript"),
        style=style,
        script=script,
        source=source,
        warnings="".join(
            f'<p class="warning">{escape(note)}</p>\n' for note in transcript.warnings
        ),
        paragraphs="".join(map(_paragraph, [*paragraphs, *grouper.finish()])),
    )


def _digest(code: str) -> str:
    """How a content security policy allows exactly this code."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _paragraph(paragraph: Paragraph) -> str:
    first, text = paragraph[0], running_text(paragraph)
    direction = "rtl" if is_right_to_left(text, first.language) else "ltr"
    # A translation's segments name the spoken language. The tag matters for Chinese and Japanese
    # fonts, so it is left off text that has no letter beyond ASCII.
    language = f' lang="{escape(first.language)}"' if first.language and not text.isascii() else ""
    parts = [f'<button data-start="{first.start:.3f}">{format_time(first.start)}</button> ']
    if first.speaker:
        parts.append(f"<b>{escape(speaker_name(first.speaker))}</b> ")
    before = ""
    for segment in paragraph:
        parts += separator(before, one_line(segment.text)), _words(segment)
        before = one_line(segment.text)
    return f'<p dir="{direction}"{language}>{"".join(parts)}</p>\n'


def _words(segment: Segment) -> str:
    """An element for each word, or one for the segment if its words are not timed."""
    parts = []
    for word in segment.words or [Word(segment.start, segment.end, segment.text, 1)]:
        times = f'data-start="{word.start:.3f}" data-end="{word.end:.3f}"'
        space, text = " " * word.text[:1].isspace(), escape(one_line(word.text))
        if word.probability < _DOUBTFUL:
            about = f'class="doubtful" title="probability {word.probability:.2f}"'
            parts.append(f"{space}<mark {times} {about}>{text}</mark>")
        else:
            parts.append(f"{space}<span {times}>{text}</span>")
    return "".join(parts).lstrip()
