"""One window through a one-file model: features in, greedy tokens out."""

from __future__ import annotations

import threading
from pathlib import Path

import numpy as np

from ..audio.features import HOP, LogMel
from ..bundle import TOKENIZER, Bundle
from ..errors import BundleError, OptionError
from ..network.compatibility import check_interpreter
from ..network.interpreter import GraphFile
from ..network.state import stop_if_set
from ..options import Options
from ..results import Hypothesis
from ..text.languages import check_languages
from ..text.tokenizer import Tokenizer
from .request import Recognition, Request

_LANGUAGE_INPUT = "serving_transcribe_lang"
_SPLIT_ONLY = (
    "languages", "word_timestamps", "prompt", "beam_size", "suppress_tokens", "max_new_tokens",
    "top_k", "full_scores", "draft_text",
)  # fmt: skip


class OneFileRecognizer:
    """`path` may be a file made elsewhere; `bundle` supplies its vocabulary and token ids."""

    max_context = 0
    seeks = times_text = conditions = judges = False

    def __init__(self, path: Path, bundle: Bundle, threads: int) -> None:
        check_interpreter(bundle)
        filters, pieces = bundle.read_vocabulary()
        self.manifest, self.ids = bundle.manifest, bundle.manifest.tokens
        self.tokenizer = Tokenizer(pieces, bundle.path / TOKENIZER)
        self.log_mel = LogMel(filters)
        self._language = bundle.manifest.language
        self._lock = threading.Lock()
        self._file = GraphFile(path, threads)
        self._default = default = self._file.signature(None)
        shapes = [default.shape(name) for name in default.inputs]
        outputs = [default.dtype(name).kind for name in default.outputs]
        if [shape[:-1] for shape in shapes] != [(1, len(filters))] or outputs[:1] != ["i"]:
            raise BundleError(
                f"{path} is not a one-file Whisper model for this vocabulary: it must turn "
                f"[1, {len(filters)}, frames] into token ids, and takes {shapes}; for a split "
                "bundle give its folder"
            )
        self._frames = shapes[0][2]
        self.max_samples = self._frames * HOP

    def check(self, options: Options) -> list[str]:
        check_languages(self.ids.languages, options.language, (), options.task)
        defaults = Options()
        asked = [name for name in _SPLIT_ONLY if getattr(options, name) != getattr(defaults, name)]
        asked += ["temperature"] * (options.temperatures[0] > 0)
        if asked:
            raise OptionError(f"a one-file model cannot take {asked[0]}; export a split bundle")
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

    def recognize(self, request: Request) -> Recognition:
        with self._lock:
            stop_if_set(request.options.cancel)
            sequence = self._generate(request)
        if self.ids.eot in sequence[1:]:
            sequence = sequence[: sequence.index(self.ids.eot, 1) + 1]
        named = (code for code, token in self.ids.languages.items() if token in sequence[:3])
        tokens = tuple(token for token in sequence if token <= self.ids.eot)
        hypothesis = Hypothesis(self.tokenizer.decode(tokens).strip(), tokens)
        return Recognition(next(named, "en"), (hypothesis,), self._frames // 2)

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
