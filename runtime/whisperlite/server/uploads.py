"""Reads an upload: its audio, and the fields of OpenAI's API and of faster-whisper's servers."""

from __future__ import annotations

import re
from typing import IO, Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from ..options import LONGEST_HOTWORD, MOST_HOTWORDS
from .limits import MOST_TEXT, RefusalError, too_much_text
from .service import request_options

T = TypeVar("T")

_LISTS = ("timestamp_granularities", "languages", "keywords", "hotwords", "include")
_MOST_NAMED = 20  # ignored fields that a warning names


class Form(msgspec.Struct):
    model: str = ""
    language: str | None = None
    languages: list[str] = []
    prompt: str | None = None
    keywords: list[str] = []
    response_format: Literal["json", "text", "srt", "verbose_json", "vtt", "diarized_json"] = "json"
    temperature: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0
    timestamp_granularities: list[Literal["word", "segment"]] = []
    include: list[Literal["logprobs"]] = []
    stream: bool = False
    chunking_strategy: str | None = None  # "auto", which is how all audio is cut
    # The rest are faster-whisper's.
    task: Literal["transcribe", "translate"] = "transcribe"
    hotwords: list[str] = []
    initial_prompt: str | None = None
    vad_filter: bool | None = None
    without_timestamps: bool = False
    word_timestamps: bool = False
    beam_size: Annotated[int, msgspec.Meta(ge=1, le=10)] | None = None
    condition_on_previous_text: bool | None = None
    compression_ratio_threshold: float | None = None
    log_prob_threshold: float | None = None
    no_speech_threshold: float | None = None

    @classmethod
    def of(cls, data: FormData, task: str | None = None) -> tuple[Form, list[str]]:
        """Returns the form, and the names of the fields that it ignores. `task` is the route's."""
        fields: dict[str, Any] = {key: value for key, value in data.items() if value != ""}
        used = {"file", *cls.__struct_fields__, *(name + "[]" for name in _LISTS)}
        if task and fields.setdefault("task", task) != task:
            used.remove("task")
            fields["task"] = task
        ignored = [name for name in fields if name not in used]
        for name in _LISTS:
            fields[name] = list(filter(None, data.getlist(name) + data.getlist(name + "[]")))
        form = converted(fields, cls)
        if "word" in form.timestamp_granularities and form.response_format != "verbose_json":
            message = "word timestamps need response_format verbose_json"
            raise RefusalError(400, "invalid_value", message, "timestamp_granularities")
        if form.word_timestamps:
            form.timestamp_granularities = ["segment", "word"]
        return form, ignored

    def options(self) -> dict[str, Any]:
        """Returns those that it sets. A temperature of 0 keeps the retries at higher ones."""
        return request_options(
            task=self.task,
            language=self.language,
            languages=self.languages,
            prompt=self.prompt or self.initial_prompt,
            hotwords=[*self.keywords, *(term for text in self.hotwords for term in _terms(text))],
            temperature=self.temperature or None,
            word_timestamps="word" in self.timestamp_granularities,
            speakers="auto" if self.response_format == "diarized_json" else None,
            vad=self.vad_filter,
            timestamps=not self.without_timestamps,
            beam_size=self.beam_size,
            condition_on_previous_text=self.condition_on_previous_text,
            compression_ratio_threshold=self.compression_ratio_threshold,
            logprob_threshold=self.log_prob_threshold,
            no_speech_threshold=self.no_speech_threshold,
        )


def _terms(text: str) -> list[str]:
    """faster-whisper's hotwords are free text. With no commas, it is one term or a term a word."""
    terms = [term.strip() for term in re.split("[,\n，、]", text.strip())]
    if len(terms) == 1 and len(words := text.split()) > 1:
        return [*terms, *words] if len(terms[0]) <= LONGEST_HOTWORD else words
    return terms


def converted(fields: dict[str, Any], kind: type[T]) -> T:
    """Returns the fields as a `Struct`, or refuses the first that does not fit."""
    try:
        return msgspec.convert(fields, kind, strict=False)
    except msgspec.ValidationError as error:
        named = re.search(r" - at `\$\.(\w+)[^`]*`$", str(error))
        name = named[1] if named else None
        raise RefusalError(400, "invalid_value", f"{name}: {error!s:.200}", name) from None


class Upload(NamedTuple):
    file: IO[bytes]
    form: Form
    warnings: list[str]


class _Parser(MultiPartParser):
    """Bounds the fields' total size. Starlette bounds only their number and the size of each."""

    _text_bytes = 0

    def on_part_end(self) -> None:
        super().on_part_end()
        name, value = self.items[-1]
        self._text_bytes += len((name + value if isinstance(value, str) else name).encode())
        if self._text_bytes > MOST_TEXT:
            raise too_much_text("the text of the fields")


async def read_upload(request: Request, task: str | None) -> Upload:
    data = FormData()
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        parser = _Parser(
            request.headers, request.stream(), max_files=1, max_fields=2 * MOST_HOTWORDS,
            max_part_size=MOST_TEXT,
        )  # fmt: skip
        try:
            data = await parser.parse()
        except MultiPartException as error:
            raise RefusalError(400, "invalid_request", error.message) from None
    try:
        if not isinstance(audio := data.get("file"), UploadFile):
            message = "there is no audio; send it as `file` in multipart/form-data"
            raise RefusalError(400, "missing_required_parameter", message, "file")
        form, ignored = Form.of(data, task)
    except RefusalError:
        await data.close()
        raise
    names = ", ".join(f"{name:.60}" for name in ignored[:_MOST_NAMED])
    more = f" and {len(ignored) - _MOST_NAMED} more" if ignored[_MOST_NAMED:] else ""
    return Upload(audio.file, form, [f"these fields were ignored: {names}{more}"] if names else [])
