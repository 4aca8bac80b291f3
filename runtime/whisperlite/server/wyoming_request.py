"""One Wyoming request, from its first event to its transcript."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from wyoming.asr import Transcript, TranscriptChunk, TranscriptStart, TranscriptStop
from wyoming.event import Event

from ..commands import Commands
from ..results import Choice, Segment
from ..text.sentences import separator
from .limits import RefusalError
from .monitoring import Record
from .service import LIVE_STEP_SECONDS, SHORT_SECONDS, Service
from .wyoming_audio import Format, RequestAudio

_LIVE_AFTER = 0.5  # seconds: audio that is still arriving then is being spoken, not sent at once


@dataclass(frozen=True)
class Answering:
    """How requests are answered.

    With `commands`, the text is one of them. Other speech gets empty text, or its free transcript
    with `fallback`. Without `commands`, text may be streamed before the transcript: to every
    client or to none, as `streaming` says, or if that is None, to those that ask.
    """

    commands: Commands | None
    threshold: float
    fallback: bool
    streaming: bool | None
    log_speech: bool

    @property
    def can_stream(self) -> bool:
        return self.streaming is not False and self.commands is None


class Request:
    """Collects the audio, and passes its replies to `send`.

    With `streams`, text is streamed when the audio is live or long. A short clip that arrives at
    once has no text to show ahead of its transcript, so it gets that event alone.
    """

    def __init__(
        self,
        service: Service,
        answering: Answering,
        options: dict[str, Any],
        streams: bool,
        send: Callable[[Event], None],
    ) -> None:
        self._options, self._streams = options, streams
        self._service, self._answering, self._send = service, answering, send
        self._audio: RequestAudio | None = None
        self._captioning: asyncio.Task[None] | None = None
        self._is_streamed = False
        self._shown: str | None = None

    def audio(self, form: Format) -> RequestAudio:
        """Returns where to append audio of this format."""
        if self._audio is None:
            self._audio = RequestAudio(form, self._service.limits, self._service.budget)
            if self._streams:
                self._captioning = asyncio.create_task(self._caption(self._audio))
        self._audio.check(form)
        return self._audio

    async def answer(self, record: Record) -> None:
        """Sends the transcript. It is decoded from all the audio, whatever the captions said."""
        self._stop_captions()
        if self._audio is None or not self._audio.seconds:
            transcript = Transcript("")
        elif (commands := self._answering.commands) is not None:
            transcript = await self._choose(self._audio.wav(), record, commands)
        else:
            self._is_streamed |= self._streams and self._audio.seconds > SHORT_SECONDS
            transcript = await self._transcribe(self._audio.wav(), record)
        if self._is_streamed:
            self._show(transcript.text)
        self._send(transcript.event())
        if self._is_streamed:
            self._send(TranscriptStop().event())

    def close(self) -> None:
        self._stop_captions()
        if self._audio:
            self._audio.close()

    def _stop_captions(self) -> None:
        if self._captioning:
            self._captioning.cancel()

    def _show(self, text: str) -> None:
        """Sends the text so far, which replaces the last chunk."""
        if self._shown is None:
            self._send(TranscriptStart(language=self._options.get("language")).event())
        if text != self._shown:
            self._send(TranscriptChunk(text).event())
        self._shown = text

    async def _caption(self, audio: RequestAudio) -> None:
        await asyncio.sleep(_LIVE_AFTER)
        self._is_streamed, stable = True, ""
        # Captions are a preview. With no room for them, or a model that cannot make them, the
        # transcript still follows, and it reports any fault of the request's own.
        with suppress(RefusalError), self._service.place("live"):
            stream = await self._service.stream(sample_rate=audio.form.rate, **self._options)
            while True:
                for caption in await stream.updates(await audio.take(LIVE_STEP_SECONDS)):
                    stable += caption.stable
                    if text := (stable + caption.tentative).strip():
                        self._show(text)

    async def _transcribe(self, file: IO[bytes], record: Record) -> Transcript:
        loop, text = asyncio.get_running_loop(), ""

        def show(segment: Segment) -> None:
            nonlocal text
            text += separator(text, segment.text) + segment.text
            loop.call_soon_threadsafe(self._show, text)

        previews = self._is_streamed and self._shown is None  # else the text would shrink
        result = await self._service.transcribe(
            file, record, timestamps=False, on_segment=show if previews else None, **self._options
        )
        if self._answering.log_speech:
            record.heard = f'heard "{result.text}"'
        return Transcript(result.text, language=result.language)

    async def _choose(self, file: IO[bytes], record: Record, commands: Commands) -> Transcript:
        answering = self._answering
        try:
            choice = await self._service.choose(
                file, record, commands, threshold=answering.threshold, **self._options
            )
        except RefusalError as error:
            if not (answering.fallback and error.code == "invalid_audio"):
                raise
            # It is longer than the one window in which a command is looked for.
            choice = Choice(None, {}, heard=(await self._transcribe(file, record)).text)
        if answering.log_speech:
            record.heard = _describe(choice)
        return Transcript(choice.text or (answering.fallback and choice.heard) or "")


def _describe(choice: Choice) -> str:
    if choice.text is None:
        return f'heard "{choice.heard}", which is no command' if choice.heard else "heard no speech"
    slots = [f"{name}={value}" for name, value in choice.slots.items()]
    details = filter(None, [choice.intent, *slots, f"{choice.alternatives[0].probability:.2f}"])
    return f'heard "{choice.text}" ({", ".join(details)})'
