"""Merging a PEFT LoRA adapter into its base model's weights, as each is read."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from ..errors import ExportError
from .source import Source
from .weights import EMBEDDING, HEAD, Floats, Loaders, as_floats, open_weights

CONFIG = "adapter_config.json"

_FILES = ("adapter_model.safetensors", "adapter_model.bin")
_PREFIX = "base_model.model."
_PART = re.compile(r"(.+)\.lora_(?:embedding_)?(A|B|B\.bias|magnitude_vector)(?:\.weight)?")
# Other initializations, such as PiSSA and LoftQ, train against a base that they have changed.
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")
# PEFT names a variant's setting use_* or *_config, so one that is newer than this code is refused.
_VARIANT = re.compile(
    r"use_.*|.*_config|layer_replication|alora_invocation_tokens|target_parameters"
    r"|trainable_token_indices"
)
_MERGEABLE = {
    "use_dora", "use_rslora", "eva_config", "loftq_config", "corda_config", "lora_ga_config",
    "megatron_config", "runtime_config",
}  # fmt: skip
_MERGE_IT = "merge it with PEFT's merge_and_unload, and export what save_pretrained writes"


class Adapter:
    def __init__(self, source: Source) -> None:
        self._name, self._config = source.name, source.json(CONFIG)
        if feature := self._unknown_feature():
            raise ExportError(f"{source.name} is not a plain LoRA ({feature}); {_MERGE_IT}")
        stored = next(filter(None, (source.read(name, open_weights) for name in _FILES)), None)
        if stored is None:
            raise ExportError(f"{source.name} has no {_FILES[0]}; copy the whole folder")
        self._parts: dict[str, Loaders] = defaultdict(dict)  # by module
        self._whole: Loaders = {}  # trained in full: biases, and modules_to_save
        for key, load in as_floats(stored).items():
            if part := _PART.fullmatch(key.removeprefix(_PREFIX)):
                self._parts[part[1]][part[2]] = load
            else:
                self._whole[_weight_name(key.removeprefix(_PREFIX))] = load

    def _unknown_feature(self) -> str | None:
        config = self._config
        if config.get("peft_type") != "LORA":
            return f"its peft_type is {config.get('peft_type')}"
        if (start := config.get("init_lora_weights", True)) not in _PLAIN_STARTS:
            return f"it was initialized by {start}"
        variants = (key for key in config if _VARIANT.fullmatch(key) and key not in _MERGEABLE)
        return next((f"it sets {key}" for key in variants if config[key]), None)

    def base(self) -> Source:
        name = self._config.get("base_model_name_or_path")
        try:
            if name:
                return Source(name, self._config.get("revision"))
            cause = "it names none"
        except ExportError as error:
            cause = str(error).partition(";")[0]
        raise ExportError(
            f"the base model of {self._name} was not found: {cause}; set base_model_name_or_path "
            f"in its {CONFIG}"
        )

    @property
    def unties(self) -> bool:
        """Whether it changes the LM head or the embedding table, which the base shares."""
        changed = [*self._whole, *map(_weight_name, self._parts)]
        return any(name.startswith((HEAD, EMBEDDING)) for name in changed)

    def merged(self, base: Loaders) -> Loaders:
        loaders = {f"{HEAD}.weight": base[f"{EMBEDDING}.weight"]} | base
        adapted = {_weight_name(module) + ".weight": module for module in self._parts}
        if strangers := sorted({*adapted, *self._whole} - loaders.keys()):
            raise ExportError(f"{self._name} has {strangers[0]}, which its base lacks; {_MERGE_IT}")
        loaders |= self._whole
        for name, module in adapted.items():
            loaders[name] = partial(self._merge, module, loaders[name])
            if "B.bias" in self._parts[module]:
                loaders |= self._with_bias(module, loaders)
        return loaders

    def _with_bias(self, module: str, loaders: Loaders) -> Loaders:
        """The layer's bias plus the one that `lora_bias` trained."""
        name, parts = f"{_weight_name(module)}.bias", self._parts[module]
        if module.endswith(".k_proj"):  # it adds the same to every score, which softmax ignores
            return {}
        if (load := loaders.get(name)) is None:
            raise ExportError(
                f"{self._name} sets lora_bias on {_weight_name(module)}, which has no bias in "
                "Whisper; train it without lora_bias on that layer"
            )
        return {name: lambda: load() + self._scale(module, len(parts["A"]())) * parts["B.bias"]()}

    def _merge(self, module: str, load: Callable[[], Floats]) -> Floats:
        parts = {key: part() for key, part in self._parts[module].items()}
        weight, is_table = load(), module.endswith(EMBEDDING)
        weight = weight.T if is_table else weight  # so that outputs come first, as in other layers
        try:
            down, up = parts["A"], parts["B"]
            rank = len(down)
            change = up.reshape(len(weight), rank) @ down.reshape(rank, weight[0].size)
        except (KeyError, ValueError):
            raise ExportError(
                f"{module} of {self._name} does not fit its base model; correct "
                f"base_model_name_or_path in its {CONFIG}"
            ) from None
        rows = weight.reshape(change.shape) + self._scale(module, rank) * change
        if "magnitude_vector" in parts:  # DoRA
            rows *= parts["magnitude_vector"].reshape(-1, 1) / np.linalg.norm(rows, axis=1)[:, None]
        return np.ascontiguousarray(rows.T) if is_table else rows.reshape(weight.shape)

    def _scale(self, module: str, rank: int) -> float:
        patterns = (self._config.get("alpha_pattern") or {}).items()
        own = (alpha for key, alpha in patterns if re.match(rf"(.*\.)?({key})$", module))
        alpha: float = next(own, self._config.get("lora_alpha", 8))
        return alpha / (math.sqrt(rank) if self._config.get("use_rslora") else rank)


def _weight_name(key: str) -> str:
    return key.removeprefix("model.").replace(".base_layer.", ".")
