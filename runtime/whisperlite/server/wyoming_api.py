"""Speech to text over Wyoming, the protocol of Home Assistant's voice pipelines."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any

import msgspec
from wyoming.asr import Transcribe, TranscriptChunk
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from .. import __version__
from .connections import LINGER
from .limits import RefusalError, as_refusal
from .service import Service, request_options
from .wyoming_audio import Format
from .wyoming_events import EventReader, Incoming, raw_error, raw_event
from .wyoming_request import Answering, Request

_WHISPER = Attribution("OpenAI", "https://github.com/openai/whisper")


class _Transcribe(msgspec.Struct):
    language: str | None = None
    transcript_names: list[str] | None = None
    transcript_terms: list[str] | None = None

    def options(self) -> dict[str, Any]:
        hotwords = [*(self.transcript_names or ()), *(self.transcript_terms or ())]
        return request_options(language=self.language, hotwords=hotwords)


class _Ping(msgspec.Struct):
    text: str | None = None


class Wyoming:
    def __init__(self, service: Service, answering: Answering) -> None:
        self.service, self.answering = service, answering
        self._sessions: dict[_Session, asyncio.Task[None]] = {}

    def protocol(self) -> asyncio.Protocol:
        """Returns the protocol for one new connection."""
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._connected)

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = _Session(self, reader, writer)
        self._sessions[session] = task = asyncio.create_task(session.run())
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
            supports_transcript_streaming=self.answering.streams, **common,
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
        self._ahead: asyncio.Task[Incoming | None] | None = None

    async def run(self) -> None:
        try:
            with suppress(OSError):  # the client has left, or has stopped reading
                await self._converse()
                self._writer.close()
                await asyncio.wait_for(self._writer.wait_closed(), LINGER)
        finally:
            self._writer.transport.abort()

    async def _converse(self) -> None:
        shutdown = self._service.shutdown
        try:
            async with shutdown.deadline():
                while (self.request or not shutdown.begun.is_set()) and (
                    event := await self._next()
                ):
                    await self._handle(event)
                    await self._events.promptly(self._writer.drain())
            return
        except (ConnectionError, asyncio.IncompleteReadError):
            return
        except Exception as error:
            refusal = as_refusal(error)
        finally:
            self._end_request()
            if self._ahead:
                self._ahead.cancel()
        self._writer.write(raw_error(refusal))
        self._writer.write_eof()
        async with asyncio.timeout(LINGER):
            if self._ahead:
                await asyncio.wait([self._ahead])
            while await self._reader.read(1 << 16):
                pass

    async def _next(self) -> Incoming | None:
        ahead, self._ahead = self._ahead, None
        return await self._events.promptly(ahead or self._events.next())

    def _send(self, event: Event) -> None:
        """Drops chunks while the client is not reading, as each replaces the last."""
        is_behind = self._writer.transport.get_write_buffer_size() > 0
        if not (self._writer.is_closing() or (is_behind and TranscriptChunk.is_type(event.type))):
            self._writer.write(raw_event(event))

    def _begin_request(self, options: dict[str, Any]) -> Request:
        self._end_request()
        self.request = Request(self._service, self._server.answering, options, self._send)
        return self.request

    def _end_request(self) -> None:
        if self.request:
            self.request.close()
        self.request = None

    async def _handle(self, event: Incoming) -> None:
        audio = None
        if AudioChunk.is_type(event.type):
            audio = (self.request or self._begin_request({})).audio(event.fields(Format))
        async for piece in self._events.payload(event):
            if audio:
                audio.append(piece)
        if Describe.is_type(event.type):
            self._send(self._server.info().event())
        elif Ping.is_type(event.type):
            self._send(Pong(event.fields(_Ping).text).event())
        elif Transcribe.is_type(event.type):
            self._begin_request(event.fields(_Transcribe).options())
        elif AudioStart.is_type(event.type):
            self._begin_request(self.request.options if self.request else {})
        elif AudioStop.is_type(event.type):
            await self._answer(self.request or self._begin_request({}))
            self._end_request()

    async def _answer(self, request: Request) -> None:
        """Answers while reading the next event. A client that leaves cancels the session."""
        work = asyncio.create_task(request.answer())

        def stop_if_gone(read: asyncio.Task[Incoming | None]) -> None:
            if read.cancelled() or isinstance(read.exception(), RefusalError):
                return
            if read.exception() or read.result() is None:
                work.cancel()

        self._ahead = asyncio.create_task(self._events.next())
        self._ahead.add_done_callback(stop_if_gone)
        await work
