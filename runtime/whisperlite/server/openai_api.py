"""The routes of OpenAI's audio API."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Coroutine, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import prometheus_client
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from ..results import Segment, Transcript
from ..text.sentences import separator
from ..writers import render
from . import openai_forms as forms
from .connections import Connections
from .http_guard import HEALTH, METRICS, REQUEST_ID, Access, Guard
from .limits import as_refusal
from .monitoring import Record
from .realtime_api import Realtime
from .service import Service
from .uploads import Upload, read_upload

_MODEL, _WARNINGS = "Whisperlite-Model", "Whisperlite-Warnings"
_EVENT_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}


def application(service: Service, access: Access, connections: Connections) -> ASGIApp:
    created = int(time.time())

    def card(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": created, "owned_by": "whisperlite"}

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def metrics(_: Request) -> Response:
        kind = prometheus_client.CONTENT_TYPE_LATEST
        return Response(prometheus_client.generate_latest(), media_type=kind)

    async def models(_: Request) -> Response:
        return JSONResponse({"object": "list", "data": [card("whisper-1"), card(service.name)]})

    async def model(request: Request) -> Response:
        forms.check_model(request.path_params["name"], service.name)
        return JSONResponse(card(request.path_params["name"]))

    routes = [
        Route(HEALTH, health),
        Route(METRICS, metrics),
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", model),
        Route("/v1/audio/transcriptions", _Audio(service, None), methods=["POST"]),
        Route("/v1/audio/translations", _Audio(service, "translate"), methods=["POST"]),
        WebSocketRoute("/v1/realtime", Realtime(service)),
    ]
    return CORSMiddleware(
        Guard(Router(routes), service, access, connections),
        allow_origins=access.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=[_MODEL, _WARNINGS, REQUEST_ID, "Retry-After"],
    )


class _Audio:
    """An ASGI route, so that it can watch for its client leaving while it works."""

    def __init__(self, service: Service, task: str | None) -> None:
        self._service, self._task = service, task

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = await read_upload(Request(scope, receive), self._task)
        with closing(upload.file):
            forms.check_model(upload.form.model, self._service.name)
            reply = _Reply(self._service, upload, scope["record"], send)
            work = reply.stream() if upload.form.stream else reply.whole(scope, receive)
            await _while_connected(work, receive)


class _Reply:
    """The answer to one upload."""

    def __init__(self, service: Service, upload: Upload, record: Record, send: Send) -> None:
        self._service, self._upload, self._form = service, upload, upload.form
        self._record, self._send = record, send
        self._is_streaming = False

    async def whole(self, scope: Scope, receive: Receive) -> None:
        transcript, form = await self._transcribe(), self._form
        kind, headers = form.response_format, self._headers(transcript.warnings)
        if kind.endswith("json"):
            body = self._json(transcript)
            if kind == "verbose_json":
                body |= forms.verbose(transcript, form)
            elif kind == "diarized_json":
                body |= forms.diarized(transcript, form)
            response: Response = JSONResponse(body, headers=headers)
        else:
            text = transcript.text + "\n" if kind == "text" else render(transcript, kind)
            response = Response(text, headers=headers, media_type="text/plain")
        await response(scope, receive, self._send)

    async def stream(self) -> None:
        """Sends server-sent events. Speakers follow the text, as they take the whole recording."""
        loop = asyncio.get_running_loop()
        segments: asyncio.Queue[Segment | None] = asyncio.Queue()

        async def relay() -> None:
            text = ""
            while segment := await segments.get():
                text += (delta := separator(text, segment.text) + segment.text)
                event = {"type": "transcript.text.delta", "delta": delta}
                await self._emit(event | self._logprobs([segment]))

        relaying = asyncio.create_task(relay())
        try:
            transcript = await self._transcribe(
                on_segment=lambda segment: loop.call_soon_threadsafe(segments.put_nowait, segment)
            )
            segments.put_nowait(None)
            await relaying
            if self._form.response_format == "diarized_json":
                for event in forms.diarized(transcript, self._form)["segments"]:
                    await self._emit(event)
            done = {"type": "transcript.text.done", "usage": forms.token_usage(transcript)}
            await self._emit(self._json(transcript) | done, more=False)
        except Exception as error:
            if self._is_streaming and not self._record.refusal:
                await self._emit(forms.error_body(as_refusal(error)), more=False)
            raise
        finally:
            relaying.cancel()

    async def _transcribe(self, **more: Any) -> Transcript:
        file, options = self._upload.file, self._form.options()
        transcript = await self._service.transcribe(file, self._record, **options, **more)
        return replace(transcript, warnings=(*self._upload.warnings, *transcript.warnings))

    async def _emit(self, event: dict[str, Any], more: bool = True) -> None:
        """The response starts with the first event, so that an early refusal has its status."""
        if not self._is_streaming:
            self._is_streaming = True
            headers = Headers(_EVENT_STREAM | self._headers(self._upload.warnings)).raw
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        body = f"data: {json.dumps(event)}\n\n".encode()
        await self._send({"type": "http.response.body", "body": body, "more_body": more})

    def _headers(self, warnings: Sequence[str]) -> dict[str, str]:
        warned = {_WARNINGS: forms.warnings_header(warnings)} if warnings else {}
        return {_MODEL: quote(self._service.name)} | warned

    def _logprobs(self, segments: Sequence[Segment]) -> dict[str, Any]:
        if not self._form.include:
            return {}
        return {"logprobs": forms.logprobs(segments, self._service.token_bytes)}

    def _json(self, transcript: Transcript) -> dict[str, Any]:
        return forms.brief(transcript, self._service.name) | self._logprobs(transcript.segments)


async def _while_connected(work: Coroutine[Any, Any, None], receive: Receive) -> None:
    """Runs `work` until the client leaves, which is the only message to follow a request's body."""
    task, left = asyncio.create_task(work), asyncio.ensure_future(receive())
    left.add_done_callback(lambda _: task.cancel())
    try:
        await asyncio.wait([task])
    finally:
        left.cancel()
    if task.cancelled():
        raise ClientDisconnect
    task.result()
