"""An openai-whisper `.pt` file, seen as a Hugging Face checkpoint."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from whisperlite.hub.names import HUB, SIZES

from ..errors import ExportError
from .weights import as_floats, read_torch, torch_readers

_CONFIG_KEYS = {
    "n_vocab": "vocab_size", "n_mels": "num_mel_bins", "n_text_state": "d_model",
    "n_audio_layer": "encoder_layers", "n_audio_head": "encoder_attention_heads",
    "n_text_layer": "decoder_layers", "n_text_head": "decoder_attention_heads",
    "n_audio_ctx": "max_source_positions", "n_text_ctx": "max_target_positions",
}  # fmt: skip
_RENAMED = {
    ".blocks.": ".layers.", ".attn.": ".self_attn.", ".cross_attn.": ".encoder_attn.",
    ".attn_ln.": ".self_attn_layer_norm.", ".cross_attn_ln.": ".encoder_attn_layer_norm.",
    ".query.": ".q_proj.", ".key.": ".k_proj.", ".value.": ".v_proj.", ".out.": ".out_proj.",
    ".mlp.0.": ".fc1.", ".mlp.2.": ".fc2.", ".mlp_ln.": ".final_layer_norm.",
    ".ln_post.": ".layer_norm.", ".ln.": ".layer_norm.", ".token_embedding.": ".embed_tokens.",
    ".positional_embedding": ".embed_positions.weight",
}  # fmt: skip
_WIDTHS = {384: "tiny", 512: "base", 768: "small", 1024: "medium"}
_ENGLISH_VOCAB, _V3_VOCAB = 51864, 51866
_TURBO_LAYERS = 4


class OpenAIFile:
    def __init__(self, path: Path) -> None:
        self._path, content = path, read_torch(path)
        try:
            sizes = {ours: int(content["dims"][theirs]) for theirs, ours in _CONFIG_KEYS.items()}
            state = {_renamed(key): value for key, value in content["model_state_dict"].items()}
        except (KeyError, TypeError, IndexError, AttributeError):
            raise ExportError(
                f"{path} is not an openai-whisper checkpoint, which has dims and model_state_dict; "
                "give one, or a Hugging Face folder"
            ) from None
        inner = 4 * sizes["d_model"]
        self.config: dict[str, Any] = sizes | {
            "model_type": "whisper", "encoder_ffn_dim": inner, "decoder_ffn_dim": inner,
        }  # fmt: skip
        self.loaders = as_floats(torch_readers(state))

    @property
    def stock(self) -> str:
        """OpenAI's checkpoint of this shape. It has what the file lacks: the tokenizer, the tokens
        to suppress and the alignment heads."""
        config = self.config
        if config["vocab_size"] == _V3_VOCAB:
            size = "turbo" if config["decoder_layers"] == _TURBO_LAYERS else "large-v3"
        elif config["vocab_size"] == _ENGLISH_VOCAB:
            size = _WIDTHS.get(config["d_model"], "medium") + ".en"
        else:
            large = "large-v1" if "v1" in self._path.stem else "large-v2"
            size = _WIDTHS.get(config["d_model"], large)
        return HUB + SIZES[size]


def _renamed(key: str) -> str:
    for theirs, ours in _RENAMED.items():
        key = key.replace(theirs, ours)
    return key
