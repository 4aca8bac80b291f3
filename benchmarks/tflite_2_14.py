"""Each export for TFLite 2.14 on the real tflite-runtime, beside the wrapped `generate`."""

from __future__ import annotations

import os

from peers import Work, in_turns
from whisperlite.evaluation.metrics import compare
from whisperlite.evaluation.tables import table
from workspace import ROOT, THREADS, arguments, bundle, clips, cpu

FORMS = {
    "one file, transformers": ("--single-file", "--graph", "transformers", "--language", "en"),
    "one file, fast": ("--single-file", "--language", "en"),
    "one file, fast, 10 s": ("--single-file", "--language", "en", "--seconds", "10"),
    "split": ("--target", "tflite-2.14"),
}


def main() -> None:
    parser = arguments(__doc__, "tiny")
    parser.add_argument(
        "--python", required=True, help="has requirements-tflite-2.14.txt installed"
    )
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(ROOT / "runtime")
    worker = [args.python, str(ROOT / "benchmarks" / "engines.py"), "whisperlite"]
    commands = {
        f"{form}, {precision}": [
            *worker,
            str(bundle(args.models[0], *flags, "--precision", precision)),
            str(THREADS),
        ]
        for precision in ("float32", "int8")
        for form, flags in FORMS.items()
    }
    chosen, rows = clips("librispeech", "test-other", args.limit), []
    answers = in_turns(commands, chosen, Work())
    for name, found in answers.items():
        scored = [
            compare(clip.text, answer[0], "en") for clip, answer in zip(chosen, found, strict=True)
        ]
        wer = 100 * sum(c.errors for c in scored) / sum(c.length for c in scored)
        same = sum(a[0] == b[0] for a, b in zip(found, next(iter(answers.values())), strict=True))
        rows.append(
            (name, f"{sum(a[1] for a in found):.1f}", f"{wer:.1f}", same, f"{found[-1][2]:.0f}")
        )
    print(f"{cpu()}, {len(chosen)} clips")
    print(table(("export", "s", "WER %", "texts as in the first row", "peak MB"), rows))


if __name__ == "__main__":
    main()
