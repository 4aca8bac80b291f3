"""What faster-whisper and openai-whisper call things, so that an error can name ours."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import ParamSpec, TypeVar

from ..errors import OptionError

P = ParamSpec("P")
R = TypeVar("R")

_AT_EXPORT = "precision is chosen by `whisperlite export --precision`"
_IN_THE_CACHE = "models are kept under XDG_CACHE_HOME, and used from there without a connection"
_BY_THE_MODEL = "that is not adjustable"

RENAMED = {
    "initial_prompt": ("prompt",),
    "vad_filter": ("vad",),
    "output_format": ("format",),
    "f": ("format",),
    "o": ("output_dir",),
    "without_timestamps": ("timestamps",),
    "log_prob_threshold": ("logprob_threshold",),
    "temperature_increment_on_fallback": ("temperature",),
    "clip_timestamps": ("start", "end"),
    "carry_initial_prompt": ("prompt",),
    "sample_len": ("max_new_tokens",),
    "log_progress": ("progress",),
    "verbose": ("on_segment",),
    "cpu_threads": ("threads",),
    "num_workers": ("workers",),
    "model_size_or_path": ("path",),
    "name": ("path",),
    "max_words_per_line": ("max_line_width",),
}
ABSENT = {
    **dict.fromkeys(("compute_type", "fp16"), _AT_EXPORT),
    "device": "the device is chosen when a model is loaded",
    "device_index": "the first GPU is used",
    **dict.fromkeys(("download_root", "model_dir", "local_files_only"), _IN_THE_CACHE),
    "batch_size": "windows run side by side on the model's workers",
    **dict.fromkeys(("vad_parameters", "suppress_blank", "max_initial_timestamp"), _BY_THE_MODEL),
    **dict.fromkeys(("prepend_punctuations", "append_punctuations", "patience"), _BY_THE_MODEL),
    "best_of": "one sample is drawn at each temperature",
    "hallucination_silence_threshold": "silence is skipped by default",
}


class UnknownKeywordError(OptionError, TypeError):
    """Also a TypeError, which is what Python raises for one."""


def advice(name: str, ours: Collection[str], spell: Callable[[str], str] = str) -> str:
    """What to do in place of an unknown keyword or flag. `spell` writes one of `ours`."""
    if name in ABSENT:
        return f"leave it out, as {ABSENT[name]}"
    renamed = [other for other in RENAMED.get(name, ()) if other in ours]
    if found := renamed or get_close_matches(name, ours, 1, 0.8):
        return f"use {' and '.join(map(spell, found))}"
    return "see docs/api.md for the counterparts of other tools' options"


def check_keywords(given: Iterable[str], ours: Collection[str]) -> None:
    for name in given:
        if name not in ours:
            raise UnknownKeywordError(f"there is no option {name}; {advice(name, ours)}")


def names_our_keywords(function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def checked(*args: P.args, **keywords: P.kwargs) -> R:
        check_keywords(keywords, inspect.signature(function).parameters)
        return function(*args, **keywords)

    return checked
