"""Error rates after Whisper's text normalizers.

The `eval` extra is imported on use: this package's clips and tables serve those without it too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..text.languages import WITHOUT_SPACES


@dataclass(frozen=True)
class Comparison:
    """`metric` is "WER", or "CER" for a language without spaces."""

    metric: str
    errors: int
    length: int
    diff: str


@cache
def _normalizer(english: bool) -> Callable[[str], str]:
    from whisper_normalizer.basic import BasicTextNormalizer
    from whisper_normalizer.english import EnglishTextNormalizer

    normalizer: Callable[[str], str] = EnglishTextNormalizer() if english else BasicTextNormalizer()
    return normalizer


def compare(reference: str, hypothesis: str, language: str) -> Comparison:
    """The diff marks [-what is missing-] and {+what is extra+}."""
    import jiwer

    by_character = language in WITHOUT_SPACES
    texts = (
        _normalizer(language == "en")(t.replace("\u2019", "'")) for t in (reference, hypothesis)
    )
    truth, heard = (list("".join(t.split())) if by_character else t.split() for t in texts)
    result = jiwer.process_words(" ".join(truth), " ".join(heard))
    joiner, parts = "" if by_character else " ", []
    for chunk in result.alignments[0]:
        old = joiner.join(truth[chunk.ref_start_idx : chunk.ref_end_idx])
        new = joiner.join(heard[chunk.hyp_start_idx : chunk.hyp_end_idx])
        changed = (f"[-{old}-]" if old else "") + (f"{{+{new}+}}" if new else "")
        parts.append(old if chunk.type == "equal" else changed)
    errors = result.substitutions + result.deletions + result.insertions
    return Comparison("CER" if by_character else "WER", errors, len(truth), joiner.join(parts))


def bootstrap(errors: Sequence[int], lengths: Sequence[int]) -> tuple[float, float, float]:
    """The rate in percent and its 95 % interval, from resampling whole clips.

    Given two systems' differences in errors, this is the paired bootstrap.
    """
    wrong, total, rng = np.array(errors), np.array(lengths), np.random.default_rng(0)
    draws = (rng.integers(len(wrong), size=len(wrong)) for _ in range(2000))
    rates = [100 * wrong[draw].sum() / max(total[draw].sum(), 1) for draw in draws]
    low, high = np.percentile(rates, [2.5, 97.5])
    return float(100 * wrong.sum() / max(total.sum(), 1)), float(low), float(high)
