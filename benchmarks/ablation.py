"""What a threshold of transcription is worth: the same speech with and without a change to it.

`ablation.py BUDGET=1 MARGIN=0.1,LOST=0.5` compares two variants with the defaults. A name in lower
case, such as `window=full`, is an option of `transcribe`. Work is counted, so no result is timed.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from unittest import mock

import whisperlite
from whisperlite import thresholds
from whisperlite.evaluation.clips import Clip
from whisperlite.evaluation.metrics import compare
from whisperlite.evaluation.tables import table
from workspace import THREADS, arguments, bundle, clips

SETS = {
    "utterances": ("librispeech", "test-other"),
    "long-form": ("longform", ""),
    "meetings": ("meetings", ""),
    "turns": ("meeting-turns", ""),
    "words": ("words", ""),
    "digits": ("digits-8khz", ""),
    "children": ("children", ""),
    "languages": ("multilingual", ""),
    "no-speech": ("no-speech", ""),
}
_HEADER = "variant", "speech", "WER %", "with text", "missed, s", "decoded windows", "their rows"


@contextmanager
def applied(variant: str) -> Iterator[dict[str, Any]]:
    """Change the variant's thresholds, and give its options."""
    changes: dict[str, Any] = dict(part.split("=") for part in variant.split(",") if part)
    for name, value in changes.items():
        with suppress(json.JSONDecodeError):  # anything else is text
            changes[name] = json.loads(value)
    options = {name: value for name, value in changes.items() if name.islower()}
    with ExitStack() as patches:
        for name in changes.keys() - options.keys():
            patches.enter_context(mock.patch.object(thresholds, name, changes[name]))
        yield options


def score(model: whisperlite.Model, chosen: Sequence[Clip], variant: str) -> tuple[object, ...]:
    """Return the figures of `_HEADER` for one variant on one set."""
    with applied(variant) as options:
        results = [
            model.transcribe(clip.read(), **{"language": clip.language, **options})
            for clip in chosen
        ]
    scored = [
        compare(clip.text, result.text, clip.language or "en")
        for clip, result in zip(chosen, results, strict=True)
    ]
    words = sum(each.length for each in scored)
    windows = [window for result in results for window in result.windows]
    return (
        f"{100 * sum(each.errors for each in scored) / words:.1f}" if words else "-",
        f"{sum(bool(result.text) for result in results)} of {len(results)}",
        f"{sum(end - start for result in results for start, end in result.missed):.1f}",
        len(windows),
        sum(window.audio_rows for window in windows),
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("variants", nargs="*", metavar="NAME=VALUE[,NAME=VALUE]")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--threads", type=int, default=THREADS)
    args = parser.parse_args()
    model = whisperlite.load(bundle(args.models[0]), args.threads)
    for name in args.sets:
        chosen = clips(*SETS[name], args.limit)
        variants = ["", *args.variants]
        rows = [(each or "defaults", name, *score(model, chosen, each)) for each in variants]
        print(table(_HEADER, rows), flush=True)


if __name__ == "__main__":
    main()
