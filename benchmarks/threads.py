"""What a second thread gains on a folder and on one long recording, and what it costs in memory.

It times `whisperlite transcribe`, less its start-up, with the thread counts taking turns.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np

from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.evaluation.tables import table
from workspace import CLI, arguments, bundle, clips, cpu, measured, write_wav

_ROUNDS = 2


def run(audio: Path, model: Path, threads: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as out:
        flags = "--model", str(model), "--language", "en", "--threads", str(threads)
        return measured([*CLI, "transcribe", str(audio), *flags, "--output-dir", out])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    model, rows = bundle(args.models[0]), []
    with tempfile.TemporaryDirectory() as scratch:
        silence, folder, long = (Path(scratch, name) for name in ("none.wav", "clips", "long.wav"))
        write_wav(silence, np.zeros(SAMPLE_RATE, np.float32))
        write_wav(long, np.concatenate([clip.read() for clip in clips("longform", limit=3)]))
        folder.mkdir()
        for number, clip in enumerate(clips("librispeech", "test-other", args.limit)):
            write_wav(folder / f"{number}.wav", clip.read())
        start_up = min(run(silence, model, 1)[0] for _ in range(_ROUNDS))
        for work, audio in (("folder", folder), ("long recording", long)):
            runs = [[run(audio, model, count) for count in args.threads] for _ in range(_ROUNDS)]
            seconds, megabytes = (np.min(runs, axis=0) - [start_up, 0]).T
            for count, time, peak in zip(args.threads, seconds, megabytes, strict=True):
                rows.append((work, count, f"{time:.1f}", f"{seconds[0] / time:.2f}", f"{peak:.0f}"))
    print(cpu(), table(("work", "threads", "s", "speed", "peak MB"), rows), sep="\n")


if __name__ == "__main__":
    main()
