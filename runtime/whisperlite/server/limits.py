"""What a server accepts, and how it says no."""

from __future__ import annotations

from dataclasses import dataclass

from ..options import check_fields, option


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Flags of `whisperlite serve`."""

    max_upload_mb: float = option(100, "the largest upload, in megabytes", float, low=0, high=1e6)
    max_audio_seconds: float = option(7200, "the longest audio", float, low=0, high=1e7)
    max_queue: int = option(32, "requests that may wait, short and long ones apart", int, low=0)
    idle_timeout: float = option(30, "seconds that a client may keep silent", float, low=0.01)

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
        message = f"nothing arrived for {self.idle_timeout:g} s; send the request again"
        return RefusalError(408, "idle_timeout", message)


class RefusalError(Exception):
    """`status` is HTTP's, and `param` names the field at fault."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
