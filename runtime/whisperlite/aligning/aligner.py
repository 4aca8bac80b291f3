"""Timing a whole text: transcribe freely, match the two, and hear again where they differ."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from .. import thresholds as th
from ..audio.reader import Reader
from ..audio.sources import Audio, name_of, rereadable
from ..documents.cue_files import Passage
from ..documents.script import Script, read_script
from ..errors import DataError, OptionError
from ..options import Options
from ..pipeline.channels import combined
from ..pipeline.recording import Recording
from ..results import Segment, Transcript, Word
from ..text.tokenizer import Tokenizer
from ..whisper.backend import WhisperBackend
from .cue_times import expected_times, shifts
from .matching import match
from .segments import Alignment, Part, doubts
from .slots import Span, lay_out
from .text import GivenWord, given_words, key_of, spoken_asides, with_speakers
from .timing import language_at, time_slots


def align(
    backend: WhisperBackend, audio: Audio, text: str | Script, options: Options
) -> Transcript:
    script = _checked(text)
    if options.task == "translate" or options.plain:
        raise OptionError("align takes no translation or plain; leave that out")
    with rereadable(audio) as reopen:
        channels = list(_channels(backend, reopen, options))
        passages = _named(script, channels, backend.tokenizer)
        found = [
            (part, channel)
            for channel, own in _assigned(passages, channels)
            for part in channel.align(replace(script, passages=own), reopen())
        ]
    found.sort(key=lambda pair: pair[0].passage.number)
    parts, name = [part for part, _ in found], name_of(audio)
    _refuse_wrong_text(parts, sum(len(channel.words) for channel in channels), name)
    notes = list(doubts(parts, "cue" if script.has_cues else "line", name))
    for note in notes:
        logging.getLogger("whisperlite").warning(note)
    segments = [channel.segment(part, script.has_cues) for part, channel in found]
    if not script.has_cues:
        segments.sort(key=lambda segment: segment.start)
    if options.on_segment:
        for segment in segments:
            options.on_segment(segment)
    whole = combined([channel.free for channel in channels], segments)
    warnings = (*whole.warnings, *notes)
    return replace(whole, windows=(), missed=(), warnings=warnings, selection=options.selection)


def _refuse_wrong_text(parts: Sequence[Part], words_said: int, name: str) -> None:
    """Either side may hold much that the other lacks, so the shorter one is the measure."""
    heard, given = sum(part.heard for part in parts), sum(len(part.words) for part in parts)
    if heard <= th.ALIGN_LEAST_AGREEMENT * min(given, words_said):
        raise DataError(
            f"the text is not what is said in {name}: {heard} of its {given} words were heard; "
            "check that the two belong together, and the language"
        )


def _checked(text: str | Script) -> Script:
    if isinstance(text, str) and not re.search("[\ud800-\udfff]", text):
        text = read_script(text, "the text")
    if not isinstance(text, Script):
        raise OptionError("the text to align is not a string of Unicode text; read its file first")
    if not any(key_of(passage.text) for passage in text.passages):
        raise OptionError("the text to align has no words; give what is said in the recording")
    return text


def _channels(
    backend: WhisperBackend, reopen: Callable[[], Audio], options: Options
) -> Iterator[_Channel]:
    """Transcribe each channel that is kept apart, or else what `options` select."""
    numbers: Sequence[int | None] = [None]
    if options.channels == "separate":
        probe = Reader(reopen(), options.sample_rate, options.audio_track)
        probe.head(1)
        numbers = range(1, probe.channel_count + 1)
    for index, number in enumerate(numbers):
        own = replace(
            options, task="transcribe", word_timestamps=True, on_segment=None, speakers=None,
            channels=number or options.channels,
        )  # fmt: skip
        first, second = (_stage(own, n, 2 * len(numbers)) for n in (index, len(numbers) + index))
        free = Recording(backend, reopen(), first, warns_of_missed=False).transcript()
        yield _Channel(free, number, second, backend)


def _stage(options: Options, index: int, count: int) -> Options:
    """Return the options for one of `count` passes over the audio, which share the progress."""
    if not (report := options.progress):
        return options
    return replace(
        options, progress=lambda done, total: report((index * (total or 0) + done) / count, total)
    )


@dataclass
class _Channel:
    """The audio of one channel or of their mix, with its `free` transcript."""

    free: Transcript
    number: int | None
    options: Options
    backend: WhisperBackend

    def __post_init__(self) -> None:
        self.words = [word for segment in self.free.segments for word in segment.words]
        self.language = self.free.language or self.options.language or "en"

    def matches(self, passages: Sequence[Passage]) -> int:
        return len(match(given_words(passages, self.backend.tokenizer), self.words, self.language))

    def align(self, script: Script, audio: Audio) -> Iterator[Part]:
        passages, heard, free = script.passages, self.words, self.free
        given = given_words(passages, self.backend.tokenizer)
        pairs = match(given, heard, self.language)
        given = spoken_asides(given, {place for place, _ in pairs})
        moves = shifts(passages, _matched_times(given, heard, pairs))
        pairs = match(given, heard, self.language, expected_times(passages, moves))
        pairs = [(place, n) for place, n in pairs if not given[place].is_aside]
        extent = float(self.options.start), free.duration
        slots = lay_out(given, heard, pairs, extent, free.missed)
        reader = Reader.from_options(audio, self.options)
        timed = time_slots(slots, free, reader, self.backend, self.options)
        alignment = Alignment(passages, given, timed, heard)
        return alignment.cues(moves, free.duration) if script.has_cues else alignment.sentences()

    def segment(self, part: Part, is_cue: bool) -> Segment:
        text = "".join(word.text for word in part.words).strip()
        return Segment(
            part.start, part.end, part.passage.text if is_cue else text,
            tuple(self.backend.tokenizer.encode(text)), part.words,
            language=language_at(self.free, part.start), speaker=part.passage.speaker,
            channel=self.number,
        )  # fmt: skip


def _matched_times(
    given: Sequence[GivenWord], heard: Sequence[Word], pairs: Sequence[tuple[int, int]]
) -> dict[int, Span]:
    """Return when each passage's matches start and end, by its index."""
    times: dict[int, Span] = {}
    for place, n in pairs:
        if not (word := given[place]).is_aside:
            times[word.passage] = times.get(word.passage, (heard[n].start,))[0], heard[n].end
    return times


def _named(script: Script, channels: Sequence[_Channel], tokenizer: Tokenizer) -> list[Passage]:
    """Return the passages with their speakers, whose names are not heard on any channel."""
    given = given_words(script.passages, tokenizer)
    matched = {place for c in channels for place, _ in match(given, c.words, c.language)}
    return with_speakers(script, given, matched)


def _assigned(
    passages: Sequence[Passage], channels: Sequence[_Channel]
) -> list[tuple[_Channel, list[Passage]]]:
    """Return each channel's passages. A speaker is where most of theirs is heard."""
    if len(channels) == 1:
        return [(channels[0], list(passages))]
    by_speaker: dict[str | None, list[Passage]] = defaultdict(list)
    for passage in passages:
        by_speaker[passage.speaker].append(passage)
    if list(by_speaker) == [None]:
        raise DataError(
            "the text names no speakers; begin each turn with a name, such as `Speaker 1: `, or "
            "leave channels out"
        )
    best = {who: max(channels, key=lambda c: c.matches(own)) for who, own in by_speaker.items()}
    return [(c, [p for p in passages if best[p.speaker] is c]) for c in channels]
