"""OpenAI's Realtime transcription: live captions over a WebSocket."""

from __future__ import annotations

import asyncio
import json
from collections import deque
from collections.abc import Iterable
from contextlib import closing, suppress

from starlette import status
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from .limits import RefusalError, as_refusal
from .openai_forms import error_body
from .realtime_forms import (
    Append,
    BetaUpdate,
    Clear,
    Commit,
    Invalid,
    Settings,
    Update,
    parse_event,
)
from .realtime_turns import Event, Turns, new_id
from .scheduler import Lane
from .service import LIVE_STEP_SECONDS, LiveStream, Service
from .spool import Spool

Control = Update | Commit | Clear | Invalid

_MOST_CONTROLS = 1000  # events other than audio that may wait for the audio before them


class Realtime:
    """The ASGI route."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service, socket = self._service, WebSocket(scope, receive, send)
        with service.place(Lane.LIVE), closing(Spool(service.budget)) as spool:
            await socket.accept("realtime" if "realtime" in scope["subprotocols"] else None)
            with suppress(WebSocketDisconnect):
                await _Session(service, socket, spool).run()


class _Session:
    """One connection. One task receives while another transcribes, so pings are always answered.

    Audio waits in the spool. Each other event waits in `_controls` with the spool's size when it
    arrived, and takes effect once the audio before it is transcribed.
    """

    def __init__(self, service: Service, socket: WebSocket, spool: Spool) -> None:
        self._service, self._socket, self._spool = service, socket, spool
        self._id, self._turns = new_id("sess"), Turns()
        self._controls: deque[tuple[int, Control]] = deque()
        self._arrived = asyncio.Event()
        self._taken = 0  # bytes of the spool
        self._stream: LiveStream | None = None
        self._seconds = 0.0  # of all the audio that was taken
        self._stream_began = 0.0
        self._committed_at = 0.0

    async def run(self) -> None:
        code = status.WS_1012_SERVICE_RESTART  # only a shutdown ends a session without an error
        try:
            async with self._service.shutdown.deadline():
                await self._converse()
        except WebSocketDisconnect:
            return
        except Exception as error:
            refusal = as_refusal(error)
            await self._send_error(refusal)
            is_passing = refusal.status in (429, 503)
            code = status.WS_1013_TRY_AGAIN_LATER if is_passing else status.WS_1011_INTERNAL_ERROR
        await self._socket.close(code)

    async def _converse(self) -> None:
        """Runs until either side fails. At a shutdown, it first transcribes what has arrived."""
        await self._send_session("created", is_beta="openai-beta" in self._socket.headers)
        receiving = asyncio.create_task(self._receive())
        working = asyncio.create_task(self._work())
        stopping = asyncio.create_task(self._service.shutdown.begun.wait())
        tasks = receiving, working, stopping
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
            receiving.cancel()
            self._arrived.set()
            await working
        finally:
            for task in tasks:
                task.cancel()

    async def _receive(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            event = parse_event(message.get("text") or message.get("bytes") or "")
            if isinstance(event, Append):
                self._spool.append(event.audio)
            elif len(self._controls) < _MOST_CONTROLS:
                self._controls.append((self._spool.size, event))
            else:
                text = f"{_MOST_CONTROLS} events are waiting already; wait for the replies"
                raise RefusalError(429, "queue_full", text)
            self._arrived.set()
        raise WebSocketDisconnect

    async def _work(self) -> None:
        while True:
            end, control = self._controls[0] if self._controls else (self._spool.size, None)
            if end - self._taken >= self._turns.settings.format.width:
                await self._transcribe(end, is_wanted=not isinstance(control, Clear))
            elif control is not None:
                self._taken = self._controls.popleft()[0]  # past half a sample, if one is left
                await self._apply(control)
            elif self._service.shutdown.begun.is_set():
                break
            else:
                self._arrived.clear()
                await self._arrived.wait()
        await self._settle()
        if self._turns.is_open:
            await self._send(self._turns.commit(self._seconds))

    async def _transcribe(self, end: int, is_wanted: bool) -> None:
        """Takes one step of the spool's audio before `end`, and sends its captions."""
        form = self._turns.settings.format
        count = min((end - self._taken) // form.width, LIVE_STEP_SECONDS * form.sample_rate)
        data = self._spool.read(self._taken, count * form.width)
        self._taken += len(data)
        self._seconds += count / form.sample_rate
        if self._taken == self._spool.size and not self._controls:
            self._spool.clear()
            self._taken = 0
        if is_wanted:
            self._stream = self._stream or await self._open_stream(self._turns.settings)
            for caption in await self._stream.updates(form.samples(data)):
                await self._send(self._turns.caption(caption, self._stream_began))

    async def _open_stream(self, settings: Settings) -> LiveStream:
        return await self._service.stream(**settings.options())

    async def _settle(self) -> None:
        """Sends the rest of the text of all the audio so far."""
        if self._stream:
            await self._send(self._turns.text(await self._stream.finish(), self._stream_began))

    async def _apply(self, control: Control) -> None:
        try:
            if isinstance(control, Update):
                await self._update(self._turns.settings.updated(control))
                await self._send_session("updated", isinstance(control, BetaUpdate))
            elif isinstance(control, Commit):
                await self._commit()
            elif isinstance(control, Clear):
                self._stream, self._stream_began = None, self._seconds
                self._committed_at = self._seconds
                self._turns.clear(self._seconds)
                await self._send([{"type": "input_audio_buffer.cleared"}])
            else:
                raise control.error
        except RefusalError as error:
            await self._send_error(error, control.event_id)

    async def _update(self, settings: Settings) -> None:
        if settings.options() != self._turns.settings.options():
            stream = await self._open_stream(settings)  # first, as it may refuse them
            await self._settle()
            if self._turns.is_open and self._turns.settings.detects_turns:
                await self._send(self._turns.commit(self._seconds))  # the new one may see no end
            self._stream, self._stream_began = stream, self._seconds
        self._turns.settings = settings

    async def _commit(self) -> None:
        if self._seconds == self._committed_at:
            message = "there is no audio to commit; send input_audio_buffer.append first"
            raise RefusalError(400, "input_audio_buffer_commit_empty", message)
        self._committed_at = self._seconds
        await self._settle()
        await self._send(self._turns.commit(self._seconds))

    async def _send_session(self, verb: str, is_beta: bool) -> None:
        kind = f"transcription_session.{verb}" if is_beta else f"session.{verb}"
        session = self._turns.settings.session(self._id, self._service.name)
        await self._send([{"type": kind, "session": session}])

    async def _send_error(self, error: RefusalError, event_id: str | None = None) -> None:
        details = error_body(error)["error"] | {"event_id": event_id}
        await self._send([{"type": "error", "error": details}])

    async def _send(self, events: Iterable[Event]) -> None:
        for event in events:
            await self._socket.send_text(json.dumps(event | {"event_id": new_id("event")}))
