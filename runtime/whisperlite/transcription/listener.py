"""The lengths with which commands lead a lone word in."""

from . import thresholds as th
from .speech_map import to_samples

LEAD_IN, WORD = to_samples(th.LEAD_IN), to_samples(th.ONE_WORD)
