"""The steps from a checkpoint to a bundle, for `export` and for a model's first use by name."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from whisperlite.bundle import Bundle, Pooling
from whisperlite.bundle.pooling import POOLING
from whisperlite.text.languages import NAMES, check_languages

from .checkpoint.checkpoint import Checkpoint
from .converters.onnx import ONNX_ENCODER, convert_onnx
from .description import describe, seal
from .measure.calibration import calibrate, read_speech
from .measure.pooling_choice import choose_pooling
from .options import ExportOptions
from .writer import Calibration, graph_files, write_graphs

_log = logging.getLogger("whisperlite")


def build(
    source: Checkpoint, folder: Path, options: ExportOptions, log_level: int = logging.INFO
) -> Bundle:
    """Fill the empty `folder` with a bundle, unchecked. Each step is logged at `log_level`."""
    check_languages(source.vocabulary.ids.languages, options.language, (), "transcribe")
    if source.habits.language and not options.language:
        language = NAMES[source.habits.language]
        _log.log(log_level, "the checkpoint's language, %s, is the bundle's", language)
    if not options.onnx and _holds_only_onnx(source):
        options = replace(options, onnx=source.source.path)
    speech = read_speech(options) if options.calibration else []

    manifest = describe(source, options, _pooling(source, options, log_level))
    manifest = replace(manifest, encoder_id=_encoder_id(source, options))
    if options.onnx:
        convert_onnx(Path(options.onnx), os.fspath(options.onnx2tf), manifest, folder)
        return seal(source, folder, manifest)

    measures = speech or manifest.precision == "int4"
    found = calibrate(source, speech, folder, manifest) if measures else Calibration()
    for name, prefix in graph_files(source, manifest, options).items():
        _log.log(log_level, "writing %s (%s)", name, manifest.precision)
        with _showing_weights(source, prefix, f"writing {name}"):
            write_graphs(source, manifest, options, found, folder / name)
    return seal(source, folder, manifest)


def _holds_only_onnx(source: Checkpoint) -> bool:
    path = source.source.path
    return path is not None and (path / ONNX_ENCODER).is_file() and not source.has_weights


def _pooling(source: Checkpoint, options: ExportOptions, log_level: int) -> Pooling:
    if options.pooling == "standard" or not (options.pools and source.has_encoder):
        return POOLING
    step = "measuring the fitted window"
    _log.log(log_level, "%s", step)
    with tqdm(desc=step, unit=" layers", leave=False, disable=None) as bar:
        return choose_pooling(source, options.pooling == "auto", bar.update)


def _encoder_id(source: Checkpoint, options: ExportOptions) -> str | None:
    if options.onnx and not source.has_weights:
        return None
    teacher = source if source.has_encoder or not options.teacher else Checkpoint(options.teacher)
    return teacher.encoder_id()


@contextmanager
def _showing_weights(source: Checkpoint, prefix: str, step: str) -> Iterator[None]:
    """On a terminal, shows how many of the weights whose names start with `prefix` were read."""
    unread = {name for name in source.weight_names if name.startswith(prefix)}
    with tqdm(desc=step, total=len(unread), unit="weight", leave=False, disable=None) as bar:

        def note(name: str) -> None:
            if name in unread:
                unread.remove(name)
                bar.update()

        before, source.on_read = source.on_read, note
        try:
            yield
        finally:
            source.on_read = before
