"""One window through a split bundle: encode, detect the language, decode, retry if need be."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..audio.features import N_SAMPLES, ROW_SAMPLES
from ..audio.reader import SAMPLE_RATE, Samples
from ..decoding.assistant import Assistant
from ..decoding.filters import Filters
from ..decoding.scores import compression_ratio, is_looping, logsumexp, make_hypothesis
from ..decoding.search import Search, beam_search, sample
from ..errors import OptionError
from ..network.network import Network
from ..network.state import WindowState
from ..options import Options
from ..results import Scores
from ..text.languages import check_languages
from .drafter import Drafter
from .request import Recognition, Request
from .words import token_times


class SplitRecognizer:
    def __init__(self, network: Network, assistant: Assistant | None = None) -> None:
        self.network = network
        self.ids = network.manifest.tokens
        self.tokenizer = network.tokenizer
        self.max_samples = network.encoder.max_samples
        self.seeks = self.max_samples == N_SAMPLES  # padding tells Whisper that speech has ended
        self.max_context = network.manifest.dims.n_text_ctx // 2 - 1
        self.drafter = Drafter(network, assistant)

    def check(self, options: Options) -> list[str]:
        check_languages(self.ids.languages, options.language, options.languages, options.task)
        n_vocab = self.network.manifest.dims.n_vocab
        if any(token >= n_vocab for token in options.suppress_tokens):
            raise OptionError(
                f"suppress_tokens names an id past the vocabulary's last, {n_vocab - 1}"
            )
        notes = []
        if options.beam_size > 1 and (self.drafter.assistant or options.draft_text):
            notes.append("a draft does not apply to beam search and is not used with it")
        if options.beam_size > 1 and 0 not in options.temperatures:
            notes.append("beam search applies at temperature 0 only, so tokens are sampled")
        return notes

    def recognize(self, request: Request) -> Recognition:
        began, options = time.perf_counter(), request.options
        state = self.network.listen(request.samples, options.window == "fit", options.cancel)
        probs = {} if request.language else self._language_probs(state, options.languages)
        request = replace(request, language=request.language or next(iter(probs)))
        pooled = len(state.audio.bias) < self.network.encoder.rows(request.samples, fit=False)

        attempts: list[Recognition] = []
        for temperature in options.temperatures:
            attempt = self._attempt(request, state, temperature, pooled, attempts)
            if pooled and self._derailed(request, attempt):
                state, pooled = self.network.listen(request.samples, False, options.cancel), False
                attempt = self._attempt(request, state, temperature, pooled, [attempt])
            attempts.append(attempt)
            if attempt.silent or not any(_faults(attempt, options)):
                break
        else:
            attempt = min(attempts, key=lambda a: (_faults(a, options)[0], -_scores(a).avg_logprob))

        tokens = [*request.prefix, *attempt.hypotheses[0].tokens]
        times = self.align(request, attempt, tokens) if options.word_timestamps else ()
        self.drafter.earn(time.perf_counter() - began)
        return replace(attempt, language_probs=probs, token_times=times)

    def detect_language(self, samples: Samples, options: Options) -> dict[str, float]:
        state = self.network.listen(samples, options.window == "fit", options.cancel)
        return self._language_probs(state, options.languages)

    def align(self, request: Request, heard: Recognition, tokens: Sequence[int]) -> list[float]:
        """Boundaries in seconds of the text among `tokens`, in the window that was `heard`."""
        assert heard.state is not None
        start = self.ids.start(heard.language, request.options.task, timestamps=False)
        text = [token for token in tokens if token < self.ids.eot]
        sequence = [*start, *text, self.ids.eot][: self.network.manifest.dims.n_text_ctx]
        rows = max(1, len(request.samples) // ROW_SAMPLES)
        return token_times(heard.state.alignment(sequence, rows), len(start), len(text))

    def _language_probs(self, state: WindowState, allowed: Sequence[str]) -> dict[str, float]:
        """Most likely first."""
        if not self.ids.languages:
            return {"en": 1.0}
        default = self.network.manifest.language
        codes = list(dict.fromkeys(allowed or ([default] if default else self.ids.languages)))
        logits = state.logits([[self.ids.sot]])[0, 0]
        logits = logits[[self.ids.languages[code] for code in codes]]
        probs = np.exp(logits - logsumexp(logits))
        return {codes[i]: float(probs[i]) for i in np.argsort(-probs, kind="stable")}

    def _attempt(
        self,
        request: Request,
        state: WindowState,
        temperature: float,
        pooled: bool,
        earlier: Sequence[Recognition],
    ) -> Recognition:
        began = time.perf_counter()
        ids, options = self.ids, request.options
        language = request.language or "en"
        context = [ids.sot_prev, *request.context[-self.max_context :]] if request.context else []
        prompt = context + ids.start(language, options.task, request.timestamps)
        room = self.network.manifest.dims.n_text_ctx - len(prompt) - len(request.prefix)
        limit = min(room, options.max_new_tokens or room)
        filters = Filters(ids, request.timestamps, options.suppress_tokens)
        search = Search(state, prompt, request.prefix, filters, limit, options, pooled)

        if options.beam_size > 1 and not temperature:
            found = beam_search(search)[: options.n_best]
        else:
            retried = earlier[-1].hypotheses[0].tokens if earlier else None
            rounds = self.drafter.rounds(request, search, retried)
            seed = (options.seed, request.index, round(temperature * 1000))
            found = [sample(search, temperature, seed, rounds)]
        texts = [self.tokenizer.decode(step.token for step in steps).strip() for steps in found]
        hypotheses = tuple(map(make_hypothesis, found, texts, [options] * len(found)))

        at_start = state.logits([[*context, ids.sot]])[0, 0]  # still cached: one row of the head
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
        return Recognition(language, hypotheses, rows, scores, silent, state=state)

    def _derailed(self, request: Request, attempt: Recognition) -> bool:
        tokens = attempt.hypotheses[0].tokens
        endless = tokens[-1] != self.ids.eot and len(tokens) != request.options.max_new_tokens
        repeats = is_looping([*request.prefix, *tokens], self.ids.eot)
        # A very short clip fails by running on, with more than could have been said; a longer
        # one by stopping at its first pause. Speech has some three tokens a second.
        seconds = len(request.samples) / SAMPLE_RATE
        said = sum(token < self.ids.eot for token in tokens)
        runs_on = seconds < 2 and said > 4 + 10 * seconds
        stops = tokens[-1] == self.ids.eot and seconds > max(4, len(request.prefix) + said)
        return endless or repeats or runs_on or stops or _faults(attempt, request.options)[0]


def _scores(attempt: Recognition) -> Scores:
    assert attempt.scores is not None
    return attempt.scores


def _faults(attempt: Recognition, options: Options) -> tuple[bool, bool]:
    """Whether the text is too repetitive, and whether it is too unlikely."""
    scores = _scores(attempt)
    most, least = options.compression_ratio_threshold, options.logprob_threshold
    return (
        most is not None and scores.compression_ratio > most,
        least is not None and scores.avg_logprob < least,
    )


def _silent(scores: Scores, options: Options) -> bool:
    threshold, least = options.no_speech_threshold, options.logprob_threshold
    confident = least is not None and scores.avg_logprob >= least
    return threshold is not None and scores.no_speech_prob > threshold and not confident
