"""Decoding one piece: first the model's opinion of the sound, then its text after earlier text."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whisperlite.bundle import rules
from whisperlite.bundle.manifest import MASKED

from ..graph.ir import Elastic, Graph, Operand, State, Tensor, constant, subgraph
from ..graph.values import Value, tensors, values
from ..whisper.choice import FREE, prompt_length
from ..whisper.layers import Layers
from ..whisper.loop import Context, generate, make_template
from ..whisper.reading import Audio, read, text_caches, text_state

_NO_SPEECH = 0.5
_KNOWS_LANGUAGE = 0.6  # for a noise, English gets up to about half of the probability


class Request(NamedTuple):
    """`language` is a token, or FREE to detect it; `usual` is the one so far, or FREE.

    `context` has `context_length` tokens. The first `hotword_length` hold for any language.
    `is_voiced`, `is_sure` and `odds` are the voice detector's findings.
    """

    language: Value
    usual: Value
    task: Value
    timed: Value
    context: Value
    context_length: Value
    hotword_length: Value
    is_voiced: Value
    is_sure: Value
    odds: Value


class Decoded(NamedTuple):
    """`tokens` are FREE after `position`, `logprob` is their sum, and `places` their rows.

    `suspect` says that the sound is taken for speech only if its text is likely, and `ruled_out`
    that it was not decoded at all.
    """

    tokens: Value
    position: Value
    logprob: Value
    places: Value
    no_speech: Value
    language: Value
    language_prob: Value
    suspect: Value
    ruled_out: Value


class Prompter:
    """A `Decoder` for `Request`s. The model's opinion is asked with no earlier text, which would
    lead it on. Where the same tokens start the text, one pass gives both."""

    def __init__(self, layers: Layers) -> None:
        self._layers, self._manifest = layers, layers.manifest

    def blank(self) -> dict[str, Operand]:
        ids, size = self._manifest.tokens, self._manifest.dims.n_text_ctx
        return {
            "tokens": np.full(size, ids.eot),
            "position": np.array([prompt_length(ids)]),
            "logprob": np.zeros(1),
            "places": np.zeros(size, np.int32),
            "no_speech": np.ones(1),
            "spoken": np.array([FREE]),
            "language_prob": np.zeros(1),
            "suspect": np.array([True]),
            "ruled_out": np.array([True]),
        }

    @staticmethod
    def decoded(g: Graph, result: State) -> Decoded:
        return Decoded(*values(g, result).values())

    def __call__(
        self, g: Graph, audio: Audio, given: State, limit: Operand, capacity: int | None
    ) -> State:
        layers, ids = self._layers, self._manifest.tokens
        request = Request(*(Value(g, given[name]) for name in Request._fields))
        most = Value(g, limit) if isinstance(limit, Tensor) else Value.of(g, limit)
        detects = request.language.equals(FREE)
        may_switch = detects & ~request.usual.equals(FREE)
        alone = request.context_length.equals(0) & ~may_switch & (request.is_sure | ~request.timed)

        steps = request.is_sure.where(detects.cast(np.int32), prompt_length(ids))
        task = alone.where(request.task, ids.transcribe)
        # Sounds are described in the language that the model would choose, mostly English.
        asked = alone.where(request.language, FREE)
        template = self._template(asked, task, alone & request.timed)
        # A fixed-size loop is shared by both passes, so its cache has the context's rows in both.
        empty = self._context(_no_context(g, layers, len(request.context)), Value.of(g, 0))
        first_limit = alone.where(most, steps).tensor
        first = values(
            g,
            generate(
                g, layers, audio, template, first_limit, capacity, empty if capacity else None
            ),
        )

        probs = Value(g, g.softmax(first["languages"].reshape(1, -1).tensor)).reshape(-1)
        likeliest = Value.of(g, np.array(list(ids.languages.values()) or [0]))[probs.argmax()]
        stays = may_switch & (probs.max() < rules.SWITCH)
        language = detects.where(stays.where(request.usual, likeliest), request.language)
        switched = may_switch & ~language.equals(request.usual)
        suspect, ruled_out = _judge(request, first, probs.max())

        skipped = alone | ruled_out
        length = skipped.where(0, switched.where(request.hotword_length, request.context_length))
        context = self._context(self._prefill(g, audio, request.context, length), length)
        room = (self._manifest.dims.n_text_ctx - 1 - length).at_most(most)
        template = self._template(language, request.task, request.timed)
        second = values(
            g,
            generate(g, layers, audio, template, skipped.where(0, room).tensor, capacity, context),
        )

        kept = {name: alone.where(first[name], second[name]) for name in Decoded._fields[:4]}
        found = Decoded(
            tokens=ruled_out.where(ids.eot, kept["tokens"]),
            position=ruled_out.where(prompt_length(ids), kept["position"]),
            logprob=kept["logprob"],
            places=kept["places"],
            no_speech=(first["position"] > 0).where(first["no_speech"], second["no_speech"]),
            language=language,
            language_prob=probs.max(),
            suspect=suspect,
            ruled_out=ruled_out,
        )
        return tensors(dict(zip(self.blank(), found, strict=True)))

    def _template(self, language: Value, task: Value, timed: Value) -> Tensor:
        untimed = timed.where(FREE, self._manifest.tokens.no_timestamps)
        return make_template(task.g, self._manifest, language.tensor, task.tensor, untimed.tensor)

    def _context(self, cache: State, length: Value) -> Context:
        return Context(text_caches(self._layers, cache), length)

    def _prefill(self, g: Graph, audio: Audio, tokens: Value, length: Value) -> State:
        """The text cache of `tokens`, from one decoder call, unless `length` is 0."""
        layers, count = self._layers, len(tokens)

        def read_all(g: Graph, s: State) -> State:
            # An elastic mask selects the attention that takes several tokens. It needs a row of
            # earlier cache, which is masked.
            causal = np.triu(np.full((count, count + 1), MASKED), 2)
            causal[:, 0] = MASKED
            mask = replace(constant(causal), shape=(count, Elastic(count + 1)))
            past = text_caches(layers, _no_context(g, layers, 1))
            positions = constant(np.arange(count))
            found = read(g, layers, s["text"], positions, mask, past, Audio.within(layers, s))
            return text_state(text_caches(layers, found))

        inputs = audio.state() | {"text": tokens.tensor}
        skip = subgraph("no_context", inputs, lambda g, _: _no_context(g, layers, count))
        return g.branch((length > 0).tensor, subgraph("context", inputs, read_all), skip, inputs)


def _no_context(g: Graph, layers: Layers, rows: int) -> State:
    dims, cache = layers.manifest.dims, {}
    for i in range(dims.n_text_layer):
        cache[f"keys_{i}"] = g.fill((dims.n_text_head, rows, dims.head_size), 0.0)
        cache[f"values_{i}"] = g.fill((dims.n_text_head, dims.head_size, rows), 0.0)
    return cache


def _judge(
    request: Request, opinion: dict[str, Value], language_prob: Value
) -> tuple[Value, Value]:
    """Whether the sound is suspect, and whether it is ruled out, as in `Decoded`.

    Where the model would describe a sound and the detector hears a voice, the surer one wins.
    """
    description_odds = opinion["description"].apply("EXP")
    describes, knows_language = description_odds > 1.0, language_prob > _KNOWS_LANGUAGE
    outvoted = describes & ~(knows_language & (request.odds > description_odds))
    worth_a_try = knows_language & (description_odds < rules.CLEAR_ODDS)
    without_voice = describes | (opinion["no_speech"] > _NO_SPEECH)
    ruled_out = request.is_voiced.where(outvoted & ~worth_a_try, without_voice)
    return ~request.is_sure & (outvoted | ~request.is_voiced), ~request.is_sure & ruled_out
