"""Which of a closed list of phrases a short recording is, if any."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Real
from weakref import WeakKeyDictionary

import numpy as np

from ..audio import activity
from ..audio.reader import Audio, Reader
from ..audio.samples import SAMPLE_RATE, Samples
from ..decoding.filters import Filters
from ..errors import AudioError, OptionError
from ..options import Options, with_default_task
from ..results import Choice
from ..transcription.listener import LEAD_IN, WORD
from ..transcription.recognizer import SplitRecognizer
from .closed import ClosedSearch
from .phrases import Spellings, check_phrases, spoken

THRESHOLD = 0.5  # by default, a phrase must be likelier than all else together

# The weight of "none of them", against the model's probability of each phrase. On synthetic words
# and commands and on spoken digits, this is about where a lower one stops gaining right answers.
_NONE = 0.005
_NONE_IF_VOICELESS = 0.1  # a prompt makes Whisper hear its words in a noise
# A prompt of the phrases settles their spelling ("two", not "too" or "2") and mends near misses.
# A longer one than this would cost more than a second pass with only the likeliest phrases.
_PROMPT_TOKENS = 128
_SURE = math.log(0.3)  # with no prompt, which then makes the second pass needless
_HOPELESS = 1e-4  # of the least that could be chosen: a phrase so unlikely is not followed further

_SPELLINGS: WeakKeyDictionary[SplitRecognizer, Spellings] = WeakKeyDictionary()


def choose(
    recognizer: SplitRecognizer,
    audio: Audio,
    phrases: Iterable[str],
    threshold: float,
    options: Options,
) -> Choice:
    phrases = check_phrases(phrases)
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise OptionError(f"threshold is {threshold!r}; give a number from 0 to 1")
    options = with_default_task(options, recognizer.manifest.task)
    recognizer.check(options)
    tree = _spellings(recognizer).tree(phrases)
    samples = _read(audio, options, recognizer.max_samples)
    probabilities = dict.fromkeys(phrases, 0.0)
    voiceless = options.vad and activity.first_voice(samples) is None
    if voiceless and not activity.has_sound(samples):
        return Choice(None, probabilities)
    state = recognizer.network.listen(samples, options.window == "fit", options.cancel)
    filters = Filters(recognizer.ids, False, options.suppress_tokens)
    positions, floor = recognizer.manifest.dims.n_text_ctx, _NONE * threshold * _HOPELESS
    logprobs = _logprobs(recognizer, ClosedSearch(state, tree, filters, positions, floor), options)
    total = (_NONE_IF_VOICELESS if voiceless else _NONE) + sum(map(math.exp, logprobs.values()))
    probabilities |= {phrase: math.exp(value) / total for phrase, value in logprobs.items()}
    best = max(logprobs, key=logprobs.__getitem__, default=None)
    return Choice(best if best and probabilities[best] >= threshold else None, probabilities)


def _spellings(recognizer: SplitRecognizer) -> Spellings:
    if recognizer not in _SPELLINGS:
        _SPELLINGS[recognizer] = Spellings(recognizer.tokenizer, range(recognizer.ids.eot))
    return _SPELLINGS[recognizer]


def _read(audio: Audio, options: Options, most: int) -> Samples:
    reader = Reader(audio, options.sample_rate, options.audio_track, options.start, options.end)
    samples = reader.head(most + 1)
    if len(samples) > most:
        raise AudioError(
            f"{reader.name} is over {most / SAMPLE_RATE:g} s, the most in which a phrase is "
            "looked for; give one command, or choose it with start and end"
        )
    reader.refuse_damage()
    return np.pad(samples, (LEAD_IN, 0)) if len(samples) < min(WORD, most - LEAD_IN) else samples


def _logprobs(
    recognizer: SplitRecognizer, search: ClosedSearch, options: Options
) -> dict[str, float]:
    ids = recognizer.ids

    def hint(phrases: Iterable[str]) -> list[int]:
        """Alike whatever the list's case and punctuation."""
        bare = map(spoken, islice(phrases, _PROMPT_TOKENS))
        return recognizer.tokenizer.encode(", ".join(bare) + ".")

    def scored(prompt: Sequence[int]) -> dict[str, float]:
        context = [ids.sot_prev, *prompt[:_PROMPT_TOKENS]] if prompt else []
        language = options.language
        if language is None:  # one word says little of its language, so the list is heard too
            language = next(
                iter(recognizer.language_probs(search.state, options.languages, context))
            )
        return search.run([*context, *ids.start(language, options.task, timestamps=False)])

    if not recognizer.conditions:
        return scored([])
    if len(whole := hint(search.tree.phrase_at.values())) <= _PROMPT_TOKENS:
        return scored(whole)
    first = scored([])
    if not first or max(first.values()) > _SURE:
        return first
    return scored(hint(sorted(first, key=first.__getitem__, reverse=True)))
