"""The peers' model files, made from the same checkpoint as ours."""

from __future__ import annotations

import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

from whisperlite.bundle import open_bundle
from whisperlite.bundle.atomic import write_file
from whisperlite.hub.names import as_repository
from whisperlite_export.checkpoint.checkpoint import Checkpoint, Floats
from workspace import CLI, MODELS, ROOT, bundle

RELEASE = "7078ef0"
LOW_RANK_SHARE = "0.6"

_OPTIMUM = "torch==2.13.0", "optimum-intel>=2.2,<3", "nncf>=3.4,<4"
_GGML_NAMES = {
    r"\.layers\.": ".blocks.",
    r"self_attn_layer_norm": "attn_ln",
    r"encoder_attn_layer_norm": "cross_attn_ln",
    r"final_layer_norm": "mlp_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"encoder\.layer_norm": "encoder.ln_post",
    r"decoder\.layer_norm": "decoder.ln",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
}
_F32, _F16, _Q8_0 = 0, 1, 8
_MOSTLY_Q8_0 = 2007  # quantization version 2, file type 7


def model_for(engine: str, model: str) -> Path:
    if RELEASE in engine:
        return released_bundle(model)
    if engine.endswith("low rank"):
        return bundle(model, "--low-rank", LOW_RANK_SHARE)
    if engine == "OpenVINO":
        return _openvino(model)
    if engine.startswith("faster-whisper"):
        return _ctranslate2(model)
    return _ggml(model) if engine.startswith("whisper.cpp") else bundle(model)


def released_bundle(model: str, *flags: str) -> Path:
    """Made by the released exporter, from git history."""
    source = MODELS / "release"
    path = MODELS / "-".join([model, RELEASE, *(flag.lstrip("-") for flag in flags)])
    if not path.exists():
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        export = ["export", model, "-o", str(path), "--no-verify", *flags]
        paths = os.pathsep.join(str(source / part) for part in ("runtime", "export"))
        subprocess.run([*CLI, *export], check=True, env=os.environ | {"PYTHONPATH": paths})
    return path


def _openvino(model: str) -> Path:
    """Its converter needs another transformers than ours, so it gets an environment of its own."""
    path, programs = MODELS / f"{model}-openvino", MODELS / "optimum-intel" / "bin"
    if (path / "openvino_tokenizer.xml").exists():
        return path
    if not (programs / "optimum-cli").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "-q", *_OPTIMUM], check=True)
        # Whisper needs none, and PyPI's cannot be imported beside a CPU build of torch.
        subprocess.run([programs / "pip", "uninstall", "-qy", "torchvision"], check=True)
    export = ["export", "openvino", "-m", as_repository(model), "--weight-format", "int8"]
    no_telemetry = os.environ | {"CI": "true"}
    subprocess.run([programs / "optimum-cli", *export, path], check=True, env=no_telemetry)
    return path


def _ctranslate2(model: str) -> Path:
    path = MODELS / f"{model}-ctranslate2"
    if not (path / "tokenizer.json").exists():
        converter = Path(sys.executable).with_name("ct2-transformers-converter")
        command = [str(converter), "--model", as_repository(model), "--output_dir", str(path)]
        flags = ["--quantization", "int8", "--force", "--copy_files", "tokenizer.json"]
        subprocess.run([*command, *flags], check=True, env=os.environ | {"USE_TF": "0"})
    return path


def _ggml(model: str) -> Path:
    """whisper.cpp's q8_0 file. Its own converter is a script that no package installs."""
    path = MODELS / f"{model}-q8_0.bin"
    if path.exists():
        return path
    source, ours = Checkpoint(as_repository(model)), open_bundle(bundle(model))
    d = source.dims
    audio = d.n_audio_ctx, d.n_state, d.n_audio_head, d.n_audio_layer
    text = d.n_text_ctx, d.n_state, d.n_text_head, d.n_text_layer
    parts = [struct.pack("<12i", 0x67676D6C, d.n_vocab, *audio, *text, d.n_mels, _MOSTLY_Q8_0)]
    parts.append((ours.path / ours.manifest.vocabulary_file).read_bytes()[4:])  # the same layout
    for key in source.weight_names:
        name = key
        for old, new in _GGML_NAMES.items():
            name = re.sub(old, new, name)
        parts.append(_ggml_tensor(name, source[key]))
    write_file(path, b"".join(parts))
    return path


def _ggml_tensor(name: str, weight: Floats) -> bytes:
    if weight.ndim == 2 and "positional" not in name:
        blocks = weight.reshape(-1, 32)
        scale = np.abs(blocks).max(axis=1, keepdims=True) / 127
        values = np.rint(blocks / np.maximum(scale, 1e-30)).astype(np.int8)
        kind, data = _Q8_0, np.hstack([scale.astype("<f2").view(np.int8), values]).tobytes()
    elif weight.ndim == 3:
        kind, data = _F16, weight.astype("<f2").tobytes()
    else:
        weight = weight[:, None] if "conv" in name else weight
        kind, data = _F32, weight.tobytes()
    header = (weight.ndim, len(name), kind, *reversed(weight.shape))
    return struct.pack(f"<{len(header)}i", *header) + name.encode() + data
