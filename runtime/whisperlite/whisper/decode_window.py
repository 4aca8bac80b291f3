"""Decoding one window as far as review wants it: its language, its text, then its word times."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .. import thresholds as th
from ..audio.features import ROW_SAMPLES
from ..engine.state import WindowState
from ..options import Options
from ..speech.speech_map import SpeechMap, Stretch
from .budget import Budget
from .history import History
from .recognizer import Recognizer
from .request import Attempt, Request
from .review import Accept, Findings, LanguageGuess, review, screen
from .spans import Span, read_spans
from .word_times import TimedWord, spoken_tokens, time_words, with_whole_numbers, word_ranges


@dataclass(frozen=True)
class WindowDecoder:
    recognizer: Recognizer
    speech: SpeechMap
    budget: Budget
    history: History
    is_retry: bool
    expected_languages: Container[str | None]

    def decode(self, request: Request, pauses: Sequence[range], found: Findings) -> Findings:
        """Return `found` with the best attempt, or with none if `screen` turned the window away."""
        recognizer, speech, options = self.recognizer, self.speech, request.options
        state = recognizer.network.listen(request.samples, options.window == "fit", pauses)
        self.budget.spend(rows=len(state.audio.bias))
        probs, voiced = {}, speech.voiced_seconds(found.window)
        if request.language is None:
            probs = recognizer.language_probs(state, options.languages)
            language = self.history.choose_language(probs, voiced, self.expected_languages)
            request = replace(request, language=language)
            if found.may_split:
                found = replace(
                    found, languages=self._guess_languages(request, state, found.window)
                )
        if not speech.phrases(found.window):
            found = self._with_opinion(request, state, found)
        if screen(found, speech):
            return found

        # Over a sound, or in a retry, the model would repeat the earlier text.
        follows = not (self.is_retry or (found.screens and voiced < th.SURE))
        room = recognizer.max_context - (len(request.prefix) // 2 + 8 if request.prefix else 0)
        request = replace(request, context=self.history.prompt(room, request.language, follows))
        attempt = self._attempt(request, state, found.window, options.temperatures[0])
        if attempt.is_doubtful:
            found = self._with_opinion(request, state, found)
            verdict = review(first := self._with_text(request, found, attempt), speech)
            if not (isinstance(verdict, Accept) and verdict.spans):
                return first
        if self._wants_full_window(request, attempt):
            state = recognizer.network.listen(request.samples, fit=False)
            earlier, loops = attempt.hypotheses[0].tokens, loops_from(found.window)
            attempt = recognizer.decode(request, state, options.temperatures[0], earlier, loops)
        attempt = self._fall_back(request, state, found.window, attempt)
        attempt = recognizer.with_hotwords(request, state, attempt)
        found = self._with_text(request, found, replace(attempt, language_probs=probs))
        wants_words = options.word_timestamps or not options.plain
        if found.spans and wants_words and recognizer.manifest.kind != "cacheless":
            found = replace(found, spans=self._with_words(request, state, found))
        return found

    def _attempt(
        self,
        request: Request,
        state: WindowState,
        window: Stretch,
        temperature: float,
        earlier: Sequence[int] | None = None,
    ) -> Attempt:
        loops = loops_from(window) if request.options.window == "fit" else None
        attempt = self.recognizer.decode(request, state, temperature, earlier, loops)
        self.budget.spend(tokens=len(attempt.hypotheses[0].tokens))
        return attempt

    def _wants_full_window(self, request: Request, attempt: Attempt) -> bool:
        """Return whether a text is unsure, and pooling took most of its window's rows.

        Such a window is short, and one more pass is not charged to its budget. But a live reading,
        which has no budget, gets none.
        """
        is_pooled = 2 * attempt.audio_rows < self.recognizer.max_samples // ROW_SAMPLES
        is_unsure = attempt.avg_logprob < th.UNSURE and not attempt.is_silence
        may_retry = not self.is_retry and self.budget.affords()
        is_word = _is_lone_word(attempt, self.recognizer.ids.eot)
        return (
            request.options.window == "fit"
            and is_pooled
            and is_unsure
            and may_retry
            and not is_word
        )

    def _fall_back(
        self, request: Request, state: WindowState, window: Stretch, first: Attempt
    ) -> Attempt:
        """Try the later temperatures until an attempt has no fault, and return the best."""
        options, eot, attempts = request.options, self.recognizer.ids.eot, [first]
        for temperature in options.temperatures[1:]:
            last, earlier = attempts[-1], attempts[-1].hypotheses[0].tokens
            is_settled = last.is_silence or not any(_faults(last, options, eot))
            if is_settled or not (options.plain or self.budget.affords(tokens=len(earlier))):
                break
            attempts.append(self._attempt(request, state, window, temperature, earlier))
        if options.plain or attempts[-1].is_silence:
            return attempts[-1]
        return min(attempts, key=lambda each: (*_faults(each, options, eot), -each.avg_logprob))

    def _with_opinion(self, request: Request, state: WindowState, found: Findings) -> Findings:
        if found.opinion or not found.screens:
            return found
        opinion = self.recognizer.speech_check.opinion(state, request.language or "en")
        return replace(found, opinion=opinion)

    def _with_text(self, request: Request, found: Findings, attempt: Attempt) -> Findings:
        ids, tokenizer = self.recognizer.ids, self.recognizer.tokenizer
        spans = read_spans(attempt, ids, tokenizer, found.window, request.origin, request.options)
        return replace(found, attempt=attempt, spans=spans)

    def _with_words(self, request: Request, state: WindowState, found: Findings) -> list[Span]:
        recognizer, spans, attempt = self.recognizer, found.spans, found.spans[0].attempt
        tokenizer, eot, tokens = recognizer.tokenizer, recognizer.ids.eot, attempt.tokens
        if attempt.ending == "looped":
            tokens = tokens[: spans[-1].last + 1]
        language = attempt.language if request.options.task == "transcribe" else "en"
        by_span = [
            word_ranges(tokenizer, language, tokens, range(span.first, span.last), eot)
            for span in spans
        ]
        spoken = [spoken_tokens(tokenizer, tokens, word) for words in by_span for word in words]
        attention = recognizer.attention(request, state, tokens)
        digits = [sum(map(str.isdecimal, tokenizer.decode(tokens[i] for i in w))) for w in spoken]
        timed = time_words(attention, spoken, self.speech, found.window)
        times = iter(with_whole_numbers(timed, digits, self.speech, found.window))
        return [
            replace(span, words=[TimedWord(word.start, word.stop, next(times)) for word in words])
            for span, words in zip(spans, by_span, strict=True)
        ]

    def _guess_languages(
        self, request: Request, state: WindowState, window: Stretch
    ) -> Sequence[LanguageGuess]:
        """Return the language of each part of the window that has enough speech to tell."""
        speech, parts = self.speech, list[Stretch]()
        for voice in speech.voices(window):
            if parts and speech.voiced_seconds(parts[-1]) < th.SWITCH_VOICE:
                voice = Stretch(parts.pop().start, voice.end)
            parts.append(voice)
        parts = [part for part in parts if speech.voiced_seconds(part) >= th.SWITCH_VOICE]
        if len(parts) < 2:
            return []
        seams = [(a.end + b.start) // 2 - request.origin for a, b in pairwise(parts)]
        edges = [0, *(seam // ROW_SAMPLES for seam in seams), len(request.samples) // ROW_SAMPLES]
        rows = [range(*pair) for pair in pairwise(np.searchsorted(state.audio.row_edges, edges))]
        found = self.recognizer.languages_of_parts(state, request.options.languages, rows)
        return list(map(LanguageGuess, parts, found))


def loops_from(window: Stretch) -> int:
    """Return the tokens from which a text is too long for its audio, and may be stopped as a loop.

    A shorter one that repeats itself is left alone, as people do repeat themselves.
    """
    return th.LONE_WORD_TOKENS + round(th.FAST_SPEECH * window.seconds)


def _is_lone_word(attempt: Attempt, eot: int) -> bool:
    said = sum(token < eot for token in attempt.hypotheses[0].tokens)
    return 0 < said <= th.LONE_WORD_TOKENS and attempt.ending == "finished"


def _faults(attempt: Attempt, options: Options, eot: int) -> tuple[bool, bool]:
    """Return whether the text is too repetitive, and whether it is too unlikely."""
    assert attempt.scores is not None
    most, least = options.compression_ratio_threshold, options.logprob_threshold
    if _is_lone_word(attempt, eot) and not options.plain:
        least = None
    return (
        most is not None
        and (attempt.scores.compression_ratio > most or attempt.ending == "looped"),
        least is not None and attempt.avg_logprob < least,
    )
