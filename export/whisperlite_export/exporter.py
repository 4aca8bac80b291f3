"""From a checkpoint to a checked bundle."""

from __future__ import annotations

import logging
import os
import shlex
from collections.abc import Callable
from importlib import util
from pathlib import Path
from typing import Concatenate, ParamSpec

from .building import build
from .checkpoint.checkpoint import Checkpoint
from .destination import check_destination, replacing
from .errors import ExportError
from .measure.pooling_choice import CHECK_CLIP
from .options import TFLITE_2_14, ExportOptions, Location
from .verification.comparison import compare

P = ParamSpec("P")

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
    with replacing(destination, options.overwrite) as folder:
        bundle = build(source, folder, options)
        if options.verify and not all(map(util.find_spec, _REFERENCE_PACKAGES)):
            _warn_unchecked(os.fspath(output))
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


def _warn_unchecked(name: str) -> None:
    _log.warning(
        "%s was exported but not checked against TensorFlow; to check it, install the `export` "
        "extra and run `whisperlite verify %s`",
        name,
        shlex.quote(name),
    )
