"""The manifest of an export. It is made first, and the graphs are built as it says."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from whisperlite.bundle import Bundle, Manifest, Pooling, write_manifest
from whisperlite.bundle.contents import read_contents
from whisperlite.bundle.manifest import Kind
from whisperlite.bundle.pooling import POOLING

from .checkpoint.checkpoint import Checkpoint
from .checkpoint.origins import remember
from .options import ExportOptions
from .whisper.encoder import static_window


def describe(source: Checkpoint, options: ExportOptions, rule: Pooling = POOLING) -> Manifest:
    kind = _kind(options)
    # A static graph is for TFLite 2.14 or a GPU delegate, which have no int8 products or int4 head.
    resizes = kind == "elastic" or (options.fits_itself and options.target == "litert")
    compact = resizes and options.precision in ("int8", "int4")
    return Manifest(
        kind=kind,
        checkpoint=source.source.label,
        revision=source.source.revision,
        tokenizer=source.tokenizer_source.label if source.tokenizer_source else None,
        decoder_layers=source.decoder_layers,
        precision=options.precision,
        target=options.target or "litert",
        device=options.device,
        head="screened" if compact else "plain",
        audio_cache="int8" if compact else "float32",
        audio_bias="per-token" if kind == "elastic" else "shared",
        int4_scales="output",
        low_rank=options.low_rank,
        fits_itself=options.fits_itself,
        pooling=rule,
        static_windows=[static_window(frames, rule) for frames in options.frames],
        encoder_windows=[static_window(frames, rule) for frames in options.encoder_frames],
        dims=source.dims,
        tokens=source.vocabulary.ids,
        language=options.language or source.habits.language,
        task=source.habits.task,
        untrained=source.habits.untrained,
        alignment_heads=source.alignment_heads,
        encoder_id=None,
    )


def _kind(options: ExportOptions) -> Kind:
    if options.single_file:
        return "audio-file" if options.input == "audio" else "single-file"
    if options.onnx:
        return "cacheless"
    return "static" if options.frames else "elastic"


def seal(source: Checkpoint, folder: Path, manifest: Manifest) -> Bundle:
    """Complete a folder of graphs with the vocabulary and the manifest."""
    source.vocabulary.write(folder, manifest)
    signatures = {f.name: read_contents(f).signatures for f in sorted(folder.glob("*.tflite"))}
    bundle = write_manifest(folder, replace(manifest, signatures=signatures))
    tokenizer = source.tokenizer_source
    remember(bundle.manifest, source.source.location, tokenizer.location if tokenizer else None)
    return bundle
