"""Export options, declared once for the API, the command line and the docs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle.manifest import Device, Precision, Target
from whisperlite.errors import OptionError
from whisperlite.options import check_fields, option
from whisperlite.text.languages import language_code

TFLITE_2_14 = "tflite-2.14"
_STATIC_FRAMES = [800, 1600, N_FRAMES]
_GPU_FRAMES = [500, 1200, N_FRAMES]  # few, as the GPU holds the weights once for each

Location = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """The keyword arguments of `export`, and the flags of `whisperlite export`."""

    precision: Precision = option(
        "int8",
        "how weights are stored",
        str,
        choices=("int8", "float32", "full-int8", "int4", "int16x8"),
    )
    target: Target | None = option(
        None,
        f"default: litert, or {TFLITE_2_14} for one file of features",
        str,
        choices=("litert", TFLITE_2_14),
    )
    device: Device = option(
        "cpu", "gpu: a static encoder that is safe in half precision", str, choices=("cpu", "gpu")
    )
    seconds: float | None = option(None, "one static window of this length", float, low=1, high=30)
    pooling: str = option(
        "auto", "of the padding: auto measures the checkpoint if the standard rule is too far off",
        str, choices=("auto", "standard", "measured"),
    )  # fmt: skip
    low_rank: float | None = option(
        None, "keep this share of the encoder's dense weights, fitted to --calibration", float,
        low=0.1, high=0.95, metavar="SHARE",
    )  # fmt: skip
    calibration: Location | None = option(
        None, "speech to calibrate on: a folder or a dataset NAME[:CONFIG]", Path, metavar="DATA"
    )
    calibration_split: str | None = option(None, "a dataset's split (default: train)", str)
    calibration_clips: int = option(64, "the most clips to calibrate on", int, low=1)
    single_file: bool = option(False, "one .tflite file that generates greedily", bool)
    window: str | None = option(
        None, "for one file: fit pools the padding (default: full, or fit for audio)", str,
        choices=("fit", "full"),
    )  # fmt: skip
    input: str = option(
        "features", "for one file: log-mel features in and tokens out, or audio in and text out",
        str, choices=("features", "audio"),
    )  # fmt: skip
    graph: str = option(
        "fast", "for one file: our loop, or Hugging Face's", str, choices=("fast", "transformers")
    )
    language: str | None = option(None, "use this language rather than detect one", str)
    hotwords: Sequence[str] = option(
        (), "for --input audio: terms that prompt every window", str, many=True
    )
    saved_model: bool = option(False, "for one file: also keep the float32 SavedModel", bool)
    decoder_only: bool = option(False, "leave the encoder out: a draft for its teacher", bool)
    decoder_layers: Sequence[int] = option(
        (), "cut a decoder-only student that keeps these layers", int, low=0, many=True
    )
    teacher: Location | None = option(
        None, "whose encoder a checkpoint without one uses", Path, metavar="CHECKPOINT"
    )
    tokenizer: Location | None = option(
        None, "take the tokenizer from this checkpoint", Path, metavar="CHECKPOINT"
    )
    onnx: Location | None = option(None, "convert this Optimum ONNX export", Path, metavar="DIR")
    onnx2tf: Location = option("onnx2tf", "the onnx2tf program", Path, metavar="PROGRAM")
    verify: bool = option(True, "compare the result with TensorFlow Whisper", bool)
    overwrite: bool = option(False, "replace a bundle that is already there", bool)

    def __post_init__(self) -> None:
        check_fields(self)
        for_apps = self.single_file and self.input == "features"
        object.__setattr__(self, "target", self.target or (TFLITE_2_14 if for_apps else "litert"))
        if self.language is not None:
            object.__setattr__(self, "language", language_code(self.language))
        for refused, message in self._conflicts():
            if refused:
                raise OptionError(message)

    @property
    def fits_itself(self) -> bool:
        return self.window == "fit" or self.input == "audio"

    @property
    def pools(self) -> bool:
        """Whether any window of the export's encoder is fitted."""
        only_full = self.frames == [N_FRAMES] and not self.fits_itself
        return not (only_full or self.student)

    @property
    def student(self) -> bool:
        return self.decoder_only or bool(self.decoder_layers)

    @property
    def frames(self) -> list[int]:
        """The lengths of the static windows; none if the graphs are elastic."""
        if self.seconds is not None:
            return [2 * round(self.seconds * 50)]
        if self.single_file or self.onnx or self.precision == "int16x8":
            return [N_FRAMES]
        return _STATIC_FRAMES if self.target == TFLITE_2_14 else []

    @property
    def encoder_frames(self) -> list[int]:
        """The lengths of the encoder's static windows, where the decoder is elastic."""
        return _GPU_FRAMES if self.device == "gpu" and not self.frames else []

    def _conflicts(self) -> list[tuple[object, str]]:
        one, calibrated = self.single_file, self.precision in ("full-int8", "int16x8")
        plain, foreign = self.precision in ("int8", "float32"), self.graph == "transformers"
        reshaped = self.seconds is not None or self.student
        return [
            (
                one and calibrated,
                f"--single-file cannot be {self.precision}; export the split form",
            ),
            (
                one and self.target != TFLITE_2_14 and not self.fits_itself,
                f"--single-file targets {TFLITE_2_14}; leave --target out, or add --window fit",
            ),
            (
                not one and (self.window or self.fits_itself),
                "--window and --input are for one-file exports; add --single-file",
            ),
            (
                self.input == "audio" and self.window == "full",
                "--input audio always fits its window; leave --window out",
            ),
            (
                self.fits_itself and (foreign or self.saved_model or self.seconds is not None),
                "a file that fits its window takes no --seconds, --graph or --saved-model; "
                "leave that out",
            ),
            (
                self.hotwords and self.input != "audio",
                "only a model that takes audio stores --hotwords; add --single-file --input audio, "
                "or give them when you transcribe",
            ),
            (
                self.device == "gpu" and (one or self.student or self.onnx or not plain),
                "--device gpu is for a whole split bundle in int8 or float32; ask for that",
            ),
            (one and self.student, "a student is a split bundle; leave --single-file out"),
            (
                calibrated and not self.calibration,
                f"{self.precision} needs speech; add --calibration DATA",
            ),
            (
                self.low_rank and not self.calibration,
                "--low-rank needs speech; add --calibration DATA",
            ),
            (
                self.low_rank
                and (not plain or foreign or self.saved_model or self.student or self.onnx),
                "--low-rank is for an encoder of ours in int8 or float32; ask for that",
            ),
            (
                self.calibration and plain and not self.low_rank,
                "--calibration needs --precision int4, full-int8 or int16x8, or --low-rank",
            ),
            (self.calibration and self.student, "a student cannot be calibrated alone; use int8"),
            (
                self.precision == "int16x8" and self.target == TFLITE_2_14,
                "TFLite 2.14 lacks some int16 ops; use --target litert, or full-int8",
            ),
            (
                self.precision == "int4" and self.target == TFLITE_2_14,
                "TFLite 2.14 has no int4 layers; use int8, or --target litert (for one file, with "
                "--window fit or --input audio)",
            ),
            (
                not one and (foreign or self.saved_model),
                "--graph and --saved-model are for one-file exports; add --single-file",
            ),
            (foreign and reshaped, "Hugging Face's graph takes 30 s only; use --graph fast"),
            (
                self.onnx and (one or reshaped or not plain or self.target == TFLITE_2_14),
                "ONNX converts only to a split litert bundle in float32 or int8; ask for that",
            ),
        ]
