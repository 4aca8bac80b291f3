"""`hotwords`: errors on the listed words and on the others, and what the list costs.

A list has every rare word of the clips, and so many that nobody says. Errors are divided between
the two kinds of word as in Le and others (2021), whose English word lists these are.
"""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

import jiwer

import whisperlite
from whisperlite import Model
from whisperlite.evaluation.clips import Clip
from whisperlite.evaluation.tables import table
from workspace import SPEECH, arguments, bundle, clips, cpu

_LISTS = SPEECH.parent / "vocabulary"
_RARE_LETTERS = 8  # in a language with no list of common words, a word this long counts as rare


def compare(
    model: Model, found: Sequence[Clip], language: str, sizes: Sequence[int]
) -> Iterator[tuple[str, ...]]:
    """A row with no list, and one for each number of unspoken terms. Times are one thread's."""
    said = Counter(word for clip in found for word in _words(clip.text))
    if language == "en":
        rare = said.keys() - (_LISTS / "common-words.txt").read_text().split()
    else:
        rare = {word for word in said if len(word) >= _RARE_LETTERS}
    unspoken = [w for w in (_LISTS / "distractors.txt").read_text().split() if w not in said]
    lists = [[], *([*sorted(rare), *unspoken[:size]] for size in sizes)]
    errors, seconds = [Counter[bool]() for _ in lists], [0.0] * len(lists)
    model.transcribe(found[0].read(), language=language, hotwords=lists[1])
    for (number, terms), clip in product(enumerate(lists), found):
        samples, began = clip.read(), time.process_time()
        text = model.transcribe(samples, language=language, hotwords=terms).text
        seconds[number] += time.process_time() - began
        errors[number].update(word in rare for word in _wrong(clip.text, text))
    listed = sum(said[word] for word in rare)
    counts = {True: listed, False: said.total() - listed}
    for terms, wrong, spent in zip(lists, errors, seconds, strict=True):
        rates = (f"{100 * wrong[kind] / count:.1f} of {count}" for kind, count in counts.items())
        yield language, str(len(terms)), *rates, f"{spent / seconds[0]:.2f}"


def _words(text: str) -> list[str]:
    spelt = text.lower().replace("mr.", "mister").replace("mrs.", "missus")
    return re.findall(r"[\w']+", spelt)


def _wrong(truth: str, text: str) -> Iterator[str]:
    """The words that were inserted, and the true ones that were lost or changed."""
    said, heard = _words(truth), _words(text) or ["-"]
    for chunk in jiwer.process_words(" ".join(said), " ".join(heard)).alignments[0]:
        if chunk.type == "insert":
            yield from heard[chunk.hyp_start_idx : chunk.hyp_end_idx]
        elif chunk.type != "equal":
            yield from said[chunk.ref_start_idx : chunk.ref_end_idx]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--languages", nargs="+", default=["en", "es", "de"])
    args = parser.parse_args()
    for size in args.models:
        model, rows = whisperlite.load(bundle(size), 1), list[tuple[str, ...]]()
        for language in args.languages:
            if language == "en":
                found = clips("librispeech", "test-other", args.limit)
            else:
                found = [
                    c for c in clips("multilingual") + clips("longform") if c.language == language
                ]
            rows += compare(model, found, language, [1000, 10_000] if language == "en" else [1000])
        print(f"{size} on {cpu()}")
        print(table(("language", "terms", "listed words, %", "others, %", "time"), rows))


if __name__ == "__main__":
    main()
