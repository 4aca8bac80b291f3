"""How far the fitted window moves a model from the full one: KL divergence a token, and WER.

Each clip is encoded once in each way, and decoded greedily without timestamps or retries. The
divergence is measured along the full window's text.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from tqdm import tqdm

from whisperlite.bundle import open_bundle
from whisperlite.engine.network import Network
from whisperlite.evaluation.metrics import bootstrap, compare
from whisperlite.evaluation.tables import table
from whisperlite_export.greedy import decode_greedily
from whisperlite_export.whisper.numeric import divergence
from workspace import THREADS, arguments, bundle, clips, cpu

_MOST_TOKENS = 224


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--low-rank", metavar="SHARE", help="also score that export, fitted")
    args = parser.parse_args()
    chosen, name = clips("librispeech", limit=args.limit or 100), args.models[0]
    network = Network(open_bundle(bundle(name)), THREADS)
    ways = {"full": (network, False), "fit": (network, True)}
    if args.low_rank:
        smaller = open_bundle(bundle(name, "--low-rank", args.low_rank))
        ways["fit, low rank"] = Network(smaller, THREADS), True
    ids, lengths = network.manifest.tokens, []
    prompt = ids.start("en", "transcribe", False)
    steps, errors = defaultdict[str, list[float]](list), defaultdict[str, list[int]](list)
    for clip in tqdm(chosen, name, leave=False):
        for way, (model, fit) in ways.items():
            state = model.listen(clip.read(), fit=fit)
            said, logits = decode_greedily(state, model.manifest, prompt, _MOST_TOKENS)
            if not fit:
                path, exact = [*prompt, *said[:-1]], logits
            else:
                logits = state.logits([path], len(exact))[0]
            steps[way] += divergence(exact, logits).tolist()
            scored = compare(clip.text, network.tokenizer.decode(said[:-1]), "en")
            errors[way].append(scored.errors)
        lengths.append(scored.length)
    rows = []
    for way, found in errors.items():
        excess = bootstrap(np.subtract(found, errors["full"]).tolist(), lengths)
        figures = f"{np.mean(steps[way]):.4f}", f"{100 * sum(found) / sum(lengths):.2f}"
        rows.append((way, *figures, "{:+.2f} ({:+.2f} to {:+.2f})".format(*excess)))
    header = "window", "KL, nats a token", "WER %", "over full (95 %)"
    print(f"{name}, {cpu()}, {len(chosen)} clips", table(header, rows), sep="\n")


if __name__ == "__main__":
    main()
