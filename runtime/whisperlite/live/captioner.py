"""Reading the current utterance again as it grows, and making its words stable."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from .. import thresholds as th
from ..audio.features import ROW_SECONDS
from ..audio.samples import SAMPLE_RATE
from ..decoding.drafts import TextDraft
from ..options import Options
from ..pipeline.backend import Context, Detection, WindowResult
from ..pipeline.recording import missed_warning
from ..results import Word
from ..speech.speech_map import Stretch, to_samples
from ..speech.timeline import Timeline
from ..whisper.backend import WhisperBackend
from ..whisper.recognizer import Recognizer
from ..whisper.request import Attempt
from ..whisper.review import Accept
from ..whisper.window import Settled, WindowSearch
from ..whisper.writing import write_segments
from .settling import Schedule, count_stable, place_to_trim

T = TypeVar("T")

TICK = to_samples(th.TICK)


@dataclass(frozen=True)
class _Utterance:
    """Its audio runs from `start` to the newest sample. `stable` is forced on every reading.

    `checked` are the words that followed it at the last check, and `fresh` the tokens that did at
    the last reading.
    """

    start: int
    begun: bool = False
    spoke: bool = False
    stable: tuple[int, ...] = ()
    language: str | None = None
    checked: tuple[str, ...] = ()
    fresh: tuple[int, ...] = ()


class Captioner:
    """Calls `send` with words as they become stable, and with whether they end an utterance."""

    def __init__(
        self,
        backend: WhisperBackend,
        options: Options,
        send: Callable[[Sequence[Word], bool], None],
    ) -> None:
        # An utterance is trimmed in mid-sentence, so it needs its earlier text.
        conditions = options.condition_on_previous_text is not False
        self._options = options = replace(
            options, timestamps=False, word_timestamps=True, condition_on_previous_text=conditions
        )
        self._transcriber = backend.transcriber(options, th.LIVE_CONTEXT_TOKENS)
        _warn(*self._transcriber.notes)
        self._history = self._transcriber.history(Context)
        self._guess: Detection | None = None
        self.timeline = Timeline()
        self._backend, self._send = backend, send
        self._schedule = Schedule.of(options.latency)
        self._utterance = _Utterance(0)
        self._written_until = 0.0

    @property
    def tentative(self) -> str:
        return self._backend.tokenizer.decode(self._utterance.fresh)

    @property
    def language(self) -> str | None:
        guess = self._history.detection or self._guess
        return (
            self._utterance.language
            or self._history.language
            or (guess.language if guess else None)
        )

    @property
    def _window(self) -> Stretch:
        return Stretch(self._utterance.start, self.timeline.extent.end)

    def tick(self, is_latest: bool) -> None:
        """Deal with one more tick of audio. Only the latest needs its tentative text."""
        speech, window, now = self.timeline.speech, self._window, self._utterance
        recent = Stretch(window.end - to_samples(th.LONG_PAUSE), window.end).within(window)
        is_voiced = not self._options.vad or speech.voice_probability(recent) >= th.POSSIBLE
        if not (now.begun or is_voiced):
            self._utterance = _Utterance(max(window.start, window.end - to_samples(th.MARGIN)))
        elif not is_voiced:
            self.end_utterance()
        elif window.length + TICK > self._backend.max_samples:
            self.end_utterance(
                speech.best_cut(Stretch(window.end - window.length // 10, window.end))
            )
        else:
            self._utterance = replace(now, begun=True)
            if window.end // TICK % self._schedule.ticks == 0:
                self._check()
            elif is_latest:
                self._read()
        self.timeline.forget(self._utterance.start)

    def end_utterance(self, end: int | None = None) -> None:
        """Decode it as a recording is decoded. Audio from `end` on begins the next one."""
        now, window = self._utterance, self._window
        part = Stretch(window.start, window.end if end is None else end)
        is_heard = now.stable or (part.seconds > th.SYLLABLE and self._has_voice(part))
        result = WindowResult(part.end, self._history.context())
        if is_heard:
            result = self._search(part, WindowSearch.thoroughly)
        self._history = self._transcriber.history(lambda: result.context)
        self._guess = result.detection or self._guess
        words = [word for segment in result.segments for word in segment.words]
        spoke, goes_on = now.spoke or bool(words), end is not None
        self._utterance = _Utterance(part.end, begun=goes_on, spoke=spoke and goes_on)
        self._write(words, final=spoke and not goes_on)
        missed = missed_warning("the stream", [stretch.times for stretch in result.missed])
        _warn(*result.warnings, missed)

    def _has_voice(self, part: Stretch) -> bool:
        return not self._options.vad or self.timeline.speech.voice_probability(part) >= th.POSSIBLE

    def _search(self, window: Stretch, method: Callable[[WindowSearch, Settled], T]) -> T:
        """Run it on a worker, which changes nothing here, as Ctrl-C may leave it running."""
        now, audio, context = (
            self._utterance,
            self.timeline.excerpt(window),
            self._history.context(),
        )
        draft = TextDraft([*now.stable, *now.fresh], self._backend.ids.eot) if now.fresh else None
        history = self._transcriber.history(lambda: context)

        def work(recognizer: Recognizer) -> T:
            search = self._transcriber.search(recognizer, audio, history)
            return method(search, Settled(now.stable, now.language, draft))

        return self._backend.run(work, self._options)

    def _read(self) -> Accept | None:
        """Read the utterance so far, with no retry. What follows the stable text is tentative."""
        now, verdict = self._utterance, self._search(self._window, WindowSearch.once)
        tokens = [token for span in verdict.spans for token in span.tokens] if verdict else []
        self._utterance = replace(now, fresh=tuple(tokens[len(now.stable) :]))
        return verdict

    def _check(self) -> None:
        """Read the utterance, and make its older words stable."""
        if not (verdict := self._read()):
            return
        attempt, now, window = verdict.spans[0].attempt, self._utterance, self._window
        timed = [word for span in verdict.spans for word in span.words]
        settled = max((w.time.end for w in timed if w.first < len(now.stable)), default=0)
        lost = next((part for part in verdict.retry if part.start >= settled), None)
        if lost and window.end - lost.start >= to_samples(self._schedule.patience):
            self.end_utterance(lost.start if lost.start >= timed[0].time.end else lost.end)
            return
        segments = write_segments(verdict.spans, window, self._backend.tokenizer, self._options)
        words = [word for segment in segments for word in segment.words]
        count = 0
        if now.stable or self._knows_language(attempt):
            count = count_stable(words, now.checked, window.end / SAMPLE_RATE, self._schedule)
        new = timed[len(timed) - len(words) :][:count]
        new = [word for word in new if not lost or word.time.end <= lost.start]
        added = new[-1].last - len(now.stable) if new else 0
        self._utterance = now = replace(
            now,
            spoke=now.spoke or bool(new),
            stable=attempt.tokens[: len(now.stable) + added],
            language=attempt.language if new else now.language,
            checked=tuple(word.text for word in words[len(new) :]),
            fresh=now.fresh[added:],
        )
        self._write(words[: len(new)], final=False)
        if new:
            self._history.note_language(attempt, self.timeline.speech.voiced_seconds(window))
        if len(now.stable) > self._backend.max_context:
            self.end_utterance()
        elif place := place_to_trim(timed, len(now.stable), window):
            self._trim(*place)

    def _knows_language(self, attempt: Attempt) -> bool:
        """A new language, or the first, takes a sentence to recognize. Text waits for that."""
        likeliest = next(iter(attempt.language_probs), attempt.language)
        is_same = len(attempt.language_probs) < 2 or likeliest == self._history.language
        return is_same or self.timeline.speech.voiced_seconds(self._window) >= th.SWITCH_VOICE

    def _trim(self, tokens: int, gap: Stretch) -> None:
        now, speech = self._utterance, self.timeline.speech
        start = speech.quietest(gap.widened(th.WORD_REACH))
        self._history.extend(now.stable[:tokens])
        stable = now.stable[tokens:]
        language = now.language if stable else None
        self._utterance = replace(now, start=start, stable=stable, language=language)

    def _write(self, words: Sequence[Word], final: bool) -> None:
        """Words come from different readings, so each is held to start after the last."""
        ordered = []
        for word in words:
            start = max(word.start, self._written_until)
            self._written_until = round(max(word.end, start + ROW_SECONDS), 3)
            ordered.append(replace(word, start=start, end=self._written_until))
        self._send(ordered, final)


def _warn(*notes: str | None) -> None:
    for note in filter(None, notes):
        logging.getLogger("whisperlite").warning(note)
