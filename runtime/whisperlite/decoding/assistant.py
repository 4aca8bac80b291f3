"""A second, smaller model that drafts for the target."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..audio.samples import Samples
from ..bundle import ENCODER, Bundle, Manifest, SpecialTokens
from ..engine.network import Network, read_front
from ..engine.state import WindowState
from ..errors import OptionError
from .drafts import Draft
from .filters import Filters
from .scores import logsumexp

# An assistant goes on while its own probability for all that it has proposed is above this.
_LEAST_CHANCE = 0.3


class Assistant:
    """A second bundle paired with a target. The manifests say how they fit together."""

    def __init__(self, bundle: Bundle, target: Bundle) -> None:
        ours, theirs = bundle.manifest, target.manifest
        problem = f"{bundle.path} cannot draft for {target.path}"
        if ours.kind not in ("elastic", "static"):
            raise OptionError(f"{problem}: it is {ours.kind}; export a plain split bundle")
        if bool(ours.tokens.languages) != bool(theirs.tokens.languages):
            raise OptionError(
                f"{problem}: English-only and multilingual models have different vocabularies; "
                "choose a draft of the target's kind"
            )
        if ours.tokens.eot != theirs.tokens.eot:
            raise OptionError(f"{problem}: their text vocabularies differ; choose another draft")
        self.shares_encoder = ours.encoder_id is not None and ours.encoder_id == theirs.encoder_id
        if not (self.shares_encoder or ENCODER in ours.files):
            if ours.encoder_id or ours.dims.n_state != theirs.dims.n_state:
                raise OptionError(
                    f"{problem}: it has no encoder and was made for a different one; use the "
                    "student's own teacher, or export the student with its encoder"
                )
            logging.getLogger("whisperlite").warning(
                "%s does not name its encoder, so the target's is assumed; export it with "
                "--teacher to have that checked", bundle.path,
            )  # fmt: skip
            self.shares_encoder = True
        if self.shares_encoder and _most_rows(ours) < _most_rows(theirs):
            raise OptionError(f"{problem}: its window is shorter; export it without --seconds")
        self._bundle, self._front = replace(bundle, path=bundle.path.absolute()), read_front(bundle)
        self.to_draft = _id_map(theirs.tokens, theirs.dims.n_vocab, ours.tokens, ours.dims.n_vocab)
        self.to_target = _id_map(ours.tokens, ours.dims.n_vocab, theirs.tokens, theirs.dims.n_vocab)

    def load(self, threads: int) -> Network:
        """Return a copy of its graphs, for one worker."""
        with_encoder = not self.shares_encoder
        return Network(self._bundle, threads, with_encoder=with_encoder, front=self._front)


def _most_rows(manifest: Manifest) -> int:
    windows = manifest.static_windows
    return len(windows[-1].row_sizes) if windows else manifest.dims.n_audio_ctx


def _id_map(source: SpecialTokens, size: int, other: SpecialTokens, other_size: int) -> list[int]:
    """large-v3 adds a language, which shifts every later special token by one."""
    ids = np.arange(size)
    ids[source.translate :] += other.translate - source.translate
    for code, token in source.languages.items():
        ids[token] = other.languages.get(code, other.sot + 1)
    return list(np.minimum(ids, other_size - 1).tolist())


class AssistantDraft(Draft):
    """An assistant's greedy continuation of one window."""

    def __init__(
        self,
        assistant: Assistant,
        network: Network,
        target: WindowState,
        samples: Samples,
        prompt: Sequence[int],
        timestamps: bool,
        adaptive: bool,
    ) -> None:
        self.knows_its_odds = adaptive
        self._assistant, self._target, self._samples = assistant, target, samples
        self._network = network
        self._prompt = [assistant.to_draft[token] for token in prompt]
        self._filters = Filters(network.manifest.tokens, timestamps)

    def prepare(self) -> None:
        network, target = self._network, self._target
        if self._assistant.shares_encoder:
            self._state = network.decoder.open(target.audio)
        else:  # a draft need not be exact, so its window is always fitted
            samples = self._samples[: network.encoder.max_samples]
            self._state = network.listen(samples, True)

    def propose(self, tokens: Sequence[int], count: int) -> list[int]:
        assistant = self._assistant
        own = [assistant.to_draft[token] for token in tokens]
        room = self._network.manifest.dims.n_text_ctx - len(self._prompt) - len(own)
        chance = 1.0
        for _ in range(min(count, room)):
            logits = self._state.logits([self._prompt + own])[0, 0]
            self._filters(logits, own)
            token = int(logits.argmax())
            if token == self._filters.ids.eot:  # the target adds the last token itself
                break
            own.append(token)
            chance *= math.exp(logits[token] - logsumexp(logits))
            if self.knows_its_odds and chance < _LEAST_CHANCE:
                break
        return [assistant.to_target[token] for token in own[len(tokens) :]]
