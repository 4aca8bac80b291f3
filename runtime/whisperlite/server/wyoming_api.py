"""Speech to text over Wyoming, the protocol of Home Assistant's voice pipelines."""

from __future__ import annotations

import asyncio
import io
import wave
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from .. import __version__
from ..audio.samples import HIGHEST_RATE, LOWEST_RATE, MAX_CHANNELS
from .limits import Limits, RefusalError
from .service import Service

_WHISPER = Attribution("OpenAI", "https://github.com/openai/whisper")
_LINGER = 2  # seconds of reading after a refusal: closing on unread audio would reset it away


class _BoundedReader:
    """The protocol's own reader waits for a payload of any declared length."""

    def __init__(self, reader: asyncio.StreamReader, limits: Limits) -> None:
        self.readline, self._reader, self._limits = reader.readline, reader, limits

    async def readexactly(self, size: int) -> bytes:
        self._limits.check_upload(size)
        return await self._reader.readexactly(size)


class _Command:
    """One request's options and audio."""

    def __init__(self, limits: Limits, options: dict[str, Any] | None = None) -> None:
        self.options, self.pcm = options or {}, bytearray()
        self._limits = limits
        self._format: tuple[int, int, int] | None = None

    def add(self, chunk: AudioChunk) -> None:
        channels, width, rate = own = chunk.channels, chunk.width, chunk.rate
        usable = (
            1 <= channels <= MAX_CHANNELS
            and 1 <= width <= 4
            and LOWEST_RATE <= rate <= HIGHEST_RATE
        )
        if not usable or self._format not in (None, own):
            raise RefusalError(
                400, "invalid_audio",
                f"audio of rate {rate}, width {width} and {channels} channels cannot be used; keep "
                f"to one format, of {LOWEST_RATE} to {HIGHEST_RATE} Hz and 1 to 4 bytes",
            )  # fmt: skip
        self._format = own
        self.pcm += chunk.audio
        self._limits.check_upload(len(self.pcm))
        self._limits.check_length(len(self.pcm) / (channels * width * rate))

    def wav(self) -> io.BytesIO | None:
        """Wyoming's samples are a WAV's: little-endian, and unsigned only in one byte."""
        channels, width, rate = self._format or (1, 1, 1)
        if len(self.pcm) < channels * width:
            return None
        file = io.BytesIO()
        with wave.open(file, "wb") as writer:
            writer.setparams((channels, width, rate, 0, "NONE", ""))
            writer.writeframes(self.pcm[: len(self.pcm) - len(self.pcm) % (channels * width)])
        file.seek(0)
        return file


class Wyoming:
    """With `phrases`, the text is one of them, or empty."""

    def __init__(self, service: Service, phrases: Sequence[str], threshold: float) -> None:
        self.service, self.stopping = service, False
        self._phrases, self._threshold = phrases, threshold
        self._sessions: dict[_Session, asyncio.Task[Any]] = {}

    async def connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = _Session(self, reader, writer)
        self._sessions[session] = task = asyncio.create_task(session.run())
        task.add_done_callback(lambda _: self._sessions.pop(session))

    async def finish(self) -> None:
        """Answer the commands that have begun, and hang up on the other clients."""
        self.stopping = True
        for session, task in self._sessions.items():
            if session.command is None:
                task.cancel()
        await asyncio.gather(*self._sessions.values(), return_exceptions=True)

    def info(self) -> Info:
        common: dict[str, Any] = {
            "attribution": _WHISPER,
            "installed": True,
            "version": __version__,
        }
        name, languages = self.service.name, list(self.service.model.languages)
        model = AsrModel(name=name, description=name, languages=languages, **common)
        program = AsrProgram(
            name="whisperlite", description="Whisper on LiteRT", models=[model], **common
        )
        return Info(asr=[program])

    async def answer(self, command: _Command) -> Transcript:
        if (file := command.wav()) is None:
            return Transcript("")
        if self._phrases:
            options = command.options | {"threshold": self._threshold}
            return Transcript(
                (await self.service.choose(file, self._phrases, **options)).text or ""
            )
        result = await self.service.transcribe(file, timestamps=False, **command.options)
        return Transcript(result.text, language=result.language)


class _Session:
    def __init__(
        self, server: Wyoming, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.command: _Command | None = None
        self._server, self._limits = server, server.service.limits
        self._reader, self._writer = reader, writer
        self._bounded = cast(asyncio.StreamReader, _BoundedReader(reader, self._limits))
        self._ahead: asyncio.Task[Event | None] | None = None

    async def run(self) -> None:
        try:
            with suppress(ConnectionError, asyncio.IncompleteReadError, TimeoutError):
                await self._converse()
        finally:
            if self._ahead:
                self._ahead.cancel()
            self._writer.close()

    async def _converse(self) -> None:
        try:
            while (self.command or not self._server.stopping) and (event := await self._next()):
                await self._handle(event)
            return
        except RefusalError as error:
            refusal = Error(str(error), error.code)
        except (KeyError, TypeError, AttributeError) as error:
            refusal = Error(f"an event is malformed ({error!r:.100})", "invalid_event")
        await self._send(refusal.event())
        if self._ahead is None:
            self._writer.write_eof()
            async with asyncio.timeout(_LINGER):
                while await self._reader.read(1 << 16):
                    pass

    async def _next(self) -> Event | None:
        ahead, self._ahead = self._ahead, None
        try:
            async with asyncio.timeout(self._limits.idle_timeout):
                return await (ahead or async_read_event(self._bounded))
        except TimeoutError:
            raise self._limits.idle() from None

    async def _send(self, event: Event) -> None:
        async with asyncio.timeout(self._limits.idle_timeout):
            await async_write_event(event, self._writer)

    async def _handle(self, event: Event) -> None:
        if Describe.is_type(event.type):
            await self._send(self._server.info().event())
        elif Ping.is_type(event.type):
            await self._send(Pong(Ping.from_event(event).text).event())
        elif Transcribe.is_type(event.type):
            self.command = _Command(self._limits, _options(Transcribe.from_event(event)))
        elif AudioStart.is_type(event.type):
            self.command = _Command(self._limits, self.command.options if self.command else None)
        elif AudioChunk.is_type(event.type):
            self.command = self.command or _Command(self._limits)
            self.command.add(AudioChunk.from_event(event))
        elif AudioStop.is_type(event.type):
            await self._answer(self.command or _Command(self._limits))
            self.command = None

    async def _answer(self, command: _Command) -> None:
        """The next event is read meanwhile, as that is how a client is seen to leave."""
        work = asyncio.create_task(self._server.answer(command))

        def stop_if_gone(read: asyncio.Task[Event | None]) -> None:
            if read.cancelled() or read.exception() or read.result() is None:
                work.cancel()

        self._ahead = asyncio.create_task(async_read_event(self._bounded))
        self._ahead.add_done_callback(stop_if_gone)
        await asyncio.wait([work])
        if not work.cancelled():
            await self._send(work.result().event())


def _options(request: Transcribe) -> dict[str, Any]:
    language = None if request.language == "auto" else request.language
    hotwords = [*(request.transcript_names or ()), *(request.transcript_terms or ())]
    return {
        name: value for name, value in (("language", language), ("hotwords", hotwords)) if value
    }
