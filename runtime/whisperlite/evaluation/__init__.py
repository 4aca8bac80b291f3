"""Scoring and timing models on labelled speech. Needs the `eval` extra."""

from .clips import Clip, load_clips
from .drafting import DraftReport, bench_drafts
from .scoring import Evaluation, evaluate

__all__ = ["Clip", "DraftReport", "Evaluation", "bench_drafts", "evaluate", "load_clips"]
