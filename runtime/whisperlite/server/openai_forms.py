"""The fields of OpenAI's audio responses, as the `openai` package declares them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from string import ascii_uppercase
from typing import Any

from ..audio.features import HOP
from ..audio.samples import SAMPLE_RATE
from ..results import Scores, Segment, Transcript
from ..text.languages import NAMES
from .limits import RefusalError
from .uploads import Form

_NO_SCORES = Scores((), 0.0, 0.0, 0.0, 0.0)  # a one-file model gives none
# The names under which clients ask for speech to text: OpenAI's models, and Whisper's sizes.
_SPEECH_MODEL = re.compile(
    r"whisper|transcribe|\b(tiny|base|small|medium|large|turbo)\b", re.IGNORECASE
)
_LONGEST_HEADER = 2000  # proxies allow as little as 4 kB for all headers


def check_model(name: str, served: str) -> None:
    """Refuses a name that is no speech model's. Any other means the model that is served."""
    if name.strip() not in ("", served) and not _SPEECH_MODEL.search(name):
        message = f"the model {name!r:.80} is not served here; ask for whisper-1"
        raise RefusalError(404, "model_not_found", message, "model")


def brief(transcript: Transcript, model: str) -> dict[str, Any]:
    """Returns the `json` format, with two fields of ours: `model`, and `warnings` if any."""
    warnings = {"warnings": transcript.warnings} if transcript.warnings else {}
    languages = [{"code": code} for code in _languages(transcript)]
    usage = {"type": "duration", "seconds": transcript.duration}
    body = {"text": transcript.text, "languages": languages, "usage": usage, "model": model}
    return body | warnings


def token_usage(transcript: Transcript) -> dict[str, Any]:
    """Returns the only kind of `usage` that a stream's last event may have, with the seconds."""
    heard = sum(window.audio_rows for window in transcript.windows)
    written = sum(len(segment.tokens) for segment in transcript.segments)
    return {
        "type": "tokens", "input_tokens": heard, "output_tokens": written,
        "total_tokens": heard + written, "seconds": transcript.duration,
    }  # fmt: skip


def _languages(transcript: Transcript) -> list[str]:
    """Returns the spoken languages, starting with the one that is spoken longest."""
    seconds: dict[str, float] = {}
    for segment in transcript.segments:
        if code := segment.language or transcript.language:
            seconds[code] = seconds.get(code, 0) + segment.end - segment.start
    return sorted(seconds, key=seconds.__getitem__, reverse=True)


def logprobs(
    segments: Sequence[Segment], token_bytes: Callable[[int], bytes]
) -> list[dict[str, Any]]:
    """Returns an entry for each text token. A one-file model gives no scores, and so none."""
    return [
        token_logprob(piece, logprob)
        for segment in segments
        if segment.scores
        for token, logprob in zip(segment.tokens, segment.scores.token_logprobs, strict=True)
        if (piece := token_bytes(token))
    ]


def token_logprob(piece: bytes, logprob: float) -> dict[str, Any]:
    return {"token": piece.decode(errors="replace"), "bytes": list(piece), "logprob": logprob}


def warnings_header(warnings: Sequence[str]) -> str:
    """Returns a JSON list of as many warnings as fit in a header, and a count of the rest."""
    for count in range(len(warnings), -1, -1):
        rest = len(warnings) - count
        note = [f"{rest} more did not fit here; ask for the json format"] if rest else []
        if len(header := json.dumps([*warnings[:count], *note])) <= _LONGEST_HEADER:
            break
    return header


def verbose(transcript: Transcript, form: Form) -> dict[str, Any]:
    """Returns the fields that `verbose_json` adds."""
    task, granularities = form.task, form.timestamp_granularities
    language = "en" if task == "translate" else transcript.language
    body: dict[str, Any] = {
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
    """Returns a segment of `verbose_json`. `seek` is the first log-mel frame of its window."""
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


def diarized(transcript: Transcript, form: Form) -> dict[str, Any]:
    """Returns the fields that `diarized_json` adds. OpenAI's speakers are A, B and so on."""
    letters = {str(number): letter for number, letter in enumerate(ascii_uppercase, 1)}
    segments = [
        {
            "type": "transcript.text.segment", "id": f"seg_{index}", "start": segment.start,
            "end": segment.end, "text": segment.text,
            "speaker": letters.get(segment.speaker or "1", segment.speaker),
        }
        for index, segment in enumerate(transcript.segments)
    ]  # fmt: skip
    return {"task": form.task, "duration": transcript.duration, "segments": segments}


def error_body(error: RefusalError) -> dict[str, Any]:
    kinds = {429: "rate_limit_error", 500: "server_error", 503: "server_error"}
    kind = kinds.get(error.status, "invalid_request_error")
    return {
        "error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}
    }
