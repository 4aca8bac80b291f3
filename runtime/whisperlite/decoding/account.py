"""Whether a kind of draft pays on this machine, and how many tokens to ask of it."""

from __future__ import annotations

# One window can be unlucky or disturbed, so a draft is not paused before it has had this many.
TRIAL_WINDOWS = 3
# The share of all work that may go on trying a draft again: half of the 5 % at which a loss shows
# through timing noise.
ALLOWANCE = 0.025
LONGEST = 23  # with the token before it, three of the 8-row tiles that XNNPACK's kernels work in

# An audit times a window against plain steps, which costs a short one a sixth of its decoding.
# For a draft that pays, auditing only every so often makes that 2 %.
_AUDIT_EVERY = 8
_FADE_A_ROUND = 0.9  # estimates follow the last ten rounds or so: about one sentence
_FADE_A_WINDOW = 0.8  # so that a draft whose length fell to 0 is tried again within a few windows
# Before any evidence, as if four tokens had been drafted: three right, at a quarter step each.
_PRIOR_TOKENS, _PRIOR_HITS, _PRIOR_STEPS = 4, 3, 1
_LEAST_COST = 0.05  # of a plain step: under what a row cost on any CPU that was measured
_MOST_COST = 2  # a round slower than this many steps a row was disturbed from outside
_MOST_CREDIT = 2.0  # seconds: what a draft that stops paying may waste before it is paused


class DraftAccount:
    """What a kind of draft has saved a model, with its measured acceptance and cost.

    The credit grows by a small share of all working time, and by what the draft saves. It shrinks
    by what the draft wastes, and drafting pauses while it is negative. So a run loses at most that
    share and the first windows' trial.
    """

    def __init__(self) -> None:
        self.credit = 0.0  # seconds
        self.audits = True  # whether to time this window, which costs it two plain rounds
        self._windows = 0
        self._saving = 0.0  # in the last few windows that were timed
        self._hits = self._misses = 0.0
        self._extra_steps = self._rows = 0.0

    def earn(self, seconds: float) -> None:
        self.credit = min(self.credit + ALLOWANCE * seconds, _MOST_CREDIT)

    def admit(self) -> bool:
        """Whether to draft for the next window."""
        if self._windows >= TRIAL_WINDOWS and self.credit < 0:
            return False
        self._windows += 1
        self.audits = self._saving <= 0 or self._windows % _AUDIT_EVERY == 0
        if self.audits:
            self._fade(_FADE_A_WINDOW)
        return True

    def length(self) -> int:
        """Token k is drafted if it is likelier to be accepted than it costs in plain steps."""
        acceptance = (self._hits + _PRIOR_HITS) / (self._hits + self._misses + _PRIOR_TOKENS)
        cost = (self._extra_steps + _PRIOR_STEPS) / (self._rows + _PRIOR_TOKENS)
        return sum(acceptance**k > max(cost, _LEAST_COST) for k in range(1, LONGEST + 1))

    def record(self, drafted: int, accepted: int) -> None:
        self._hits = _FADE_A_ROUND * self._hits + accepted
        self._misses = _FADE_A_ROUND * self._misses + (accepted < drafted)

    def record_cost(self, rows: int, accepted: int, seconds: float, step_seconds: float) -> None:
        """Charge a round with that many extra `rows`: drafted tokens, and look-ahead decoders."""
        extra_steps = min(max(seconds / step_seconds - 1, 0), _MOST_COST * rows)
        self._extra_steps = _FADE_A_ROUND * self._extra_steps + extra_steps
        self._rows = _FADE_A_ROUND * self._rows + rows
        self.settle((accepted - extra_steps) * step_seconds)

    def settle(self, saved: float) -> None:
        self.credit = min(self.credit + saved, _MOST_CREDIT)
        self._saving += saved

    def _fade(self, keep: float) -> None:
        self._saving *= keep
        self._hits *= keep
        self._misses *= keep
        self._extra_steps *= keep
        self._rows *= keep
