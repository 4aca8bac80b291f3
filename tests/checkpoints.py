"""Checkpoints of the shapes that cannot be downloaded small, made from whisper-tiny's weights."""

import json
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

from support import TINY
from whisperlite_export.checkpoint.vocabulary import mel_filters

EMBEDDING = "model.decoder.embed_tokens.weight"


@cache
def stock_file(name):
    return Path(hf_hub_download(TINY, name))


class TinyCopy:
    """An editable copy of whisper-tiny."""

    def __init__(self):
        names = "config.json", "generation_config.json", "tokenizer.json"
        self.files = {n: json.loads(stock_file(n).read_bytes()) for n in names}
        self.config, self.generation, self.tokenizer = self.files.values()

    @cached_property
    def weights(self):
        return load_file(stock_file("model.safetensors"))

    def save(self, folder, weights="model.safetensors"):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_text(json.dumps(content))
        if weights:
            save_file(self.weights, folder / weights)
        return folder

    def _shift(self, first, step):
        for token in self.tokenizer["added_tokens"]:
            token["id"] += step * (token["id"] >= first)
        self.config["vocab_size"] += step
        for settings in (self.config, self.generation):
            for key in ("suppress_tokens", "begin_suppress_tokens"):
                settings[key] = [token + step * (token >= first) for token in settings[key]]

    def like_v3(self):
        """128 mel bands, and Cantonese as a hundredth language."""
        self._shift(50358, 1)
        self.tokenizer["added_tokens"].append({"id": 50358, "content": "<|yue|>"})
        table = self.weights[EMBEDDING]
        self.weights[EMBEDDING] = np.insert(table, 50358, table[50357], axis=0)
        overlap = mel_filters(80) @ mel_filters(128).T
        blend = overlap / overlap.sum(axis=1, keepdims=True)
        conv = "model.encoder.conv1.weight"
        self.weights[conv] = np.ascontiguousarray(
            np.einsum("oik,ij->ojk", self.weights[conv], blend)
        )
        self.config["num_mel_bins"] = 128
        return self

    def english_only(self):
        self._shift(50257, -1)
        vocab = self.tokenizer["model"]["vocab"]
        self.tokenizer["model"]["vocab"] = {text: i for text, i in vocab.items() if i < 50256}
        self.weights[EMBEDDING] = np.delete(self.weights[EMBEDDING], 50256, axis=0)
        self.generation["is_multilingual"] = False
        return self

    def with_decoder_depth(self, depth):
        cut = tuple(f"model.decoder.layers.{i}." for i in range(depth, 4))
        self.weights = {
            key: value for key, value in self.weights.items() if not key.startswith(cut)
        }
        self.config["decoder_layers"] = depth
        return self

    def without_encoder(self):
        self.weights = {key: value for key, value in self.weights.items() if ".encoder." not in key}
        self.config |= {"architectures": ["WhisperForCausalLM"], "is_encoder_decoder": False}
        return self

    def with_noise(self, name, size):
        noise = np.random.default_rng(0).standard_normal(self.weights[name].shape, np.float32)
        self.weights[name] = self.weights[name] + size * noise
        return self
