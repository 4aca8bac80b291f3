"""Finding the words of a decoded text that sound like a term."""

from __future__ import annotations

import codecs
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from ..commands.keys import spoken
from ..commands.numbers import variants
from ..text.languages import WITHOUT_SPACES
from ..text.tokenizer import Tokenizer
from .sounds import sound
from .terms import Terms

_SURE = -0.05  # the log-probability of words that only a term of the very same sound may replace
_LEAST_SIMILARITY, _LEAST_IF_SURE = 0.68, 0.9  # below the first, the model accepts no term
UNLIKE = 0.6  # the similarity at which a term has nothing in its favour
_MOST_WORDS = 12  # or characters, in a script with no spaces


class Spot(NamedTuple):
    """The tokens from `start` to `stop` read `heard`, and might be `term`.

    `similarity` is that of the sounds of the words in which the two differ, from 0 to 1.
    """

    start: int
    stop: int
    heard: str
    logprob: float
    term: str
    similarity: float


def spot(
    terms: Terms,
    tokens: Sequence[int],
    logprobs: Sequence[float],
    settled: int,
    tokenizer: Tokenizer,
    language: str,
) -> list[Spot]:
    """Every run of words that ends after the first `settled` tokens, with each term near it."""
    runs: list[tuple[int, int, list[str]]] = []
    owners: list[int] = []
    sounds: list[str] = []
    least: list[float] = []
    words = _words(tokens, tokenizer, language not in WITHOUT_SPACES)
    for first, word in enumerate(words):
        if not tokenizer.decode(tokens[word.start : word.stop]).lstrip()[:1].isalnum():
            continue  # an ending, such as 's
        for stop in (last.stop for last in words[first : first + _MOST_WORDS]):
            heard = tokenizer.decode(run := tokens[word.start : stop])
            key = sound(heard)
            # Past twice a term's length, the similarity to it is under two thirds.
            if len(key) > 2 * terms.longest_sound or not all(map(tokenizer.piece, run)):
                break
            if stop > settled:
                has_numbers = terms.has_digits or re.search(r"\d", heard)
                forms = _number_forms(heard, language) if has_numbers else []
                keys = dict.fromkeys([key, *map(sound, forms)])
                is_sure = sum(logprobs[word.start : stop]) > _SURE
                owners += [len(runs)] * len(keys)
                sounds += keys
                least += [_LEAST_IF_SURE if is_sure else _LEAST_SIMILARITY] * len(keys)
                runs.append((word.start, stop, forms))
    spots = []
    for owner, term in dict.fromkeys((owners[n], term) for n, term in terms.near(sounds, least)):
        start, stop, forms = runs[owner]
        if _numbers_agree(term, forms):
            start, stop = _with_signs(term, tokens, start, stop, tokenizer)
            heard = tokenizer.decode(tokens[start:stop]).strip()
            logprob, near = sum(logprobs[start:stop]), similarity(heard, term, language)
            spots.append(Spot(start, stop, heard, logprob, term, near))
    return _tightest([each for each in spots if each.similarity > UNLIKE])


def _tightest(spots: Sequence[Spot]) -> list[Spot]:
    """Without the runs that add a neighbouring word and come no nearer, as it would be lost."""
    by_term: dict[str, list[Spot]] = {}
    for each in sorted(spots, key=lambda each: each.stop - each.start):
        shorter = by_term.setdefault(each.term, [])
        inner = (s for s in shorter if each.start <= s.start and s.stop <= each.stop)
        if all(other.similarity < each.similarity for other in inner):
            shorter.append(each)
    return [each for kept in by_term.values() for each in kept]


def similarity(heard: str, term: str, language: str) -> float:
    """That of the least alike stretch between shared words: "desk lamp" is far from "desk fan"."""
    ours, theirs = spoken(heard).split(), spoken(term).split()
    least, ours_from, theirs_from = 1.0, 0, 0
    for shared in Indel.editops(ours, theirs).as_matching_blocks():
        said = " ".join(ours[ours_from : shared.a])
        wanted = sound(" ".join(theirs[theirs_from : shared.b]))
        forms = _number_forms(said, language) if re.search(r"\d", said + wanted) else []
        best = max(Indel.normalized_similarity(sound(form), wanted) for form in [said, *forms])
        least = min(least, best)
        ours_from, theirs_from = shared.a + shared.size, shared.b + shared.size
    return least


def _words(tokens: Sequence[int], tokenizer: Tokenizer, is_spaced: bool) -> list[range]:
    """The tokens of each word, without its punctuation. No word ends inside a character."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    words: list[range] = []
    start, text, before = 0, "", " "
    for stop, token in enumerate(tokens, 1):
        text += decoder.decode(tokenizer.piece(token))
        if decoder.getstate()[0]:
            continue
        if text and _is_letter(text[-1]):
            is_joined = is_spaced or (before + text[0]).isascii() or not text[0].isalnum()
            goes_on = is_joined and _is_letter(before) and _is_letter(text[0])
            words.append(range(words.pop().start if goes_on else start, stop))
        start, text, before = stop, "", text[-1:] or " "
    return words


def _is_letter(character: str) -> bool:
    """Digits count, and so do marks such as Hindi's vowels."""
    return unicodedata.category(character)[0] in "LMN"


def _number_forms(text: str, language: str) -> list[str]:
    """The text's letters, with its numbers in digits and in words."""
    return [key.decode() for key in variants(text, language)]


def _numbers_agree(term: str, forms: Sequence[str]) -> bool:
    """Whether no other number was heard: "Windows 10" is no misspelling of "Windows 11"."""
    wanted, *heard = (re.sub(r"\D", "", text) for text in (term, *forms))
    return not (wanted and any(heard)) or wanted in heard


def _with_signs(
    term: str, tokens: Sequence[int], start: int, stop: int, tokenizer: Tokenizer
) -> tuple[int, int]:
    """The run with the signs around it that the term has too, as "C++" and ".NET" do."""

    def signs(part: Sequence[int]) -> Iterator[str]:
        text = tokenizer.decode(part)
        if text.strip() and all(map(tokenizer.piece, part)) and not any(map(_is_letter, text)):
            yield text

    before = (n for n in (2, 1) for s in signs(tokens[:start][-n:]) if term.startswith(s.lstrip()))
    after = (n for n in (2, 1) for s in signs(tokens[stop:][:n]) if term.endswith(s))
    return max(0, start - next(before, 0)), min(len(tokens), stop + next(after, 0))
