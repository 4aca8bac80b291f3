"""One-file models on a bare interpreter, beside the released one and the Python runtime."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from peer_models import RELEASE, released_bundle
from peers import Work, in_turns
from whisperlite.evaluation.metrics import compare
from whisperlite.evaluation.tables import table
from workspace import ROOT, THREADS, arguments, bundle, clips, cpu

ONE = "--single-file", "--language", "en"
SPEECH = {"utterances": ("librispeech", "test-other"), "commands": ("words", "")}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--work", choices=SPEECH, default="utterances")
    parser.add_argument("--xnnpack", choices=["on", "off"], default="on")
    parser.add_argument("--front", choices=["reference", "app"], default="reference")
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--python", help="one with requirements-tflite-2.14.txt, in LiteRT's place")
    args = parser.parse_args()
    model, precision = args.models[0], ("--precision", args.precision)
    files = {
        RELEASE: released_bundle(model, *ONE, *precision),
        "--window fit": bundle(model, *ONE, *precision, "--window", "fit"),
    }
    if not args.python:
        elastic = "--window", "fit", "--target", "litert"
        files["--window fit --target litert"] = bundle(model, *ONE, *precision, *elastic)
        files["--input audio"] = bundle(model, *ONE, *precision, "--input", "audio")
    os.environ["PYTHONPATH"] = str(ROOT / "runtime")
    python, here = args.python or sys.executable, Path(__file__).parent
    commands = {
        name: [python, str(here / "bare.py"), str(path), str(THREADS), args.xnnpack, args.front]
        for name, path in files.items()
    }
    if args.xnnpack == "on":
        split = bundle(model, *precision, "--target", "tflite-2.14" if args.python else "litert")
        worker = [python, str(here / "engines.py"), "whisperlite", str(split), str(THREADS)]
        commands["split bundle, Model.transcribe"] = worker
    chosen, rows = clips(*SPEECH[args.work], args.limit), []
    for name, found in in_turns(commands, chosen, Work()).items():
        scored = [compare(c.text, answer[0], "en") for c, answer in zip(chosen, found, strict=True)]
        wer = 100 * sum(c.errors for c in scored) / sum(c.length for c in scored)
        rows.append((name, f"{sum(a[1] for a in found):.2f}", f"{wer:.1f}", f"{found[-1][2]:.0f}"))
    print(
        f"{cpu()}, {len(chosen)} clips", table(("export", "s", "WER %", "peak MB"), rows), sep="\n"
    )


if __name__ == "__main__":
    main()
