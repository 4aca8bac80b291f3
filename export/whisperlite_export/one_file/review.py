"""How much of a piece's text to keep, and where to go on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from whisperlite.audio.features import ROW_SECONDS
from whisperlite.bundle import SpecialTokens, rules
from whisperlite.bundle.manifest import AUDIO_ROWS

from ..graph.values import Value
from ..whisper.choice import FREE, prompt_length
from .pieces import MARGIN, ROWS, Survey, to_rows
from .prompting import Decoded
from .window import SHORTEST_STOP

_BUCKETS = 4093  # a prime, for hashing triples of tokens
_SLACK = to_rows(0.2)  # how far a timestamp may be from its speech
_WORD, _RUNS_ON = to_rows(rules.LOST), to_rows(rules.RUNS_ON)
_ONSET = to_rows(1.0)  # the first token of an utterance is heard within this
_PASSAGE = to_rows(2.0)  # no word or hesitation lasts this long
_LABELLED = to_rows(4.0)  # of sound for each token: even slow song has more words


class Span(NamedTuple):
    """A piece's rows. The model heard it from `origin`, which is before `start` after a lead-in."""

    origin: Value
    start: Value
    end: Value


class Review(NamedTuple):
    """The first `length` of `tokens` are whole segments, timed from the start of the window.

    They account for the audio up to row `resume`. `words` of them are text. `not_speech` says
    that they were invented for a sound, and `looped` and `sparse` that decoding failed. `skipped`
    says that the model passed over speech. `heard` has the row at which each token was heard, or
    -1 for the padding.
    """

    tokens: Value
    heard: Value
    length: Value
    words: Value
    resume: Value
    skipped: Value
    not_speech: Value
    looped: Value
    sparse: Value


def review(
    ids: SpecialTokens, decoded: Decoded, heard: Survey, span: Span, timed: Value, resumes: Value
) -> Review:
    """With `resumes`, text is kept only up to the first voice that no segment covers."""
    tokens = _as_segments(ids, decoded, heard, span, timed)
    places = np.arange(len(tokens))
    is_time = tokens >= ids.timestamp_begin
    times = is_time.where(tokens - ids.timestamp_begin, 0)
    closes = is_time & ~is_time.delayed()

    rows = decoded.places[np.minimum(places + prompt_length(ids) - 1, places[-1])] + span.origin
    rows = ((rows >= span.start) & (rows < span.end)).where(rows, -1)

    lost = _first_uncovered(heard.voice, times, is_time & ~closes, closes)
    cut = resumes & (lost < span.end)
    count = (closes & (~cut | (times <= lost))).end()
    resume = cut.where(times[(count - 1).at_least(0)].at_least(lost - MARGIN), span.end)

    words = ((tokens < ids.eot) & (count > places)).count()
    voiced = (heard.voice & (resume > ROWS)).count().cast(np.float32) * ROW_SECONDS
    endless = ~decoded.tokens[decoded.position].equals(ids.eot)
    looped = endless | _repeats(ids, tokens)
    unlikely = decoded.logprob < generated(ids, decoded, timed) * rules.LEAST_LOGPROB
    doubted = decoded.suspect | (decoded.no_speech > rules.NO_SPEECH)
    # Such as "Music": a word or two for a long sound in which no voice is clear.
    is_label = ~heard.is_clear & (words * _LABELLED < heard.sound.count())
    return Review(
        tokens=tokens,
        heard=rows,
        length=count,
        words=words,
        resume=resume,
        skipped=_skips(ids, decoded, heard, span._replace(end=resume)),
        not_speech=(doubted & unlikely) | (looped & ~heard.is_sure) | is_label,
        looped=looped,
        sparse=(voiced > SHORTEST_STOP) & (words.cast(np.float32) < voiced),
    )


def generated(ids: SpecialTokens, decoded: Decoded, timed: Value) -> Value:
    """How many tokens the model chose after the prompt, as a float."""
    return (decoded.position - (prompt_length(ids) - 1) + timed.cast(np.int32)).cast(np.float32)


def _as_segments(
    ids: SpecialTokens, decoded: Decoded, heard: Survey, span: Span, timed: Value
) -> Value:
    """The tokens from the first timestamp on. Text that lacks a timestamp gets the piece's own."""
    first = prompt_length(ids) - 1
    places = np.arange(len(decoded.tokens))
    tokens = decoded.tokens.padded(0, first, FREE)[places + first]
    tokens = tokens.equals(FREE).where(ids.eot, tokens)
    is_time = tokens >= ids.timestamp_begin
    earliest, latest = span.start + ids.timestamp_begin, span.end + ids.timestamp_begin
    stamps = timed.where(
        (tokens + span.origin).at_least(earliest).at_most(latest), ids.no_timestamps
    )
    tokens = is_time.where(stamps, tokens)

    opening = heard.sound.first().at_most(span.end) + ids.timestamp_begin
    tokens = (~timed & (places == 0)).where(opening, tokens)
    last = decoded.position - first
    is_open: Value = last.equals(places) & (tokens.delayed() < ids.timestamp_begin)
    closing = timed.where(latest, heard.sound.end() + ids.timestamp_begin)
    return is_open.where(closing, tokens)


def _first_uncovered(voice: Value, times: Value, opens: Value, closes: Value) -> Value:
    """The first row of a voice after the first segment that no segment covers, or AUDIO_ROWS.

    One that touches a segment may be the rest of its last word, and so must be longer. That is no
    excuse where the model opened another segment and stopped, which says that the speech goes on.
    """
    goes_on = opens.end() > closes.end()
    opens &= closes.end() > np.arange(len(times))
    changes = (opens.cast(np.int32) - closes.cast(np.int32)).scattered(times, AUDIO_ROWS + 1)
    covered = (changes.cumsum()[ROWS] > 0).sliding_sum(-_SLACK, _SLACK + 1) > 0
    first_close = times[closes.first().at_most(len(times) - 1)]
    bare = voice & ~covered & (first_close < ROWS) & (closes.end() > 0)
    is_new = ~voice.delayed() | (goes_on & (covered.end() <= ROWS))
    starts_word = is_new & bare.sliding_sum(0, _WORD).equals(_WORD)
    return (bare & (starts_word | (bare.sliding_sum(0, _RUNS_ON + _SLACK) >= _RUNS_ON))).first()


def _skips(ids: SpecialTokens, decoded: Decoded, heard: Survey, span: Span) -> Value:
    """Whether there is speech at which no token was heard, by the decoder's attention.

    Whisper may write once what was said twice, or pass over an utterance, with timestamps that
    cover it.
    """
    is_text = (decoded.tokens >= 0) & (decoded.tokens < ids.eot)
    places = (decoded.places + span.origin).at_least(0).at_most(AUDIO_ROWS - 1)
    marks = is_text.cast(np.int32).scattered(places, AUDIO_ROWS)
    clear = heard.clear & (span.end > ROWS)
    onset = heard.voice & heard.voice.sliding_sum(-_WORD, 0).equals(0)
    utterance = onset & (clear.sliding_sum(0, _ONSET) >= _WORD)
    utterance &= marks.sliding_sum(-_WORD, _ONSET).equals(0)
    passage = clear & (clear.sliding_sum(0, _PASSAGE) >= _PASSAGE - _WORD)
    passage &= marks.sliding_sum(-_WORD, _PASSAGE).equals(0)
    return (utterance | passage).end() > 0


def _repeats(ids: SpecialTokens, tokens: Value) -> Value:
    """Whether the text has few distinct triples of tokens for its length, as if it compressed."""
    is_text = tokens < ids.eot
    text, count = tokens.selected(is_text, 0), is_text.count()
    hashes = text + text.delayed(1) * 31 + text.delayed(2) * 961
    buckets = hashes - hashes / _BUCKETS * _BUCKETS
    filled = (count > np.arange(len(text))).cast(np.int32).scattered(buckets, _BUCKETS) > 0
    return count.cast(np.float32) > filled.count().cast(np.float32) * rules.MOST_COMPRESSION
