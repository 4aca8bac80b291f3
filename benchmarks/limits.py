"""The encoder beside the CPU's matrix-multiply rate, and a token beside its memory bandwidth."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.bundle import open_bundle
from whisperlite.engine.network import Network
from workspace import THREADS, arguments, bundle, clips, cpu


def best(work: Callable[[], object], repeats: int = 7) -> float:
    def once() -> float:
        began = time.perf_counter()
        work()
        return time.perf_counter() - began

    return min(once() for _ in range(repeats))


def profile(network: Network, seconds: int) -> None:
    d, ids = network.manifest.dims, network.manifest.tokens
    samples = clips("longform", "1088")[0].read()[: seconds * SAMPLE_RATE]
    audio = network.encoder(samples, fit=True)
    rows = len(audio.bias)
    mel = best(partial(network.log_mel, samples, 2 * rows))
    encoder = best(partial(network.encoder, samples, True)) - mel
    project = best(partial(network.decoder.open, audio))
    state = network.decoder.open(audio)
    per_row = d.n_audio_layer * (12 * d.n_state + 2 * rows) + 6 * d.n_mels + 3 * d.n_state
    tokens = ids.start("en", "transcribe", timestamps=False)

    def steps(count: int) -> None:
        for _ in range(5):
            tokens.extend([400] * count)
            state.logits([tokens], count)

    step, four = best(partial(steps, 1)) / 5, best(partial(steps, 4), 2) / 5
    read = d.n_state * (d.n_text_layer * (14 * d.n_state + 2 * rows) + d.n_vocab // 2)
    print(
        f"{seconds} s, {rows} rows: log-mel {mel * 1e3:.0f} ms, encoder {encoder * 1e3:.0f} ms "
        f"({rows * per_row * d.n_state / encoder / 1e9:.0f} GMAC/s), "
        f"projection {project * 1e3:.0f} ms, token {step * 1e3:.1f} ms "
        f"({read / step / 1e9:.0f} GB/s), 4 tokens {four * 1e3:.1f} ms"
    )


def main() -> None:
    args = arguments(__doc__).parse_args()
    for name in args.models:
        network = Network(open_bundle(bundle(name)), THREADS)
        print(name)
        for seconds in (2, 8, 30):
            profile(network, seconds)
    parts = np.ones((THREADS, 1 << 26), np.float32)
    with ThreadPoolExecutor(THREADS) as pool:
        bandwidth = parts.nbytes / best(lambda: list(pool.map(np.max, parts)))
    square = np.ones((2048, 2048), np.float32)
    rate = 2048**3 / best(lambda: square @ square)
    print(f"{cpu()}: reads {bandwidth / 1e9:.0f} GB/s, OpenBLAS float32 {rate / 1e9:.0f} GMAC/s")


if __name__ == "__main__":
    main()
