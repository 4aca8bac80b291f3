"""Up to 30 s of audio to timed tokens, a piece at a time. Every signature calls this subgraph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whisperlite.audio.features import N_SAMPLES, ROW_SAMPLES, ROW_SECONDS
from whisperlite.bundle import rules
from whisperlite.bundle.manifest import AUDIO_ROWS

from ..graph.ir import Graph, Operand, State, Tensor, subgraph
from ..graph.values import Value, tensors, values
from ..whisper.choice import FREE, prompt_length
from ..whisper.layers import Layers
from . import pieces
from .detector import Detector
from .fronts import AudioFront, Sound
from .history import History, Prompts
from .pieces import ROWS, Map, Survey, to_rows
from .prompting import Decoded, Prompter, Request
from .review import Review, Span, generated, review
from .timing import Timing
from .window import SKIP, Windows, window_layers

_CUT_SEARCH = to_rows(8.0)  # speech that fills a window is cut this near its end
_SHORTEST_HALVED = to_rows(4.0)
_SHORTEST_MISS = to_rows(rules.LOST)  # of clear voice: less is a breath or a murmur
_LONE_WORD = to_rows(1.5)  # of voice: timestamps tell nothing of it
_SWITCHES = to_rows(rules.SWITCH_VOICE)
# Whisper mishears a word that starts on the very first sample.
_LEAD_IN, _EDGE, _SHORT = to_rows(rules.LEAD_IN), to_rows(0.15), to_rows(rules.ONE_WORD)


class Job(NamedTuple):
    """The first `rows` rows of `samples` are to be heard, and `closed` says that none follow.

    `given_language` and `script` are a `Locale`. `live` ends pieces at shorter pauses. `uncut`
    decodes the rows as one piece, unchanged, and `hasty` decodes no piece twice. `resumable` says
    that the client will call again for what is left.
    """

    samples: Value
    rows: Value
    closed: Value
    live: Value
    uncut: Value
    hasty: Value
    resumable: Value
    timed: Value
    given_language: Value
    script: Value
    task: Value


class Heard(NamedTuple):
    """`tokens` has `length` tokens in whole segments, for the rows before `cursor`.

    `spoken` is their language's token, or FREE. `logprob` is the sum over `scored` tokens. The
    rows from `missed_start` to `missed_end` hold speech that gave no text.
    """

    cursor: Value
    tokens: Value
    length: Value
    spoken: Value
    logprob: Value
    scored: Value
    no_speech: Value
    missed_start: Value
    missed_end: Value


class Hearing:
    def __init__(self, layers: Layers, hotwords: Sequence[str]) -> None:
        self._manifest, self._ids = layers.manifest, layers.manifest.tokens
        self._prompts = Prompts(layers, hotwords)
        self._front = AudioFront(layers.manifest.dims.n_mels)
        self._time = Timing(layers)
        layers = window_layers(layers)
        self._windows = Windows(layers, self._front, Prompter(layers))
        self._core: Graph | None = None

    def __call__(self, job: Job, history: History) -> tuple[Heard, History]:
        g, inputs = job.rows.g, tensors(job._asdict() | history._asdict())
        self._core = self._core or subgraph("hear", inputs, self._hear)
        s = values(g, g.call(self._core, inputs))
        return _heard(s), _history(s)

    def _hear(self, g: Graph, given: State) -> State:
        job = Job(*(Value(g, given[name]) for name in Job._fields))
        window = pieces.map_window(Detector()(job.samples, job.rows), job.rows, job.live)
        by_row = g.reshape(job.samples.tensor, AUDIO_ROWS, ROW_SAMPLES)
        start: dict[str, Operand] = {**given, **tensors(window._asdict())}
        start["samples"] = g.extend(by_row, 0, 1, 0.0)  # the last row is what padding reads
        start |= {
            name: np.array([0]) for name in ("cursor", "length", "missed_start", "missed_end")
        }
        start |= {
            "tokens": np.full(self._manifest.dims.n_text_ctx, self._ids.eot),
            "spoken": np.array([FREE]),
            "logprob": np.zeros(1),
            "scored": np.zeros(1),
            "no_speech": np.ones(1),
            "stop": np.array([AUDIO_ROWS]),  # the next piece ends by this row
            "retrying": np.array([False]),
            "waiting": np.array([False]),
        }

        def unfinished(g: Graph, state: State) -> Tensor:
            s = values(g, state)
            return ((s["cursor"] < s["rows"]) & ~s["waiting"]).tensor

        done = g.repeat("piece", unfinished, self._piece, start)
        return {name: done[name] for name in (*Heard._fields, *History._fields)}

    def _piece(self, g: Graph, state: State) -> State:
        """Hear the piece at the cursor, and either move past it or prepare another try."""
        s, ids = values(g, state), self._ids
        job, window = (
            Job(*(s[name] for name in Job._fields)),
            Map(*(s[name] for name in Map._fields)),
        )
        before, history, start = _heard(s), _history(s), s["cursor"]
        end, ready = _plan(job, window, start, s["stop"])
        sound = pieces.survey(window, start, end)

        samples, span = _prepare(job, sound, start, end)
        prompted = sound.is_voiced & ~s["retrying"]
        request = self._request(job, history, sound, prompted)
        wanted = ready & (sound.is_voiced | sound.has_sound)
        seconds = sound.is_sure.where(sound.clear_rows, 0).cast(np.float32) * ROW_SECONDS
        rows = wanted.where(end - span.origin, SKIP)
        given = Sound(self._front.source(g, samples.tensor), rows.tensor, seconds.tensor)
        decoded = Prompter.decoded(
            g, self._windows.transcribe(g, given, tensors(request._asdict()))
        )
        found = review(ids, decoded, sound, span, request.timed, request.timed & ~job.uncut)
        found = self._time(found, window, job.timed)

        # A failed piece is tried again without earlier text, and then in halves. One with skipped
        # speech is tried again up to its longest pause.
        rejected = decoded.ruled_out | found.not_speech | found.words.equals(0)
        failed = ready & ~decoded.ruled_out & (rejected | found.looped | found.sparse)
        unprompts = failed & ~job.hasty & prompted & self._prompts.leads(history)
        may_cut = ~job.uncut & ~job.hasty
        halves = failed & ~unprompts & sound.is_sure & may_cut & (end - start > _SHORTEST_HALVED)
        pause = pieces.longest_pause(sound.voice & (found.resume > ROWS))
        parts = ~rejected & ~failed & may_cut & found.skipped & (pause < end)
        retries, quarter = unprompts | halves | parts, (end - start) / 4
        cut = parts.where(pause, pieces.quietest_row(window, start + quarter, end - quarter))

        has_text = ready & ~retries & ~rejected & (job.uncut | ~found.looped)
        postponed = has_text & self._must_wait(job, before, found, decoded)
        kept = has_text & ~postponed
        missed = failed & ~retries & ~postponed & (sound.clear_rows >= _SHORTEST_MISS)
        after = self._extended(before, found, decoded, request.timed, kept)._replace(
            cursor=(~ready | retries | postponed).where(start, kept.where(found.resume, end)),
            no_speech=(wanted & before.length.equals(0)).where(decoded.no_speech, before.no_speech),
            missed_start=missed.where(sound.voice.first(), before.missed_start),
            missed_end=missed.where(sound.voice.end(), before.missed_end),
        )
        history = self._remember(job, history, found, decoded, sound, kept)
        history = history._replace(said=(failed & sound.is_sure).where(0, history.said))
        control = {
            "stop": (halves | parts).where(cut, unprompts.where(end, AUDIO_ROWS)),
            "retrying": unprompts | halves,
            "waiting": ~ready | postponed | (missed & job.resumable),
        }
        return tensors(after._asdict() | history._asdict() | control)

    def _request(self, job: Job, history: History, sound: Survey, prompted: Value) -> Request:
        script = (sound.is_voiced & job.task.equals(self._ids.transcribe)).where(job.script, 0)
        context, length, hotword_length = self._prompts.context(history, script, prompted)
        so_far = (sound.clear_rows < _SWITCHES).where(history.language, FREE)
        is_lone_word = ~sound.is_sure & (sound.voice.end() - sound.voice.first() < _LONE_WORD)
        timed = job.timed & ~is_lone_word & ("timestamps" not in self._manifest.untrained)
        return Request(
            language=job.given_language.equals(FREE).where(so_far, job.given_language),
            usual=history.language,
            task=job.task,
            timed=timed,
            context=context,
            context_length=length,
            hotword_length=hotword_length,
            is_voiced=sound.is_voiced,
            is_sure=sound.is_sure,
            odds=sound.odds,
        )

    def _must_wait(self, job: Job, before: Heard, found: Review, decoded: Decoded) -> Value:
        """Whether this text is left for the next call, as it does not fit or is in another
        language than the text before it."""
        room = len(before.tokens) - prompt_length(self._ids) - before.length
        differs = job.resumable & ~decoded.language.equals(before.spoken)
        return (before.length > 0) & ((found.length > room) | differs)

    def _extended(
        self, before: Heard, found: Review, decoded: Decoded, timed: Value, kept: Value
    ) -> Heard:
        size, count = len(before.tokens), kept.where(found.length, 0)
        added = (count > np.arange(size)).where(found.tokens, self._ids.eot)
        tokens = before.tokens.padded(0, size).replaced(before.length, added)
        return before._replace(
            tokens=tokens[np.arange(size)],
            length=before.length + count,
            spoken=(kept & before.length.equals(0)).where(decoded.language, before.spoken),
            logprob=before.logprob + kept.where(decoded.logprob, 0.0),
            scored=before.scored + kept.where(generated(self._ids, decoded, timed), 0.0),
        )

    def _remember(
        self,
        job: Job,
        history: History,
        found: Review,
        decoded: Decoded,
        sound: Survey,
        kept: Value,
    ) -> History:
        """A word or a sound is too little to decide a recording's language. Until that is decided
        no text is kept, as text in a wrong language would lead the next piece into it."""
        is_given = ~job.given_language.equals(FREE)
        decides = kept & (is_given | (sound.is_sure & (decoded.language_prob >= rules.CONVINCED)))
        language = decides.where(decoded.language, history.language)
        count = language.equals(history.language).where(history.said, 0)
        adds = kept & ~language.equals(FREE) & ("context" not in self._manifest.untrained)
        text = found.tokens.selected(found.tokens < self._ids.eot, 0)
        return History(language, count, history.earlier).extended(text, adds.where(found.words, 0))


def _heard(s: dict[str, Value]) -> Heard:
    return Heard(*(s[name] for name in Heard._fields))


def _history(s: dict[str, Value]) -> History:
    return History(*(s[name] for name in History._fields))


def _plan(job: Job, window: Map, start: Value, stop: Value) -> tuple[Value, Value]:
    """Where the piece from `start` ends, and whether it can be heard without more audio."""
    cut = job.uncut.where(AUDIO_ROWS, pieces.next_cut(window, start, job.rows, job.closed))
    cut = cut.at_most(stop)
    is_cut = cut < job.rows
    fills = start.equals(0) & job.rows.equals(AUDIO_ROWS) & ~job.closed
    forced = pieces.quietest_row(window, job.rows - _CUT_SEARCH, job.rows - pieces.MARGIN)
    return is_cut.where(cut, fills.where(forced, job.rows)), is_cut | fills | job.closed


def _prepare(job: Job, sound: Survey, start: Value, end: Value) -> tuple[Value, Span]:
    """The piece's samples, padded to 30 s, in the form that the model hears best."""
    abrupt = ~job.uncut & (end - start < _SHORT) & (sound.voice.first() < start + _EDGE)
    origin = abrupt.where(start - _LEAD_IN, start)
    rows = origin + ROWS
    samples = job.samples[((rows >= start) & (rows < end)).where(rows, AUDIO_ROWS)]
    gain = job.uncut.where(
        1.0, (rules.MODEL_LEVEL / sound.level.at_least(rules.SILENT)).at_least(1.0)
    )
    return (samples * gain).reshape(N_SAMPLES), Span(origin, start, end)
