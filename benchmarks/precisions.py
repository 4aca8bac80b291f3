"""Size, WER and CPU time on one thread of each precision. The bundles take turns on each clip."""

from __future__ import annotations

import math
import time

import whisperlite
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.evaluation.metrics import bootstrap, compare
from whisperlite.evaluation.tables import table
from workspace import arguments, bundle, clips, cpu, spaced

FORMS = {
    "float32": ("--precision", "float32"),
    "int8": (),
    "full-int8": ("--precision", "full-int8"),
    "int4": ("--precision", "int4"),
    "int4-uncalibrated": ("--precision", "int4"),
    "low-rank": ("--low-rank", "0.67"),
    "int16x8": ("--precision", "int16x8", "--seconds", "10"),
    "int8-10s": ("--seconds", "10"),
}
CALIBRATED = "full-int8", "int4", "low-rank", "int16x8"


def main() -> None:
    parser = arguments(__doc__, "tiny base small")
    parser.add_argument("--precisions", nargs="+", choices=FORMS, default=list(FORMS)[:4])
    parser.add_argument("--calibration-clips", default="64")
    parser.add_argument("--speech", default="librispeech", help="a folder, such as multilingual")
    parser.add_argument("--match", default="test-other", help="'' is all the evaluation clips")
    parser.add_argument("--longest", type=float, default=math.inf, help="of a clip, in seconds")
    args = parser.parse_args()
    found = clips(args.speech, args.match)
    fitting = [clip for clip in found if len(clip.read()) <= args.longest * SAMPLE_RATE]
    chosen, rows = spaced(fitting, args.limit), []
    calibration = dict.fromkeys(CALIBRATED, ("--calibration-clips", args.calibration_clips))
    for name in args.models:
        folders = {f: bundle(name, *FORMS[f], *calibration.get(f, ())) for f in args.precisions}
        models = {form: whisperlite.load(folder, 1) for form, folder in folders.items()}
        errors: dict[str, list[int]] = {form: [] for form in models}
        seconds, lengths, audio = dict.fromkeys(models, 0.0), [], 0.0
        for clip in chosen:
            samples = clip.read()
            for form, model in models.items():
                began = time.process_time()
                result = model.transcribe(samples, language=clip.language)
                seconds[form] += time.process_time() - began
                comparison = compare(clip.text, result.text, clip.language or "en")
                errors[form].append(comparison.errors)
            lengths.append(comparison.length)
            audio += result.duration
        for form, folder in folders.items():
            size = sum(file.stat().st_size for file in folder.iterdir()) / 1e6
            excess = [a - b for a, b in zip(errors[form], errors[args.precisions[0]], strict=True)]
            interval = "{:+.1f} ({:+.1f} to {:+.1f})".format(*bootstrap(excess, lengths))
            wer = bootstrap(errors[form], lengths)[0]
            rows.append(
                (name, form, f"{size:.0f}", f"{wer:.1f}", interval, f"{audio / seconds[form]:.2f}")
            )
    print(f"{cpu()}, {len(chosen)} clips")
    print(table(("model", "precision", "MB", "WER %", "over the first", "x real time"), rows))


if __name__ == "__main__":
    main()
