"""Size, WER and speed of each precision on test-other, the bundles taking turns on every clip."""

from __future__ import annotations

import time

import whisperlite
from whisperlite.evaluation.metrics import bootstrap, compare
from whisperlite.evaluation.tables import table
from workspace import THREADS, arguments, bundle, clips, cpu

FORMS = {
    "float32": ("--precision", "float32"),
    "int8": (),
    "full-int8": ("--precision", "full-int8"),
    "int4": ("--precision", "int4"),
}


def main() -> None:
    parser = arguments(__doc__, "tiny base small")
    parser.add_argument("--precisions", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--match", default="test-other", help="'' is all the evaluation clips")
    args = parser.parse_args()
    chosen, rows = clips("librispeech", args.match, args.limit), []
    for name in args.models:
        folders = {form: bundle(name, *FORMS[form]) for form in args.precisions}
        models = {form: whisperlite.load(folder, THREADS) for form, folder in folders.items()}
        errors: dict[str, list[int]] = {form: [] for form in models}
        seconds, lengths, audio = dict.fromkeys(models, 0.0), [], 0.0
        for clip in chosen:
            samples = clip.read()
            for form, model in models.items():
                began = time.perf_counter()
                result = model.transcribe(samples, language="en")
                seconds[form] += time.perf_counter() - began
                comparison = compare(clip.text, result.text, "en")
                errors[form].append(comparison.errors)
            lengths.append(comparison.length)
            audio += result.duration
        for form, folder in folders.items():
            size = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
            excess = [a - b for a, b in zip(errors[form], errors[args.precisions[0]], strict=True)]
            interval = "{:+.1f} ({:+.1f} to {:+.1f})".format(*bootstrap(excess, lengths))
            wer = bootstrap(errors[form], lengths)[0]
            rows.append(
                (name, form, f"{size:.0f}", f"{wer:.1f}", interval, f"{audio / seconds[form]:.1f}")
            )
    print(f"{cpu()}, {len(chosen)} clips")
    print(table(("model", "precision", "MB", "WER %", "over the first", "x real time"), rows))


if __name__ == "__main__":
    main()
