"""The routes of OpenAI's audio API."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import IO, Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.datastructures import Headers, UploadFile
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from ..results import Segment, Transcript
from ..text.sentences import separator
from ..writers import render
from .http_guard import HEALTH, Access, Guard, refusal
from .limits import RefusalError, as_refusal
from .openai_forms import Form, brief, check_model, error_body, logprobs, verbose, warnings_header
from .realtime_api import Realtime
from .service import Service

_MODEL, _WARNINGS = "Whisperlite-Model", "Whisperlite-Warnings"
_EVENT_STREAM = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
_MOST_FIELDS, _LONGEST_FIELD = 256, 1 << 16


def application(service: Service, access: Access) -> ASGIApp:
    created = int(time.time())

    def card(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": created, "owned_by": "whisperlite"}

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def models(_: Request) -> Response:
        return JSONResponse({"object": "list", "data": [card("whisper-1"), card(service.name)]})

    async def model(request: Request) -> Response:
        check_model(request.path_params["name"], service.name)
        return JSONResponse(card(request.path_params["name"]))

    routes = [
        Route(HEALTH, health),
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", model),
        Route("/v1/audio/transcriptions", _Audio(service, "transcribe"), methods=["POST"]),
        Route("/v1/audio/translations", _Audio(service, "translate"), methods=["POST"]),
        WebSocketRoute("/v1/realtime", Realtime(service)),
    ]
    handlers = dict.fromkeys((RefusalError, HTTPException, OSError, Exception), _on_error)
    return CORSMiddleware(
        Guard(Starlette(routes=routes, exception_handlers=handlers), service, access),
        allow_origins=access.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=[_MODEL, _WARNINGS, "Retry-After"],
    )


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"{request.method} {request.url.path}: {error.detail}"
        return refusal(RefusalError(error.status_code, "invalid_request", message))
    return refusal(as_refusal(error))


class _Audio:
    """An ASGI route, so that it can watch for its client leaving while it works."""

    def __init__(self, service: Service, task: str) -> None:
        self._service, self._task = service, task

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        parsing = Request(scope, receive).form(
            max_files=1, max_fields=_MOST_FIELDS, max_part_size=_LONGEST_FIELD
        )
        with suppress(ClientDisconnect):
            async with parsing as data:
                if not isinstance(upload := data.get("file"), UploadFile):
                    message = "there is no audio; send it as `file` in multipart/form-data"
                    raise RefusalError(400, "missing_required_parameter", message, "file")
                form = Form.of(data)
                check_model(form.model, self._service.name)
                await _while_connected(
                    self._answer(upload.file, form, scope, receive, send), receive
                )

    async def _answer(
        self, file: IO[bytes], form: Form, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if form.stream:
            await self._stream(file, form, _EventStream(send, self._headers()))
        else:
            transcript = await self._service.transcribe(file, task=self._task, **form.options())
            await self._response(transcript, form)(scope, receive, send)

    def _headers(self, warnings: Sequence[str] = ()) -> dict[str, str]:
        warned = {_WARNINGS: warnings_header(warnings)} if warnings else {}
        return {_MODEL: quote(self._service.name)} | warned

    def _logprobs(self, segments: Sequence[Segment], form: Form) -> dict[str, Any]:
        return {"logprobs": logprobs(segments, self._service.token_bytes)} if form.include else {}

    def _json(self, transcript: Transcript, form: Form) -> dict[str, Any]:
        return brief(transcript, self._service.name) | self._logprobs(transcript.segments, form)

    def _response(self, transcript: Transcript, form: Form) -> Response:
        kind, headers = form.response_format, self._headers(transcript.warnings)
        if kind == "json":
            return JSONResponse(self._json(transcript, form), headers=headers)
        if kind == "verbose_json":
            more = verbose(transcript, self._task, form.timestamp_granularities)
            return JSONResponse(self._json(transcript, form) | more, headers=headers)
        text = transcript.text + "\n" if kind == "text" else render(transcript, kind)
        return Response(text, headers=headers, media_type="text/plain")

    async def _stream(self, file: IO[bytes], form: Form, events: _EventStream) -> None:
        loop = asyncio.get_running_loop()
        segments: asyncio.Queue[Segment | None] = asyncio.Queue()
        deltas: list[str] = []

        async def relay() -> None:
            while segment := await segments.get():
                deltas.append(separator("".join(deltas), segment.text) + segment.text)
                delta = {"type": "transcript.text.delta", "delta": deltas[-1]}
                await events.emit(delta | self._logprobs([segment], form))

        relaying = asyncio.create_task(relay())
        try:
            transcript = await self._service.transcribe(
                file, task=self._task, **form.options(),
                on_segment=lambda segment: loop.call_soon_threadsafe(segments.put_nowait, segment),
            )  # fmt: skip
            segments.put_nowait(None)
            await relaying
            done = {"type": "transcript.text.done", "text": "".join(deltas)}
            last = self._json(transcript, form) | done
        except Exception as error:
            if not events.has_started:
                raise
            last = error_body(as_refusal(error))
        finally:
            relaying.cancel()
        await events.emit(last, more=False)


class _EventStream:
    """Server-sent events. The response starts with the first, so an early refusal has a status."""

    def __init__(self, send: Send, headers: dict[str, str]) -> None:
        self.has_started = False
        self._send, self._headers = send, Headers(_EVENT_STREAM | headers).raw

    async def emit(self, event: dict[str, Any], more: bool = True) -> None:
        if not self.has_started:
            self.has_started = True
            await self._send(
                {"type": "http.response.start", "status": 200, "headers": self._headers}
            )
        body = f"data: {json.dumps(event)}\n\n".encode()
        await self._send({"type": "http.response.body", "body": body, "more_body": more})


async def _while_connected(work: Coroutine[Any, Any, None], receive: Receive) -> None:
    """Runs `work` until the client leaves, which is the only message to follow a request's body."""
    task, left = asyncio.create_task(work), asyncio.ensure_future(receive())
    left.add_done_callback(lambda _: task.cancel())
    try:
        await asyncio.wait([task])
    finally:
        left.cancel()
    if not task.cancelled():
        task.result()
