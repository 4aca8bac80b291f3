"""Time and peak memory of exporting small, and a large-v3-shaped checkpoint of random weights."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from whisperlite_export.checkpoint.checkpoint import Checkpoint
from workspace import CLI, MODELS, cpu, measured

TINY = "openai/whisper-tiny"
_LAYERS = 32
_SIZES = {384: 1280, 1536: 5120, 80: 128, 51865: 51866}


def large_v3_shape(folder: Path) -> None:
    """tiny's weights by name, at large-v3's sizes and depth."""
    tiny, rng, weights = Checkpoint(TINY), np.random.default_rng(0), {}
    for name in tiny.weight_names:
        if not re.search(r"layers\.[1-9]", name):
            shape = [_SIZES.get(int(n), int(n)) for n in tiny[name].shape]
            centre = float(name.endswith("norm.weight"))
            for key in sorted({name.replace("layers.0", f"layers.{i}") for i in range(_LAYERS)}):
                values = centre + 0.04 * (rng.random(shape, np.float32) - 0.5)
                weights[f"model.{key}"] = values.astype(np.float16)
    save_file(weights, folder / "model.safetensors")
    config = tiny.config | {"d_model": 1280, "num_mel_bins": 128, "vocab_size": 51866}
    for part in ("encoder", "decoder"):
        config |= {
            f"{part}_layers": _LAYERS,
            f"{part}_attention_heads": 20,
            f"{part}_ffn_dim": 5120,
        }
    (folder / "config.json").write_text(json.dumps(config))


def main() -> None:
    print(cpu())
    MODELS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=MODELS) as scratch:
        large_v3_shape(Path(scratch))
        for name, source in (
            ("small", ["openai/whisper-small"]),
            ("large-v3 shape", [scratch, "--tokenizer", TINY]),
        ):
            output = Path(scratch, name)
            seconds, megabytes = measured([*CLI, "export", *source, "-o", str(output)])
            size = sum(file.stat().st_size for file in output.iterdir()) / 1e6
            print(f"{name}, int8, checked: {seconds:.0f} s, peak {megabytes:.0f} MB, {size:.0f} MB")


if __name__ == "__main__":
    main()
