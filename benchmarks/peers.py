"""Whisperlite beside its release and its peers: same weights, threads and settings.

The engines take turns on every clip, so that a busy machine slows them alike. Work named "command
line" is timed from the start of a process to its end, on WAV files, and the engines take turns on
each of several runs.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np

from chart import draw
from peer_models import model_for
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.bundle.atomic import write_file
from whisperlite.evaluation.clips import Clip
from whisperlite.evaluation.metrics import bootstrap, compare
from whisperlite.evaluation.tables import table
from workspace import CLI, MODELS, ROOT, THREADS, arguments, clips, cpu, measured, spaced, write_wav

OURS, FULL, PLAIN = "whisperlite", "whisperlite full", "faster-whisper"
RELEASED, NO_DRAFT = "whisperlite 7078ef0", "whisperlite no draft"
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
    files: Literal["each", "joined"] | None = None  # how a whole process is given the clips
    limit: int | None = None
    runs: int = 1


WORK = {
    "command-line-long": Work([("longform", "")], GREEDY[:4], long=True, files="joined"),
    "command-line-meetings": Work([("meetings", "")], GREEDY[:4], long=True, files="joined"),
    "command-line-folder": Work(engines=GREEDY[:4], long=True, files="each"),
    "command-line-one-clip": Work(engines=GREEDY[:4], long=True, files="each", limit=1),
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
    found = [clip for folder, match in work.sets for clip in clips(folder, match)]
    commands = {e: [*_WORKER, e, str(model_for(e, model)), str(THREADS)] for e in work.engines}
    if work.files:
        english = [clip for clip in found if clip.language == "en"]
        return as_processes(commands, spaced(english, limit or work.limit), work)
    chosen = spaced(found, limit)
    references = [(clip.text, clip.language or "en") for clip in chosen]
    return _summary(references, in_turns(commands, chosen, work))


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


def _summary(references: list[tuple[str, str]], answers: dict[str, list[Any]]) -> dict[str, Any]:
    comparisons = {
        engine: [
            compare(text, answer[0], language)
            for (text, language), answer in zip(references, found, strict=True)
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


def as_processes(commands: dict[str, list[str]], chosen: list[Clip], work: Work) -> dict[str, Any]:
    """Ours run as `whisperlite transcribe`. A peer's worker loads its model and takes each file."""
    audio, texts = [clip.read() for clip in chosen], [clip.text for clip in chosen]
    if work.files == "joined":
        audio, texts = [np.concatenate(audio)], [" ".join(texts)]
    runs: dict[str, list[tuple[list[str], float, float]]] = {engine: [] for engine in commands}
    with tempfile.TemporaryDirectory() as scratch:
        files = [write_wav(Path(scratch, f"{n:03}.wav"), each) for n, each in enumerate(audio)]
        for index in range(work.runs):
            for engine in np.roll(list(commands), index):
                runs[engine].append(_process(engine, commands[engine], files))
    answers = {e: [(text, 0, found[0][2]) for text in found[0][0]] for e, found in runs.items()}
    summary = _summary([(text, "en") for text in texts], answers)
    return {e: summary[e] | {"seconds": [run[1] / work.runs for run in runs[e]]} for e in runs}


def _process(engine: str, worker: list[str], files: list[str]) -> tuple[list[str], float, float]:
    """The text of each file, and the process's seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as out:
        if OURS not in engine:
            requests = "".join(json.dumps([file, "en", 1, True]) + "\n" for file in files)
            began = time.perf_counter()
            lines = subprocess.check_output(worker, input=requests, text=True).splitlines()
            seconds, answers = time.perf_counter() - began, list(map(json.loads, lines))
            return [answer[0] for answer in answers], seconds, answers[-1][2]
        source = MODELS / "release" if engine == RELEASED else ROOT
        flags = "--model", worker[-2], "--threads", str(THREADS), "--language", "en"
        command = [*CLI, "transcribe", *files, *flags, "--output-dir", out]
        figures = measured(["env", f"PYTHONPATH={source / 'runtime'}", *command])
        return [file.read_text() for file in sorted(Path(out).glob("*.txt"))], *figures


def report(rows: dict[str, dict[str, Any]]) -> str:
    lines = []
    for name, engines in rows.items():
        peers = [found["seconds"] for engine, found in engines.items() if OURS not in engine]
        fastest = min(peers or [engines[OURS]["seconds"]], key=sum)
        for engine, found in engines.items():
            ratios = np.quantile(np.divide(fastest, found["seconds"]), [0.25, 0.75])
            low, high = found["wer_over_ours"]
            quality = f"{found['wer']:.1f}", f"{low:+.1f} to {high:+.1f}", round(found["megabytes"])
            total = sum(found["seconds"])
            released = sum(engines[RELEASED]["seconds"]) if RELEASED in engines else None
            speed = (
                f"{total:.1f}",
                f"{released / total:.2f}" if released else "-",
                f"{sum(fastest) / total:.2f}",
                f"{ratios[0]:.2f} to {ratios[1]:.2f}",
            )
            lines.append((name, len(found["texts"]), engine, *speed, *quality))
    header = "work", "clips", "engine", "s", "x release", "x fastest peer", "quartiles", "WER %"
    return table((*header, "over ours, 95 %", "peak MB"), lines)


def main() -> None:
    parser = arguments(__doc__, "tiny base small")
    parser.add_argument("--work", nargs="*", choices=WORK, default=list(WORK))
    parser.add_argument("--without", nargs="*", default=[], help="engines whose name holds this")
    parser.add_argument("--runs", type=int, default=3, help="of each whole process")
    parser.add_argument("--chart", type=Path, default=ROOT / "docs" / "speed.png")
    args = parser.parse_args()
    setup = {"cpu": cpu(), "threads": THREADS} | {name: version(name) for name in _PACKAGES}
    earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    rows = earlier["rows"] if earlier.get("setup") == setup else {}  # so that rows can be run apart
    for model in args.models:
        for name in args.work:
            kept = [e for e in WORK[name].engines if not any(part in e for part in args.without)]
            work = replace(WORK[name], engines=kept, runs=args.runs)
            rows[f"{name}, {model}"] = run(work, model, args.limit)
            write_file(RESULTS, json.dumps({"setup": setup, "rows": rows}).encode())
    print(setup, report(rows), sep="\n")
    draw(rows, f"{setup['cpu']}, {THREADS} threads, int8", args.chart)


if __name__ == "__main__":
    main()
