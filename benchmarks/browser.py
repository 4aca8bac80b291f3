"""The audio-input model beside the released one-file model, on LiteRT.js in Chromium.

With --page FILE, the page's time and memory for that recording instead.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from one_file import ONE
from peer_models import released_bundle
from whisperlite.audio.features import N_SAMPLES, LogMel
from whisperlite.bundle import open_bundle
from workspace import ROOT, arguments, bundle, clips, cpu


def measure_page(model: Path, recording: Path) -> None:
    """Prints the page's costs on a plain host, and on one that sends the headers for threads."""
    print(cpu())
    for threads in ([], ["threads"]):
        with tempfile.TemporaryDirectory() as site:
            command = ["node", "test/transcribe.mjs", str(model), site, str(recording), *threads]
            result = json.loads(subprocess.check_output(command, cwd=ROOT / "web"))
        print(
            f"{result['status']} {result['message']} {result['seconds']:.1f} s, "
            f"{result['cpuSeconds']:.1f} s of CPU, peak {result['peakMegabytes']:.0f} MB"
        )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--page", type=Path, metavar="FILE")
    args = parser.parse_args()
    flags = *ONE, "--precision", "int8"
    ours = open_bundle(bundle(args.models[0], *flags, "--input", "audio"))
    if args.page:
        measure_page(ours.path, args.page.resolve())
        return
    released = open_bundle(released_bundle(args.models[0], *flags))
    log_mel = LogMel(released.read_vocabulary()[0])
    chosen = [clip.read()[:N_SAMPLES] for clip in clips("librispeech", "test-other", args.limit)]
    with tempfile.TemporaryDirectory() as scratch:
        for name, made in (("audio", ours), ("released", released)):
            shutil.copy(made.graph_files[0], Path(scratch, f"{name}.tflite"))
        for number, samples in enumerate(chosen):
            np.pad(samples, (0, N_SAMPLES - len(samples))).tofile(
                Path(scratch, f"audio-{number}.f32")
            )
            log_mel(samples).tofile(Path(scratch, f"released-{number}.f32"))
        print(f"{cpu()}, {len(chosen)} clips, {sum(map(len, chosen)) / 16000:.0f} s", flush=True)
        inputs = str(ours.path), scratch, str(len(chosen)), "audio", "released"
        subprocess.run(["node", "test/speed.mjs", *inputs], cwd=ROOT / "web", check=True)


if __name__ == "__main__":
    main()
