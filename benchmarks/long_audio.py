"""Time and peak memory of `whisperlite transcribe` on 6 and on 60 minutes of speech."""

import tempfile
from pathlib import Path

import numpy as np

from whisperlite.audio.samples import SAMPLE_RATE
from workspace import CLI, THREADS, arguments, bundle, clips, cpu, measured, write_wav


def main() -> None:
    name = arguments(__doc__, "tiny").parse_args().models[0]
    speech = np.resize(clips("longform", "1088")[0].read(), 6 * 60 * SAMPLE_RATE)
    print(cpu())
    with tempfile.TemporaryDirectory() as scratch:
        for minutes in (6, 60):
            file = write_wav(Path(scratch, f"{minutes}.wav"), speech, minutes // 6)
            flags = "--model", str(bundle(name)), "--threads", str(THREADS)
            seconds, megabytes = measured([*CLI, "transcribe", file, *flags])
            print(f"{name}, {minutes} minutes: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
