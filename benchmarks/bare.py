"""A worker like engines.py's, for a one-file model on a bare interpreter, as an app runs it."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

import numpy as np

from engines import Engine, serve
from whisperlite.audio.features import HOP, N_FFT, N_FRAMES, N_SAMPLES, LogMel
from whisperlite.bundle import open_bundle
from whisperlite.engine.interpreter import interpreter_package
from whisperlite.text.tokenizer import Tokenizer


def app_features(samples: Any, filters: Any) -> Any:
    """whisperIME's: peak-normalised, not centred, of doubled power, and -8 where unrecorded."""
    frames = min(len(samples) // HOP, N_FRAMES)
    padded = np.pad(samples / np.abs(samples).max(), (0, N_FFT))
    windows = np.lib.stride_tricks.sliding_window_view(padded, N_FFT)[::HOP][:frames]
    power = 2 * np.abs(np.fft.rfft(windows * np.hanning(N_FFT + 1)[:-1])) ** 2
    mel = np.full((len(filters), N_FRAMES), -8.0)
    mel[:, :frames] = np.log10(np.maximum(np.einsum("mb,fb->mf", filters, power), 1e-10))
    return ((np.maximum(mel, mel.max() - 8) + 4) / 4).astype(np.float32)


def bare(path: str, threads: int, xnnpack: bool, front: str) -> Engine:
    bundle, module = open_bundle(path), import_module(f"{interpreter_package()}.interpreter")
    kinds = module.OpResolverType
    resolver = kinds.AUTO if xnnpack else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    run = module.Interpreter(
        str(bundle.graph_files[0]), num_threads=threads, experimental_op_resolver_type=resolver
    ).get_signature_runner("serving_default")
    filters, pieces = bundle.read_vocabulary()
    log_mel, tokenizer = LogMel(filters), Tokenizer(pieces)

    def transcribe(audio: Any, *_: object) -> str:
        audio = audio[:N_SAMPLES]
        if bundle.manifest.kind == "audio-file":
            text = run(audio=np.pad(audio, (0, N_SAMPLES - len(audio)))[None])["text"]
            return bytes(text[text > 0].tolist()).decode(errors="replace")
        features = app_features(audio, filters) if front == "app" else log_mel(audio)
        return tokenizer.decode(run(input_features=features[None])["sequences"][0].tolist())

    return transcribe


if __name__ == "__main__":
    folder, count, switch, front_end = sys.argv[1:]
    serve(bare(folder, int(count), switch == "on", front_end))
