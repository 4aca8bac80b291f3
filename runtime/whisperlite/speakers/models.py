"""The two ONNX models: one finds the voices in 10 s of audio, and one describes a voice."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audio.features import HOP
from ..audio.samples import SAMPLE_RATE, Samples
from ..errors import BundleError, first_line

SEGMENTATION = "onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx"
EMBEDDING = (
    "csukuangfj/speaker-embedding-models",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
)
CHUNK = 10 * SAMPLE_RATE  # what the segmentation model was trained on

_BANDS = 80
_STRIDE, _FIELD = 270, 991  # samples between the segmentation's frames, and that each one sees
# The voices that each of the segmentation's classes stands for.
_CLASSES = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], bool
)

Floats = NDArray[np.float32]


class SpeakerModels:
    """Threads may share these. A call runs on the thread that makes it, and on no other."""

    def __init__(self, embedding_file: str | os.PathLike[str] | None = None) -> None:
        try:
            import kaldi_native_fbank
            import onnxruntime  # noqa: F401  (before any download)
        except ModuleNotFoundError as error:
            raise BundleError(
                f"telling speakers apart needs {error.name}; run `pip install '.[speakers]'` in "
                "the whisperlite checkout"
            ) from None
        self._kaldi = kaldi_native_fbank
        self._embedder = _session(
            Path(embedding_file or _download(*EMBEDDING, "; or give a copy with --speaker-model")),
            (1, 100, _BANDS),
            f"an ONNX model that turns [batch, frames, {_BANDS}] filter banks into an embedding",
        )
        self._segmenter = _session(
            _download(*SEGMENTATION), (1, 1, SAMPLE_RATE), "pyannote's segmentation model"
        )

    def voices(self, samples: Samples) -> NDArray[np.bool_]:
        """Return which of three voices speak in each 10 ms of at most `CHUNK` samples."""
        scores = _run(self._segmenter, np.pad(samples, (0, CHUNK - len(samples)))[None, None])
        centres = np.arange(len(samples) // HOP) * HOP + HOP // 2
        nearest = np.rint((centres - _FIELD / 2) / _STRIDE).astype(int).clip(0, len(scores) - 1)
        return np.asarray(_CLASSES[scores.argmax(axis=1)[nearest]])

    def filter_banks(self, samples: Samples) -> Floats:
        """Return Kaldi's log filter banks for each 10 ms, as [frames, bands]."""
        settings = self._kaldi.FbankOptions()
        settings.frame_opts.dither, settings.frame_opts.snip_edges = 0, False
        settings.mel_opts.num_bins = _BANDS
        bank = self._kaldi.OnlineFbank(settings)
        bank.accept_waveform(SAMPLE_RATE, samples.data)
        bank.input_finished()
        return np.array([bank.get_frame(index) for index in range(bank.num_frames_ready)])

    def embedding(self, filter_banks: Floats) -> Floats:
        return _run(self._embedder, (filter_banks - filter_banks.mean(axis=0))[None])


def _download(repository: str, name: str, remedy: str = "") -> Path:
    """Return the file from the Hub client's cache. The Hub is asked only if it is not there."""
    from huggingface_hub import try_to_load_from_cache  # a quarter of a second of start-up

    from ..hub.files import HubError, fetch

    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return Path(cached)
    try:
        if path := fetch(repository, name):
            return path
        raise HubError(f"{repository} has no file {name}")
    except HubError as error:
        raise HubError(f"{error}{remedy}") from None


def _session(path: Path, shape: tuple[int, ...], expected: str) -> Any:
    try:
        return _loaded(path.absolute(), path.stat().st_mtime_ns, shape)
    except OSError as error:
        raise BundleError(f"cannot read {path}: {first_line(error)}; check the path") from None
    except Exception as error:  # onnxruntime's errors share no other base
        raise BundleError(f"{path} does not run ({first_line(error)}); give {expected}") from None


@lru_cache(maxsize=4)
def _loaded(path: Path, version: int, shape: tuple[int, ...]) -> Any:
    """Return a session that has run once on that shape. A new `version` loads the file again."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4  # its errors are raised, and need no printing too
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    _run(session, np.zeros(shape, np.float32))
    return session


def _run(session: Any, batch: Floats) -> Floats:
    """Exports differ in their names, so the input and the output are taken by position."""
    output: Floats = session.run(None, {session.get_inputs()[0].name: batch})[0][0]
    return output
