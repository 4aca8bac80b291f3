"""The server's limits, and the error with which it refuses a request."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import WhisperliteError, first_line
from ..options import check_fields, option

MOST_TEXT = 1 << 20  # bytes of a request or an event, beside its audio


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Flags of `whisperlite serve`."""

    max_upload_mb: float = option(100, "the largest upload, in megabytes", float, low=0, high=1e6)
    max_audio_seconds: float = option(7200, "the longest audio", float, low=0, high=1e7)
    max_queue: int = option(32, "requests that may wait, short and long ones apart", int, low=0)
    max_streams: int = option(16, "live captions at once", int, low=0)
    max_connections: int = option(128, "open connections on each port", int, low=1)
    idle_timeout: float = option(30, "seconds that a client may keep silent", float, low=0.01)
    shutdown_timeout: float = option(
        25, "seconds for which requests may run on after SIGTERM", float, low=0, high=1e7
    )

    def __post_init__(self) -> None:
        check_fields(self)

    def check_upload(self, size: int) -> None:
        if size > self.max_upload_mb * 1e6:
            message = f"the upload is over {self.max_upload_mb:g} MB; send a smaller file"
            raise RefusalError(413, "upload_too_large", message, "file")

    def check_length(self, seconds: float) -> None:
        if seconds > self.max_audio_seconds:
            message = f"the audio is over {self.max_audio_seconds:g} s; send it in parts"
            raise RefusalError(400, "audio_too_long", message, "file")

    def idle(self) -> RefusalError:
        message = f"the client stalled for {self.idle_timeout:g} s; send the request again"
        return RefusalError(408, "idle_timeout", message)

    def crowded(self) -> RefusalError:
        message = f"{self.max_connections} connections are open already; try again shortly"
        return RefusalError(503, "too_many_connections", message)


class RefusalError(Exception):
    """`status` is HTTP's, and `param` names the field at fault."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param


def too_much_text(what: str, most: int = MOST_TEXT, param: str | None = None) -> RefusalError:
    return RefusalError(400, "text_too_long", f"{what} is over {most} bytes; send less", param)


def client_left() -> RefusalError:
    return RefusalError(499, "client_left", "the client has left")  # nginx's status for it


def as_refusal(error: Exception) -> RefusalError:
    """Returns what to tell the client. An error that is the server's own becomes its cause."""
    if isinstance(error, RefusalError):
        return error
    cause = first_line(error) if isinstance(error, WhisperliteError) else "its log has the cause"
    refusal = RefusalError(500, "server_error", f"the server failed: {cause}")
    if isinstance(error, OSError):
        message = f"the server is short of resources ({first_line(error)}); try again shortly"
        refusal = RefusalError(503, "out_of_resources", message)
    refusal.__cause__ = error
    return refusal
