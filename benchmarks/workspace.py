"""What every benchmark needs: its speech, its bundles and the machine's description."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import time
import wave
from pathlib import Path

from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.evaluation.clips import Clip, load_clips

ROOT = Path(__file__).resolve().parents[1]
MODELS = ROOT / "models" / "benchmarks"
SPEECH = Path(os.environ.get("WHISPERLITE_SPEECH", ROOT.parent / "shared" / "speech"))
THREADS = 2
CLI = [sys.executable, "-m", "whisperlite"]


def arguments(description: str | None, models: str = "base") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--models", nargs="+", default=models.split(), help="such as base, turbo")
    parser.add_argument("--limit", type=int, help="use this many clips, evenly spaced")
    return parser


def clips(folder: str, match: str = "", limit: int | None = None) -> list[Clip]:
    """Never the training split, which is for calibration."""
    found = [c for c in load_clips(SPEECH / folder, match=match) if not c.name.startswith("train")]
    return spaced(found, limit)


def spaced(found: list[Clip], limit: int | None) -> list[Clip]:
    count = min(limit or len(found), len(found))
    return [found[i * len(found) // count] for i in range(count)]


def write_wav(path: Path, samples: Samples, repeats: int = 1) -> str:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes() * repeats)
    return str(path)


def bundle(model: str, *flags: str) -> Path:
    """Exported on first use. Delete models/benchmarks after changing the exporter."""
    path = MODELS / "-".join([model, *(flag.lstrip("-") for flag in flags)])
    if not path.exists():
        is_calibrated = {"full-int8", "int16x8", "--low-rank", "--calibration-clips"} & set(flags)
        extra = ["--calibration", str(_calibration())] if is_calibrated else []
        export = ["export", model, "-o", str(path), "--no-verify"]
        subprocess.run([*CLI, *export, *flags, *extra], check=True)
    return path


def _calibration() -> Path:
    folder = MODELS / "calibration"
    folder.mkdir(parents=True, exist_ok=True)
    for file in (SPEECH / "librispeech").glob("train-clean_*"):
        if not (folder / file.name).exists():
            (folder / file.name).symlink_to(file)
    return folder


def cpu() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    flags = "avx2", "avx512_vnni", "avx_vnni", "amx_int8", "asimddp"
    found = [flag for flag in flags if f" {flag} " in info]
    return f"{name[1] if name else os.uname().machine} ({', '.join(found)})"


def measured(command: list[str]) -> tuple[float, float]:
    """Seconds and peak megabytes of a command. GNU time keeps this process's memory out of it."""
    began = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - began, int(done.stderr.split()[-1]) * 1024 / 1e6
