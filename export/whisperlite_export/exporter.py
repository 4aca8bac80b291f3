"""From a checkpoint to a checked bundle."""

from __future__ import annotations

import json
import logging
import math
import os
import re
import shlex
import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib import util
from pathlib import Path
from typing import Concatenate, ParamSpec

import numpy as np
from tqdm import tqdm

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle import DECODER, ENCODER, Manifest
from whisperlite.bundle.manifest import MANIFEST_ENTRY, VOCABULARY_ENTRY
from whisperlite.evaluation.clips import load_clips
from whisperlite.text.languages import NAMES, check_languages

from .calibration import calibrate
from .checkpoint import Checkpoint
from .description import describe, seal
from .errors import ExportError
from .fitted.audio_file import audio_graphs
from .fitted.drop_in import drop_in_graphs
from .fitted.spelling import Speller
from .graph import flatbuffer
from .graph.ir import constant
from .onnx import convert_onnx
from .options import TFLITE_2_14, ExportOptions, Location
from .quantizer import quantize_weights
from .staging import SAVED_MODEL, check_destination, staged
from .verification import CHECK_CLIP, compare
from .whisper.calibrated import Statistics
from .whisper.decoder import decoder_graphs
from .whisper.dense import INT4_SCOPE
from .whisper.encoder import encoder_graphs
from .whisper.generate import generate_graphs
from .whisper.layers import Layers

P = ParamSpec("P")

_INT4_BLOCK = 32
_REFERENCE_PACKAGES = "tensorflow", "tf_keras", "transformers"
_log = logging.getLogger("whisperlite")


def _takes_options(
    _: Callable[P, ExportOptions],
) -> Callable[[Callable[..., Path]], Callable[Concatenate[Location, Location, P], Path]]:
    return lambda function: function


@_takes_options(ExportOptions)
def export(checkpoint: Location, output: Location, **settings: object) -> Path:
    """Export a checkpoint to the bundle `output`. The keywords are `ExportOptions`."""
    options, destination = ExportOptions(**settings), Path(output).expanduser()  # type: ignore[arg-type]
    check_destination(destination, options.overwrite)
    _log.info("reading %s", checkpoint)
    source = Checkpoint(checkpoint, options.tokenizer, options.decoder_layers or None)
    has_onnx = Path(checkpoint, "encoder_model.onnx").is_file()
    if has_onnx and not (options.onnx or source.has_weights):
        options = replace(options, onnx=checkpoint)
    check_languages(source.vocabulary.ids.languages, options.language, (), "transcribe")

    with staged(destination, options.overwrite) as folder:
        bundle = seal(source, folder, _write_graphs(source, options, folder))
        if options.verify and not all(map(util.find_spec, _REFERENCE_PACKAGES)):
            warn_unchecked(os.fspath(output))
        elif options.verify and source.has_weights:
            _log.info("comparing with TensorFlow Whisper")
            result = compare(bundle, source, [CHECK_CLIP])
            if not result.passed:
                remedy = "more calibration speech" if options.calibration else "a wider --precision"
                raise ExportError(
                    f"the export differs from its checkpoint: {result.failures[0]}; try {remedy}, "
                    "or keep it with --no-verify"
                )
        elif options.verify:
            _log.warning("not verified: %s has no weights for the reference", checkpoint)
    size = bundle.size / 1e6
    _log.info("wrote %s (%s, %s, %.0f MB)", output, options.precision, options.target, size)
    if options.target == TFLITE_2_14 and options.precision == "int8":
        _log.warning(
            "on TFLite 2.14 int8 can be slower than float32, as its XNNPACK takes no dynamic int8 "
            "layer; time both with `whisperlite evaluate`"
        )
    return destination


def export_unchecked(checkpoint: Location, folder: Path) -> None:
    """The default bundle, for the cache, with a progress bar in place of the log's lines."""
    source = Checkpoint(checkpoint)
    manifest = replace(describe(source, ExportOptions()), encoder_id=source.encoder_id())
    unread, title = set(source.weight_names), f"exporting {source.source.label}"
    with tqdm(desc=title, total=len(unread), unit="weight", leave=False, disable=None) as bar:

        def note(name: str) -> None:
            bar.update(name in unread)
            unread.discard(name)

        source.on_read = note
        _write_split(partial(Layers, source, manifest), folder, source.has_encoder, logging.DEBUG)
    seal(source, folder, manifest)


def warn_unchecked(name: str) -> None:
    _log.warning(
        "%s was exported but not checked against TensorFlow; to check it, install the `export` "
        "extra and run `whisperlite verify %s`",
        name,
        shlex.quote(name),
    )


def _write_graphs(source: Checkpoint, options: ExportOptions, folder: Path) -> Manifest:
    manifest = describe(source, options)
    if source.habits.language and not options.language:
        _log.info("the checkpoint's language, %s, is the bundle's", NAMES[source.habits.language])
    if options.onnx:
        convert_onnx(Path(options.onnx), os.fspath(options.onnx2tf), manifest, folder)
        return replace(manifest, encoder_id=source.encoder_id() if source.has_weights else None)
    teacher = source if source.has_encoder or not options.teacher else Checkpoint(options.teacher)
    manifest = replace(manifest, encoder_id=teacher.encoder_id())
    if options.single_file:
        _write_one_file(source, manifest, options, folder)
        return manifest
    ranges = _calibrate(source, options, folder) if options.calibration else {}
    encoder = source.has_encoder and not options.student
    _write_split(partial(Layers, source, manifest, ranges), folder, encoder)
    return manifest


def _write_split(
    make_layers: Callable[[], Layers], folder: Path, encoder: bool, level: int = logging.INFO
) -> None:
    """Each file gets layers of its own, so that only one file's weights are held at a time."""
    files = {ENCODER: encoder_graphs} if encoder else {}
    for name, graphs in (files | {DECODER: decoder_graphs}).items():
        layers = make_layers()
        precision = layers.precision
        _log.log(level, "writing %s (%s)", name, precision)
        flatbuffer.write(folder / name, graphs(layers))
        del layers
        if precision == "int4":
            quantize_weights(
                folder / name, "FULLY_CONNECTED", INT4_SCOPE, bits=4, block=_INT4_BLOCK
            )


def _calibrate(source: Checkpoint, options: ExportOptions, folder: Path) -> dict[str, Statistics]:
    """A folder's clips are taken evenly from all of it, as neighbours share a speaker."""
    data, count = str(options.calibration), options.calibration_clips
    split, limit = (None, None) if os.path.exists(data) else ("train", count)
    clips = load_clips(data, split=options.calibration_split or split, limit=limit)
    clips = clips[:: math.ceil(len(clips) / count)]
    manifest = describe(source, ExportOptions(precision="float32", language=options.language))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        _write_split(partial(Layers, source, manifest, observed=True), Path(scratch), True)
        observed = seal(source, Path(scratch), manifest)
        _log.info("calibrating on %d clips", len(clips))
        return calibrate(observed, clips, source.head_name)


def _write_one_file(
    source: Checkpoint, manifest: Manifest, options: ExportOptions, folder: Path
) -> None:
    path = folder / one_file_name(manifest)
    _log.info("writing %s", path.name)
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
    """Android apps choose the English vocabulary by `.en.tflite`, and delete a file that has one
    of their stock names with another checksum. The prefix keeps clear of those."""
    model = re.sub(r"[^a-z0-9]+", "-", Path(manifest.checkpoint).name.lower()).strip("-")
    frames = manifest.static_windows[0].frames
    seconds = f"{frames / 100:g}s".replace(".", "_") if frames < N_FRAMES else ""
    form = "audio" if manifest.kind == "audio-file" else "fit" if manifest.fits_itself else seconds
    parts = model.removeprefix("whisper-"), manifest.language, form, manifest.precision
    name = "-".join(["whisperlite", *filter(None, parts)])
    return name + ("" if manifest.tokens.languages else ".en") + ".tflite"
