"""What the fitted window and a static 10 s window change, against the full window."""

from __future__ import annotations

import time
from collections import defaultdict

import numpy as np

import whisperlite
from whisperlite import Model, Transcript
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.bundle import open_bundle
from whisperlite.engine.network import Network
from whisperlite.evaluation import evaluate
from whisperlite.evaluation.clips import Clip
from whisperlite.evaluation.metrics import compare
from workspace import THREADS, arguments, bundle, clips, spaced


def both(model: Model, samples: Samples, language: str | None) -> tuple[Transcript, Transcript]:
    fit, full = (
        model.transcribe(
            samples, language=language, window=window, word_timestamps=True, temperature=0
        )
        for window in ("fit", "full")
    )
    return fit, full


def utterances(model: Model, chosen: list[Clip]) -> None:
    found: dict[str, list[float]] = defaultdict(list)
    for clip in chosen:
        fit, full = both(model, clip.read(), None)
        for name, result in (("fit", fit), ("full", full)):
            comparison = compare(clip.text, result.text, clip.language or "en")
            found[name].append(comparison.errors)
        found["length"].append(comparison.length)
        found["language"].append(fit.language == full.language)
        quiet = [w.scores.no_speech_prob for w in (fit.windows[0], full.windows[0]) if w.scores]
        found["no-speech probability"].append(abs(quiet[0] - quiet[1]))
        ends = [w.hypotheses[0].tokens[-2] for w in (fit.windows[0], full.windows[0])]
        found["last timestamp, s"].append(abs(ends[0] - ends[1]) * 0.02)
        if fit.text == full.text:
            ours, theirs = ([w.end for s in r.segments for w in s.words] for r in (fit, full))
            found["word end, s"] += np.abs(np.subtract(ours, theirs)).tolist()
    total = {name: sum(found.pop(name)) for name in ("fit", "full", "length", "language")}
    print(f"{len(chosen)} clips: {total}")
    for name, values in found.items():
        print(
            f"  {name} differs by", np.percentile(values, [50, 95, 100]).round(3), "(50, 95, 100 %)"
        )


def fragments(model: Model, chosen: list[Clip]) -> None:
    """Whole words lasting 0.3 to 2 s, cut and labelled by the model from the whole utterance."""
    totals = np.zeros(5, int)
    for clip, seconds in zip(chosen, np.linspace(0.3, 1.7, len(chosen)), strict=True):
        samples = clip.read()
        whole = model.transcribe(samples, language="en", word_timestamps=True)
        words = [word for segment in whole.segments for word in segment.words]
        count = next((i + 1 for i, w in enumerate(words) if w.end - words[0].start >= seconds), 1)
        start, end = words[0].start, min(words[count - 1].end + 0.1, words[0].start + 2)
        results = both(model, samples[int(start * SAMPLE_RATE) : int(end * SAMPLE_RATE)], None)
        label = "".join(word.text for word in words[:count])
        fit, full = (compare(label, result.text, "en") for result in results)
        totals += [fit.errors, full.errors, fit.length, *(r.language == "en" for r in results)]
    print(f"{len(chosen)} fragments: errors fit, full; words; English detected fit, full: {totals}")


def ten_seconds(name: str, chosen: list[Clip]) -> None:
    fitting = [clip for clip in chosen if len(clip.read()) <= 10 * SAMPLE_RATE]
    folders = {seconds: bundle(name, "--seconds", seconds) for seconds in ("10", "30")}
    encoders = {s: Network(open_bundle(folder), THREADS).encoder for s, folder in folders.items()}
    times: dict[str, list[float]] = defaultdict(list)
    for clip in fitting[:10]:
        samples = clip.read()
        for seconds, encoder in encoders.items():
            began = time.perf_counter()
            encoder(samples, fit=True)
            times[seconds].append(time.perf_counter() - began)
    for seconds, folder in folders.items():
        rate = evaluate(whisperlite.load(folder, THREADS), fitting).rates[0]
        print(f"--seconds {seconds}: encoder {np.median(times[seconds]) * 1000:.0f} ms, {rate}")


def main() -> None:
    args = arguments(__doc__).parse_args()
    english = clips("librispeech", "test-other")
    for name in args.models:
        model = whisperlite.load(bundle(name), THREADS)
        utterances(model, spaced(english + clips("multilingual"), args.limit))
        fragments(model, spaced(english, args.limit))
        ten_seconds(name, spaced(english, args.limit))


if __name__ == "__main__":
    main()
