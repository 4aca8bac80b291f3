"""What a manifest holds. msgspec checks a file against these types, and ignores other keys."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from ..text.languages import NAMES

FORMAT = 2
MANIFEST = "manifest.json"
ENCODER = "encoder.tflite"
DECODER = "decoder.tflite"
TOKENIZER = "tokenizer.json"

# An audio file's named signatures, the names of its metadata, and the width of a language's code.
WINDOW_SIGNATURE, STREAM_SIGNATURE = "serving_window", "serving_stream"
MANIFEST_ENTRY, VOCABULARY_ENTRY = "whisperlite_manifest", "whisperlite_vocabulary"
LICENCE_ENTRY = "silero_vad_licence"
LANGUAGE_BYTES = 4

AUDIO_ROWS = 1500  # Whisper's 30 s

# What a decoder's graphs and their clients agree on.
MASKED = -1e9  # finite, as infinities do not survive every delegate
MAX_TOKENS = 64  # in one call of an elastic graph
PROJECT_ROWS = 250  # in one call for a float cache, which bounds the copy of it

Index = Annotated[int, Meta(ge=0, lt=2**31)]
Size = Annotated[int, Meta(ge=1, lt=2**31)]
Rows = Annotated[int, Meta(ge=1, le=AUDIO_ROWS)]
# A file in the bundle's folder on any system: not a path, a drive, a stream or a Windows device.
_DEVICE = r"(?i:con|conin\$|conout\$|prn|aux|nul|com\d|lpt\d) *(?:\.|$)"
FileName = Annotated[str, Meta(pattern=rf"^(?!{_DEVICE})[^/\\:\x00]+(?<![. ])\Z")]

Kind = Literal["elastic", "static", "cacheless", "single-file", "audio-file"]
Precision = Literal["int8", "float32", "full-int8", "int4", "int16x8"]
Device = Literal["cpu", "gpu"]
Target = Literal["litert", "tflite-2.14"]


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


@dataclass(frozen=True)
class Dimensions:
    n_mels: Size
    n_vocab: Size
    n_state: Size
    n_audio_ctx: Size
    n_audio_head: Size
    n_audio_layer: Size
    n_text_ctx: Size
    n_text_head: Size
    n_text_layer: Size

    @property
    def head_size(self) -> int:
        return self.n_state // self.n_text_head


@dataclass(frozen=True)
class SpecialTokens:
    """`languages` is empty for English-only checkpoints, whose prompts name no language."""

    eot: Index
    sot: Index
    translate: Index
    transcribe: Index
    sot_lm: Index
    sot_prev: Index
    no_speech: Index
    no_timestamps: Index
    timestamp_begin: Index
    languages: dict[str, Index]
    suppress: list[Index]
    begin_suppress: list[Index]
    max_initial_timestamp_index: Index

    @property
    def control(self) -> list[int]:
        """Tokens that belong in a prompt, and are never generated."""
        return [
            self.sot,
            self.sot_prev,
            self.sot_lm,
            self.no_speech,
            self.translate,
            self.transcribe,
        ]

    def start(self, language: str, task: str, timestamps: bool) -> list[int]:
        """The tokens from start-of-transcript to where the model takes over."""
        named = [self.languages[language], getattr(self, task)] if self.languages else []
        return [self.sot, *named, *([] if timestamps else [self.no_timestamps])]


@dataclass(frozen=True)
class Pooling:
    """How the padding of a 30 s window is pooled; `pooling.py` explains each constant."""

    margin: Annotated[int, Meta(ge=0, le=AUDIO_ROWS)]
    longest_run: Rows
    least_rows: Rows
    exponent: Annotated[float, Meta(ge=0, le=2)]
    tail: list[Rows]
    # Measured for a checkpoint. These replace `longest_run`, `least_rows` and `tail`.
    runs: list[Rows] = field(default_factory=list)
    ramp: list[Rows] = field(default_factory=list)


@dataclass(frozen=True)
class StaticWindow:
    """One exported size. Row i stands for `row_sizes[i]` rows of the full window."""

    frames: Annotated[int, Meta(ge=2, le=2 * AUDIO_ROWS)]
    row_sizes: list[Rows]

    def signature(self, name: str) -> str:
        return f"{name}_{self.frames}"


@dataclass(frozen=True)
class FileRecord:
    bytes: Annotated[int, Meta(ge=0)]
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """docs/bundle-format.md describes each field."""

    format: int = FORMAT
    kind: Kind
    checkpoint: str
    revision: str | None
    tokenizer: str | None = None
    decoder_layers: list[Index] | None = None
    precision: Precision
    target: Target
    device: Device = "cpu"  # gpu: the encoder is static, and safe in half precision
    head: Literal["plain", "screened"]
    audio_cache: Literal["float32", "int8"]
    audio_bias: Literal["shared", "per-token"]
    int4_scales: Literal["block", "output"] = "block"  # what each scale of an int4 layer covers
    low_rank: float | None = None  # the share of the encoder's dense weights that was kept
    float16_weights: bool = False
    fits_itself: bool = False  # a one-file model that finds the padding inside its graph
    pooling: Pooling
    static_windows: list[StaticWindow]  # shortest first
    encoder_windows: list[StaticWindow] = field(default_factory=list)  # with an elastic decoder
    dims: Dimensions
    tokens: SpecialTokens
    language: str | None = None
    task: Literal["transcribe", "translate"] = "transcribe"
    untrained: list[str] = field(default_factory=list)
    alignment_heads: Annotated[list[tuple[Index, Index]], Meta(min_length=1)]
    encoder_id: str | None
    signatures: dict[str, Any] = field(default_factory=dict)
    files: dict[FileName, FileRecord] = field(default_factory=dict)

    @property
    def is_one_file(self) -> bool:
        return self.kind in ("single-file", "audio-file")

    @property
    def windows(self) -> list[StaticWindow]:
        """The encoder's static windows, shortest first; none if it is elastic."""
        return self.static_windows or self.encoder_windows

    @property
    def vocabulary_file(self) -> str:
        return f"filters_vocab_{'multilingual' if self.tokens.languages else 'en'}.bin"

    def check(self) -> None:
        """Raises ValueError where fields contradict each other."""
        self._check_tokens()
        dims, windows = self.dims, self.windows
        _require(dims.n_audio_ctx == AUDIO_ROWS, f"n_audio_ctx is not {AUDIO_ROWS}")
        _require(dims.n_state % dims.n_text_head == 0, "n_text_head does not divide n_state")
        for layer, head in self.alignment_heads:
            exists = layer < dims.n_text_layer and head < dims.n_text_head
            _require(exists, "alignment_heads names a head that the decoder lacks")
        is_static = self.kind != "elastic"
        _require(bool(self.static_windows) == is_static, "static_windows does not suit its kind")
        _require(windows or self.device == "cpu", "a GPU's encoder has no static window")
        for window in windows:
            _require(sum(window.row_sizes) == AUDIO_ROWS, f"row_sizes do not sum to {AUDIO_ROWS}")
        _require(sum(self.pooling.runs) in (0, AUDIO_ROWS), f"runs do not sum to {AUDIO_ROWS}")
        lengths = [window.frames for window in windows]
        _require(lengths == sorted(lengths), "static_windows is not shortest first")

    def check_files(self) -> None:
        graphs = [name for name in self.files if name.endswith(".tflite")]
        has_graphs = len(graphs) == 1 if self.is_one_file else DECODER in graphs
        has_vocabulary = {TOKENIZER, self.vocabulary_file} <= self.files.keys()
        _require(has_graphs and has_vocabulary, "files does not list what its kind needs")

    def _check_tokens(self) -> None:
        ids = self.tokens
        special = [*ids.control, *ids.languages.values(), ids.no_timestamps]
        _require(
            len({*special}) == len(special)
            and all(ids.eot < token < ids.timestamp_begin for token in special),
            "special tokens do not each have an id between eot and timestamp_begin",
        )
        last = max(ids.timestamp_begin + AUDIO_ROWS, *ids.suppress, *ids.begin_suppress, 0)
        _require(last < self.dims.n_vocab, "a token's id is past n_vocab")
        _require(ids.languages.keys() <= NAMES.keys(), "languages has an unknown code")
        _require(self.language in (None, *(ids.languages or ["en"])), "language has no token")
