"""Turns live captions into the server's events of OpenAI's Realtime API."""

from __future__ import annotations

import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..results import Caption, Word
from ..text.sentences import separator
from .openai_forms import token_logprob
from .realtime_forms import Settings

Event = dict[str, Any]

_TRANSCRIPTION = "conversation.item.input_audio_transcription."
_PADDING = 0.5  # seconds by which speech is taken to begin before its first text
_FALSE_START = 2.0  # seconds without text that end a turn whose tentative text was withdrawn


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(11)}"


@dataclass
class _Item:
    """One turn. `last_text` is when a caption last had text, and `offset` is its stream's."""

    start: float
    last_text: float
    id: str = field(default_factory=lambda: new_id("item"))
    offset: float = 0.0
    text: str = ""
    words: list[Word] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)


class Turns:
    """Groups captions into turns. Times are seconds of all the audio of the session.

    A delta cannot be taken back, so deltas carry stable text only.
    """

    def __init__(self) -> None:
        self.settings = Settings()
        self._item: _Item | None = None
        self._previous_id: str | None = None
        self._previous_end = 0.0
        self._previous_caption = 0.0

    def caption(self, caption: Caption, offset: float) -> Iterator[Event]:
        """Yields the events for a caption of a stream that began at `offset`."""
        yield from self.text(caption, offset)
        now, item = offset + caption.time, self._item
        if item and self.settings.detects_turns:
            is_false_start = not item.text and now - item.last_text > _FALSE_START
            if caption.final or is_false_start:
                yield from self.commit(now)

    def text(self, caption: Caption, offset: float) -> Iterator[Event]:
        """As `caption`, but it leaves the turn open."""
        now, before = offset + caption.time, self._previous_caption
        self._previous_caption = now
        if not (caption.stable + caption.tentative).strip():
            return
        if self._item is None:
            spoken = offset + caption.words[0].start if caption.words else before
            self._item = _Item(max(spoken - _PADDING, self._previous_end), now)
            if self.settings.detects_turns:
                start = round(1000 * self._item.start)
                yield _buffer_event("speech_started", self._item, audio_start_ms=start)
        item = self._item
        item.last_text = now
        if not caption.stable.strip():
            return
        delta = caption.stable if item.text else caption.stable.lstrip()
        if offset != item.offset:  # a new stream's first text has no space before it
            delta = separator(item.text, delta.lstrip()) + delta.lstrip()
        item.offset = offset
        item.text += delta
        item.words += caption.words
        if caption.language and caption.language not in item.languages:
            item.languages.append(caption.language)
        yield self._text_event("delta", item, list(caption.words), delta=delta)

    def commit(self, now: float) -> Iterator[Event]:
        """Ends the turn, which may have no text."""
        item = self._item or _Item(self._previous_end, now)
        if self._item and self.settings.detects_turns:
            yield _buffer_event("speech_stopped", item, audio_end_ms=round(1000 * now))
        previous = {"previous_item_id": self._previous_id}
        yield _buffer_event("committed", item, **previous)
        message = {
            "id": item.id, "object": "realtime.item", "type": "message", "role": "user",
            "status": "completed", "content": [{"type": "input_audio"}],
        }  # fmt: skip
        yield {"type": "conversation.item.added", "item": message} | previous
        yield self._text_event(
            "completed", item, item.words, transcript=item.text,
            languages=[{"code": code} for code in item.languages],
            usage={"type": "duration", "seconds": round(now - item.start, 3)},
        )  # fmt: skip
        self._previous_id = item.id
        self.clear(now)

    def clear(self, now: float) -> None:
        self._item, self._previous_end, self._previous_caption = None, now, now

    @property
    def is_open(self) -> bool:
        return self._item is not None

    def _text_event(self, kind: str, item: _Item, words: list[Word], **fields: Any) -> Event:
        event = {"type": _TRANSCRIPTION + kind, "item_id": item.id, "content_index": 0} | fields
        if self.settings.logprobs:
            event["logprobs"] = [
                token_logprob(word.text.encode(), math.log(max(word.probability, 1e-9)))
                for word in words
            ]
        return event


def _buffer_event(kind: str, item: _Item, **fields: Any) -> Event:
    return {"type": f"input_audio_buffer.{kind}", "item_id": item.id} | fields
