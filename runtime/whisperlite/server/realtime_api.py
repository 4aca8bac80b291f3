"""OpenAI's Realtime transcription: live captions over a WebSocket."""

from __future__ import annotations

import asyncio
import json
from collections import deque
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from starlette import status
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from ..audio.samples import SAMPLE_RATE, Resampler, Samples, as_floats
from .limits import RefusalError, as_refusal
from .monitoring import Record, new_id
from .openai_forms import error_body
from .realtime_forms import Append, BetaUpdate, Clear, Commit, Settings, Update, parse_event
from .realtime_turns import Event, Speech, Turn, TurnDetector
from .service import LIVE_STEP_SECONDS, LiveStream, Service
from .spool import Spool

# That may wait for the model. A turn holds a few hundred bytes, and a stream its hotwords.
_MOST_TURNS, _MOST_STREAMS = 5000, 16
_LAST_CALL = 1.0  # seconds for which a shutdown still takes audio, as some is on its way
_FULL_SCALE = 2**15


class Realtime:
    """The ASGI route."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service, socket = self._service, WebSocket(scope, receive, send)
        with service.place("live"), closing(Spool(service.budget)) as spool:
            await socket.accept("realtime" if "realtime" in scope["subprotocols"] else None)
            await _Session(service, socket, spool, scope["record"]).run()


@dataclass
class _Part:
    """A turn's audio for one stream, of which `size` bytes wait in the spool."""

    turn: Turn
    stream: LiveStream
    size: int = 0
    ends_turn: bool = False


class _Session:
    """One connection.

    One task answers events and finds the turns at once, so that a voice agent learns of speech
    however busy the model is. It puts their audio in the spool, and another task transcribes it.
    """

    def __init__(self, service: Service, socket: WebSocket, spool: Spool, record: Record) -> None:
        self._service, self._socket, self._spool, self._record = service, socket, spool, record
        self._id, self._settings = new_id("sess"), Settings()
        protocols = socket.scope["subprotocols"]
        self._is_beta = "openai-beta" in socket.headers or "openai-beta.realtime-v1" in protocols
        self._half_sample, self._resampler, self._detector = b"", Resampler(), TurnDetector(0)
        self._clock = self._committed_at = 0  # samples at 16 kHz
        self._turn: Turn | None = None
        self._previous_id: str | None = None
        self._stream: LiveStream | None = None
        self._parts: deque[_Part] = deque()
        self._arrived, self._handling = asyncio.Event(), asyncio.Lock()
        self._is_ending = False

    async def run(self) -> None:
        code = status.WS_1012_SERVICE_RESTART  # only a shutdown ends a session without an error
        try:
            async with self._service.shutdown.deadline():
                await self._converse()
        except WebSocketDisconnect:
            return
        except Exception as error:
            self._record.refusal = refusal = self._record.refusal or as_refusal(error)
            await self._send_error(refusal)
            is_passing = refusal.status in (429, 503)
            code = status.WS_1013_TRY_AGAIN_LATER if is_passing else status.WS_1011_INTERNAL_ERROR
        await self._socket.close(code)

    async def _converse(self) -> None:
        """Runs until either side fails. At a shutdown, it first transcribes what has arrived."""

        async def last_call() -> None:
            await self._service.shutdown.begun.wait()
            await asyncio.sleep(_LAST_CALL)
            await self._handling.acquire()

        await self._send_session("created")
        tasks = list(map(asyncio.create_task, (self._receive(), self._work(), last_call())))
        receiving, working, _ = tasks
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*done)
            receiving.cancel()
            if self._turn:
                await self._commit()
            self._is_ending = True
            self._arrived.set()
            await working
        finally:
            for task in tasks:
                task.cancel()

    async def _receive(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            event = parse_event(message.get("bytes") or (message.get("text") or "").encode())
            async with self._handling:
                if isinstance(event, Append):
                    await self._append(event.audio)
                elif isinstance(event, Update):
                    await self._update(event)
                elif isinstance(event, Clear):
                    await self._clear()
                elif not isinstance(event, Commit):
                    await self._send_error(event.error, event.event_id)
                elif self._clock == self._committed_at:
                    text = "there is no audio to commit; send input_audio_buffer.append first"
                    empty = RefusalError(400, "input_audio_buffer_commit_empty", text)
                    await self._send_error(empty, event.event_id)
                else:
                    await self._commit()
        raise WebSocketDisconnect

    async def _append(self, audio: bytes) -> None:
        self._service.limits.check_upload(len(audio))
        form, data = self._settings.format, self._half_sample + audio
        whole = len(data) - len(data) % form.width
        self._half_sample, step = data[whole:], LIVE_STEP_SECONDS * form.sample_rate * form.width
        for at in range(0, whole, step):
            samples = as_floats(form.samples(data[at : min(at + step, whole)]))
            for block in self._resampler.array(samples, form.sample_rate):
                await self._hear(block)
            await asyncio.sleep(0)  # one event may hold hours

    async def _hear(self, samples: Samples) -> None:
        found = [Speech(self._clock, samples, ends_turn=False)]
        self._clock += len(samples)
        self._record.audio_seconds = self._clock / SAMPLE_RATE
        if rule := self._settings.turn_detection:
            found = await asyncio.to_thread(self._detector.feed, samples, rule)
        for speech in found:
            await self._queue(speech, is_detected=rule is not None)

    async def _queue(self, speech: Speech, is_detected: bool) -> None:
        """Adds audio to the open turn, or to a new one."""
        if self._stream is None:
            self._stream = await self._open_stream(self._settings)
        if self._turn is None:
            if len(self._parts) >= _MOST_TURNS:
                text = f"{_MOST_TURNS} turns are waiting already; wait for their transcripts"
                raise RefusalError(429, "queue_full", text)
            self._turn = Turn(speech.start, is_detected, self._settings.logprobs)
            await self._send(*self._turn.started())
        turn, part = self._turn, self._parts[-1] if self._parts else None
        if not (part and part.turn is turn and part.stream is self._stream):
            self._parts.append(part := _Part(turn, self._stream))
        pcm = np.clip(speech.samples * _FULL_SCALE, -_FULL_SCALE, _FULL_SCALE - 1).astype("<i2")
        self._spool.append(pcm.tobytes())
        part.size += pcm.nbytes
        turn.end = speech.start + len(pcm)
        if speech.ends_turn:
            await self._send(*turn.committed(self._previous_id, self._is_beta))
            self._turn, self._previous_id, part.ends_turn = None, turn.id, True
        self._arrived.set()

    async def _commit(self) -> None:
        """Ends the open turn. If the detector has found none, that is an empty one."""
        rest = np.concatenate([np.empty(0, np.float32), *self._resampler.flush()])
        await self._queue(Speech(self._clock, rest, ends_turn=True), is_detected=False)
        self._clock += len(rest)
        self._empty_buffer()

    async def _clear(self) -> None:
        if self._turn:
            self._turn.is_cleared, self._turn, self._stream = True, None, None
            self._arrived.set()
        self._empty_buffer()
        await self._send({"type": "input_audio_buffer.cleared"})

    def _empty_buffer(self) -> None:
        self._half_sample, self._resampler = b"", Resampler()
        self._committed_at, self._detector = self._clock, TurnDetector(self._clock)

    async def _update(self, update: Update) -> None:
        try:
            old, new = self._settings, self._settings.updated(update)
            if new.options() != old.options():
                self._stream = await self._open_stream(new)
        except RefusalError as error:
            await self._send_error(error, update.event_id)
            return
        if new.turn_detection and not old.turn_detection:
            if self._turn:  # whose start the detector has not seen
                await self._commit()
            self._empty_buffer()
        self._settings, self._is_beta = new, isinstance(update, BetaUpdate) or self._is_beta
        await self._send_session("updated")

    async def _open_stream(self, settings: Settings) -> LiveStream:
        if len({part.stream for part in self._parts}) >= _MOST_STREAMS:
            text = f"audio is waiting under {_MOST_STREAMS} settings; wait for its transcripts"
            raise RefusalError(429, "queue_full", text)
        return await self._service.stream(**settings.options())

    async def _work(self) -> None:
        parts = self._parts
        while parts or not self._is_ending:
            part = parts[0] if parts else None
            if part and part.size:
                data = self._spool.take(min(part.size, 2 * LIVE_STEP_SECONDS * SAMPLE_RATE))
                part.size -= len(data)
                if not part.turn.is_cleared:
                    captions = await part.stream.updates(np.frombuffer(data, "<i2"))
                    await self._send(*part.turn.deltas(captions, part.stream))
            elif part and part.turn.is_cleared:
                parts.popleft()
            elif part and (part.ends_turn or len(parts) > 1):
                parts.popleft()
                await self._send(*part.turn.deltas([await part.stream.finish()], part.stream))
                if part.ends_turn:
                    await self._send(part.turn.completed())
            else:
                self._arrived.clear()
                await self._arrived.wait()

    async def _send_session(self, verb: str) -> None:
        kind = f"transcription_session.{verb}" if self._is_beta else f"session.{verb}"
        session = self._settings.session(self._id, self._service.name)
        await self._send({"type": kind, "session": session})

    async def _send_error(self, error: RefusalError, event_id: str | None = None) -> None:
        details = error_body(error)["error"] | {"event_id": event_id}
        await self._send({"type": "error", "error": details})

    async def _send(self, *events: Event) -> None:
        for event in events:
            await self._socket.send_text(json.dumps(event | {"event_id": new_id("event")}))
