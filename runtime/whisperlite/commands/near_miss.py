"""Whether the model hears other words somewhere in a command."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..decoding.filters import Filters
from ..decoding.scores import logsumexp, top_indices
from ..engine.state import Floats, WindowState
from .keys import Vocabulary

# The evidence, in nats, at which a near miss is as likely as the command. With base, "15" for
# "50" has 3.3, and 99 % of the coffee orders, clean and in noise, have under 2.8.
_EVEN = 2.8
_RIVALS = 8  # tokens; enough to hold the spellings of the likeliest other word


@dataclass(frozen=True)
class NearMiss:
    """The search sums over a sentence, where many right words hide one wrong word.

    This looks at each token by itself, as "on" for "off" changes nothing else.
    """

    state: WindowState
    filters: Filters
    vocabulary: Vocabulary

    def odds(
        self, tokens: Sequence[int], prompt: Sequence[int], reminder: Sequence[int] | None
    ) -> float:
        """The odds that other words were said at the command's most doubtful token.

        A rival may lead after `prompt` only because it is the commoner word, as "rose" does
        over "roast". That lead vanishes after `reminder`, a prompt that holds the command, and
        the lead of a word that was really said does not. So the two leads are added. A rival
        counts for less if the model is unsure of it too, as it is in noise.
        """
        own, rival = self._logprobs(tokens, prompt)
        if (own >= rival).all():
            return 0.0
        evidence = (rival - own) + rival
        if reminder:
            own, rival = self._logprobs(tokens, reminder)
            evidence += rival - own
        return math.exp(min(float(evidence.max()) - _EVEN, 100))

    def _logprobs(self, tokens: Sequence[int], prompt: Sequence[int]) -> Floats:
        """[2, tokens and the end]: of each token's letters, and of the likeliest other letters."""
        rows = self.state.logits([[*prompt, *tokens]], len(tokens) + 1)[0]
        found = np.empty((2, len(rows)), np.float32)
        for index, token in enumerate([*tokens, self.filters.ids.eot]):
            self.filters(row := rows[index], tokens[:index])
            by_key: dict[bytes, float] = defaultdict(lambda: -math.inf)
            for other in {token, *top_indices(row, _RIVALS).tolist()}:
                key = self._key(other)
                by_key[key] = np.logaddexp(by_key[key], row[other])
            own = by_key.pop(self._key(token))
            found[:, index] = own, max(by_key.values(), default=-math.inf)
            found[:, index] -= logsumexp(row)
        return found

    def _key(self, token: int) -> bytes:
        """Empty for punctuation, and for the end of the text."""
        keys = self.vocabulary.keys
        return keys[token] if token < len(keys) else b""
