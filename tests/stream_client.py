"""The loop of docs/one-file.md over `serving_stream`, on a bare interpreter."""

from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter


class Said(NamedTuple):
    start: float
    end: float
    text: str
    language: str
    given_at: float  # the seconds of audio that had been fed


def bare(folder, signature="serving_default"):
    (file,) = folder.glob("*.tflite")
    return Interpreter(str(file), num_threads=1).get_signature_runner(signature)


def window(samples):
    return np.pad(samples[:480000], (0, max(0, 480000 - len(samples))))[None]


def text(numbers):
    return bytes(numbers[numbers > 0].tolist()).decode(errors="ignore")


def code(language):
    return np.frombuffer(language.encode()[:16].ljust(16, b"\0"), np.int32)[None]


def call(signature, pending, ended, language="", live=False, state=None):
    numbers = {"length": len(pending), "ended": ended, "live": live, "task": 0}
    if state is None:
        state = np.zeros(signature.get_input_details()["state"]["shape"], np.float32)
    return signature(
        audio=window(pending), language=code(language), state=state,
        **{name: np.array([value], np.int32) for name, value in numbers.items()},
    )  # fmt: skip


def stream(signature, samples, language="", live=False, part=None):
    """Feeds `part` samples at a time, and returns the segments."""
    state, offset, needed, fed, said = None, 0, 1, 0, []
    while fed < len(samples):
        fed = min(len(samples), fed + (part or len(samples)))
        ended = fed == len(samples)
        while fed > offset and (ended or fed - offset >= needed):
            out = call(signature, samples[offset:fed], ended, language, live, state)
            first, spoken = 0, text(out["detected_language"])
            for start, end, last in out["segments"][0, : out["segment_count"][0]].tolist():
                times = (offset + start) / 16000, (offset + end) / 16000
                said.append(Said(*times, text(out["text"][0, first:last]), spoken, fed / 16000))
                first = last
            state, needed = out["next_state"], out["needed"].item()
            offset += out["used"].item()
    return said


def joined(segments):
    return "".join(segment.text for segment in segments).strip()
