"""Live captions: re-read the recent audio as it grows, and settle what two readings agree on."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..audio import activity
from ..audio.activity import Voice, to_samples
from ..audio.samples import SAMPLE_RATE, Resampler, Samples, mono_samples
from ..decoding.drafts import TextDraft
from ..decoding.scores import without_loop
from ..errors import OptionError
from ..network.cacheless import NO_ATTENTION
from ..options import Options, with_default_task
from ..results import Caption
from ..transcription import coverage
from ..transcription.history import History
from ..transcription.listener import Listener
from ..transcription.recognizer import SplitRecognizer
from ..transcription.request import Recognition, Recognizer, Request

_TICK = to_samples(0.4)  # new audio that makes an update worthwhile
_TICKS_A_CHECK = 3  # a slow device must keep up with these readings, and may skip the others
_PAUSE = to_samples(1.0)  # without a voice, which ends an utterance
_LEAD = to_samples(0.8)  # kept before an utterance, as the detector notices a voice late
_DETECTION = to_samples(3.0)  # heard before a detected language is kept
_TRIM_AT = to_samples(20.0)  # above this, settled speech is cut away
_KEEP = to_samples(5.0)  # what a cut leaves
_HELD_WORDS = 5  # the newest words stay tentative, as what follows may change them
_SURE_LOGPROB = math.log(0.8)  # a less likely token waits for the end of its utterance, or:
_PATIENCE = to_samples(10.0)  # until this much audio has followed it
_TOKENS_PER_SECOND = 15  # more than anyone speaks


@dataclass(frozen=True)
class _Utterance:
    """`stable` is forced on every reading of `audio`. `checked` followed it at the last check."""

    audio: Samples
    begun: bool = False
    stable: tuple[int, ...] = ()
    checked: tuple[int, ...] = ()


class Stream:
    """Feed it audio as it arrives. Settled text is forced on later readings, so it never changes.

    Text is settled at fixed points of the audio, so it does not depend on how that is chunked. A
    caller that has fallen behind passes all that is waiting at once, and gets fewer updates.
    """

    def __init__(self, recognizer: Recognizer, options: Options) -> None:
        if not isinstance(recognizer, SplitRecognizer):
            raise OptionError("a one-file model cannot caption live; export a split bundle")
        if not recognizer.aligns:
            raise OptionError(NO_ATTENTION)
        if options.start or options.end or options.on_segment:
            raise OptionError("a stream takes no start, end or on_segment; leave that out")
        options = with_default_task(options, recognizer.manifest.task)
        self._recognizer, self._listener = recognizer, Listener(recognizer)
        self._history = History(recognizer, options)
        self._options = replace(options, word_timestamps=False)
        self._resampler = Resampler()
        self._waiting: Samples = np.empty(0, np.float32)
        self._utterance = _Utterance(self._waiting)
        self._heard = 0
        self._tentative: Sequence[int] = ()
        self._unsent: list[Caption] = []  # kept until a call returns them, in case of Ctrl-C
        self._started = False

    def feed(self, chunk: NDArray[Any]) -> Caption | None:
        """Add samples at the stream's `sample_rate`. None until enough is new for an update."""
        self._advance(chunk)
        return self._merged() if self._unsent else None

    def updates(self, chunk: NDArray[Any]) -> Iterator[Caption]:
        """As `feed`, but with a caption of its own for each utterance that the chunk ends."""
        self._advance(chunk)
        return self._by_utterance()

    def finish(self) -> Caption:
        """Settle everything heard so far. The stream can then be fed again."""
        self._waiting = np.concatenate([self._waiting, *self._resampler.flush()])
        self._advance(self._waiting[:0])
        self._take(len(self._waiting))
        self._end_utterance()
        self._send((), final=True)
        return self._merged()

    def _by_utterance(self) -> Iterator[Caption]:
        while self._unsent:
            ends = (index + 1 for index, caption in enumerate(self._unsent) if caption.final)
            yield self._merged(next(ends, None))

    def _merged(self, count: int | None = None) -> Caption:
        captions = self._unsent[:count]
        spoken = [caption for caption in captions if caption.stable or caption.final]
        stable, final = "".join(c.stable for c in captions), bool(spoken) and spoken[-1].final
        merged = replace(captions[-1], stable=stable, final=final)
        del self._unsent[:count]
        return merged

    def _send(self, settled: Sequence[int], final: bool = False) -> None:
        decode = self._recognizer.tokenizer.decode
        stable, tentative = decode(settled), decode(self._tentative)
        if not self._started:
            stable, tentative = stable.lstrip(), tentative if stable else tentative.lstrip()
            self._started = bool(stable)
        self._unsent.append(Caption(stable, tentative, self._heard / SAMPLE_RATE, final))

    def _advance(self, chunk: NDArray[Any]) -> None:
        blocks = self._resampler.array(mono_samples(np.asarray(chunk)), self._options.sample_rate)
        self._waiting = np.concatenate([self._waiting, *blocks])
        while len(self._waiting) >= _TICK:
            self._take(_TICK)
            self._tick(is_latest=len(self._waiting) < _TICK)

    def _take(self, count: int) -> None:
        audio = np.concatenate([self._utterance.audio, self._waiting[:count]])
        self._utterance, self._waiting = (
            replace(self._utterance, audio=audio),
            self._waiting[count:],
        )
        self._heard += count

    def _tick(self, is_latest: bool) -> None:
        now, most = self._utterance, self._recognizer.max_samples
        recent = now.audio[-_PAUSE:]
        faintest = coverage.faintest(now.audio)
        voiced = not self._options.vad or activity.first_voice(recent, faintest) is not None
        if not (now.begun or voiced):
            self._utterance = _Utterance(now.audio[-_LEAD:])
        elif not voiced:
            self._end_utterance()
        elif len(now.audio) + _TICK > most:
            self._end_utterance(activity.quietest_point(now.audio[:most], most * 9 // 10))
        else:
            self._utterance = replace(now, begun=True)
            if self._heard // _TICK % _TICKS_A_CHECK == 0:
                self._check()
            elif is_latest:
                self._tentative = self._read()[2]
        self._send(())

    def _request(self, audio: Samples, options: Options) -> Request:
        recognizer, stable = self._recognizer, self._utterance.stable
        draft = (
            TextDraft([*stable, *self._tentative], recognizer.ids.eot) if self._tentative else None
        )
        # The prompt, the settled text and the new text share the decoder's positions.
        room = max(0, recognizer.max_context - len(stable) // 2 - 8)
        context = self._history.context(room)
        return Request(audio, options, self._history.language, False, context, stable, draft)

    def _read(self) -> tuple[Request, Recognition, list[int]]:
        """A quick reading of the utterance so far, and its tokens after the stable ones."""
        audio, eot = self._utterance.audio, self._recognizer.ids.eot
        most = _TOKENS_PER_SECOND * len(audio) // SAMPLE_RATE - len(self._utterance.stable)
        options = replace(
            self._options,
            temperature=self._options.temperatures[0],
            max_new_tokens=max(0, most) + 8,
        )
        request = self._request(audio, options)
        heard = self._recognizer.recognize(request)
        tokens = [] if heard.silent else [t for t in heard.hypotheses[0].tokens if t < eot]
        return request, heard, without_loop(tokens, eot)

    def _check(self) -> None:
        """Settle what this reading and the last check's agree on."""
        (request, heard, fresh), now = self._read(), self._utterance
        self._tentative = fresh
        if not fresh and not now.stable:
            return
        places = [place for place in heard.token_places if place is not None]
        settled = heard.token_places[: len(now.stable)]
        loss = coverage.first_loss(now.audio, places, settled) if places else None
        if loss and len(now.audio) - loss.speech.start > _DETECTION:
            self._end_utterance(loss.cut)
            return
        self._history.note_language(heard, decisive=len(now.audio) >= _DETECTION)
        trusted = self._history.language and not (loss or heard.capped or heard.silent)
        count = self._agreed(heard, fresh) if trusted else 0
        self._tentative = fresh[count:]
        stable = (*now.stable, *fresh[:count])
        self._utterance = replace(now, stable=stable, checked=tuple(fresh[count:]))
        self._send(fresh[:count])
        if len(stable) > self._recognizer.max_context:
            self._end_utterance()
        elif trusted and len(now.audio) > min(_TRIM_AT, self._recognizer.max_samples * 2 // 3):
            self._trim(self._recognizer.align(request, heard, [*now.stable, *fresh]))

    def _word_starts(self, tokens: Sequence[int]) -> list[int]:
        language = self._history.language if self._options.task == "transcribe" else None
        return self._recognizer.tokenizer.word_starts(tokens, language or "en")

    def _agreed(self, heard: Recognition, fresh: Sequence[int]) -> int:
        """How many tokens, in whole words, are shared with the last check and ready to settle."""
        now, ready, piece = self._utterance, 0, self._recognizer.tokenizer.piece
        logprobs, places = heard.hypotheses[0].token_logprobs, heard.token_places[len(now.stable) :]
        for token, before, logprob, place in zip(
            fresh, now.checked, logprobs, places, strict=False
        ):
            is_early = place is not None and len(now.audio) - place < _PATIENCE
            opens = not (ready or now.stable)  # its doubt is mostly about a capital letter
            differs = piece(token).lower() != piece(before).lower()
            if differs or (logprob < _SURE_LOGPROB and is_early and not opens):
                break
            ready += 1
        starts = self._word_starts(fresh)[: 1 - _HELD_WORDS]
        return max((start for start in starts if start <= ready), default=0)

    def _trim(self, times: Sequence[float]) -> None:
        """Cut the audio between two settled words, at the latest of its quietest gaps."""
        now, decode = self._utterance, self._recognizer.tokenizer.decode
        latest = len(now.audio) - min(_KEEP, self._recognizer.max_samples // 5)
        level, cuts = float(np.square(now.audio).mean()) + 1e-12, []
        for start in self._word_starts(now.stable)[1:]:
            pauses = not decode(now.stable[start - 1 : start])[-1:].isalnum()
            begin, end = to_samples(times[start - pauses] - 0.1), to_samples(times[start] + 0.2)
            if begin > _PAUSE and end < latest:
                point = activity.quietest_point(now.audio[:end], begin)
                gap = float(np.square(now.audio[point - 800 : point + 800]).mean()) / level
                cuts.append((gap, start, point))
        # Wait for a real pause, but ask less of it with each second that the audio grows.
        tolerance = 0.01 * 2 ** max(0, (len(now.audio) - _TRIM_AT) / SAMPLE_RATE)
        if quiet := [cut for cut in cuts if cut[0] <= tolerance]:
            _, tokens, samples = quiet[-1]
            self._utterance = replace(now, audio=now.audio[samples:], stable=now.stable[tokens:])
            self._history.extend(now.stable[:tokens])

    def _end_utterance(self, end: int | None = None) -> None:
        """Decode it as a recording is decoded. Audio from `end` on begins the next one."""
        now, eot = self._utterance, self._recognizer.ids.eot
        left, spoke = len(now.audio[:end]), bool(now.stable)
        while left > _TICK // 2:
            now = self._utterance
            outcome = self._listener.hear(self._request(now.audio[:left], self._options), last=True)
            said: list[int] = []
            if outcome.spans and (heard := outcome.heard):
                said = without_loop([t for t in heard.hypotheses[0].tokens if t < eot], eot)
                self._history.note_language(heard, decisive=outcome.voice is Voice.SURE)
            offset = self._heard - len(now.audio)
            self._history.warn_of_missed("the stream", [s.seconds(offset) for s in outcome.missed])
            self._utterance, self._tentative = _Utterance(now.audio[outcome.used :], True), ()
            self._send(said)
            self._history.extend([*now.stable, *said])
            left, spoke = left - outcome.used, spoke or bool(said)
        rest = self._utterance.audio[left:]
        self._utterance, self._tentative = _Utterance(rest, begun=bool(rest.size)), ()
        if spoke and end is None:
            self._send((), final=True)
