"""A worker process for one engine: a JSON request on each line in, a JSON answer out.

Each engine has a process of its own, so that thread pools and peak memory do not mix.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal

# Takes the audio, its language or None, the beam size, and whether it is long-form. Long-form
# runs with timestamps, the temperature fallback and the engine's own use of earlier text.
Engine = Callable[[Any, str | None, int, bool], str]

_FALLBACK = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]


def whisperlite(
    path: str,
    threads: int,
    window: Literal["fit", "full"] = "fit",
    draft_length: int | None = None,
) -> Engine:
    import whisperlite

    model = whisperlite.load(path, threads)

    def transcribe(audio: Any, language: str | None, beams: int, long: bool) -> str:
        return model.transcribe(
            audio, language=language, window=window, beam_size=beams, timestamps=long,
            temperature=_FALLBACK if long else 0.0,
            draft_length=draft_length,
        ).text  # fmt: skip

    return transcribe


def released(path: str, threads: int, window: Literal["fit", "full"] = "fit") -> Engine:
    """The released runtime, whose source lies beside the bundle that its exporter made."""
    sys.path.insert(0, str(Path(path).with_name("release") / "runtime"))
    return whisperlite(path, threads, window)


def openvino(path: str, threads: int) -> Engine:
    os.environ["CI"] = "true"  # turns its telemetry off
    from openvino_genai import WhisperPipeline

    from whisperlite import read_audio

    pipeline = WhisperPipeline(path, "CPU", INFERENCE_NUM_THREADS=threads)

    def transcribe(audio: Any, language: str | None, beams: int, long: bool) -> str:
        named = {"language": f"<|{language}|>"} if language else {}
        samples = read_audio(audio) if isinstance(audio, str) else audio
        settings: dict[str, Any] = {"task": "transcribe", "return_timestamps": long, **named}
        return str(pipeline.generate(samples, num_beams=beams, **settings).texts[0])

    return transcribe


def faster_whisper(path: str, threads: int, batched: bool = False) -> Engine:
    # CTranslate2 imports these for its converter if it can. Its users need not have them.
    sys.modules.update(torch=None, transformers=None)  # type: ignore[call-overload]
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(path, device="cpu", compute_type="int8", cpu_threads=threads)
    runner = BatchedInferencePipeline(model) if batched else model

    def transcribe(audio: Any, language: str | None, beams: int, long: bool) -> str:
        segments, _ = runner.transcribe(
            audio, language=language, beam_size=beams, best_of=1, without_timestamps=not long,
            temperature=_FALLBACK if long else 0.0,
        )  # fmt: skip
        return "".join(segment.text for segment in segments)

    return transcribe


def whisper_cpp(path: str, threads: int, search: bool = False) -> Engine:
    from pywhispercpp.model import Model

    model = Model(
        path, params_sampling_strategy=int(search), redirect_whispercpp_logs_to=None,
        n_threads=threads, print_progress=False, greedy={"best_of": 1},
    )  # fmt: skip

    def transcribe(audio: Any, language: str | None, beams: int, long: bool) -> str:
        segments = model.transcribe(
            audio, language=language or "auto", no_timestamps=not long,
            temperature_inc=0.2 * long, beam_search={"beam_size": beams, "patience": -1.0},
        )  # fmt: skip
        return " ".join(segment.text for segment in segments)

    return transcribe


ENGINES: dict[str, Callable[[str, int], Engine]] = {
    "whisperlite": whisperlite,
    "whisperlite full": partial(whisperlite, window="full"),
    "whisperlite no draft": partial(whisperlite, draft_length=0),
    "whisperlite low rank": whisperlite,
    "whisperlite 7078ef0": released,
    "whisperlite 7078ef0 full": partial(released, window="full"),
    "OpenVINO": openvino,
    "faster-whisper": faster_whisper,
    "faster-whisper batched": partial(faster_whisper, batched=True),
    "whisper.cpp": whisper_cpp,
    "whisper.cpp beam": partial(whisper_cpp, search=True),
}


def serve(transcribe: Engine) -> None:
    import numpy as np

    for line in sys.stdin:
        file, *settings = json.loads(line)
        audio = np.load(file) if file.endswith(".npy") else file
        began = time.perf_counter()
        text = transcribe(audio, *settings)
        seconds = time.perf_counter() - began
        peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        print(json.dumps([text, seconds, int(peak) * 1024 / 1e6]), flush=True)


if __name__ == "__main__":
    name, folder, count = sys.argv[1:]
    serve(ENGINES[name](folder, int(count)))
