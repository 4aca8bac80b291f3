"""Putting terms in place of the words that they were misheard as."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..commands.keys import key_of
from ..decoding.scores import logsumexp, make_hypothesis, make_step
from ..decoding.search import Search
from ..results import Hypothesis
from ..text.tokenizer import Tokenizer
from .spotting import UNLIKE, Spot, spot
from .terms import Terms
from .verifying import Trial, margins

# The model finds a term unlikely just for being rare, and more so with each of its tokens. So a
# term of the very same sound may be this many nats less likely than the words that it replaces.
# These were chosen on LibriSpeech's train-clean and dev-clean, with about 1,200 terms.
_ALLOWANCE, _FOR_EACH_TOKEN, _MOST_TOKENS = 7.5, 1.0, 5
_USUAL_TERMS = 1200  # each term of a shorter list is likelier to be said, and so is allowed more
_IF_COMMON = 3.0  # for each common word: "will" is seldom the term "Will", or "we work" "WeWork"
_LIKELY = math.log(0.5)  # from here on, common words in a row make sense as they are
_SENTENCE_START = re.compile(r"(^|[.!?…])\W*$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class _Edit(NamedTuple):
    start: int
    stop: int
    tokens: tuple[int, ...]


def respell(
    terms: Terms, search: Search, hypothesis: Hypothesis, tokenizer: Tokenizer, language: str
) -> Hypothesis:
    """The hypothesis that `search` found, with the terms that were said, and scored anew.

    It is the same object if nothing changes. `language` is that of its text.
    """
    settled = len(search.prefix)
    tokens = (*search.prefix, *hypothesis.tokens)
    logprobs = (*[0.0] * settled, *hypothesis.token_logprobs)
    spots = spot(terms, tokens, logprobs, settled, tokenizer, language)
    text = _Text(tokens, tokenizer, settled, search.limit - len(hypothesis.tokens), len(terms))
    spelt = [each for each in spots if text.is_spelt(each)]
    edits = {
        trial: edit
        for each in spots
        if not any(_breaks(each, other) for other in spelt) and (edit := text.edit(each))
        for trial in text.trials(each, edit)
    }
    passed = margins(search.state, search.prompt, tokens, logprobs, list(edits))
    ranked = [edits[trial] for trial in sorted(passed, key=lambda trial: -passed[trial])]
    spelt.sort(key=lambda each: each.start - each.stop)
    changed = text.edited([*ranked, *filter(None, map(text.edit, spelt))])
    return hypothesis if changed == tokens else _scored(search, changed, tokenizer)


def _breaks(one: Spot, spelt: Spot) -> bool:
    """Whether it would replace a term that is there already. A longer term may hold that one."""
    overlaps = one.start < spelt.stop and spelt.start < one.stop
    holds = one.stop - one.start > spelt.stop - spelt.start and spelt.term in one.term
    return overlaps and not holds


@dataclass(frozen=True)
class _Text:
    """Its first `settled` tokens cannot change, and it has `room` for so many more."""

    tokens: tuple[int, ...]
    tokenizer: Tokenizer
    settled: int
    room: int
    term_count: int

    def is_spelt(self, found: Spot) -> bool:
        """Whether the words are surely the term, but perhaps for their capitals."""
        is_same = found.heard.lower() == found.term.lower()
        return is_same and (found.heard == self._written(found) or not self._is_common(found))

    def edit(self, found: Spot) -> _Edit | None:
        """None if the term does not fit, or would change what is settled."""
        new = self._encoded(found, self._written(found))
        kept = self.tokens[found.start : self.settled]
        fits = len(new) - (found.stop - found.start) <= self.room
        return _Edit(found.start, found.stop, new) if fits and new[: len(kept)] == kept else None

    def trials(self, found: Spot, edit: _Edit) -> Iterator[Trial]:
        """One for each way in which the model might write the term. Any of them counts for it."""
        if self._is_common(found):
            yield Trial(*edit, _IF_COMMON * (found.stop - found.start))
            return
        full = _ALLOWANCE + _FOR_EACH_TOKEN * min(len(edit.tokens), _MOST_TOKENS)
        full += math.log(_USUAL_TERMS / self.term_count) / 2
        allowance = full * (found.similarity - UNLIKE) / (1 - UNLIKE)
        term = found.term
        spellings = [term, term.title(), _CAMEL_HUMP.sub(" ", term)]
        if len(self._encoded(found, term.lower())) > 1:  # or it would be another, common word
            spellings.append(term.lower())
        for spelling in dict.fromkeys(spellings):
            tokens = self._encoded(found, spelling)
            if len(tokens) - (found.stop - found.start) <= self.room:
                yield Trial(found.start, found.stop, tokens, allowance)

    def edited(self, edits: Sequence[_Edit]) -> tuple[int, ...]:
        """The tokens with each edit that fits, and overlaps no earlier one."""
        taken: list[_Edit] = []
        room = self.room
        for edit in edits:
            growth = len(edit.tokens) - (edit.stop - edit.start)
            if growth <= room and all(edit.stop <= e.start or e.stop <= edit.start for e in taken):
                taken.append(edit)
                room -= growth
        tokens, decode = list(self.tokens), self.tokenizer.decode
        for start, stop, new in sorted(taken, reverse=True):
            if decode(new) != decode(tokens[start:stop]):
                tokens[start:stop] = new
        return tuple(tokens)

    def _is_common(self, found: Spot) -> bool:
        """Whether ordinary words, each a token to itself, merely have the term's letters."""
        count, heard = found.stop - found.start, found.heard
        is_phrase = count == len(heard.split()) and heard[1:].islower() and found.logprob > _LIKELY
        return (count == 1 or is_phrase) and key_of(heard) == key_of(found.term)

    def _written(self, found: Spot) -> str:
        """The term as the user spelt it. One in lower case keeps a sentence's first capital."""
        term, before = found.term, self.tokenizer.decode(self.tokens[: found.start][-8:])
        is_first = found.heard[:1].isupper() and _SENTENCE_START.search(before)
        return term[0].upper() + term[1:] if is_first and term.islower() else term

    def _encoded(self, found: Spot, text: str) -> tuple[int, ...]:
        has_space = self.tokenizer.piece(self.tokens[found.start]).startswith(b" ")
        return tuple(self.tokenizer.encode(text, after_space=has_space))


def _scored(search: Search, tokens: Sequence[int], tokenizer: Tokenizer) -> Hypothesis:
    """The hypothesis that the search would have given, had it chosen these tokens."""
    settled, steps = len(search.prefix), []
    rows = search.state.logits([[*search.prompt, *tokens[:-1]]], len(tokens) - settled)[0]
    for index, raw in enumerate(rows, settled):
        token = tokens[index]
        logit, processed = raw[token], search.processed(raw, tokens[:index])
        processed[token] = logit  # a term may have a token that the search suppresses
        steps.append(make_step(token, raw, processed, logsumexp(processed), search.options))
    return make_hypothesis(steps, tokenizer.decode(tokens[settled:]).strip(), search.options)
