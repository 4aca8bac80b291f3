"""Saves fine-tunes of whisper-tiny into a folder, with whichever training libraries are importable.

Beside each is NAME.npz, with the weights that those libraries compute for it.
"""

import copy
import sys
from pathlib import Path

import numpy as np
import peft
import torch
from transformers import BitsAndBytesConfig, WhisperForConditionalGeneration, WhisperProcessor

TINY, folder = "openai/whisper-tiny", Path(sys.argv[1])
stock = WhisperForConditionalGeneration.from_pretrained(TINY)
torch.manual_seed(0)


def expect(name, weights):
    chosen = (key for key in weights if ".layers." not in key or ".layers.0." in key)
    np.savez(folder / name, **{key: weights[key].float().numpy() for key in chosen})


def trained(base, **settings):
    tuned = peft.get_peft_model(base, peft.LoraConfig(r=4, lora_alpha=6, **settings))
    for weight in (weight for weight in tuned.parameters() if weight.requires_grad):
        weight.data += 0.01 * torch.randn_like(weight)
    return tuned


stock.save_pretrained(folder / "checkpoint-500")
expect("checkpoint-500", stock.state_dict())

for name, settings in {
    "lora": {"target_modules": ["q_proj", "v_proj"]},
    "lora_bias": {"target_modules": ["q_proj", "fc1", "conv1"], "lora_bias": True},
    "tied": {"target_modules": ["q_proj", "embed_tokens"], "ensure_weight_tying": True},
    "tied_copy": {
        "target_modules": ["q_proj"], "modules_to_save": ["embed_tokens"],
        "ensure_weight_tying": True,
    },
}.items():  # fmt: skip
    tuned = trained(copy.deepcopy(stock), **settings).eval()
    tuned.save_pretrained(folder / name)
    with torch.no_grad():  # a merge would add the change twice to a table that is also the head
        model, tokens = tuned.base_model.model, torch.arange(stock.config.vocab_size)
        tables = {
            "model.decoder.embed_tokens.weight": model.model.decoder.embed_tokens(tokens),
            "proj_out.weight": model.proj_out(torch.eye(stock.config.d_model)).T,
        }
    expect(name, tuned.merge_and_unload().state_dict() | tables)

blocks = peft.BdLoraConfig(target_modules_bd_a=["q_proj"], nblocks=2)
trained(copy.deepcopy(stock), target_modules=["q_proj"], use_bdlora=blocks).save_pretrained(
    folder / "use_bdlora"
)

for name in ("load_in_8bit", "load_in_4bit"):
    quantized = WhisperForConditionalGeneration.from_pretrained(
        TINY, quantization_config=BitsAndBytesConfig(**{name: True}), device_map="cpu"
    )
    quantized.save_pretrained(folder / name)
    WhisperProcessor.from_pretrained(TINY).save_pretrained(folder / name)
expect("load_in_8bit", stock.state_dict())
