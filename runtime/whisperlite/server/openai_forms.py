"""The fields of OpenAI's audio requests and responses, as the `openai` package declares them."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated, Any, Literal

import msgspec
from starlette.datastructures import FormData

from ..audio.features import HOP
from ..audio.samples import SAMPLE_RATE
from ..results import Scores, Segment, Transcript
from ..text.languages import NAMES
from .limits import RefusalError

_LISTS = ("timestamp_granularities", "languages", "keywords", "include")
_NO_SCORES = Scores((), 0.0, 0.0, 0.0, 0.0)  # a one-file model gives none


class Form(msgspec.Struct):
    model: str
    language: str | None = None
    languages: list[str] = []
    prompt: str | None = None
    keywords: list[str] = []
    response_format: Literal["json", "text", "srt", "verbose_json", "vtt"] = "json"
    temperature: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0
    timestamp_granularities: list[Literal["word", "segment"]] = []
    include: Annotated[list[str], msgspec.Meta(max_length=0)] = []
    stream: bool = False

    @classmethod
    def of(cls, data: FormData) -> Form:
        fields: dict[str, Any] = {key: value for key, value in data.items() if value != ""}
        fields |= {name: data.getlist(name) + data.getlist(name + "[]") for name in _LISTS}
        try:
            form = msgspec.convert(fields, cls, strict=False)
        except msgspec.ValidationError as error:
            named = (
                f for f in cls.__struct_fields__ if f"$.{f}" in str(error) or f"`{f}`" in str(error)
            )
            raise RefusalError(400, "invalid_value", str(error), next(named, None)) from None
        if "word" in form.timestamp_granularities and form.response_format != "verbose_json":
            message = "word timestamps need response_format verbose_json"
            raise RefusalError(400, "invalid_value", message, "timestamp_granularities")
        return form

    def options(self) -> dict[str, Any]:
        """Those that it sets. A temperature of 0 leaves the retries at higher ones in place."""
        options = {
            "language": self.language,
            "languages": self.languages,
            "prompt": self.prompt,
            "hotwords": self.keywords,
            "temperature": self.temperature,
            "word_timestamps": "word" in self.timestamp_granularities,
        }
        return {name: value for name, value in options.items() if value}


def brief(transcript: Transcript) -> dict[str, Any]:
    """`warnings` is ours: it tells of damage, and of speech that gave no text."""
    warnings = {"warnings": transcript.warnings} if transcript.warnings else {}
    return {"text": transcript.text} | warnings


def verbose(transcript: Transcript, task: str, granularities: list[Any]) -> dict[str, Any]:
    language = "en" if task == "translate" else transcript.language
    body = brief(transcript) | {
        "task": task,
        "language": NAMES.get(language or "", "unknown"),
        "duration": transcript.duration,
    }
    if "segment" in (granularities or ["segment"]):
        body["segments"] = [_segment(*pair, transcript) for pair in enumerate(transcript.segments)]
    if "word" in granularities:
        words = (word for segment in transcript.segments for word in segment.words)
        body["words"] = [{"word": w.text.strip(), "start": w.start, "end": w.end} for w in words]
    return body


def _segment(index: int, segment: Segment, transcript: Transcript) -> dict[str, Any]:
    """`seek` is the log-mel frame at which its window starts."""
    window = max(
        (w.start for w in transcript.windows if w.start <= segment.start + 1e-3), default=0
    )
    scores = asdict(segment.scores or _NO_SCORES)
    del scores["token_logprobs"]
    return {
        "id": index,
        "seek": round(window * SAMPLE_RATE / HOP),
        "start": segment.start,
        "end": segment.end,
        "text": " " + segment.text,
        "tokens": segment.tokens,
    } | scores


def error_body(error: RefusalError) -> dict[str, Any]:
    kinds = {429: "rate_limit_error", 500: "server_error"}
    kind = kinds.get(error.status, "invalid_request_error")
    return {
        "error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}
    }
