"""The turns of a Realtime session: where the voice detector puts them, and the events of each."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import thresholds as th
from ..audio.samples import SAMPLE_RATE, Samples
from ..results import Caption, Word
from ..speech.speech_map import FRAME, Stretch, to_samples
from ..speech.timeline import Timeline
from ..text.sentences import separator
from .monitoring import new_id
from .openai_forms import token_logprob
from .realtime_forms import TurnDetection

Event = dict[str, Any]

_LIKELY_FRAMES = 2  # that start a turn, as they make a voice in a recording; one is a click


class Speech(NamedTuple):
    """Audio of a turn, from sample `start` of the session."""

    start: int
    samples: Samples
    ends_turn: bool


class TurnDetector:
    """Picks the turns out of audio that begins at sample `start`. Chunk sizes do not move them."""

    def __init__(self, start: int) -> None:
        self._timeline = Timeline(start)
        self._given = self._last_voice = start
        self._onset: int | None = None  # of the voice that is, or may become, a turn
        self._likely_frames = 0

    def feed(self, samples: Samples, rule: TurnDetection) -> list[Speech]:
        timeline, found = self._timeline, []
        padding = to_samples(rule.prefix_padding_ms / 1000)
        known, end = len(timeline.speech.voice), timeline.speech.extent.end
        timeline.extend(samples)
        for voice in timeline.speech.voice[known:].tolist():
            end += FRAME
            pause = rule.silence_duration_ms / 1000 if self._is_in_turn else th.BREATH
            if voice >= rule.threshold * th.POSSIBLE / th.LIKELY:
                self._onset = end - FRAME if self._onset is None else self._onset
                self._last_voice = end
                self._likely_frames += voice >= rule.threshold
            elif end - self._last_voice >= to_samples(pause):
                if self._is_in_turn:
                    found.append(self._give(end, ends_turn=True))
                self._onset, self._likely_frames = None, 0
            if not self._is_in_turn:
                earliest = max(self._onset or 0, end - to_samples(th.LONG_PAUSE))
                self._given = max(self._given, (end if self._onset is None else earliest) - padding)
        if self._is_in_turn:
            found.append(self._give(timeline.extent.end, ends_turn=False))
        timeline.forget(self._given)
        return found

    @property
    def _is_in_turn(self) -> bool:
        return self._likely_frames >= _LIKELY_FRAMES

    def _give(self, end: int, ends_turn: bool) -> Speech:
        start, self._given = self._given, end
        return Speech(start, self._timeline.samples(Stretch(start, end)), ends_turn)


class Turn:
    """Makes the events of one turn. `start` and `end` are samples of the session.

    A delta cannot be taken back, so deltas carry stable text only.
    """

    def __init__(self, start: int, is_detected: bool, has_logprobs: bool) -> None:
        self.id, self.end, self.is_cleared = new_id("item"), start, False
        self._start, self._is_detected, self._has_logprobs = start, is_detected, has_logprobs
        self._text, self._words, self._languages = "", list[Word](), list[str]()
        self._stream: object = None

    def started(self) -> Iterator[Event]:
        if self._is_detected:
            yield self._buffer_event("speech_started", audio_start_ms=_milliseconds(self._start))

    def committed(self, previous_id: str | None, is_beta: bool) -> Iterator[Event]:
        if self._is_detected:
            yield self._buffer_event("speech_stopped", audio_end_ms=_milliseconds(self.end))
        previous = {"previous_item_id": previous_id}
        yield self._buffer_event("committed", **previous)
        message = {
            "id": self.id, "object": "realtime.item", "type": "message", "role": "user",
            "status": "completed", "content": [{"type": "input_audio"}],
        }  # fmt: skip
        kind = "conversation.item.created" if is_beta else "conversation.item.added"
        yield {"type": kind, "item": message} | previous

    def deltas(self, captions: Sequence[Caption], stream: object) -> Iterator[Event]:
        for caption in captions:
            delta = caption.stable
            if self.is_cleared or not delta.strip():
                continue
            if stream is not self._stream:  # whose first text knows nothing of this turn's
                delta = separator(self._text, delta.lstrip()) + delta.lstrip()
            self._stream = stream
            self._text += delta
            self._words += caption.words if self._has_logprobs else ()
            if caption.language and caption.language not in self._languages:
                self._languages.append(caption.language)
            yield self._text_event("delta", caption.words, delta=delta)

    def completed(self) -> Event:
        return self._text_event(
            "completed", self._words, transcript=self._text,
            languages=[{"code": code} for code in self._languages],
            usage={"type": "duration", "seconds": _milliseconds(self.end - self._start) / 1000},
        )  # fmt: skip

    def _buffer_event(self, kind: str, **fields: Any) -> Event:
        return {"type": f"input_audio_buffer.{kind}", "item_id": self.id} | fields

    def _text_event(self, kind: str, words: Sequence[Word], **fields: Any) -> Event:
        if self._has_logprobs:
            fields["logprobs"] = [
                token_logprob(word.text.encode(), math.log(max(word.probability, 1e-9)))
                for word in words
            ]
        kind = f"conversation.item.input_audio_transcription.{kind}"
        return {"type": kind, "item_id": self.id, "content_index": 0} | fields


def _milliseconds(samples: int) -> int:
    return round(1000 * samples / SAMPLE_RATE)
