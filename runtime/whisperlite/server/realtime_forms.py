"""The client's events in OpenAI's Realtime API, and the settings of a transcription session."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, cast

import av
import msgspec
import numpy as np
from msgspec import UNSET, UnsetType
from msgspec.structs import asdict
from numpy.typing import NDArray

from .. import thresholds as th
from ..audio.samples import HIGHEST_RATE, LOWEST_RATE
from .limits import MOST_TEXT, RefusalError, too_much_text
from .service import request_options
from .uploads import converted

LARGEST_MESSAGE = 21 << 20  # OpenAI's 15 MiB of audio, in base64
_LOGPROBS = "item.input_audio_transcription.logprobs"
_G711_RATE = 8000
_G711_CODECS = {"audio/pcmu": "pcm_mulaw", "audio/pcma": "pcm_alaw"}
_LATENCIES = {"minimal": 0.5, "low": 1.0, "medium": 1.5, "high": 3.0, "xhigh": 5.0}  # seconds
# How the names of the models begin whose clients commit each turn.
_WITHOUT_VAD = ("gpt-live-transcribe", "gpt-realtime-whisper")


class AudioFormat(msgspec.Struct, frozen=True):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: Annotated[int, msgspec.Meta(ge=LOWEST_RATE, le=HIGHEST_RATE)] = 24000

    @property
    def sample_rate(self) -> int:
        return _G711_RATE if self.type in _G711_CODECS else self.rate

    @property
    def width(self) -> int:
        return 1 if self.type in _G711_CODECS else 2

    def samples(self, data: bytes) -> NDArray[Any]:
        if self.type not in _G711_CODECS:
            return np.frombuffer(data, "<i2")
        codec = cast(av.AudioCodecContext, av.CodecContext.create(_G711_CODECS[self.type], "r"))
        codec.sample_rate, codec.layout = _G711_RATE, "mono"
        return np.concatenate([frame.to_ndarray()[0] for frame in codec.decode(av.Packet(data))])


_BETA_FORMATS = {
    "pcm16": AudioFormat(),
    "g711_ulaw": AudioFormat("audio/pcmu"),
    "g711_alaw": AudioFormat("audio/pcma"),
}


class _Transcription(msgspec.Struct):
    model: str | None = None
    language: str | UnsetType | None = UNSET
    languages: list[str] | UnsetType | None = UNSET
    prompt: str | UnsetType | None = UNSET
    keywords: list[str] | UnsetType | None = UNSET
    delay: Literal["minimal", "low", "medium", "high", "xhigh"] | UnsetType | None = UNSET


class TurnDetection(msgspec.Struct, frozen=True):
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] = th.LIKELY
    prefix_padding_ms: Annotated[int, msgspec.Meta(ge=0, le=10_000)] = round(1000 * th.MARGIN)
    silence_duration_ms: Annotated[int, msgspec.Meta(ge=0, le=10**7)] = round(1000 * th.LONG_PAUSE)


class _Input(msgspec.Struct):
    format: AudioFormat | None = None
    transcription: _Transcription | None = None
    turn_detection: dict[str, Any] | UnsetType | None = UNSET


class _Audio(msgspec.Struct):
    input: _Input = msgspec.field(default_factory=_Input)


class _Session(msgspec.Struct):
    audio: _Audio | None = None
    include: list[str] | UnsetType | None = UNSET
    # The beta API has the fields of `audio.input` here.
    input_audio_format: Literal["pcm16", "g711_ulaw", "g711_alaw"] | None = None
    input_audio_transcription: _Transcription | None = None
    turn_detection: dict[str, Any] | UnsetType | None = UNSET

    @property
    def input(self) -> _Input:
        if self.audio:
            return self.audio.input
        form = _BETA_FORMATS.get(self.input_audio_format or "")
        return _Input(form, self.input_audio_transcription, self.turn_detection)


class Update(msgspec.Struct, tag="session.update"):
    session: _Session
    event_id: str | None = None


class BetaUpdate(Update, tag="transcription_session.update"):
    pass


class Append(msgspec.Struct, tag="input_audio_buffer.append"):
    audio: bytes
    event_id: str | None = None


class Commit(msgspec.Struct, tag="input_audio_buffer.commit"):
    event_id: str | None = None


class Clear(msgspec.Struct, tag="input_audio_buffer.clear"):
    event_id: str | None = None


class Invalid(msgspec.Struct):
    """Stands for a message that is none of the events above."""

    error: RefusalError
    event_id: str | None = None


class _Envelope(msgspec.Struct):
    type: str
    event_id: Annotated[str, msgspec.Meta(max_length=512)] | None = None  # OpenAI's limit


def parse_event(message: bytes) -> Update | Append | Commit | Clear | Invalid:
    event_id = None
    try:
        envelope = msgspec.json.decode(message, type=_Envelope)
        event_id = envelope.event_id
        if len(message) > MOST_TEXT and envelope.type != Append.__struct_config__.tag:
            return Invalid(too_much_text("the event"), event_id)
        event: Update | Append | Commit | Clear = msgspec.json.decode(
            message, type=Update | BetaUpdate | Append | Commit | Clear
        )
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        text = (
            f"the event cannot be used ({error!s:.200}); this server only transcribes, and takes "
            "session.update and input_audio_buffer.append, .commit and .clear"
        )
        return Invalid(RefusalError(400, "invalid_event", text), event_id)
    return event


@dataclass(frozen=True)
class Settings:
    format: AudioFormat = AudioFormat()  # noqa: RUF009
    language: str | None = None
    languages: list[str] | None = None
    prompt: str | None = None
    keywords: list[str] | None = None
    delay: str | None = None
    turn_detection: TurnDetection | None = TurnDetection()  # noqa: RUF009
    logprobs: bool = False

    def updated(self, update: Update) -> Settings:
        """Returns the new settings. A field that the update leaves out keeps its value."""
        session, given = update.session, update.session.input
        fields = asdict(given.transcription or _Transcription())
        model = fields.pop("model")
        changes = {name: value for name, value in fields.items() if value is not UNSET}
        if changes.get("language") or changes.get("languages"):  # either replaces the other
            changes = {"language": None, "languages": None} | changes
        if given.format:
            changes["format"] = given.format
        if isinstance(rule := given.turn_detection, dict):
            known = asdict(self.turn_detection or TurnDetection())
            known |= {name: value for name, value in rule.items() if value is not None}
            changes["turn_detection"] = converted(known, TurnDetection)
        elif rule is None or (model or "").startswith(_WITHOUT_VAD):
            changes["turn_detection"] = None
        if session.include is not UNSET:
            changes["logprobs"] = _LOGPROBS in (session.include or ())
        return replace(self, **changes)

    def options(self) -> dict[str, Any]:
        return request_options(
            language=self.language, languages=self.languages, prompt=self.prompt,
            hotwords=self.keywords, latency=_LATENCIES.get(self.delay or ""),
        )  # fmt: skip

    def session(self, session_id: str, model: str) -> dict[str, Any]:
        """Returns the `session` of the server's events, which names the model that runs."""
        names = "language", "languages", "prompt", "keywords", "delay"
        rate = {"rate": self.format.rate} if self.format.type == "audio/pcm" else {}
        rule = self.turn_detection
        audio = {
            "format": {"type": self.format.type} | rate,
            "transcription": {"model": model} | {name: getattr(self, name) for name in names},
            "turn_detection": asdict(rule) | {"type": "server_vad"} if rule else None,
            "noise_reduction": None,
        }
        return {
            "id": session_id,
            "object": "realtime.transcription_session",
            "type": "transcription",
            "audio": {"input": audio},
            "include": [_LOGPROBS] if self.logprobs else None,
        }
