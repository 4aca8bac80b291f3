"""One window through a split bundle: encode, detect the language, decode, retry if need be."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..audio.activity import Voice
from ..audio.features import N_SAMPLES, ROW_SAMPLES
from ..audio.samples import Samples
from ..decoding.assistant import Assistant
from ..decoding.filters import Filters
from ..decoding.scores import compression_ratio, logsumexp, make_hypothesis
from ..decoding.search import Search, beam_search, sample
from ..errors import OptionError
from ..network.cacheless import NO_ATTENTION
from ..network.network import Network
from ..network.state import WindowState
from ..options import Options
from ..results import Scores
from ..text.languages import check_languages
from .coverage import is_worth_parting, token_places
from .drafter import Drafter
from .presence import Judge, is_doubtful
from .request import Recognition, Request
from .words import is_punctuation, token_times

# Whisper is unsure how to spell and punctuate a lone word, so its average is low however clearly
# it was said. Sampling then finds a likelier text by ignoring the audio.
_LONE_WORD_TOKENS = 3


class SplitRecognizer:
    judges = True

    def __init__(self, network: Network, assistant: Assistant | None = None) -> None:
        self.network, self.manifest = network, network.manifest
        self.ids = network.manifest.tokens
        self.tokenizer = network.tokenizer
        self.max_samples = network.encoder.max_samples
        self.times_text = "timestamps" not in network.manifest.untrained
        self.conditions = "context" not in network.manifest.untrained
        # In a shorter window, the padding tells Whisper that the speech has ended.
        self.seeks = self.times_text and self.max_samples == N_SAMPLES
        self.aligns = network.manifest.kind != "cacheless"
        self._judge = Judge(self.ids, self.tokenizer)
        self.max_context = network.manifest.dims.n_text_ctx // 2 - 1
        self.drafter = Drafter(network, assistant)

    def check(self, options: Options) -> list[str]:
        check_languages(self.ids.languages, options.language, options.languages, options.task)
        n_vocab = self.manifest.dims.n_vocab
        if any(token >= n_vocab for token in options.suppress_tokens):
            raise OptionError(
                f"suppress_tokens names an id past the vocabulary's last, {n_vocab - 1}"
            )
        if options.word_timestamps and not self.aligns:
            raise OptionError(NO_ATTENTION)
        notes = []
        if options.task == "translate" and "translate" in self.manifest.untrained:
            notes.append("this model was not trained to translate, and may only transcribe")
        if options.beam_size > 1 and (self.drafter.assistant or options.draft_text):
            notes.append("a draft does not apply to beam search and is not used with it")
        if options.beam_size > 1 and 0 not in options.temperatures:
            notes.append("beam search applies at temperature 0 only, so tokens are sampled")
        return notes

    def recognize(self, request: Request) -> Recognition:
        began, options = time.perf_counter(), request.options
        state = self.network.listen(request.samples, options.window == "fit", options.cancel)
        probs = {} if request.language else self.language_probs(state, options.languages)
        request = replace(request, language=request.language or next(iter(probs)))
        heard = replace(self._best_attempt(request, state), language_probs=probs)
        if self.aligns and not heard.silent:
            tokens = [*request.prefix, *heard.hypotheses[0].tokens]
            places = self._places(request, heard, tokens)
            times = self.align(request, heard, tokens) if options.word_timestamps else ()
            heard = replace(heard, token_places=places, token_times=times)
        self.drafter.earn(time.perf_counter() - began)
        return heard

    def _best_attempt(self, request: Request, state: WindowState) -> Recognition:
        options, voice, language = request.options, request.survey.voice, request.language or "en"
        opinion = None if voice is Voice.SURE else self._judge.opinion(state, language)
        if opinion and opinion.rules_out(request.survey):
            return Recognition(
                language, (), len(state.audio.bias), silent=True, described=opinion.describes
            )
        attempts: list[Recognition] = []
        for temperature in options.temperatures:
            screened = options.vad and not (attempts or request.prefix)
            attempt = self._attempt(request, state, temperature, attempts)
            endless = attempt.hypotheses[0].tokens[-1] != self.ids.eot and not attempt.capped
            if (
                screened
                and (endless or is_doubtful(_scores(attempt)))
                and is_worth_parting(request.samples)
            ):
                opinion = opinion or self._judge.opinion(state, language)
                return replace(attempt, silent=True, described=opinion.describes)  # to be parted
            if endless and self._is_pooled(request, state):
                state = self.network.listen(request.samples, False, options.cancel)
                attempt = self._attempt(request, state, temperature, [attempt])
            if screened and is_doubtful(_scores(attempt)):
                opinion = opinion or self._judge.opinion(state, language)
                if opinion.rejects(request.survey, _scores(attempt)):
                    return replace(attempt, silent=True, described=opinion.describes)
            if attempt.silent or not any(self._faults(attempt, options)):
                return attempt
            attempts.append(attempt)
        return min(attempts, key=lambda a: (self._faults(a, options)[0], -_scores(a).avg_logprob))

    def _is_pooled(self, request: Request, state: WindowState) -> bool:
        """Then a loop is cut short, as the full window is asked again."""
        return len(state.audio.bias) < self.network.encoder.rows(request.samples, fit=False)

    def _faults(self, attempt: Recognition, options: Options) -> tuple[bool, bool]:
        """Whether the text is too repetitive, and whether it is too unlikely."""
        scores, most = _scores(attempt), options.compression_ratio_threshold
        said = sum(token < self.ids.eot for token in attempt.hypotheses[0].tokens)
        is_lone_word = 0 < said <= _LONE_WORD_TOKENS and not attempt.capped
        least = None if is_lone_word else options.logprob_threshold
        return (
            most is not None and scores.compression_ratio > most,
            least is not None and scores.avg_logprob < least,
        )

    def _prompt(self, request: Request) -> tuple[list[int], list[int]]:
        """The earlier text, and the tokens from start-of-transcript on."""
        ids = self.ids
        context = [ids.sot_prev, *request.context[-self.max_context :]] if request.context else []
        return context, ids.start(
            request.language or "en", request.options.task, request.timestamps
        )

    def _places(
        self, request: Request, heard: Recognition, tokens: Sequence[int]
    ) -> list[int | None]:
        """The decoder has just read these tokens, so their attention costs it no call."""
        assert heard.state is not None
        context, start = self._prompt(request)
        sequence, rows = [*context, *start, *tokens[:-1]], _audio_rows(request)
        # The attention that predicts a token is that of the position before it.
        scores = heard.state.alignment(sequence, rows, first=len(sequence) - len(tokens))
        scores -= scores.mean(axis=1, keepdims=True)  # some rows draw every token's attention
        decode, eot = self.tokenizer.decode, self.ids.eot
        words = [i for i, t in enumerate(tokens) if t < eot and not is_punctuation(decode([t]))]
        places = dict(zip(words, token_places(scores[:, words]), strict=True)) if words else {}
        return [places.get(index) for index in range(len(tokens))]

    def detect_language(self, samples: Samples, options: Options) -> dict[str, float]:
        state = self.network.listen(samples, options.window == "fit", options.cancel)
        return self.language_probs(state, options.languages)

    def align(self, request: Request, heard: Recognition, tokens: Sequence[int]) -> list[float]:
        """Boundaries in seconds of the text among `tokens`, in the window that was `heard`."""
        assert heard.state is not None
        start = self.ids.start(heard.language, request.options.task, timestamps=False)
        text = [token for token in tokens if token < self.ids.eot]
        sequence = [*start, *text, self.ids.eot][: self.manifest.dims.n_text_ctx]
        scores = heard.state.alignment(sequence, _audio_rows(request))
        return token_times(scores, len(start), len(text))

    def language_probs(
        self, state: WindowState, allowed: Sequence[str], context: Sequence[int] = ()
    ) -> dict[str, float]:
        """Most likely first."""
        if not self.ids.languages:
            return {"en": 1.0}
        default = self.manifest.language
        codes = list(dict.fromkeys(allowed or ([default] if default else self.ids.languages)))
        logits = state.keep([*context, self.ids.sot])[0]
        logits = logits[[self.ids.languages[code] for code in codes]]
        probs = np.exp(logits - logsumexp(logits))
        return {codes[i]: float(probs[i]) for i in np.argsort(-probs, kind="stable")}

    def _attempt(
        self,
        request: Request,
        state: WindowState,
        temperature: float,
        earlier: Sequence[Recognition],
    ) -> Recognition:
        began = time.perf_counter()
        ids, options = self.ids, request.options
        language = request.language or "en"
        context, start = self._prompt(request)
        prompt = context + start
        room = self.manifest.dims.n_text_ctx - len(prompt) - len(request.prefix)
        limit = min(room, options.max_new_tokens or room)
        filters = Filters(ids, request.timestamps, options.suppress_tokens)
        search = Search(
            state, prompt, request.prefix, filters, limit, options, self._is_pooled(request, state)
        )

        if options.beam_size > 1 and not temperature:
            found = beam_search(search)[: options.n_best]
        else:
            retried = earlier[-1].hypotheses[0].tokens if earlier else None
            rounds = self.drafter.rounds(request, search, retried)
            seed = (options.seed, request.index, round(temperature * 1000))
            found = [sample(search, temperature, seed, rounds)]
        texts = [self.tokenizer.decode(step.token for step in steps).strip() for steps in found]
        hypotheses = tuple(map(make_hypothesis, found, texts, [options] * len(found)))

        (at_start,) = state.keep([*context, ids.sot])
        logprobs = hypotheses[0].token_logprobs
        scores = Scores(
            token_logprobs=logprobs,
            avg_logprob=sum(logprobs) / len(logprobs),
            no_speech_prob=math.exp(float(at_start[ids.no_speech]) - logsumexp(at_start)),
            compression_ratio=compression_ratio(texts[0]),
            temperature=temperature,
        )
        request.tally.decoder_seconds += time.perf_counter() - began
        rows, silent = len(state.audio.bias), _silent(scores, options)
        tokens = hypotheses[0].tokens
        capped = len(tokens) == options.max_new_tokens and tokens[-1] != ids.eot
        return Recognition(language, hypotheses, rows, scores, silent, capped=capped, state=state)


def _audio_rows(request: Request) -> int:
    return max(1, len(request.samples) // ROW_SAMPLES)


def _scores(attempt: Recognition) -> Scores:
    assert attempt.scores is not None
    return attempt.scores


def _silent(scores: Scores, options: Options) -> bool:
    threshold, least = options.no_speech_threshold, options.logprob_threshold
    confident = least is not None and scores.avg_logprob >= least
    return threshold is not None and scores.no_speech_prob > threshold and not confident
