"""One window through a one-file model, which decodes greedily by itself."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audio.features import HOP, N_SAMPLES, ROW_SAMPLES, LogMel
from ..bundle import Bundle
from ..bundle.manifest import LANGUAGE_BYTES, STREAM_SIGNATURE, WINDOW_SIGNATURE
from ..engine.compatibility import check_interpreter
from ..engine.interpreter import GraphFile
from ..engine.turns import before_call
from ..errors import BundleError, OptionError
from ..options import Options
from ..results import Hypothesis
from ..text.languages import check_languages
from ..text.tokenizer import Tokenizer
from ..whisper.request import Recognition, Request

_LANGUAGE_INPUT = "serving_transcribe_lang"
_SPLIT_ONLY = (
    "languages", "word_timestamps", "prompt", "beam_size", "suppress_tokens", "max_new_tokens",
    "top_k", "full_scores", "draft_text", "hotwords",
)  # fmt: skip


def open_one_file(bundle: Bundle, threads: int, path: Path | None = None) -> OneFile:
    """`path` may be a file made elsewhere; `bundle` then supplies its vocabulary and token ids."""
    is_audio = bundle.manifest.kind == "audio-file" and path is None
    path = path or bundle.graph_files[0]
    check_interpreter(bundle)
    file = GraphFile(path, threads)
    if not is_audio:
        return FeatureFileRecognizer(file, bundle, path)
    if STREAM_SIGNATURE in file.signature_names:
        return StreamFileRecognizer(file, bundle)
    return AudioFileRecognizer(file, bundle)


class OneFile(ABC):
    max_context = 0
    max_samples = N_SAMPLES
    seeks = times_text = conditions = aligns = chooses_windows = False

    def __init__(self, file: GraphFile, bundle: Bundle) -> None:
        filters, pieces = bundle.read_vocabulary()
        self.manifest, self.ids = bundle.manifest, bundle.manifest.tokens
        self.tokenizer = Tokenizer(pieces)
        self.log_mel = LogMel(filters)
        self._lock = threading.Lock()
        self._file = file

    def check(self, options: Options) -> list[str]:
        check_languages(self.ids.languages, options.language, (), options.task)
        defaults = Options()
        asked = [name for name in _SPLIT_ONLY if getattr(options, name) != getattr(defaults, name)]
        asked += ["temperature"] * (options.temperatures[0] > 0)
        asked += ["the full window"] * (self.manifest.fits_itself and options.window == "full")
        if asked:
            raise OptionError(f"a one-file model cannot take {asked[0]}; export a split bundle")
        return []

    def recognize(self, request: Request) -> Recognition:
        before_call(request.options.cancel)
        with self._lock:
            return self._recognize(request)

    def _recognize(self, request: Request) -> Recognition:
        sequence, ids = self._generate(request), self.ids
        if ids.eot in sequence[1:]:
            sequence = sequence[: sequence.index(ids.eot, 1) + 1]
        named = (code for code, token in ids.languages.items() if token in sequence[:3])
        first_time = ids.timestamp_begin if self.times_text else math.inf
        tokens = tuple(token for token in sequence if not ids.eot < token < first_time)
        hypothesis = Hypothesis(self.tokenizer.decode(tokens).strip(), tokens)
        return Recognition(next(named, "en"), (hypothesis,), self.max_samples // ROW_SAMPLES)

    @abstractmethod
    def _generate(self, request: Request) -> list[int]:
        """The prompt and the tokens after it."""


class AudioFileRecognizer(OneFile):
    """An audio-input model without `serving_stream`. The window loop finds the speech for it."""

    def __init__(self, file: GraphFile, bundle: Bundle) -> None:
        super().__init__(file, bundle)
        self._graph = self._file.signature(WINDOW_SIGNATURE)
        self.seeks = self.times_text = "timestamps" not in self.manifest.untrained

    def _generate(self, request: Request) -> list[int]:
        timestamps = np.array([request.timestamps], np.int32)
        self._graph.run(**_audio_inputs(request, request.language), timestamps=timestamps)
        return list(self._graph.read("tokens").ravel().tolist())


class StreamFileRecognizer(OneFile):
    """An audio-input model that finds the speech itself, so that it gives the same words here as
    in any other client."""

    seeks = times_text = chooses_windows = True

    def __init__(self, file: GraphFile, bundle: Bundle) -> None:
        super().__init__(file, bundle)
        self._graph = self._file.signature(STREAM_SIGNATURE)

    def check(self, options: Options) -> list[str]:
        notes = super().check(options)
        return notes if options.vad else ["this model's voice detector cannot be turned off"]

    def _recognize(self, request: Request) -> Recognition:
        heard, read = super()._recognize(request), self._graph.read
        start, end = read("missed").ravel().tolist()
        missed = [(start, end)] if start < end else []
        return replace(heard, used=read("used").item(), carried=read("next_state"), missed=missed)

    def _generate(self, request: Request) -> list[int]:
        options, state = request.options, request.carried
        if not isinstance(state, np.ndarray):
            state = np.zeros(self._graph.shape("state"), np.float32)
        self._graph.run(
            **_audio_inputs(request, options.language),
            length=np.array([len(request.samples) + (not request.is_last)], np.int32),
            ended=np.array([request.is_last], np.int32),
            live=np.zeros(1, np.int32),
            state=state,
        )
        return list(self._graph.read("tokens").ravel().tolist())


def _audio_inputs(request: Request, language: str | None) -> dict[str, NDArray[Any]]:
    code = (language or "").encode().ljust(LANGUAGE_BYTES, b"\0")
    return {
        "audio": np.pad(request.samples, (0, N_SAMPLES - len(request.samples)))[None],
        "language": np.array([list(code)], np.int32),
        "task": np.array([request.options.task == "translate"], np.int32),
    }


class FeatureFileRecognizer(OneFile):
    def __init__(self, file: GraphFile, bundle: Bundle, path: Path) -> None:
        super().__init__(file, bundle)
        self._language, n_mels = bundle.manifest.language, bundle.manifest.dims.n_mels
        self._default = default = self._file.signature(None)
        shapes = [default.shape(name) for name in default.inputs]
        outputs = [default.dtype(name).kind for name in default.outputs]
        if [shape[:-1] for shape in shapes] != [(1, n_mels)] or outputs[:1] != ["i"]:
            raise BundleError(
                f"{path} is not a one-file Whisper model for this vocabulary: it must turn "
                f"[1, {n_mels}, frames] into token ids, and takes {shapes}; for a split "
                "bundle give its folder"
            )
        self._frames = shapes[0][2]
        self.max_samples = self._frames * HOP

    def check(self, options: Options) -> list[str]:
        super().check(options)
        other_task = options.task != self.manifest.task
        if other_task and f"serving_{options.task}" not in self._file.signature_names:
            raise OptionError(
                f"this one-file model cannot {options.task}; export it without --language"
            )
        if self._language and options.language not in (None, self._language):
            raise OptionError(
                f"this one-file model is fixed to {self._language!r}; export it without --language"
            )
        settled = self._language or not self.ids.languages
        if options.language and not (settled or _LANGUAGE_INPUT in self._file.signature_names):
            return ["this one-file model has no language input, so it chooses the language itself"]
        return []

    def _generate(self, request: Request) -> list[int]:
        features = self.log_mel(request.samples, self._frames)[None]
        graph, inputs = self._default, [features]
        task = request.options.task
        if (
            task == "transcribe"
            and request.language
            and _LANGUAGE_INPUT in self._file.signature_names
        ):
            graph = self._file.signature(_LANGUAGE_INPUT)
            inputs.append(np.array(self.ids.languages[request.language], np.int32))
        elif task != self.manifest.task:
            graph = self._file.signature(f"serving_{task}")
        names = sorted(graph.inputs, key=lambda name: -len(graph.shape(name)))
        graph.run(**dict(zip(names, inputs, strict=True)))
        return list(graph.read(next(iter(graph.outputs))).ravel().tolist())
