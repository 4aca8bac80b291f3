"""Reading the current utterance again as it grows, and making its words stable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from .. import thresholds as th
from ..audio.features import ROW_SECONDS
from ..audio.samples import SAMPLE_RATE
from ..decoding.drafts import TextDraft
from ..options import Options
from ..results import Word
from ..speech.speech_map import Stretch, to_samples
from ..whisper.loop import Opening, WindowLoop
from ..whisper.recognizer import SplitRecognizer
from ..whisper.request import Recognition
from ..whisper.review import Accept
from ..whisper.writing import Piece, write_segments
from .settling import Schedule, count_stable, place_to_trim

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
        recognizer: SplitRecognizer,
        options: Options,
        send: Callable[[Sequence[Word], bool], None],
    ) -> None:
        self._options = replace(options, timestamps=False, word_timestamps=True)
        self._loop = WindowLoop(recognizer, self._options, most_context=th.LIVE_CONTEXT_TOKENS)
        self.timeline = self._loop.timeline
        self._recognizer, self._send = recognizer, send
        self._schedule = Schedule.of(options.latency)
        self._utterance = _Utterance(0)
        self._written_until = 0.0

    @property
    def tentative(self) -> str:
        return self._recognizer.tokenizer.decode(self._utterance.fresh)

    @property
    def language(self) -> str | None:
        history = self._loop.history
        return self._utterance.language or history.language or history.first_language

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
        elif window.length + TICK > self._recognizer.max_samples:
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
        outcomes = list(self._loop.hear(part, self._opening())) if is_heard else []
        words = [word for o in outcomes for segment in o.segments for word in segment.words]
        spoke, goes_on = now.spoke or bool(words), end is not None
        self._utterance = _Utterance(part.end, begun=goes_on, spoke=spoke and goes_on)
        self._write(words, final=spoke and not goes_on)
        missed = [stretch.times for outcome in outcomes for stretch in outcome.missed]
        self._loop.history.warn_of_missed("the stream", missed)
        self._loop.history.warnings.clear()  # they are logged, and a stream may never end

    def _has_voice(self, part: Stretch) -> bool:
        return not self._options.vad or self.timeline.speech.voice_probability(part) >= th.POSSIBLE

    def _opening(self) -> Opening:
        now = self._utterance
        draft = TextDraft([*now.stable, *now.fresh], self._recognizer.ids.eot)
        return Opening(now.stable, now.language, draft if now.fresh else None)

    def _read(self) -> tuple[Recognition, Accept] | None:
        """Read the utterance so far, with no retry. What follows the stable text is tentative."""
        now, reading = self._utterance, self._loop.read(self._window, self._opening())
        fresh: list[int] = []
        if reading:
            pieces = [Piece(reading[0], span, now.stable) for span in reading[1].spans]
            fresh = [token for piece in pieces for token in piece.tokens][len(now.stable) :]
        self._utterance = replace(now, fresh=tuple(fresh))
        return reading

    def _check(self) -> None:
        """Read the utterance, and make its older words stable."""
        if not (reading := self._read()) or not reading[1].spans:
            return
        (heard, verdict), now, window = reading, self._utterance, self._window
        timed = [word for span in verdict.spans for word in span.words]
        settled = max((w.time.end for w in timed if w.first < len(now.stable)), default=0)
        lost = next((part for part in verdict.retry if part.start >= settled), None)
        if lost and window.end - lost.start >= to_samples(self._schedule.patience):
            self.end_utterance(lost.start if lost.start >= timed[0].time.end else lost.end)
            return
        pieces = [Piece(heard, span, now.stable) for span in verdict.spans]
        segments = write_segments(pieces, window, self._recognizer.tokenizer, self._options)
        words = [word for segment in segments for word in segment.words]
        count = 0
        if now.stable or self._knows_language(heard):
            count = count_stable(words, now.checked, window.end / SAMPLE_RATE, self._schedule)
        new = timed[len(timed) - len(words) :][:count]
        new = [word for word in new if not lost or word.time.end <= lost.start]
        added = new[-1].last - len(now.stable) if new else 0
        self._utterance = now = replace(
            now,
            spoke=now.spoke or bool(new),
            stable=pieces[0].all_tokens[: len(now.stable) + added],
            language=heard.language if new else now.language,
            checked=tuple(word.text for word in words[len(new) :]),
            fresh=now.fresh[added:],
        )
        self._write(words[: len(new)], final=False)
        if new:
            self._loop.history.note_language(heard, self.timeline.speech.voiced_seconds(window))
        if len(now.stable) > self._recognizer.max_context:
            self.end_utterance()
        elif place := place_to_trim(timed, len(now.stable), window):
            self._trim(*place)

    def _knows_language(self, heard: Recognition) -> bool:
        """A new language, or the first, takes a sentence to recognize. Text waits for that."""
        likeliest = next(iter(heard.language_probs), heard.language)
        is_same = len(heard.language_probs) < 2 or likeliest == self._loop.history.language
        return is_same or self.timeline.speech.voiced_seconds(self._window) >= th.SWITCH_VOICE

    def _trim(self, tokens: int, gap: Stretch) -> None:
        now, speech = self._utterance, self.timeline.speech
        start = speech.quietest(gap.widened(th.WORD_REACH))
        self._loop.history.extend(now.stable[:tokens])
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
