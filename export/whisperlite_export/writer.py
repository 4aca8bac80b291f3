"""Writing a bundle's TFLite files.

The writer knows the bundle format and nothing of the runtime, so no change to transcription can
change an exported file.
"""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle import DECODER, ENCODER, Bundle, Manifest
from whisperlite.bundle.manifest import LICENCE_ENTRY, MANIFEST_ENTRY, VOCABULARY_ENTRY

from .checkpoint.checkpoint import Checkpoint
from .description import describe, seal
from .graph import flatbuffer, integer
from .graph.ir import constant
from .one_file.audio_file import audio_graphs
from .one_file.detector import licence_notice
from .one_file.drop_in import drop_in_graphs
from .one_file.spelling import Speller
from .options import TFLITE_2_14, ExportOptions
from .whisper.calibrated import Statistics
from .whisper.decoder import decoder_graphs
from .whisper.dense import Subspace
from .whisper.encoder import encoder_graphs
from .whisper.four_bits import Rounded
from .whisper.generate import generate_graphs
from .whisper.layers import Layers

SAVED_MODEL = "saved_model"

_PARTS = {ENCODER: encoder_graphs, DECODER: decoder_graphs}
_log = logging.getLogger("whisperlite")


@dataclass(frozen=True)
class Calibration:
    """What was measured on speech: for full-int8, int16x8, a low-rank encoder or int4."""

    ranges: Mapping[str, Statistics] = field(default_factory=dict)
    peaks: integer.Peaks = field(default_factory=dict)
    subspaces: Mapping[str, Subspace] = field(default_factory=dict)
    rounded: Mapping[str, Rounded] = field(default_factory=dict)


def graph_files(source: Checkpoint, manifest: Manifest, options: ExportOptions) -> dict[str, str]:
    """The name of each TFLite file of the bundle, and how the names of its weights start."""
    if manifest.is_one_file:
        return {one_file_name(manifest): ""}
    encoder = {ENCODER: "encoder."} if source.has_encoder and not options.student else {}
    return encoder | {DECODER: "decoder."}


def write_graphs(
    source: Checkpoint, manifest: Manifest, options: ExportOptions, found: Calibration, path: Path
) -> None:
    """Write one of `graph_files`. Only that file's weights are held."""
    layers = Layers(
        source, manifest, found.ranges, subspaces=found.subspaces, rounded=found.rounded
    )
    if manifest.is_one_file:
        _write_one_file(layers, options, path)
        return
    graphs = _PARTS[path.name](layers)
    flatbuffer.write(path, integer.to_integers(graphs, found.peaks) if found.peaks else graphs)


def write_scratch(source: Checkpoint, folder: Path, planned: Manifest) -> Bundle:
    """Write the bundle that the `planned` one's calibration runs.

    int4 needs only the clips' text. For the others it is float, and also outputs what is measured.
    """
    if planned.precision == "int16x8":
        for name, graphs in _PARTS.items():
            with_peaks = map(integer.output_peaks, graphs(Layers(source, planned)))
            flatbuffer.write(folder / name, list(with_peaks))
        return seal(source, folder, planned)
    observed = planned.precision != "int4"
    options = ExportOptions(precision="float32" if observed else "int8", language=planned.language)
    manifest = describe(source, options, planned.pooling)
    for name, graphs in _PARTS.items():
        flatbuffer.write(folder / name, graphs(Layers(source, manifest, observed=observed)))
    return seal(source, folder, manifest)


def _write_one_file(layers: Layers, options: ExportOptions, path: Path) -> None:
    source, manifest, folder = layers.checkpoint, layers.manifest, path.parent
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
