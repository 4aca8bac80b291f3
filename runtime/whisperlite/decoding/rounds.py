"""One window's rounds of drafting and verifying."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..engine.pool import working_time
from ..engine.state import Branch, Floats, WindowState
from .account import LONGEST, DraftAccount
from .drafts import Draft


@dataclass
class Tally:
    """What the decoders have done. Preparing a draft counts as encoding, and is left out."""

    decoder_seconds: float = 0.0
    drafted: int = 0
    accepted: Counter[int] = field(default_factory=Counter)  # rounds, by tokens accepted


class DraftRounds:
    """Drafts and verifies one window. `length` is a number of tokens, or an account that sets it.

    Timing the draft for its account needs the cost of a plain step. The first round also reads the
    prompt and the second resizes the graph, so the second and third are decoded plainly, and the
    faster counts.
    """

    def __init__(self, draft: Draft, length: int | DraftAccount, tally: Tally) -> None:
        self._draft, self._length, self._tally = draft, length, tally
        self._audit = length if isinstance(length, DraftAccount) and length.audits else None
        self._rounds = 0
        self._plain_seconds: list[float] = []
        began = working_time()
        draft.prepare()
        seconds = working_time() - began
        tally.decoder_seconds -= seconds
        if self._audit:
            self._audit.settle(-seconds)

    def begin(
        self, state: WindowState, prompt: Sequence[int], tokens: Sequence[int], room: int
    ) -> tuple[list[int], Floats]:
        """At most `room` guesses, and the logits that follow `tokens` and each guess."""
        self._began = working_time()
        self._rounds += 1
        guesses: list[int] = []
        if self._audit and self._rounds in (2, 3):
            logits, other_rows = state.logits([[*prompt, *tokens]])[0], 0
        else:
            count = min(room, self._count())
            guesses = self._draft.propose(tokens, count) if count else []
            branch = Branch([*prompt, *tokens, *guesses], len(guesses) + 1)
            logits, other_rows = self._draft.verify(state, branch)
        self._drafted, self._extra_rows = len(guesses), len(guesses) + other_rows
        return guesses, logits

    def _count(self) -> int:
        if isinstance(self._length, int):
            return self._length
        return LONGEST if self._draft.knows_its_odds else self._length.length()

    def end(self, accepted: int) -> None:
        seconds = working_time() - self._began
        if self._drafted:
            self._tally.drafted += self._drafted
            self._tally.accepted[accepted] += 1
            if isinstance(self._length, DraftAccount):
                self._length.record(self._drafted, accepted)
        if not self._audit or self._rounds == 1:
            return
        if not self._extra_rows:
            self._plain_seconds.append(seconds)
        else:
            step_seconds = min(self._plain_seconds[:2])
            self._audit.record_cost(self._extra_rows, accepted, seconds, step_seconds)
