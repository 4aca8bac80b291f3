"""Which command a short recording is, if any."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real
from weakref import WeakKeyDictionary

from .. import thresholds
from ..audio.reader import Audio
from ..audio.reader import Reader as AudioReader
from ..audio.samples import SAMPLE_RATE, Samples
from ..decoding.filters import Filters
from ..engine.state import WindowState
from ..errors import AudioError, OptionError
from ..options import Options, effective, with_default_task
from ..pipeline.recording import Recording
from ..results import Alternative, Choice, Transcript
from ..speech.prepare import prepare
from ..speech.speech_map import SpeechMap, Stretch
from ..speech.timeline import Timeline
from ..whisper.backend import WhisperBackend
from ..whisper.recognizer import Recognizer
from .grammar import Grammar, Meaning
from .keys import Vocabulary, spoken
from .near_miss import NearMiss
from .phrases import check_phrases, phrase_list
from .reading import Reader
from .search import Branch, Search
from .sentences import Sentences

THRESHOLD = 0.5  # by default, a command must be likelier than all else together

# The weight of "none of them", against the model's probability of each command. On synthetic words
# and commands and on spoken digits, this is about where a lower one stops gaining right answers.
_NONE = 0.005
_NONE_IF_VOICELESS = 0.1  # a prompt makes Whisper hear its words in a noise
# A prompt of the phrases settles their spelling ("two", not "too" or "2") and mends near misses.
# A longer one than this would cost more than a second pass with only the likeliest phrases.
_PROMPT_TOKENS = 128
_SURE = 0.3  # with no prompt, which then makes the second pass needless
# Templates do not fit in a prompt, so the model finds their words less likely than they are. Each
# word gains this much log-probability instead. On half of the coffee orders in noise, a lower bonus
# loses the ends of orders, and a higher one adds words that were not said.
_WORD_BONUS = 1.25
_DOUBT = 0.05  # a match less likely than this, or with likelier rivals, is searched for again
_KEPT_PAUSE = 0.5  # seconds around the sound; the rest would only cost encoder rows
_HOPELESS = 1e-4  # of the least that could be chosen: a command so unlikely is not followed further

_VOCABULARIES: WeakKeyDictionary[WhisperBackend, Vocabulary] = WeakKeyDictionary()


def choose(
    backend: WhisperBackend,
    audio: Audio,
    commands: Sentences | Iterable[str],
    threshold: float,
    options: Options,
) -> Choice:
    """The work of `Model.choose`."""
    commands = commands if isinstance(commands, Sentences) else check_phrases(commands)
    if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise OptionError(f"threshold is {threshold!r}; give a number from 0 to 1")
    options = with_default_task(options, backend.manifest.task)
    backend.check(options)
    if isinstance(commands, Sentences):
        in_theirs = replace(options, language=commands.language, languages=())
        backend.check(in_theirs)
        options = options if options.language or options.languages else in_theirs
    samples = _read(audio, options, backend.max_samples)
    timeline = Timeline.of(samples)
    speech, whole = timeline.speech, timeline.extent
    voiceless = options.vad and speech.voice_probability(whole) < thresholds.POSSIBLE
    is_fitted = options.window == "fit"
    window = _without_end_pauses(speech, whole) if is_fitted and options.vad else whole
    prepared = prepare(timeline.excerpt(whole), window, backend.max_samples).samples
    vocabulary = vocabulary_of(backend)
    chooser = _Chooser(backend, vocabulary, commands, threshold, options, prepared, voiceless)
    if voiceless and not speech.has_sound(whole):
        return replace(chooser.choice([]), heard="")
    choice, reader = chooser.decide(is_fitted)
    if choice.text is not None:
        return choice
    transcript = _transcribe(backend, samples, options)
    if is_fitted and chooser.blames_the_window(choice, transcript, reader):
        choice, _ = chooser.decide(fit=False)
    return choice if choice.text is not None else replace(choice, heard=transcript.text)


def vocabulary_of(backend: WhisperBackend) -> Vocabulary:
    """The model's tokens by their keys, which are indexed on first use."""
    if backend not in _VOCABULARIES:
        _VOCABULARIES[backend] = Vocabulary(backend.tokenizer, backend.ids.eot)
    return _VOCABULARIES[backend]


def _read(audio: Audio, options: Options, most: int) -> Samples:
    reader = AudioReader.from_options(audio, options)
    samples = reader.head(most + 1)
    if len(samples) > most:
        raise AudioError(
            f"{reader.name} is over {most / SAMPLE_RATE:g} s, the most in which a command is "
            "looked for; give one command, or choose it with start and end"
        )
    reader.refuse_damage()
    return samples


def _transcribe(backend: WhisperBackend, samples: Samples, options: Options) -> Transcript:
    """The free transcript of samples that were already read with `options`."""
    reading = "sample_rate", "start", "end", "audio_track", "channels", "progress", "on_segment"
    defaults = {name: getattr(Options(), name) for name in reading}
    return Recording(
        backend, samples, effective(replace(options, **defaults), options.task)
    ).transcript()


def _without_end_pauses(speech: SpeechMap, whole: Stretch) -> Stretch:
    """The recording from just before its first sound to just after its last."""
    sounds = whole.without(speech.pauses(whole)) or [whole]
    return Stretch(sounds[0].start, sounds[-1].end).widened(_KEPT_PAUSE).within(whole)


@dataclass
class _Candidate:
    """`weight` competes with that of "none". `unaided` is what it would be with no bonus.

    `branch` is its best spelling, which the search found after the prompt `context`.
    """

    meaning: Meaning
    branch: Branch
    context: Sequence[int]
    weight: float = 0.0
    unaided: float = 0.0


@dataclass(frozen=True)
class _Chooser:
    """What the searches of one recording share."""

    backend: WhisperBackend
    vocabulary: Vocabulary
    commands: Sentences | tuple[str, ...]
    threshold: float
    options: Options
    samples: Samples
    voiceless: bool

    def decide(self, fit: bool) -> tuple[Choice, Reader]:
        """The choice on one window, and the reader of the grammar that was searched."""
        return self.backend.run(lambda worker: self._decide(worker, fit), self.options)

    def _decide(self, worker: Recognizer, fit: bool) -> tuple[Choice, Reader]:
        commands, state = self.commands, worker.network.listen(self.samples, fit)
        if isinstance(commands, Sentences):
            grammar = commands._grammar
            found = self._search_templates(state, grammar)
        else:
            grammar, found = self._search_list(worker, state, commands)
        near_miss = self._near_miss(state, found[0], grammar.language) if found else 0.0
        return self.choice(found, near_miss), Reader(grammar, self.vocabulary)

    def choice(self, found: Sequence[_Candidate], near_miss: float = 0.0) -> Choice:
        """`near_miss` is the weight of words that are nearly the best command's."""
        none = (_NONE_IF_VOICELESS if self.voiceless else _NONE) + near_miss
        total = none + sum(candidate.weight for candidate in found)
        alternatives = tuple(
            Alternative(c.meaning.text, c.weight / total, c.meaning.intent, c.meaning.slots)
            for c in found
        )
        listed = () if isinstance(self.commands, Sentences) else self.commands
        probabilities = dict.fromkeys(listed, 0.0) | {a.text: a.probability for a in alternatives}
        if not alternatives or (best := alternatives[0]).probability < self.threshold:
            return Choice(None, probabilities, alternatives=alternatives)
        return Choice(best.text, probabilities, best.intent, dict(best.slots), alternatives)

    def blames_the_window(self, refusal: Choice, transcript: Transcript, reader: Reader) -> bool:
        """Whether a refusal may be the fitted window's fault, so that the full one should be asked.

        Now and then, pooled padding leaves the model all but deaf to clear speech. Transcription
        then recovers, with a command's text, or reports that it missed the speech.
        """
        rows = self.backend.run(lambda worker: worker.network.encoder.rows, self.options)
        if rows(self.samples, fit=True) == rows(self.samples, fit=False):
            return False
        if not transcript.text:
            return bool(transcript.missed and refusal.alternatives)
        return bool(reader.whole_readings(self.backend.tokenizer.encode(transcript.text)))

    def _near_miss(self, state: WindowState, best: _Candidate, language: str) -> float:
        backend, ids = self.backend, self.backend.ids
        start = ids.start(language, self.options.task, timestamps=False)
        # The model copies a sentence from a list's prompt. Loose words only prepare it for them.
        is_copied = not isinstance(self.commands, Sentences) and best.branch.reading.words > 1
        context, tokens = [] if is_copied else best.context, best.branch.tokens
        reminder = [ids.sot_prev, *tokens, *start]
        fits = len(reminder) + len(tokens) <= backend.manifest.dims.n_text_ctx
        check = NearMiss(state, Filters(ids, False, self.options.suppress_tokens), self.vocabulary)
        return best.weight * check.odds(
            tokens, [*context, *start], reminder if fits and backend.takes_context else None
        )

    def _search_templates(self, state: WindowState, grammar: Grammar) -> list[_Candidate]:
        """Searches with no prompt, and if that leaves a doubt, with the slots' values as one."""
        found = self._search(state, grammar, [], _WORD_BONUS)
        if not (found and grammar.hints and self.backend.takes_context):
            return found
        share = found[0].weight / sum(candidate.weight for candidate in found)
        if found[0].unaided > _DOUBT and share > 1 - _DOUBT:
            return found
        context = self._context(grammar.hints)
        if len(context) > _PROMPT_TOKENS + 1:
            return found
        return self._search(state, grammar, context, _WORD_BONUS)

    def _search_list(
        self, worker: Recognizer, state: WindowState, phrases: tuple[str, ...]
    ) -> tuple[Grammar, list[_Candidate]]:
        """Searches with the phrases as the prompt, or with the likeliest if they are too many."""
        backend, options = self.backend, self.options

        def search(context: list[int]) -> tuple[Grammar, list[_Candidate]]:
            # One word says little of its language, so the list is heard too.
            language = options.language or next(
                iter(worker.language_probs(state, options.languages, context))
            )
            grammar = phrase_list(phrases, language)
            return grammar, self._search(state, grammar, context, bonus=0.0)

        if not backend.takes_context:
            return search([])
        if len(whole := self._context(phrases)) <= _PROMPT_TOKENS + 1:
            return search(whole)
        grammar, found = search([])
        if not found or found[0].weight > _SURE:
            return grammar, found
        return search(self._context(c.meaning.text for c in found)[: _PROMPT_TOKENS + 1])

    def _context(self, phrases: Iterable[str]) -> list[int]:
        """A prompt of the phrases, which is the same whatever their case and punctuation."""
        bare = dict.fromkeys(map(spoken, islice(phrases, _PROMPT_TOKENS)))
        text = ", ".join(bare) + "."
        return [self.backend.ids.sot_prev, *self.backend.tokenizer.encode(text)]

    def _search(
        self, state: WindowState, grammar: Grammar, context: Sequence[int], bonus: float
    ) -> list[_Candidate]:
        backend, ids = self.backend, self.backend.ids
        least = _NONE * self.threshold * _HOPELESS
        search = Search(
            state=state,
            reader=Reader(grammar, self.vocabulary),
            filters=Filters(ids, False, self.options.suppress_tokens),
            seconds=len(self.samples) / SAMPLE_RATE,
            positions=backend.manifest.dims.n_text_ctx,
            floor=math.log(least) if least else -math.inf,
            bonus=bonus,
        )
        return self._candidates(search, context, grammar)

    def _candidates(
        self, search: Search, context: Sequence[int], grammar: Grammar
    ) -> list[_Candidate]:
        """The branches' commands, best first. Those with the same intent and slots are summed.

        The best branch's fit says how likely any command is, and the scores share that out.
        """
        meanings: dict[tuple[bytes, tuple[str, ...]], Meaning | None] = {}
        candidates: dict[str, _Candidate] = {}
        counted: set[tuple[int, ...]] = set()
        excused = None
        start = self.backend.ids.start(grammar.language, self.options.task, timestamps=False)
        for branch in search.run([*context, *start]):
            if branch.tokens in counted:  # another way to read the same tokens
                continue
            key, spans = branch.reading.key, branch.reading.wildcards
            wildcards = tuple(self.backend.tokenizer.decode(branch.tokens[s]) for s in spans)
            if (key, wildcards) not in meanings:
                meanings[key, wildcards] = grammar.meaning(key, wildcards)
            if meaning := meanings[key, wildcards]:
                counted.add(branch.tokens)
                excused = branch.excused if excused is None else excused
                first = _Candidate(meaning, branch, context)
                candidate = candidates.setdefault(meaning.identity, first)
                candidate.weight += math.exp(branch.score + excused)
                candidate.unaided += math.exp(branch.fit - search.earned(branch.reading))
        return sorted(candidates.values(), key=lambda candidate: -candidate.weight)
