"""One window through a one-file model, which decodes greedily by itself."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audio.features import HOP, N_SAMPLES, LogMel
from ..audio.samples import Samples
from ..bundle import Bundle
from ..bundle.manifest import LANGUAGE_BYTES, STREAM_SIGNATURE, WINDOW_SIGNATURE
from ..engine.compatibility import check_interpreter
from ..engine.interpreter import GraphFile, interpreter_package, release_memory
from ..errors import BundleError, OptionError
from ..options import Options
from ..pipeline.backend import Context
from ..text.languages import check_languages, script_prompt, with_script

Integers = NDArray[np.int32]

_LANGUAGE_INPUT = "serving_transcribe_lang"
_SPLIT_ONLY = (
    "speakers", "plain", "languages", "word_timestamps", "prompt", "beam_size", "suppress_tokens",
    "max_new_tokens", "top_k", "full_scores", "draft_text", "hotwords",
)  # fmt: skip


@dataclass(frozen=True)
class Generation:
    """The text of the first `used` samples. `missed` has those with speech that gave no text."""

    language: str
    tokens: tuple[int, ...]
    used: int = N_SAMPLES
    missed: Sequence[tuple[int, int]] = ()
    state: object = None


def open_one_file(bundle: Bundle, log_mel: LogMel, threads: int, path: Path | None) -> OneFile:
    is_audio = bundle.manifest.kind == "audio-file" and path is None
    path = path or bundle.graph_files[0]
    check_interpreter(bundle)
    # TFLite 2.14's XNNPACK takes no int8 layer, and packs the rest anew for each subgraph that is
    # called. A fitted file then takes five times as long, and three times the memory.
    is_fitted_int8 = bundle.manifest.fits_itself and bundle.manifest.precision == "int8"
    xnnpack = not (is_fitted_int8 and interpreter_package() == "tflite_runtime")
    file = GraphFile(path, threads, lambda _: release_memory(path), xnnpack)
    if not is_audio:
        return FeatureInput(file, bundle, path, log_mel)
    kind = StreamInput if STREAM_SIGNATURE in file.signature_names else AudioInput
    return kind(file, bundle)


class OneFile(ABC):
    max_samples = N_SAMPLES
    chooses_windows = False  # whether it finds the speech itself, and says how much it has used
    takes_scripts = False

    def __init__(self, file: GraphFile, bundle: Bundle) -> None:
        self.manifest, self.ids, self._file = bundle.manifest, bundle.manifest.tokens, file

    def check(self, options: Options) -> list[str]:
        check_languages(self.ids.languages, options.language, (), options.task)
        defaults = Options()
        asked = [name for name in _SPLIT_ONLY if getattr(options, name) != getattr(defaults, name)]
        asked += ["temperature"] * (options.temperatures[0] > 0)
        asked += ["the full window"] * (self.manifest.fits_itself and options.window == "full")
        if asked:
            raise OptionError(f"a one-file model cannot take {asked[0]}; export a split bundle")
        wants_script = script_prompt(options.language) and options.task == "transcribe"
        if wants_script and not self.takes_scripts:
            return ["this model takes no prompt, so it chooses the Chinese characters itself"]
        return []

    @abstractmethod
    def generate(
        self, samples: Samples, options: Options, context: Context, is_last: bool
    ) -> Generation:
        """`is_last` says that the audio ends with these samples."""

    def _read(self, output: NDArray[Any], has_timestamps: bool) -> Generation:
        """`output` has the prompt, the tokens after it, and padding."""
        sequence, ids = output.ravel().tolist(), self.ids
        if ids.eot in sequence[1:]:
            sequence = sequence[: sequence.index(ids.eot, 1) + 1]
        named = (code for code, token in ids.languages.items() if token in sequence[:3])
        first_time = ids.timestamp_begin if has_timestamps else math.inf
        tokens = tuple(token for token in sequence if not ids.eot < token < first_time)
        return Generation(next(named, "en"), tokens)


class AudioInput(OneFile):
    """An audio-input model without `serving_stream`. The pipeline finds the speech for it."""

    def __init__(self, file: GraphFile, bundle: Bundle) -> None:
        super().__init__(file, bundle)
        self._graph = file.signature(WINDOW_SIGNATURE)

    def generate(
        self, samples: Samples, options: Options, context: Context, is_last: bool
    ) -> Generation:
        timestamps = options.timestamps and "timestamps" not in self.manifest.untrained
        inputs = _audio_inputs(samples, options, _code(context.language))
        self._graph.run(**inputs, timestamps=np.array([timestamps], np.int32))
        return self._read(self._graph.read("tokens"), timestamps)


class StreamInput(OneFile):
    """An audio-input model that finds the speech itself, so that it gives the same words here as
    in any other client."""

    chooses_windows = True

    def __init__(self, file: GraphFile, bundle: Bundle) -> None:
        super().__init__(file, bundle)
        self._graph = file.signature(STREAM_SIGNATURE)
        self.takes_scripts = self._takes_locales() and "context" not in self.manifest.untrained

    def _takes_locales(self) -> bool:
        """Without audio, a model gives back the language of a locale that it understands."""
        language = "en" if self.manifest.language == "zh" else "zh"
        self._run(np.zeros(0, np.float32), Options(), _locale(language), None, is_last=True)
        return np.array_equal(self._graph.read("detected_language"), _code(language))

    def _run(
        self, samples: Samples, options: Options, language: Integers, state: object, is_last: bool
    ) -> None:
        if not isinstance(state, np.ndarray):
            state = np.zeros(self._graph.shape("state"), np.float32)
        self._graph.run(
            **_audio_inputs(samples, options, language),
            length=np.array([len(samples) + (not is_last)], np.int32),
            ended=np.array([is_last], np.int32),
            live=np.zeros(1, np.int32),
            state=state,
        )

    def check(self, options: Options) -> list[str]:
        notes = super().check(options)
        return notes + ["this model's voice detector cannot be turned off"] * (not options.vad)

    def generate(
        self, samples: Samples, options: Options, context: Context, is_last: bool
    ) -> Generation:
        read, spell = self._graph.read, _locale if self.takes_scripts else _code
        self._run(samples, options, spell(options.language), context.state, is_last)
        start, end = read("missed").ravel().tolist()
        return replace(
            self._read(read("tokens"), has_timestamps=True),
            used=read("used").item(),
            missed=[(start, end)] if start < end else [],
            state=read("next_state"),
        )


def _code(language: str | None) -> Integers:
    """The input `language` as every model takes it, with a letter in each integer."""
    return np.array([list((language or "").encode().ljust(LANGUAGE_BYTES, b"\0"))], np.int32)


def _locale(language: str | None) -> Integers:
    """The same with the script, in the integers' bytes."""
    text = with_script(language or "").encode().ljust(4 * LANGUAGE_BYTES, b"\0")
    return np.frombuffer(text, np.int32)[None]


def _audio_inputs(
    samples: Samples, options: Options, language: Integers
) -> dict[str, NDArray[Any]]:
    return {
        "audio": np.pad(samples, (0, N_SAMPLES - len(samples)))[None],
        "language": language,
        "task": np.array([options.task == "translate"], np.int32),
    }


class FeatureInput(OneFile):
    def __init__(self, file: GraphFile, bundle: Bundle, path: Path, log_mel: LogMel) -> None:
        super().__init__(file, bundle)
        self._log_mel = log_mel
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
        notes = super().check(options)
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
        return notes

    def generate(
        self, samples: Samples, options: Options, context: Context, is_last: bool
    ) -> Generation:
        features = self._log_mel(samples, self._frames)[None]
        graph, inputs = self._default, [features]
        task = options.task
        if (
            task == "transcribe"
            and context.language
            and _LANGUAGE_INPUT in self._file.signature_names
        ):
            graph = self._file.signature(_LANGUAGE_INPUT)
            inputs.append(np.array(self.ids.languages[context.language], np.int32))
        elif task != self.manifest.task:
            graph = self._file.signature(f"serving_{task}")
        names = sorted(graph.inputs, key=lambda name: -len(graph.shape(name)))
        graph.run(**dict(zip(names, inputs, strict=True)))
        return self._read(graph.read(next(iter(graph.outputs))), has_timestamps=False)
