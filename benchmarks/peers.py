"""Whisperlite beside its release and its peers: same weights, threads and settings.

The engines take turns on every clip, so that a busy machine slows them alike.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from chart import draw
from peer_models import model_for
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.bundle.atomic import write_file
from whisperlite.evaluation.clips import Clip
from whisperlite.evaluation.metrics import bootstrap, compare
from whisperlite.evaluation.tables import table
from workspace import CLI, MODELS, ROOT, THREADS, arguments, clips, cpu, spaced, write_wav

OURS, FULL, PLAIN = "whisperlite", "whisperlite full", "faster-whisper"
RELEASED, NO_DRAFT = "whisperlite b00b830", "whisperlite no draft"
GREEDY = (OURS, RELEASED, "OpenVINO", PLAIN, "faster-whisper batched", "whisper.cpp")
ACCURACY = OURS, RELEASED, PLAIN
RESULTS = MODELS / "peers.json"
_WORKER = [sys.executable, str(Path(__file__).with_name("engines.py"))]
_PACKAGES = "ai-edge-litert", "openvino-genai", "faster-whisper", "ctranslate2", "pywhispercpp"


@dataclass(frozen=True)
class Work:
    sets: Sequence[tuple[str, str]] = (("librispeech", "test-other"),)
    engines: Sequence[str] = GREEDY
    beams: int = 1
    long: bool = False
    detect: bool = False


WORK = {
    "utterances": Work(engines=(*GREEDY, NO_DRAFT, FULL, f"{RELEASED} full")),
    "commands": Work([("words", "")]),
    "long-form": Work([("longform", "")], (*GREEDY, NO_DRAFT), long=True),
    "meetings": Work([("meetings", "")], GREEDY[:4], long=True),
    "low-rank": Work(engines=(OURS, "whisperlite low rank", NO_DRAFT, "OpenVINO")),
    "detection": Work([("multilingual", "")], detect=True),
    "beam-5": Work(engines=(*GREEDY[:5], "whisper.cpp beam"), beams=5),
    # Accuracy on everyday speech, with each engine's own timestamps and fallback.
    "words": Work([("words", "")], ACCURACY, long=True),
    "digits": Work([("digits-8khz", "")], ACCURACY, long=True),
    "phrases": Work([("phrases", "")], ACCURACY, long=True),
    "turns": Work([("meeting-turns", "")], ACCURACY, long=True),
    "children": Work([("children", "")], ACCURACY, long=True),
    "all-speech": Work([("librispeech", ""), ("multilingual", "")], (OURS, FULL, PLAIN)),
}


def run(work: Work, model: str, limit: int | None) -> dict[str, Any]:
    chosen = spaced([clip for folder, match in work.sets for clip in clips(folder, match)], limit)
    commands = {e: [*_WORKER, e, str(model_for(e, model)), str(THREADS)] for e in work.engines}
    return _summary(chosen, in_turns(commands, chosen, work))


def in_turns(
    commands: dict[str, list[str]], chosen: list[Clip], work: Work
) -> dict[str, list[Any]]:
    """Each worker's text, seconds and peak megabytes for each clip."""
    answers: dict[str, list[Any]] = {engine: [] for engine in commands}
    with ExitStack() as stack:
        scratch, pipe = Path(stack.enter_context(tempfile.TemporaryDirectory())), subprocess.PIPE
        workers = {
            engine: stack.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            )
            for engine, command in commands.items()
        }
        for index, clip in enumerate([chosen[0], *chosen]):  # the first round warms up
            samples = clip.read()
            if not index:
                samples = samples[: 3 * SAMPLE_RATE]
            np.save(scratch / "clip.npy", samples)
            language = None if work.detect else clip.language
            request = json.dumps([str(scratch / "clip.npy"), language, work.beams, work.long])
            for engine in np.roll(list(workers), index):
                worker = workers[engine]
                assert worker.stdin and worker.stdout
                time.sleep(0.05)  # the last engine's threads spin before they sleep
                print(request, file=worker.stdin, flush=True)
                answers[engine].append(json.loads(worker.stdout.readline()))
    return {engine: found[1:] for engine, found in answers.items()}


def _summary(chosen: list[Clip], answers: dict[str, list[Any]]) -> dict[str, Any]:
    comparisons = {
        engine: [
            compare(clip.text, answer[0], clip.language or "en")
            for clip, answer in zip(chosen, found, strict=True)
        ]
        for engine, found in answers.items()
    }
    lengths, summary = [c.length for c in comparisons[OURS]], {}
    for engine, found in answers.items():
        errors = np.array([c.errors for c in comparisons[engine]])
        excess = errors - [c.errors for c in comparisons[OURS]]
        summary[engine] = {
            "seconds": [answer[1] for answer in found],
            "megabytes": found[-1][2],
            "wer": bootstrap(errors.tolist(), lengths)[0],
            "wer_over_ours": bootstrap(excess.tolist(), lengths)[1:],
            "texts": [answer[0] for answer in found],
        }
    return summary


def start_up(model: str, scratch: Path) -> dict[str, Any]:
    """From process start to the text of a 5 s WAV file; ours through the real command."""
    samples = clips("librispeech", "test-other")[0].read()[: 5 * SAMPLE_RATE]
    file = write_wav(scratch / "clip.wav", samples)
    commands = {e: [*_WORKER, e, str(model_for(e, model)), str(THREADS)] for e in GREEDY}
    flags = f"--language en --no-timestamps --temperature 0 --threads {THREADS}".split()
    commands[OURS] = [*CLI, "transcribe", file, "--model", str(model_for(OURS, model)), *flags]
    request, times = json.dumps([file, "en", 1, False]), {e: list[float]() for e in GREEDY}
    for _ in range(6):
        for engine, command in commands.items():
            began = time.perf_counter()
            subprocess.run(command, input=request, text=True, capture_output=True, check=True)
            times[engine].append(time.perf_counter() - began)
    return {engine: {"seconds": found[1:]} for engine, found in times.items()}


def report(rows: dict[str, dict[str, Any]]) -> str:
    lines = []
    for name, engines in rows.items():
        peers = [found["seconds"] for engine, found in engines.items() if OURS not in engine]
        fastest = min(peers or [engines[OURS]["seconds"]], key=sum)
        for engine, found in engines.items():
            ratios = statistics.quantiles(np.divide(fastest, found["seconds"]), n=4)
            quality = ["-"] * 3
            if "wer" in found:
                low, high = found["wer_over_ours"]
                quality = [
                    f"{found['wer']:.1f}",
                    f"{low:+.1f} to {high:+.1f}",
                    f"{found['megabytes']:.0f}",
                ]
            total = sum(found["seconds"])
            speed = (
                f"{total:.1f}",
                f"{sum(fastest) / total:.2f}",
                f"{ratios[0]:.2f} to {ratios[2]:.2f}",
            )
            lines.append((name, len(fastest), engine, *speed, *quality))
    header = "work", "clips", "engine", "s", "x fastest peer", "quartiles", "WER %"
    return table((*header, "over ours, 95 %", "peak MB"), lines)


def main() -> None:
    parser = arguments(__doc__, "tiny base small")
    parser.add_argument(
        "--work", nargs="*", choices=[*WORK, "start-up"], default=[*WORK, "start-up"]
    )
    parser.add_argument("--without", nargs="*", default=[], help="engines whose name holds this")
    parser.add_argument("--chart", type=Path, default=ROOT / "docs" / "speed.png")
    args = parser.parse_args()
    setup = {"cpu": cpu(), "threads": THREADS} | {name: version(name) for name in _PACKAGES}
    earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    rows = earlier["rows"] if earlier.get("setup") == setup else {}  # so that rows can be run apart
    with tempfile.TemporaryDirectory() as scratch:
        for model in args.models:
            for name in args.work:
                work, folder = WORK.get(name), Path(scratch)
                if work:
                    kept = [e for e in work.engines if not any(part in e for part in args.without)]
                    work = replace(work, engines=kept)
                found = run(work, model, args.limit) if work else start_up(model, folder)
                rows[f"{name}, {model}"] = found
                write_file(RESULTS, json.dumps({"setup": setup, "rows": rows}).encode())
    print(setup, report(rows), sep="\n")
    draw(rows, f"{setup['cpu']}, {THREADS} threads, int8", args.chart)


if __name__ == "__main__":
    main()
