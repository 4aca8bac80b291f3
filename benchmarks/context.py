"""What long recordings lose without earlier text as context: words, punctuation, case and names.

Variants are those of `ablation.py`. Punctuation and case are scored on the words that are right,
in the recordings whose reference has them. A name is a word that the reference repeats and that
the model writes with a capital inside a sentence; its spellings are counted.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import jiwer
import numpy as np

import whisperlite
from ablation import applied
from whisperlite.audio.samples import Samples
from whisperlite.evaluation.metrics import compare
from whisperlite.evaluation.tables import table
from workspace import THREADS, arguments, bundle, clips

_WORD = re.compile(r"([\w'’]+)([^\w'’]*)")
_HEADER = "speech", "variant", "WER %", "wrong marks %", "wrong case %", "names, spellings", "rows"

Recording = tuple[Samples, str, str]  # with its text and its language


def recordings() -> dict[str, list[Recording]]:
    def joined(folder: str, match: str = "") -> Recording:
        found = clips(folder, match)
        text = " ".join(clip.text for clip in found)
        return np.concatenate([clip.read() for clip in found]), text, found[0].language or "en"

    long = [(clip.read(), clip.text, clip.language or "en") for clip in clips("longform")]
    sentences = [joined("multilingual", f"fleurs-{code}") for code in ("de", "es", "fr")]
    return {
        "English": [each for each in long if each[2] == "en"] + [joined("librispeech", "-141231-")],
        "other": [each for each in long if each[2] != "en"] + sentences,
        "meetings": [joined("meetings")],
    }


def _mark(after: str) -> str:
    return "." if re.search(r"[.!?]", after) else "," if re.search(r"[,;:]", after) else ""


def score(chosen: Sequence[Recording], texts: Sequence[str]) -> tuple[str, ...]:
    counts = Counter[str]()
    for (_, truth, language), text in zip(chosen, texts, strict=True):
        result = compare(truth, text, language)
        counts.update(errors=result.errors, words=result.length)
        true, written = _WORD.findall(truth), _WORD.findall(text)
        said, heard = (" ".join(word.lower() for word, _ in each) for each in (true, written))
        spellings, names = defaultdict[str, list[str]](list), set[str]()
        for chunk in jiwer.process_words(said, heard).alignments[0]:
            places = range(chunk.ref_start_idx, chunk.ref_end_idx)
            for i, j in zip(places, range(chunk.hyp_start_idx, chunk.hyp_end_idx), strict=False):
                (word, after), (own, own_after) = true[i], written[j]
                spellings[word.lower()].append(own.lower())
                if own.istitle() and len(word) > 4 and not _mark(written[j - 1][1]):
                    names.add(word.lower())
                if chunk.type == "equal" and not (truth.isupper() or truth.islower()):
                    counts.update(right=1, marks=_mark(after) != _mark(own_after), case=word != own)
        repeated = [spellings[name] for name in names if len(spellings[name]) > 1]
        counts.update(names=len(repeated), spellings=sum(len(set(each)) for each in repeated))
    shares = (f"{100 * counts[key] / max(1, counts['right']):.1f}" for key in ("marks", "case"))
    wer = f"{100 * counts['errors'] / counts['words']:.1f}"
    return wer, *shares, f"{counts['names']}, {counts['spellings']}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("variants", nargs="*", default=["condition_on_previous_text=true"])
    parser.add_argument("--threads", type=int, default=THREADS)
    args = parser.parse_args()
    model, rows = whisperlite.load(bundle(args.models[0]), args.threads), []
    for name, chosen in recordings().items():
        for variant in ("", *args.variants):
            with applied(variant) as options:
                results = [model.transcribe(audio, **options) for audio, _, _ in chosen]
            work = sum(window.audio_rows for result in results for window in result.windows)
            figures = score(chosen, [result.text for result in results])
            rows.append((name, variant or "defaults", *figures, work))
    print(table(_HEADER, rows))


if __name__ == "__main__":
    main()
