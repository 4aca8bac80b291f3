"""A Hugging Face Whisper checkpoint: its configuration, and its weights one at a time."""

from __future__ import annotations

import hashlib
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whisperlite.bundle import Dimensions, Manifest
from whisperlite.hub.names import HUB, SIZES

from ..errors import ExportError
from . import lora
from .generation_defaults import read_defaults
from .openai_file import OpenAIFile
from .origins import recall
from .source import Source
from .vocabulary import Vocabulary
from .weights import EMBEDDING, HEAD, UNQUANTIZED, Floats, Loaders, Readers, as_floats, open_weights

__all__ = ["Checkpoint", "Floats"]

_TRAINER_FOLDER = re.compile(r"checkpoint-\d+")
_DECODER_LAYER = re.compile(r"(?<=^decoder\.layers\.)\d+")
_GENERATION = "generation_config.json"
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "model.fp16.safetensors",
    "model.safetensors.index.fp16.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
# The checkpoint that has each of OpenAI's vocabularies, by its size and its end-of-text token.
_STOCK_VOCABULARIES = {(51864, 50256): "tiny.en", (51865, 50257): "tiny", (51866, 50257): "turbo"}
# What WhisperConfig assumes where a config is silent.
_DEFAULTS: dict[str, Any] = {
    "vocab_size": 51865, "num_mel_bins": 80, "d_model": 384,
    "encoder_layers": 4, "encoder_attention_heads": 6,
    "decoder_layers": 4, "decoder_attention_heads": 6,
    "max_source_positions": 1500, "max_target_positions": 448,
    "activation_function": "gelu", "begin_suppress_tokens": [220, 50256],
}  # fmt: skip

_log = logging.getLogger("whisperlite")


class Checkpoint:
    """`decoder_layers` keeps only those layers of the decoder, in that order.

    An adapter or a `.pt` file takes what it lacks from a base checkpoint.
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        tokenizer: str | os.PathLike[str] | None = None,
        decoder_layers: Sequence[int] | None = None,
        revision: str | None = None,
    ) -> None:
        self.source = source = Source(name, revision)
        self.tokenizer_source = Source(tokenizer) if tokenizer else None
        self.on_read: Callable[[str], object] = lambda name: None
        self._pt = OpenAIFile(source.path) if source.path and source.path.is_file() else None
        self._adapter = lora.Adapter(source) if _is_adapter(source) else None
        self._base = self._adapter.base() if self._adapter else source
        if self._pt:
            self._base = self.tokenizer_source or Source(self._pt.stock)
        self.config = self._base.json("config.json") | (self._pt.config if self._pt else {})
        if self.config.get("model_type") != "whisper":
            raise self._base.not_whisper(self.config)
        generation = source.json(_GENERATION) or self._base.json(_GENERATION)
        self._settings = settings = _DEFAULTS | self.config | generation
        for key in ("activation_function", "max_source_positions"):
            if settings[key] != _DEFAULTS[key]:
                raise ExportError(
                    f"{name} has {key} {settings[key]!r}; only Whisper's {_DEFAULTS[key]!r} exports"
                )
        tokenizers = (place for place in self._relatives() if place.has_tokenizer)
        self.vocabulary = Vocabulary(self.tokenizer_source or next(tokenizers, source), settings)
        label = f"{source.label} of {self._base.label}" if self._adapter else source.label
        self.habits = read_defaults(label, self.config, generation, self.vocabulary.ids)
        self.dims = Dimensions(
            n_mels=settings["num_mel_bins"],
            n_vocab=settings["vocab_size"],
            n_state=settings["d_model"],
            n_audio_ctx=settings["max_source_positions"],
            n_audio_head=settings["encoder_attention_heads"],
            n_audio_layer=settings["encoder_layers"],
            n_text_ctx=settings["max_target_positions"],
            n_text_head=settings["decoder_attention_heads"],
            n_text_layer=settings["decoder_layers"],
        )
        needed = self.vocabulary.ids.timestamp_begin + self.dims.n_audio_ctx + 1
        if needed > self.dims.n_vocab:
            raise ExportError(
                f"the tokenizer needs {needed} ids but {name} has {self.dims.n_vocab}; name the "
                "matching one with --tokenizer"
            )
        self.decoder_layers = None if decoder_layers is None else list(decoder_layers)
        if self.decoder_layers is not None:
            depth = self.dims.n_text_layer
            if not self.decoder_layers or not all(0 <= i < depth for i in self.decoder_layers):
                raise ExportError(f"{name} has decoder layers 0 to {depth - 1}; choose among those")
            self.dims = replace(self.dims, n_text_layer=len(self.decoder_layers))

    def _relatives(self) -> Iterator[Source]:
        """Yields where the tokenizer may be. A Trainer saves it beside its checkpoint folders."""
        yield self.source
        folder = self.source.path and self.source.path.resolve()
        by_trainer = folder and _TRAINER_FOLDER.fullmatch(folder.name)
        if folder and by_trainer:
            yield Source(folder.parent)
        yield self._base
        if by_trainer and (tuned_from := self.config.get("_name_or_path")):
            with suppress(ExportError):
                yield Source(tuned_from)
        shape = self._settings["vocab_size"], self.config.get("eos_token_id", 0)
        if size := _STOCK_VOCABULARIES.get(shape):
            _log.warning(
                "%s has no tokenizer, so OpenAI's of the same size is used; if it was trained with "
                "another, copy that one's files into it",
                self.source.name,
            )
            yield Source(HUB + SIZES[size])

    @classmethod
    def of(cls, manifest: Manifest, name: str | os.PathLike[str] | None = None) -> Checkpoint:
        """The checkpoint that a bundle came from, or `name` in its place."""
        checkpoint, tokenizer = recall(manifest)
        if not (name or checkpoint):
            raise ExportError(
                f"the bundle came from a folder named {manifest.checkpoint} that is not known on "
                "this machine; give it with --checkpoint"
            )
        revision = None if name else manifest.revision
        found = cls(name or checkpoint, tokenizer, manifest.decoder_layers, revision)
        if found.dims != manifest.dims:
            raise ExportError(
                f"{found.source.name} has another shape than the bundle; give the checkpoint that "
                f"it was exported from, {manifest.checkpoint}"
            )
        return found

    @cached_property
    def _weights_file(self) -> Path | None:
        return next(filter(None, map(self._base.file, _WEIGHT_FILES)), None)

    @property
    def has_weights(self) -> bool:
        return bool(self._pt or self._weights_file)

    @property
    def weight_names(self) -> list[str]:
        """The names of the encoder's and the decoder's weights, without layers that were cut."""
        depth = self.dims.n_text_layer
        layers = {name: _DECODER_LAYER.search(name) for name in self._loaders}
        kept = (name for name, layer in layers.items() if not layer or int(layer[0]) < depth)
        return sorted(name for name in kept if name.startswith(("encoder.", "decoder.")))

    @cached_property
    def _loaders(self) -> Loaders:
        if self._pt:
            return self._pt.loaders
        source, path = self._base, self._weights_file
        if path is None:
            raise ExportError(
                f"{source.name} has no model.safetensors or pytorch_model.bin; save the model with "
                "save_pretrained"
            )
        shards = source.json(path.name)["weight_map"].values() if path.suffix == ".json" else ()
        stored: Readers = {}
        for shard in sorted(set(shards)) or [path.name]:
            if (tensors := source.read(shard, open_weights)) is None:
                raise ExportError(f"{source.name} lacks its shard {shard}; copy it again")
            stored |= {key.removeprefix("model."): read for key, read in tensors.items()}
        loaders = as_floats(stored)
        return self._adapter.merged(loaders) if self._adapter else loaders

    @property
    def has_encoder(self) -> bool:
        return "encoder.conv1.weight" in self._loaders

    @property
    def head_name(self) -> str:
        """The LM head is the embedding table, unless the checkpoint unties them."""
        untied = not self.config.get("tie_word_embeddings", True)
        return HEAD if untied or (self._adapter and self._adapter.unties) else EMBEDDING

    @cached_property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """The weights that between them show every size in the config."""
        d = self.dims
        return {
            "encoder.conv1.weight": (d.n_state, d.n_mels, 3),
            "decoder.embed_positions.weight": (d.n_text_ctx, d.n_state),
            f"{EMBEDDING}.weight": (d.n_vocab, d.n_state),
        }

    def __getitem__(self, name: str) -> Floats:
        self.on_read(name)
        if kept := self.decoder_layers:
            name = _DECODER_LAYER.sub(lambda m: str(kept[int(m[0])]), name)
        if name not in self._loaders and (scheme := self.config.get("quantization_config")):
            raise ExportError(
                f"{self.source.name} is quantized by {scheme.get('quant_method', 'a library')}, "
                f"and has no plain {name}; {UNQUANTIZED}"
            )
        if name not in self._loaders:
            raise ExportError(
                f"{self.source.name} has no weight {name}, which its config calls for; check that "
                "config and weights belong together"
            )
        weight = self._loaders[name]()
        expected = self._shapes.get(name, weight.shape)
        if weight.shape != expected:
            raise ExportError(
                f"{name} of {self.source.name} is {weight.shape}, but its config says {expected}; "
                "check that config and weights belong together"
            )
        if not np.isfinite(weight).all():
            raise ExportError(
                f"{name} of {self.source.name} holds NaN or infinity; use another save"
            )
        return weight

    def encoder_id(self) -> str | None:
        """A hash of the encoder's weights, the same whether saved as float32 or float16."""
        digest = hashlib.sha256()
        for name in sorted(name for name in self._loaders if name.startswith("encoder.")):
            digest.update(self[name].astype("<f2").tobytes())
        return digest.hexdigest() if self.has_encoder else None

    @property
    def alignment_heads(self) -> list[tuple[int, int]]:
        layers, heads = self.dims.n_text_layer, self.dims.n_text_head
        named = [] if self.decoder_layers else self._settings.get("alignment_heads") or []
        if named and all(layer < layers and head < heads for layer, head in named):
            return [(layer, head) for layer, head in named]
        # Whisper's default. Students often inherit a list that names their teacher's layers.
        return [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]


def _is_adapter(source: Source) -> bool:
    """Whether it has an adapter and no whole weights. A config.json may lie beside either."""
    if any(map(source.is_downloaded, _WEIGHT_FILES)) or not source.file(lora.CONFIG):
        return False
    if whole := next(filter(None, map(source.file, _WEIGHT_FILES)), None):
        _log.warning(
            "%s holds an adapter too, which is ignored; move %s away to merge it",
            source.name,
            whole.name,
        )
    return not whole
