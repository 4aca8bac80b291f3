"""Hugging Face's TensorFlow Whisper, which every export is compared with."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from whisperlite.audio.features import N_SAMPLES
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.bundle import Manifest

from ..checkpoint.checkpoint import Checkpoint, Floats
from .frameworks import (
    TFWhisperForConditionalGeneration,
    load_pytorch_state_dict_in_tf2_model,
    tf,
    transformers,
)


class Decoding(Protocol):
    """The transcription options that the reference honours."""

    @property
    def task(self) -> str: ...

    @property
    def beam_size(self) -> int: ...


class _Weights(Mapping[str, Floats]):
    """A state dict that reads each weight when it is asked for, so the model is held once."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._names = [f"model.{name}" for name in checkpoint.weight_names]

    def __getitem__(self, key: str) -> Floats:
        return self._checkpoint[key.removeprefix("model.")]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Reference:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self.ids = ids = checkpoint.vocabulary.ids
        dims = checkpoint.dims
        config = transformers.WhisperConfig.from_dict(checkpoint.config)
        config.decoder_layers, config.is_encoder_decoder = dims.n_text_layer, True
        config.use_cache = True
        # from_pretrained fails on safetensors in the last release that has TensorFlow models.
        self.model = TFWhisperForConditionalGeneration(config)
        self.model.build_in_name_scope()
        load_pytorch_state_dict_in_tf2_model(
            self.model, _Weights(checkpoint), allow_missing_keys=not checkpoint.has_encoder
        )
        self.model.generation_config = transformers.GenerationConfig(
            decoder_start_token_id=ids.sot,
            eos_token_id=ids.eot,
            pad_token_id=ids.eot,
            max_length=dims.n_text_ctx,
            suppress_tokens=sorted({*ids.suppress, *ids.control}),
            begin_suppress_tokens=ids.begin_suppress or None,
        )
        self._head = tf.constant(checkpoint[f"{checkpoint.head_name}.weight"])
        self._encoder = tf.function(lambda x: self.model.model.encoder(x)[0], autograph=False)
        self._extractor = transformers.WhisperFeatureExtractor(feature_size=dims.n_mels)

    @classmethod
    def of(cls, manifest: Manifest) -> Reference:
        return cls(Checkpoint.of(manifest))

    def features(self, samples: Samples) -> Floats:
        return np.asarray(self._extractor(samples, sampling_rate=SAMPLE_RATE).input_features[0])

    def encode(self, features: Floats) -> Floats:
        return np.asarray(self._encoder(features[None])[0])

    def logits(self, hidden: Floats, tokens: Sequence[int]) -> Floats:
        """[tokens, n_vocab]: what follows each token."""
        states = self.model.model.decoder(tf.constant([tokens]), encoder_hidden_states=hidden[None])
        return np.asarray(tf.matmul(states[0][0], self._head, transpose_b=True))

    def generate(self, features: Any, language: str | None, task: str, **settings: Any) -> Any:
        """Hugging Face's `generate`, as it is. With no language, the model chooses the token."""
        prompt = self.ids.start(language or "en", task, timestamps=False)
        forced: list[list[int | None]] = [[i, token] for i, token in enumerate(prompt) if i]
        if self.ids.languages and not language:
            forced[0][1] = None
        self.model.generation_config.forced_decoder_ids = forced
        return self.model.generate(features, **settings)

    def transcriber(self, options: Decoding) -> Callable[[Samples, str | None], tuple[str, str]]:
        """For scoring. This `generate` has no seeking, so audio is cut every 30 s."""
        codes = {token: code for code, token in self.ids.languages.items()}

        def transcribe(samples: Samples, language: str | None) -> tuple[str, str]:
            tokens: list[int] = []
            for start in range(0, len(samples), N_SAMPLES):
                features = self.features(samples[start : start + N_SAMPLES])[None]
                found = self.generate(features, language, options.task, num_beams=options.beam_size)
                tokens += np.asarray(found)[0].tolist()
            return self._checkpoint.vocabulary.decode(tokens), codes.get(tokens[1], "en")

        return transcribe
