"""Writing a checkpoint's bundle.

The writer knows the bundle format and nothing of the runtime, so no change to transcription can
change an exported file. Whatever has to run a bundle, such as calibration, is given to it.
"""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle import DECODER, ENCODER, Bundle, Manifest
from whisperlite.bundle.manifest import MANIFEST_ENTRY, VOCABULARY_ENTRY

from .checkpoint import Checkpoint
from .description import describe, seal
from .fitted.audio_file import audio_graphs
from .fitted.drop_in import drop_in_graphs
from .fitted.spelling import Speller
from .graph import flatbuffer
from .graph.ir import constant
from .onnx import convert_onnx
from .options import TFLITE_2_14, ExportOptions
from .quantizer import quantize_weights
from .staging import SAVED_MODEL
from .whisper.calibrated import Statistics
from .whisper.decoder import decoder_graphs
from .whisper.dense import INT4_SCOPE
from .whisper.encoder import encoder_graphs
from .whisper.generate import generate_graphs
from .whisper.layers import Layers

Progress = Callable[[str, int, int], object]  # the step's name, weights done, and their total

_INT4_BLOCK = 32
_log = logging.getLogger("whisperlite")


def write_bundle(
    source: Checkpoint,
    folder: Path,
    options: ExportOptions | None = None,
    progress: Progress | None = None,
    ranges: Mapping[str, Statistics] | None = None,
) -> Bundle:
    """Fill the empty `folder` with a bundle, unchecked.

    Steps are logged, unless `progress` is given. `ranges` are those of a calibration.
    """
    options = options or ExportOptions()
    begin = partial(_begin_step, source, progress)
    manifest = describe(source, options)
    if options.onnx:
        convert_onnx(Path(options.onnx), os.fspath(options.onnx2tf), manifest, folder)
        encoder_id = source.encoder_id() if source.has_weights else None
        return seal(source, folder, replace(manifest, encoder_id=encoder_id))
    teacher = source if source.has_encoder or not options.teacher else Checkpoint(options.teacher)
    manifest = replace(manifest, encoder_id=teacher.encoder_id())
    if options.single_file:
        begin(f"writing {one_file_name(manifest)}", "")
        _write_one_file(source, manifest, options, folder)
    else:
        has_encoder = source.has_encoder and not options.student
        for name in (ENCODER, DECODER) if has_encoder else (DECODER,):
            begin(f"writing {name} ({manifest.precision})", name.removesuffix("tflite"))
            _write_part(Layers(source, manifest, ranges or {}), folder / name)
    return seal(source, folder, manifest)


def write_observed(source: Checkpoint, folder: Path, language: str | None) -> Bundle:
    """Write a float32 bundle whose graphs also output every dense layer's activations."""
    manifest = describe(source, ExportOptions(precision="float32", language=language))
    for name in (ENCODER, DECODER):
        _write_part(Layers(source, manifest, observed=True), folder / name)
    return seal(source, folder, manifest)


def _begin_step(source: Checkpoint, progress: Progress | None, step: str, prefix: str) -> None:
    """Report a step that reads the weights whose names start with `prefix`."""
    if progress is None:
        _log.info("%s", step)
        return
    unread = {name for name in source.weight_names if name.startswith(prefix)}
    total = len(unread)

    def note(name: str) -> None:
        unread.discard(name)
        progress(step, total - len(unread), total)

    source.on_read = note


def _write_part(layers: Layers, path: Path) -> None:
    """Write the encoder or the decoder. With `layers` of its own, only its weights are held."""
    precision = layers.precision
    flatbuffer.write(path, (encoder_graphs if path.name == ENCODER else decoder_graphs)(layers))
    del layers
    if precision == "int4":
        quantize_weights(path, "FULLY_CONNECTED", INT4_SCOPE, bits=4, block=_INT4_BLOCK)


def _write_one_file(
    source: Checkpoint, manifest: Manifest, options: ExportOptions, folder: Path
) -> None:
    path = folder / one_file_name(manifest)
    if options.graph == "transformers":
        from .wrapped_generate import convert_generate

        convert_generate(
            source, manifest, path, folder / SAVED_MODEL if options.saved_model else None
        )
        return
    window, layers = manifest.static_windows[0], Layers(source, manifest)
    if manifest.kind == "audio-file":
        _write_audio_file(layers, path)
        return
    if manifest.fits_itself:
        flatbuffer.write(path, drop_in_graphs(layers))
        return
    flatbuffer.write(path, generate_graphs(layers, window))
    if options.saved_model:
        from .graph.saved_model import write

        _log.info("writing %s", SAVED_MODEL)
        exact = Layers(source, replace(manifest, precision="float32", target="litert"))
        write(folder / SAVED_MODEL, generate_graphs(exact, window))


def _write_audio_file(layers: Layers, path: Path) -> None:
    vocabulary, manifest = layers.checkpoint.vocabulary, layers.manifest
    speller = Speller(vocabulary.packed(), vocabulary.pieces, manifest.dims.n_vocab)
    description = constant(np.frombuffer(json.dumps(asdict(manifest)).encode(), np.uint8))
    metadata = {MANIFEST_ENTRY: description, VOCABULARY_ENTRY: speller.table}
    flatbuffer.write(path, audio_graphs(layers, speller), metadata)


def one_file_name(manifest: Manifest) -> str:
    """Return the name of a one-file model, which differs for each kind, precision and target.

    Android apps choose the English vocabulary by `.en.tflite`, and delete a file that has one of
    their stock names with another checksum. The prefix keeps clear of those.
    """
    model = re.sub(r"[^a-z0-9]+", "-", Path(manifest.checkpoint).name.lower()).strip("-")
    frames = manifest.static_windows[0].frames
    seconds = f"{frames / 100:g}s".replace(".", "_") if frames < N_FRAMES else ""
    form = "audio" if manifest.kind == "audio-file" else "fit" if manifest.fits_itself else seconds
    usual_target = "litert" if manifest.kind == "audio-file" else TFLITE_2_14
    target = "" if manifest.target == usual_target else re.sub(r"\W", "", manifest.target)
    parts = model.removeprefix("whisper-"), manifest.language, form, manifest.precision, target
    name = "-".join(["whisperlite", *filter(None, parts)])
    return name + ("" if manifest.tokens.languages else ".en") + ".tflite"
