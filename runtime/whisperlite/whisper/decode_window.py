"""Decoding one window as far as review wants it: its language, its text, then its word times."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise
from typing import Literal

import numpy as np

from .. import thresholds as th
from ..audio.features import ROW_SAMPLES
from ..decoding.scores import is_looping, length_without_loop
from ..engine.state import WindowState
from ..options import Options
from ..results import Scores
from ..speech.speech_map import SpeechMap, Stretch
from .budget import Budget
from .recognizer import SplitRecognizer
from .request import Recognition, Recognizer, Request
from .review import Accept, Decoded, LanguageGuess, Text, review
from .spans import split
from .word_times import TimedWord, is_punctuation, spoken_tokens, time_words, word_ranges


@dataclass(frozen=True)
class Job:
    """A window to decode. `origin` is the place of the request's first sample.

    `choose_language` picks from the window's probabilities, if the request names no language.
    """

    request: Request
    decoded: Decoded
    origin: int
    speech: SpeechMap
    budget: Budget
    choose_language: Callable[[dict[str, float]], str]


def decode_whole(recognizer: Recognizer, job: Job) -> tuple[Recognition, Decoded]:
    """Decode with a one-file model, which cannot be stopped or asked again."""
    heard = recognizer.recognize(job.request)
    return heard, replace(job.decoded, text=_read(recognizer, job, heard))


def decode_window(
    recognizer: SplitRecognizer, job: Job, state: WindowState
) -> tuple[Recognition | None, Decoded]:
    """Return the best attempt, or None if review ended the work before there was one."""
    request, decoded, speech = job.request, job.decoded, job.speech
    options, probs = request.options, {}
    if request.language is None:
        probs = recognizer.language_probs(state, options.languages)
        request = replace(request, language=job.choose_language(probs))
        if decoded.may_split:
            decoded = replace(decoded, languages=_guess_languages(recognizer, job, state))
    job = replace(job, request=request)

    def with_opinion(decoded: Decoded) -> Decoded:
        if decoded.opinion or not decoded.screens:
            return decoded
        opinion = recognizer.speech_check.opinion(state, request.language or "en")
        return replace(decoded, opinion=opinion)

    if not speech.phrases(decoded.window):
        decoded = with_opinion(decoded)
    if not isinstance(review(decoded, speech), Accept):
        return None, decoded

    loops = loops_from(decoded.window) if options.window == "fit" else None
    faults = partial(_faults, options, recognizer.ids.eot)
    attempts: list[tuple[Recognition, Text]] = []
    for temperature in options.temperatures:
        earlier = attempts[-1][0].hypotheses[0].tokens if attempts else None
        if earlier and not (options.plain or job.budget.affords(tokens=len(earlier))):
            break
        heard = recognizer.decode(request, state, temperature, earlier, loops)
        job.budget.spend(tokens=len(heard.hypotheses[0].tokens))
        heard, text = replace(heard, language_probs=probs), _read(recognizer, job, heard)
        if text.is_doubtful and not attempts:
            decoded = with_opinion(decoded)
            verdict = review(replace(decoded, text=text), speech)
            if not (isinstance(verdict, Accept) and verdict.spans):
                return heard, replace(decoded, text=text)
        attempts.append((heard, text))
        if text.is_silence or not any(faults(heard, text)):
            break
    heard, text = attempts[-1]
    if not options.plain and not text.is_silence:
        heard, text = min(attempts, key=lambda pair: (*faults(*pair), -pair[1].avg_logprob))
    if recognizer.aligns and text.spans and (options.word_timestamps or not options.plain):
        text = _with_words(recognizer, job, state, heard, text)
    return heard, replace(decoded, text=text)


def loops_from(window: Stretch) -> int:
    """Return the tokens from which a text is too long for its audio, and may be stopped as a loop.

    A shorter one that repeats itself is left alone, as people do repeat themselves.
    """
    return th.LONE_WORD_TOKENS + round(th.FAST_SPEECH * window.seconds)


def _faults(options: Options, eot: int, heard: Recognition, text: Text) -> tuple[bool, bool]:
    """Return whether the text is too repetitive, and whether it is too unlikely."""
    most, least = options.compression_ratio_threshold, options.logprob_threshold
    said = sum(token < eot for token in heard.hypotheses[0].tokens)
    if 0 < said <= th.LONE_WORD_TOKENS and text.ending == "finished" and not options.plain:
        least = None
    return (
        most is not None and (text.compression_ratio > most or text.ending == "looped"),
        least is not None and text.avg_logprob < least,
    )


def _read(recognizer: Recognizer, job: Job, heard: Recognition) -> Text:
    """Return the best hypothesis as spans, with a loop at its end cut to one round."""
    ids, options, own = recognizer.ids, job.request.options, heard.hypotheses[0].tokens
    tokens = [*job.request.prefix, *own]
    ending: Literal["finished", "looped", "capped"] = "finished"
    if own and own[-1] != ids.eot and len(own) == options.max_new_tokens:
        ending = "capped"
    elif own and own[-1] != ids.eot and not options.plain and is_looping(tokens, ids.eot):
        ending = "looped"
        del tokens[max(len(job.request.prefix), length_without_loop(tokens, ids.eot)) :]
    spans, is_open = split(tokens, ids, job.decoded.window, job.origin)
    resume_at = spans[-2].time.end if is_open and len(spans) > 1 else None
    said = (recognizer.tokenizer.decode(tokens[span.first : span.last]).strip() for span in spans)
    # Over a sound, a model may write nothing but a full stop.
    kept = (words and not (options.vad and is_punctuation(words)) for words in said)
    spans = list(compress(spans, kept))
    text = Text(spans, ending=ending, open_from=resume_at)
    if not (scores := heard.scores):
        return text
    return replace(
        text,
        avg_logprob=scores.avg_logprob,
        compression_ratio=scores.compression_ratio,
        is_silence=not job.request.prefix and _is_silence(scores, options),
    )


def _is_silence(scores: Scores, options: Options) -> bool:
    threshold, least = options.no_speech_threshold, options.logprob_threshold
    confident = least is not None and scores.avg_logprob >= least
    return threshold is not None and scores.no_speech_prob > threshold and not confident


def _with_words(
    recognizer: SplitRecognizer, job: Job, state: WindowState, heard: Recognition, text: Text
) -> Text:
    request, tokenizer = job.request, recognizer.tokenizer
    tokens = [*request.prefix, *heard.hypotheses[0].tokens]
    if text.ending == "looped":
        del tokens[text.spans[-1].last + 1 :]
    language = heard.language if request.options.task == "transcribe" else "en"
    by_span = [
        word_ranges(tokenizer, language, tokens, range(span.first, span.last), recognizer.ids.eot)
        for span in text.spans
    ]
    spoken = [spoken_tokens(tokenizer, tokens, word) for words in by_span for word in words]
    attention = recognizer.attention(request, state, tokens, job.origin)
    times = iter(time_words(attention, spoken, job.speech, job.decoded.window))
    spans = [
        replace(span, words=[TimedWord(word.start, word.stop, next(times)) for word in words])
        for span, words in zip(text.spans, by_span, strict=True)
    ]
    return replace(text, spans=spans)


def _guess_languages(
    recognizer: SplitRecognizer, job: Job, state: WindowState
) -> Sequence[LanguageGuess]:
    """Return the language of each part of the window that has enough speech to tell."""
    parts: list[Stretch] = []
    for voice in job.speech.voices(job.decoded.window):
        if parts and job.speech.voiced_seconds(parts[-1]) < th.SWITCH_VOICE:
            voice = Stretch(parts.pop().start, voice.end)
        parts.append(voice)
    parts = [part for part in parts if job.speech.voiced_seconds(part) >= th.SWITCH_VOICE]
    if len(parts) < 2:
        return []
    seams = [(a.end + b.start) // 2 - job.origin for a, b in pairwise(parts)]
    edges = [0, *(seam // ROW_SAMPLES for seam in seams), len(job.request.samples) // ROW_SAMPLES]
    rows = [range(*pair) for pair in pairwise(np.searchsorted(state.audio.row_edges, edges))]
    found = recognizer.languages_of_parts(state, job.request.options.languages, rows)
    return [
        LanguageGuess(part, *next(iter(probs.items())))
        for part, probs in zip(parts, found, strict=False)
    ]
