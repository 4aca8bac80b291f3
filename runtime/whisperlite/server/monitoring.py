"""What an operator sees of each request: one line in the log, and Prometheus metrics."""

from __future__ import annotations

import logging
import secrets
import time
import traceback
from contextvars import ContextVar
from pathlib import Path

from prometheus_client import Counter, Gauge, Histogram

from ..errors import WhisperliteError, first_line
from .limits import RefusalError

ADMITTED = Gauge("whisperlite_admitted", "Requests that are waiting or running", ["kind"])
_REQUESTS = Counter("whisperlite_requests", "Requests that have ended", ["route", "status"])
_AUDIO = Counter("whisperlite_audio_seconds", "Audio of the requests that have ended", ["route"])
_SECONDS = Histogram(
    "whisperlite_request_seconds", "The time that a request took", ["route"],
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800),
)  # fmt: skip

_CURRENT: ContextVar[Record | None] = ContextVar("request", default=None)

_log = logging.getLogger("whisperlite")


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(11)}"


class Record:
    """The request of the task that makes it.

    Its line holds nothing that the client sent or said, unless `heard` is set.
    """

    def __init__(self, route: str, client: tuple[str, int] | None) -> None:
        self.id, self.route = new_id("req"), route
        self.audio_seconds = 0.0
        self.refusal: RefusalError | None = None
        self.heard = ""
        self._client, self._began = client[0] if client else "unknown", time.monotonic()
        self._warnings, self._first_warning = 0, ""
        _CURRENT.set(self)

    def warn(self, message: str) -> None:
        self._warnings, self._first_warning = self._warnings + 1, self._first_warning or message

    def close(self) -> None:
        refusal, seconds = self.refusal, time.monotonic() - self._began
        status = refusal.status if refusal else 200
        _REQUESTS.labels(self.route, status).inc()
        _AUDIO.labels(self.route).inc(self.audio_seconds)
        _SECONDS.labels(self.route).observe(seconds)
        error = f" error={refusal.code}{_cause(refusal.__cause__)}" if refusal else ""
        warned = f" warnings={self._warnings} ({self._first_warning})" if self._warnings else ""
        _log.info(
            "id=%s client=%s route=%s status=%d audio=%.1fs took=%.3fs%s%s%s", self.id,
            self._client, self.route, status, self.audio_seconds, seconds, error, warned,
            self.heard and f" {self.heard}",
        )  # fmt: skip


def divert_warning(entry: logging.LogRecord) -> bool:
    """A log filter, which moves the model's warnings about a request into that request's line."""
    if entry.levelno != logging.WARNING or not (record := _CURRENT.get()):
        return True
    record.warn(entry.getMessage())
    return False


def _cause(error: BaseException | None) -> str:
    """Describes a fault of the server's. A bug's message may quote speech, so its place stands."""
    if error is None:
        return ""
    if isinstance(error, WhisperliteError | OSError | ImportError):
        return f" ({first_line(error)})"
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f" ({type(error).__name__} at {Path(place.filename).name}:{place.lineno})"
