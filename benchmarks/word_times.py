"""Word times against the meetings' own, for transcripts and for an aligned text."""

from __future__ import annotations

import csv
import time
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

import whisperlite
from whisperlite import Word
from whisperlite.aligning.text import key_of
from whisperlite.evaluation.tables import table
from workspace import SPEECH, THREADS, arguments, bundle, cpu

_NEAR = 0.2  # seconds


def references() -> dict[str, list[Word]]:
    words = defaultdict(list)
    with (SPEECH / "meetings" / "words.csv").open() as file:
        for row in csv.DictReader(file):
            words[row["file_name"]].append(
                Word(float(row["start"]), float(row["end"]), row["word"], 1)
            )
    return {name: sorted(found, key=lambda word: word.start) for name, found in words.items()}


def are_near(truth: Sequence[Word], transcript: whisperlite.Transcript) -> list[bool]:
    """Return, for each word that both have, whether both of its ends are near the truth's."""
    words = [word for segment in transcript.segments for word in segment.words]
    keys = ([key_of(word.text) for word in side] for side in (truth, words))
    blocks = SequenceMatcher(None, *keys, autojunk=False).get_matching_blocks()  # type: ignore[call-overload]
    pairs = [(truth[a + i], words[b + i]) for a, b, size in blocks for i in range(size)]
    return [max(abs(a.start - b.start), abs(a.end - b.end)) <= _NEAR for a, b in pairs]


def main() -> None:
    args = arguments(__doc__).parse_args()
    model = whisperlite.load(bundle(args.models[0]), THREADS)
    near: dict[str, list[bool]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    for name, truth in list(references().items())[: args.limit]:
        audio = whisperlite.read_audio(SPEECH / "meetings" / name)
        began = time.perf_counter()
        transcript = model.transcribe(audio, language="en", word_timestamps=True)
        seconds["transcribe"] += (middle := time.perf_counter()) - began
        near["transcribe"] += are_near(truth, transcript)
        try:
            aligned = model.align(audio, " ".join(word.text for word in truth), language="en")
            near["align"] += are_near(truth, aligned)
        except whisperlite.DataError:  # a refusal counts as all of its words being wrong
            near["align"] += [False] * len(truth)
        seconds["align"] += time.perf_counter() - middle
    rows = [
        (kind, len(found), f"{100 * sum(found) / len(found):.1f}", f"{seconds[kind]:.1f}")
        for kind, found in near.items()
    ]
    print(cpu(), table(("", "words", f"both ends within {_NEAR} s, %", "s"), rows), sep="\n")


if __name__ == "__main__":
    main()
