"""Speech to text over Wyoming, the protocol of Home Assistant's voice pipelines."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any

import msgspec
from wyoming.asr import Transcribe, TranscriptChunk
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from .. import __version__
from .limits import as_refusal, client_left
from .monitoring import Record
from .service import Service, request_options
from .wyoming_audio import Format
from .wyoming_events import EventReader, Incoming, raw_event
from .wyoming_request import Answering, Request

_LINGER = 2  # seconds of reading after a refusal: closing on unread data would reset it away
_PROBE_SECONDS = 0.5
_WHISPER = Attribution("OpenAI", "https://github.com/openai/whisper")


class _Transcribe(msgspec.Struct):
    language: str | None = None
    transcript_names: list[str] | None = None
    transcript_terms: list[str] | None = None
    context: dict[str, Any] | None = None

    def options(self) -> dict[str, Any]:
        hotwords = [*(self.transcript_names or ()), *(self.transcript_terms or ())]
        return request_options(language=self.language, hotwords=hotwords)

    @property
    def asks_for_stream(self) -> bool:
        return (self.context or {}).get("stream") is True


class _Ping(msgspec.Struct):
    text: str | None = None


class Wyoming:
    def __init__(self, service: Service, answering: Answering) -> None:
        self.service, self.answering = service, answering
        self._sessions: dict[_Session, asyncio.Task[None]] = {}

    def connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = _Session(self, reader, writer)
        is_crowded = len(self._sessions) >= self.service.limits.max_connections
        self._sessions[session] = task = asyncio.create_task(session.run(is_crowded))
        task.add_done_callback(lambda _: self._sessions.pop(session))

    async def finish(self) -> None:
        """Answers the requests that have begun, and hangs up on the other clients."""
        for session, task in self._sessions.items():
            if session.request is None:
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
            name="whisperlite", description="Whisper on LiteRT", models=[model],
            supports_transcript_streaming=self.answering.can_stream, **common,
        )  # fmt: skip
        return Info(asr=[program])


class _Session:
    """One connection. It takes requests one after another, and ends with the first error."""

    def __init__(
        self, server: Wyoming, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.request: Request | None = None
        self._server, self._service = server, server.service
        self._reader, self._writer = reader, writer
        self._events = EventReader(reader, self._service.limits)
        self._asked, self._record = _Transcribe(), self._new_record()

    async def run(self, is_crowded: bool) -> None:
        try:
            with suppress(OSError):  # the client has left, or has stopped reading
                await self._converse(is_crowded)
                self._writer.close()
                await asyncio.wait_for(self._writer.wait_closed(), _LINGER)
        finally:
            self._writer.transport.abort()

    async def _converse(self, is_crowded: bool) -> None:
        shutdown, events = self._service.shutdown, self._events
        try:
            if is_crowded:
                raise self._service.limits.crowded()
            async with shutdown.deadline():
                while self.request or not shutdown.begun.is_set():
                    if not (event := await events.promptly(events.next())):
                        break
                    await self._handle(event)
                    await events.promptly(self._writer.drain())
        except (ConnectionError, asyncio.IncompleteReadError):
            pass
        except Exception as error:
            self._record.refusal = as_refusal(error)
        finally:
            refusal = self._record.refusal
            if refusal or self.request:
                self._record.refusal = refusal or client_left()
                self._record.close()
            self._end_request()
        if refusal:
            self._send(Error(str(refusal), refusal.code).event())
            self._writer.write_eof()
            async with asyncio.timeout(_LINGER):
                while await self._reader.read(1 << 16):
                    pass

    def _new_record(self) -> Record:
        return Record("wyoming", self._writer.get_extra_info("peername"))

    def _send(self, event: Event) -> None:
        """Drops chunks while the client is not reading, as each replaces the last."""
        is_behind = self._writer.transport.get_write_buffer_size() > 0
        if not (self._writer.is_closing() or (is_behind and TranscriptChunk.is_type(event.type))):
            self._writer.write(raw_event(event))

    def _begin_request(self) -> Request:
        self._end_request()
        asked, answering = self._asked, self._server.answering
        streams = answering.can_stream and (answering.streaming or asked.asks_for_stream)
        self.request = Request(self._service, answering, asked.options(), streams, self._send)
        return self.request

    def _end_request(self) -> None:
        if self.request:
            self.request.close()
        self.request = None

    async def _handle(self, event: Incoming) -> None:
        audio = None
        if AudioChunk.is_type(event.type):
            audio = (self.request or self._begin_request()).audio(event.fields(Format))
        async for piece in self._events.payload(event):
            if audio:
                audio.append(piece)
        if Describe.is_type(event.type):
            self._send(self._server.info().event())
        elif Ping.is_type(event.type):
            self._send(Pong(event.fields(_Ping).text).event())
        elif Transcribe.is_type(event.type):
            self._asked = event.fields(_Transcribe)
            self._begin_request()
        elif AudioStart.is_type(event.type):
            self._begin_request()
        elif AudioStop.is_type(event.type):
            self._record = self._new_record()
            await self._answer(self.request or self._begin_request())
            self._record.close()
            self._end_request()
            self._asked, self._record = _Transcribe(), self._new_record()

    async def _answer(self, request: Request) -> None:
        """Answers, unless the client leaves first.

        One that has only stopped sending looks the same until something is written to it. So it
        gets spaces, which JSON allows before the next event.
        """
        work = asyncio.create_task(request.answer(self._record))
        try:
            while not (await asyncio.wait([work], timeout=_PROBE_SECONDS))[0]:
                if self._reader.at_eof():
                    self._writer.write(b" ")
                if self._writer.is_closing():
                    raise ConnectionResetError
        finally:
            work.cancel()
            await asyncio.wait([work])  # which may be reading the audio
        work.result()
