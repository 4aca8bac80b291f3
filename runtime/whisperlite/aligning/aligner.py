"""Timing a whole text, a window at a time."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby

from .. import thresholds as th
from ..audio.reader import Audio, Reader
from ..engine.cacheless import NO_ATTENTION
from ..errors import DataError, OptionError
from ..options import Options
from ..pipeline.backend import Context, Detection
from ..pipeline.planner import Planner
from ..results import Transcript, Word
from ..speech.prepare import prepare
from ..speech.timeline import Excerpt
from ..text.sentences import join_texts
from ..text.times import format_time
from ..whisper.backend import WhisperBackend
from ..whisper.recognizer import Recognizer
from ..whisper.request import Attempt, Request
from ..whisper.writing import seconds
from .matching import Matcher
from .text import GivenWord, as_segments, given_words
from .window import Placed, WindowAligner

_MOST_QUOTES, _QUOTED_WORDS = 8, 6  # in one warning


def align(recognizer: WhisperBackend, audio: Audio, text: str, options: Options) -> Transcript:
    if not recognizer.times_words:
        raise OptionError(NO_ATTENTION)
    if options.task == "translate" or options.plain or options.channels == "separate":
        raise OptionError("align takes no translation, plain or separate channels; leave that out")
    options = replace(options, task="transcribe", beam_size=1, n_best=1, max_new_tokens=None)
    return _Aligner(recognizer, Reader.from_options(audio, options), text, options).transcript()


class _Aligner:
    def __init__(
        self, recognizer: WhisperBackend, reader: Reader, text: str, options: Options
    ) -> None:
        self._recognizer, self._reader, self._options = recognizer, reader, options
        self._given = given_words(text, recognizer.tokenizer)
        self._matcher = Matcher([word.key for word in self._given])
        conditioned = replace(options, condition_on_previous_text=True)
        self._history = recognizer.transcriber(conditioned, th.ALIGN_CONTEXT_TOKENS).history(
            Context
        )
        self._warnings: list[str] = []
        self._placed: dict[int, Placed] = {}
        self._languages: list[str | None] = [None] * len(self._given)
        self._next = self._words_heard = 0

    def transcript(self) -> Transcript:
        history, reader, backend = self._history, self._reader, self._recognizer
        with closing(iter(reader)) as blocks:
            planner = Planner(blocks, reader.first, backend.max_samples, self._options)
            while ahead := planner.ahead():
                if (audio := planner.plan(ahead)) and self._next < len(self._given):
                    backend.run(partial(self._place, audio=audio), self._options)
        self._refuse_wrong_text()
        words = self._words()
        self._warn_of_unspoken(words)
        for note in filter(None, [*reader.notes, reader.damage]):
            self._warn(note)
        segments = tuple(as_segments(self._given, words, self._languages))
        if on_segment := self._options.on_segment:
            for segment in segments:
                on_segment(segment)
        found = history.detection or Detection("en")
        return Transcript(
            join_texts(s.text for s in segments), found.language, found.probs,
            round(reader.seconds, 6), segments, (), not reader.damage, tuple(self._warnings),
        )  # fmt: skip

    def _warn(self, note: str) -> None:
        self._warnings.append(note)
        logging.getLogger("whisperlite").warning(note)

    def _place(self, recognizer: Recognizer, audio: Excerpt) -> None:
        options, history, window, speech = self._options, self._history, audio.window, audio.speech
        prepared = prepare(audio, window, recognizer.max_samples)
        voiced = speech.voiced_seconds(window)
        state = recognizer.network.listen(
            prepared.samples, options.window == "fit", prepared.pauses
        )
        probs = {} if options.language else recognizer.language_probs(state, options.languages)
        language = history.choose_language(probs, voiced) if probs else history.language
        context = history.prompt(recognizer.max_context, follows=voiced >= th.SURE)
        request = Request(
            prepared.samples, options, language, False, context, origin=prepared.origin
        )
        found, count = WindowAligner(
            recognizer, request, state, prepared.origin, window, speech, self._given
        ).place(self._matcher, self._next)
        self._words_heard += count
        if found and language:
            history.note_language(Attempt(language, (), 0, language_probs=probs), voiced)
        for placed in found:
            self._placed[placed.place], self._languages[placed.place] = placed, language
            self._next = placed.place + 1
            history.extend(self._given[placed.place].tokens)

    def _refuse_wrong_text(self) -> None:
        """Either side may hold much that the other lacks, so the shorter one is the measure."""
        agreed = sum(placed.is_heard for placed in self._placed.values())
        if agreed <= th.ALIGN_LEAST_AGREEMENT * min(len(self._given), self._words_heard):
            raise DataError(
                f"the text is not what is said in {self._reader.name}: {agreed} of its "
                f"{len(self._given)} words were heard; check that the two belong together, and "
                "the language"
            )

    def _words(self) -> list[Word]:
        """A word that was not spoken has no length, and stands where the one before it ends."""
        words, time = [], seconds(min(placed.time.start for placed in self._placed.values()))
        for place, given in enumerate(self._given):
            if placed := self._placed.get(place):
                start, time = map(seconds, placed.time)
                words.append(Word(start, time, given.text, placed.probability))
            else:
                words.append(Word(time, time, given.text, 0.0))
        return words

    def _warn_of_unspoken(self, words: Sequence[Word]) -> None:
        runs = groupby(range(len(words)), key=self._placed.__contains__)
        unspoken = [list(run) for is_placed, run in runs if not is_placed]
        quotes = [
            f"{_quoted([self._given[place] for place in run])} at {format_time(words[run[0]].end)}"
            for run in unspoken
            if any(self._given[place].key for place in run)
        ]
        if quotes:
            more = f" and {len(quotes) - _MOST_QUOTES} more places" * (len(quotes) > _MOST_QUOTES)
            self._warn(
                f"some of the text was not heard in {self._reader.name}: "
                f"{', '.join(quotes[:_MOST_QUOTES])}{more}; check it against the recording"
            )


def _quoted(words: Sequence[GivenWord]) -> str:
    opening = "".join(word.text for word in words[:_QUOTED_WORDS]).strip()
    return f'"{opening}…" ({len(words)} words)' if len(words) > _QUOTED_WORDS else f'"{opening}"'
