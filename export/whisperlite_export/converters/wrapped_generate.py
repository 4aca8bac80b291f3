"""Hugging Face's `generate` in a tf.function, through TensorFlow's own converter."""

from __future__ import annotations

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle import Manifest
from whisperlite.native_logs import quiet_native_logs

from ..checkpoint.checkpoint import Checkpoint
from ..reference.frameworks import tf
from ..reference.model import Reference


def convert_generate(source: Checkpoint, manifest: Manifest, path: Path, keep: Path | None) -> None:
    """Write the one-file model to `path`, and its SavedModel to `keep` if that is given."""
    reference, dims = Reference(source), manifest.dims
    features = tf.TensorSpec((1, dims.n_mels, N_FRAMES), tf.float32, name="input_features")

    def serve(input_features: Any) -> dict[str, Any]:
        sequences = reference.generate(input_features, manifest.language, manifest.task)
        return {"sequences": tf.reshape(sequences, (1, dims.n_text_ctx))}

    module = tf.Module()
    module.weights = list(reference.model.weights)
    module.serve = tf.function(serve, input_signature=[features])
    quiet = quiet_native_logs(), contextlib.redirect_stdout(io.StringIO())
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch, quiet[0], quiet[1]:
        saved = str(keep or scratch)
        tf.saved_model.save(module, saved, signatures={"serving_default": module.serve})
        converter = tf.lite.TFLiteConverter.from_saved_model(saved)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        if manifest.precision == "int8":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            # Per-channel scales are FULLY_CONNECTED version 12, which TFLite 2.14 refuses.
            converter._experimental_disable_per_channel_quantization_for_dense_layers = True
        path.write_bytes(converter.convert())
