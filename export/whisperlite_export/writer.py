"""Writing a checkpoint's bundle.

The writer knows the bundle format and nothing of the runtime, so no change to transcription can
change an exported file. Whatever has to run a bundle, such as calibration, is given to it.
"""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle import DECODER, ENCODER, Bundle, Manifest, Pooling
from whisperlite.bundle.manifest import LICENCE_ENTRY, MANIFEST_ENTRY, VOCABULARY_ENTRY
from whisperlite.bundle.pooling import POOLING

from .checkpoint.checkpoint import Checkpoint
from .checkpoint.description import describe, seal
from .converters.onnx import convert_onnx
from .converters.quantizer import quantize_weights
from .graph import flatbuffer, integer
from .graph.ir import constant
from .measure.pooling_choice import choose_pooling
from .one_file.audio_file import audio_graphs
from .one_file.detector import licence_notice
from .one_file.drop_in import drop_in_graphs
from .one_file.spelling import Speller
from .options import TFLITE_2_14, ExportOptions
from .staging import SAVED_MODEL
from .whisper.calibrated import Statistics
from .whisper.decoder import decoder_graphs
from .whisper.dense import INT4_SCOPE, Subspace
from .whisper.encoder import encoder_graphs
from .whisper.generate import generate_graphs
from .whisper.layers import Layers

Progress = Callable[[str, int, int], object]  # the step's name, weights done, and their total

_INT4_BLOCK = 32
_PARTS = {ENCODER: encoder_graphs, DECODER: decoder_graphs}
_log = logging.getLogger("whisperlite")


@dataclass(frozen=True)
class Calibration:
    """What was measured on speech: for full-int8, for int16x8, or for a low-rank encoder."""

    ranges: Mapping[str, Statistics] = field(default_factory=dict)
    peaks: integer.Peaks = field(default_factory=dict)
    subspaces: Mapping[str, Subspace] = field(default_factory=dict)


def write_bundle(
    source: Checkpoint,
    folder: Path,
    options: ExportOptions | None = None,
    progress: Progress | None = None,
    calibrate: Callable[[Manifest], Calibration] | None = None,
) -> Bundle:
    """Fill the empty `folder` with a bundle, unchecked. Without `progress`, steps are logged."""
    options = options or ExportOptions()
    begin = partial(_begin_step, source, progress)
    manifest = describe(source, options, _pooling(source, options, progress))
    if options.onnx:
        convert_onnx(Path(options.onnx), os.fspath(options.onnx2tf), manifest, folder)
        encoder_id = source.encoder_id() if source.has_weights else None
        return seal(source, folder, replace(manifest, encoder_id=encoder_id))
    teacher = source if source.has_encoder or not options.teacher else Checkpoint(options.teacher)
    manifest = replace(manifest, encoder_id=teacher.encoder_id())
    found = calibrate(manifest) if calibrate else Calibration()
    make_layers = partial(Layers, source, manifest, found.ranges, subspaces=found.subspaces)
    if options.single_file:
        begin(f"writing {one_file_name(manifest)}", "")
        _write_one_file(make_layers(), options, folder)
    else:
        has_encoder = source.has_encoder and not options.student
        for name in (ENCODER, DECODER) if has_encoder else (DECODER,):
            begin(f"writing {name} ({manifest.precision})", name.removesuffix("tflite"))
            _write_part(make_layers(), folder / name, found.peaks)
    return seal(source, folder, manifest)


def write_observed(source: Checkpoint, folder: Path, planned: Manifest) -> Bundle:
    """Write a float bundle whose graphs also output what the `planned` one's calibration needs."""
    if planned.precision == "int16x8":
        for name, graphs in _PARTS.items():
            observed = map(integer.output_peaks, graphs(Layers(source, planned)))
            flatbuffer.write(folder / name, list(observed))
        return seal(source, folder, planned)
    options = ExportOptions(precision="float32", language=planned.language)
    manifest = describe(source, options, planned.pooling)
    for name, graphs in _PARTS.items():
        flatbuffer.write(folder / name, graphs(Layers(source, manifest, observed=True)))
    return seal(source, folder, manifest)


def _pooling(source: Checkpoint, options: ExportOptions, progress: Progress | None) -> Pooling:
    if options.pooling == "standard" or not (options.pools and source.has_encoder):
        return POOLING
    step, depth, layers = "measuring the fitted window", source.dims.n_audio_layer, count()
    if progress is None:
        _log.info("%s", step)

    def on_layer() -> None:
        passes, done = divmod(next(layers), depth)
        if progress:
            progress(f"{step}, pass {passes + 1}", done + 1, depth)

    return choose_pooling(source, options.pooling == "auto", on_layer)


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


def _write_part(layers: Layers, path: Path, peaks: integer.Peaks) -> None:
    """Write the encoder or the decoder. With `layers` of its own, only its weights are held."""
    precision, graphs = layers.precision, _PARTS[path.name](layers)
    flatbuffer.write(path, integer.to_integers(graphs, peaks) if peaks else graphs)
    del layers, graphs
    if precision == "int4":
        quantize_weights(path, "FULLY_CONNECTED", INT4_SCOPE, bits=4, block=_INT4_BLOCK)


def _write_one_file(layers: Layers, options: ExportOptions, folder: Path) -> None:
    source, manifest = layers.checkpoint, layers.manifest
    path = folder / one_file_name(manifest)
    if options.graph == "transformers":
        from .converters.wrapped_generate import convert_generate

        convert_generate(
            source, manifest, path, folder / SAVED_MODEL if options.saved_model else None
        )
        return
    window = manifest.static_windows[0]
    if manifest.kind == "audio-file":
        _write_audio_file(layers, options.hotwords, path)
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


def _write_audio_file(layers: Layers, hotwords: Sequence[str], path: Path) -> None:
    vocabulary, manifest = layers.checkpoint.vocabulary, layers.manifest
    speller = Speller(vocabulary.packed(), vocabulary.pieces, manifest.dims.n_vocab)
    texts = {MANIFEST_ENTRY: json.dumps(asdict(manifest)), LICENCE_ENTRY: licence_notice()}
    metadata = {
        key: constant(np.frombuffer(text.encode(), np.uint8)) for key, text in texts.items()
    }
    metadata[VOCABULARY_ENTRY] = speller.table
    flatbuffer.write(path, audio_graphs(layers, speller, hotwords), metadata)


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
