"""The routes of OpenAI's audio API."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import IO, Any

from starlette.applications import Starlette
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from ..results import Segment, Transcript
from ..text.languages import opens_unspaced
from ..writers import render
from .http_guard import HEALTH, Guard, refusal
from .limits import RefusalError
from .openai_forms import Form, brief, error_body, verbose
from .service import Service

# Clients have these built in, and those that stream must name one of the later ones.
_OPENAI_MODELS = ("whisper-1", "gpt-transcribe", "gpt-4o-transcribe", "gpt-4o-mini-transcribe")
_EVENT_STREAM = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]
_MOST_FIELDS, _LONGEST_FIELD = 256, 1 << 16
_LONGEST_HEADER = 2000


def application(service: Service, key: str | None) -> ASGIApp:
    created = int(time.time())

    def card(name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": created, "owned_by": "whisperlite"}

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def models(_: Request) -> Response:
        return JSONResponse({"object": "list", "data": [card("whisper-1"), card(service.name)]})

    async def model(request: Request) -> Response:
        _check_model(request.path_params["name"], service)
        return JSONResponse(card(request.path_params["name"]))

    routes = [
        Route(HEALTH, health),
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", model),
        Route("/v1/audio/transcriptions", _Audio(service, "transcribe"), methods=["POST"]),
        Route("/v1/audio/translations", _Audio(service, "translate"), methods=["POST"]),
    ]
    handlers = dict.fromkeys((RefusalError, HTTPException, Exception), _on_error)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), service.limits, key)


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"{request.method} {request.url.path}: {error.detail}"
        return refusal(RefusalError(error.status_code, "invalid_request", message))
    if isinstance(error, RefusalError):
        return refusal(error)
    return refusal(RefusalError(500, "server_error", "the server failed; its log has the cause"))


def _check_model(name: str, service: Service) -> None:
    if name not in (*_OPENAI_MODELS, service.name):
        message = f"the model {name!r:.80} is not served here; ask for whisper-1"
        raise RefusalError(404, "model_not_found", message, "model")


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
                _check_model(form.model, self._service)
                await _while_connected(
                    self._answer(upload.file, form, scope, receive, send), receive
                )

    async def _answer(
        self, file: IO[bytes], form: Form, scope: Scope, receive: Receive, send: Send
    ) -> None:
        def work(**more: Any) -> Coroutine[Any, Any, Transcript]:
            return self._service.transcribe(file, task=self._task, **form.options(), **more)

        if form.stream:
            await _stream(work, send)
        else:
            await self._response(await work(), form)(scope, receive, send)

    def _response(self, transcript: Transcript, form: Form) -> Response:
        kind, warned = form.response_format, json.dumps(transcript.warnings)[:_LONGEST_HEADER]
        headers = {"Whisperlite-Warnings": warned} if transcript.warnings else {}
        if kind == "json":
            return JSONResponse(brief(transcript), headers=headers)
        if kind == "verbose_json":
            body = verbose(transcript, self._task, form.timestamp_granularities)
            return JSONResponse(body, headers=headers)
        text = transcript.text + "\n" if kind == "text" else render(transcript, kind)
        return Response(text, headers=headers, media_type="text/plain")


async def _while_connected(work: Coroutine[Any, Any, None], receive: Receive) -> None:
    """With the request read, the only message to come is that the client has left."""
    task, left = asyncio.create_task(work), asyncio.ensure_future(receive())
    left.add_done_callback(lambda _: task.cancel())
    try:
        await asyncio.wait([task])
    finally:
        left.cancel()
    if not task.cancelled():
        task.result()


async def _stream(work: Callable[..., Coroutine[Any, Any, Transcript]], send: Send) -> None:
    """The response starts with its first event, so that an early refusal keeps its status."""
    loop, started = asyncio.get_running_loop(), False
    segments: asyncio.Queue[Segment | None] = asyncio.Queue()

    async def emit(event: dict[str, Any], more: bool) -> None:
        nonlocal started
        if not started:
            started = True
            await send({"type": "http.response.start", "status": 200, "headers": _EVENT_STREAM})
        body = f"data: {json.dumps(event)}\n\n".encode()
        await send({"type": "http.response.body", "body": body, "more_body": more})

    async def relay() -> None:
        while segment := await segments.get():
            space = " " * (started and not opens_unspaced(segment.text))
            deltas.append(space + segment.text)
            await emit({"type": "transcript.text.delta", "delta": deltas[-1]}, True)

    deltas: list[str] = []
    relaying = asyncio.create_task(relay())
    try:
        transcript = await work(
            on_segment=lambda s: loop.call_soon_threadsafe(segments.put_nowait, s)
        )
        segments.put_nowait(None)
        await relaying
        last = brief(transcript) | {"type": "transcript.text.done", "text": "".join(deltas)}
    except RefusalError as error:
        if not started:
            raise
        last = error_body(error)
    finally:
        relaying.cancel()
    await emit(last, False)
