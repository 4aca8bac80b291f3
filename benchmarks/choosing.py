"""`Model.choose`: how often it is right, how often it refuses other sounds, and what it costs."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import product

import whisperlite
from whisperlite.evaluation.tables import table
from workspace import THREADS, arguments, bundle, clips, cpu

_LISTS = 3
_HOME = [
    " ".join(words)
    for words in product(
        ("turn on", "turn off", "switch on", "switch off", "start", "stop", "dim", "check"),
        ("the", "my", "our", "that", "every"),
        ("kitchen", "bedroom", "garage", "hall", "office"),
        ("light", "fan", "heater", "radio", "speaker"),
    )
]


def accuracy(model: whisperlite.Model, limit: int | None) -> str:
    """Each list has 20 of the 30 words, so the other ten are to be refused."""
    words = [(clip.text, clip.read()) for clip in clips("words", limit=limit)]
    others = {
        "sentences": [*clips("librispeech", "test-other", 20), *clips("phrases")],
        "meeting turns": clips("meeting-turns", limit=limit),
        "noises": clips("no-speech", limit=limit),
    }
    results: dict[str, list[bool]] = {name: [] for name in ("listed words", "other words", *others)}
    for seed in range(_LISTS):
        listed = random.Random(seed).sample(sorted({text for text, _ in words}), 20)
        for text, samples in words:
            expected = text if text in listed else None
            chosen = model.choose(samples, listed).text
            results["listed words" if expected else "other words"].append(chosen == expected)
        for name, found in others.items():
            for clip in found[seed::_LISTS]:
                results[name].append(model.choose(clip.read(), listed, end=30).text is None)
    rows = [(name, len(r), f"{100 * statistics.fmean(r):.1f}") for name, r in results.items()]
    return table(("audio", "trials", "right or refused, %"), rows)


def speed(model: whisperlite.Model, limit: int | None) -> str:
    rows = []
    for folder in ("words", "phrases"):
        found = clips(folder, limit=limit or 40)
        own, audio = sorted({clip.text for clip in found}), [clip.read() for clip in found]
        calls: dict[str, Callable[..., object]] = {"transcribe": model.transcribe}
        for size in (50, 1000):
            phrases = [*own, *random.Random(0).sample(_HOME, size - len(own))]
            calls[f"choose among {size}"] = partial(model.choose, phrases=phrases)
        seconds = {name: list[float]() for name in calls}
        for samples, (name, call) in product(
            [audio[0], *audio * (40 // len(audio))], calls.items()
        ):
            began = time.perf_counter()
            call(samples, language="en")
            seconds[name].append(time.perf_counter() - began)
        means = {name: statistics.fmean(times[1:]) for name, times in seconds.items()}
        rows += [
            (folder, name, f"{1000 * mean:.0f}", f"{mean / means['transcribe']:.2f}")
            for name, mean in means.items()
        ]
    return table(("audio", "call", "ms", "x transcribe"), rows)


def main() -> None:
    args = arguments(__doc__).parse_args()
    for size in args.models:
        model = whisperlite.load(bundle(size), THREADS)
        print(f"{size} on {cpu()}", speed(model, args.limit), accuracy(model, args.limit), sep="\n")


if __name__ == "__main__":
    main()
