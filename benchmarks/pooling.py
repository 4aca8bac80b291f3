"""How far the fitted window moves a model from the full one: KL divergence a token, and WER.

Each clip is encoded once in each way, and decoded greedily without timestamps or retries. The
divergence is measured along the full window's text.
"""

from __future__ import annotations

import numpy as np
from tqdm import tqdm

from whisperlite.bundle import SpecialTokens, open_bundle
from whisperlite.evaluation.metrics import bootstrap, compare
from whisperlite.evaluation.tables import table
from whisperlite.network.network import Network
from whisperlite.network.state import WindowState
from whisperlite_export.whisper.numeric import divergence
from workspace import THREADS, arguments, bundle, clips, cpu

_MOST_TOKENS = 224


def greedy(state: WindowState, ids: SpecialTokens, prompt: list[int]) -> list[int]:
    said: list[int] = []
    while len(said) < _MOST_TOKENS and said[-1:] != [ids.eot]:
        logits = state.logits([[*prompt, *said]], 1)[0][0]
        logits[[*ids.suppress, *(() if said else ids.begin_suppress)]] = -np.inf
        said.append(int(logits[: ids.eot + 1].argmax()))
    return said


def main() -> None:
    args, rows = arguments(__doc__).parse_args(), []
    chosen = clips("librispeech", limit=args.limit or 100)
    for name in args.models:
        network = Network(open_bundle(bundle(name)), THREADS)
        ids, tokenizer = network.manifest.tokens, network.tokenizer
        prompt, steps, scored = ids.start("en", "transcribe", False), [], []
        for clip in tqdm(chosen, name, leave=False):
            states = [network.listen(clip.read(), fit=fit) for fit in (False, True)]
            texts = [greedy(state, ids, prompt) for state in states]
            exact = [*prompt, *texts[0][:-1]]
            steps += [*divergence(*(state.logits([exact], len(texts[0]))[0] for state in states))]
            scored.append([compare(clip.text, tokenizer.decode(t[:-1]), "en") for t in texts])
        lengths = [full.length for full, _ in scored]
        rates = [100 * sum(pair[i].errors for pair in scored) / sum(lengths) for i in (0, 1)]
        excess = bootstrap([fit.errors - full.errors for full, fit in scored], lengths)
        interval = "{:+.1f} ({:+.1f} to {:+.1f})".format(*excess)
        rows.append((name, f"{np.mean(steps):.4f}", *(f"{rate:.1f}" for rate in rates), interval))
    header = "model", "KL, nats a token", "WER % full", "fit", "fit over full (95 %)"
    print(f"{cpu()}, {len(chosen)} clips", table(header, rows), sep="\n")


if __name__ == "__main__":
    main()
