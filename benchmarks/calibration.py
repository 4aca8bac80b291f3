"""How much speech full-int8 needs: divergence from float32 and WER, by calibration clips."""

from __future__ import annotations

import numpy as np

import whisperlite
from whisperlite.bundle import open_bundle
from whisperlite.engine.network import Network
from whisperlite.engine.state import Floats
from whisperlite.evaluation import evaluate
from whisperlite.evaluation.tables import table
from workspace import THREADS, arguments, bundle, clips


def _logprobs(network: Network, samples: Floats, said: tuple[int, ...]) -> Floats:
    sequence = [*network.manifest.tokens.start("en", "transcribe", True), *said[:-1]]
    logits = network.listen(samples, fit=True).logits([sequence], len(said))[0]
    logits -= logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--clips", type=int, nargs="+", default=[7, 14, 28, 56])
    args = parser.parse_args()
    name, chosen = args.models[0], clips("librispeech", "test-other", args.limit)
    exact = bundle(name, "--precision", "float32")
    model, network = whisperlite.load(exact, THREADS), Network(open_bundle(exact), THREADS)
    truths = []
    for samples in (clip.read() for clip in chosen):
        said = model.transcribe(samples, language="en").windows[0].hypotheses[0].tokens
        truths.append((samples, said, _logprobs(network, samples, said)))
    rows = [("float32", "", f"{evaluate(model, chosen).rates[0].rate:.1f}")]
    for count in args.clips:
        folder = bundle(name, "--precision", "full-int8", "--calibration-clips", str(count))
        network = Network(open_bundle(folder), THREADS)
        steps = [
            (np.exp(true) * (true - _logprobs(network, samples, said))).sum(axis=1)
            for samples, said, true in truths
        ]
        rate = evaluate(whisperlite.load(folder, THREADS), chosen).rates[0].rate
        rows.append((str(count), f"{np.concatenate(steps).mean():.4f}", f"{rate:.1f}"))
    print(table(("calibration clips", "KL from float32", "WER %"), rows))


if __name__ == "__main__":
    main()
