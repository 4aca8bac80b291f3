"""Adapters, openai-whisper's files and a Trainer's folders."""

import json
import re

import numpy as np
import pytest
from safetensors.numpy import save_file

import whisperlite
from checkpoints import TinyCopy
from support import LIGHTS, TINY, tokens
from whisperlite_export import ExportError
from whisperlite_export.checkpoint.checkpoint import Checkpoint

# With these names, openai-whisper's own model loads the weights strictly.
OPENAI_NAMES = [
    (r"^model\.", ""), (r"layers", "blocks"), ("fc1", "mlp.0"), ("fc2", "mlp.2"),
    ("final_layer_norm", "mlp_ln"), ("self_attn_layer_norm", "attn_ln"),
    ("encoder_attn_layer_norm", "cross_attn_ln"), ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"), ("q_proj", "query"), ("k_proj", "key"), ("v_proj", "value"),
    ("out_proj", "out"), (r"encoder\.layer_norm", "encoder.ln_post"), ("layer_norm", "ln"),
    ("embed_tokens", "token_embedding"), (r"embed_positions\.weight", "positional_embedding"),
]  # fmt: skip
OPENAI_DIMS = {
    "n_mels": 80, "n_vocab": 51865, "n_audio_ctx": 1500, "n_audio_state": 384, "n_audio_head": 6,
    "n_audio_layer": 4, "n_text_ctx": 448, "n_text_state": 384, "n_text_head": 6, "n_text_layer": 4,
}  # fmt: skip


def trained_adapter(folder, **settings):
    torch, peft = pytest.importorskip("torch"), pytest.importorskip("peft")
    from transformers import WhisperForConditionalGeneration

    torch.manual_seed(0)
    base = WhisperForConditionalGeneration.from_pretrained(TINY)
    tuned = peft.get_peft_model(base, peft.LoraConfig(r=4, lora_alpha=6, **settings))
    for weight in (weight for weight in tuned.parameters() if weight.requires_grad):
        weight.data += 0.01 * torch.randn_like(weight)
    tuned.save_pretrained(folder)
    return tuned


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["q_proj", "v_proj"], "bias": "all"},
        {"target_modules": ["k_proj", "fc1", "conv1"], "use_rslora": True},
        {"target_modules": ["fc1", "fc2"], "rank_pattern": {"fc2": 2}, "alpha_pattern": {"fc1": 9}},
        {"target_modules": ["out_proj", "conv2"], "use_dora": True},
        {"target_modules": ["q_proj"], "modules_to_save": ["proj_out", "layer_norm"]},
    ],
)
@pytest.mark.slow
def test_a_lora_merges_as_peft_merges_it(settings, tmp_path):
    expected = trained_adapter(tmp_path, **settings).merge_and_unload().state_dict()
    ours = Checkpoint(tmp_path)
    for key, weight in expected.items():
        name = (
            f"{ours.head_name}.weight" if key == "proj_out.weight" else key.removeprefix("model.")
        )
        np.testing.assert_allclose(ours[name], weight.numpy(), atol=1e-6, err_msg=key)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_lora_on_the_tied_table_gives_the_logits_that_it_was_trained_to(tmp_path, network):
    tuned = trained_adapter(tmp_path, target_modules=["q_proj", "embed_tokens", "proj_out"]).eval()
    import torch

    from whisperlite_export import export

    made = export(tmp_path, tmp_path / "out", precision="float32", verify=False)
    options = {"window": "full", "timestamps": False, "language": "en", "full_scores": True}
    best = whisperlite.load(made).transcribe(LIGHTS, **options).windows[0].hypotheses[0]
    prompt = network.manifest.tokens.start("en", "transcribe", False)
    with torch.no_grad():
        features = torch.tensor(network.log_mel(whisperlite.read_audio(LIGHTS))[None])
        logits = tuned(input_features=features, decoder_input_ids=torch.tensor([prompt])).logits
    np.testing.assert_allclose(best.raw_logits[0], logits[0, -1], atol=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"peft_type": "ADALORA"}, "ADALORA.*merge_and_unload"),
        ({"init_lora_weights": "pissa"}, "pissa.*merge_and_unload"),
        ({"base_model_name_or_path": "/elsewhere/base"}, "set base_model_name_or_path"),
        ({"base_model_name_or_path": "openai/whisper-base"}, "does not fit its base"),
    ],
)
@pytest.mark.slow
def test_an_adapter_that_cannot_be_merged_is_refused(change, cause, tmp_path):
    trained_adapter(tmp_path, target_modules=["q_proj"])
    config = tmp_path / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | change))
    with pytest.raises(ExportError, match=cause):
        Checkpoint(tmp_path).encoder_id()


def test_an_adapter_is_merged_without_pytorch_unless_whole_weights_lie_beside_it(tmp_path, caplog):
    copy, name = TinyCopy(), "decoder.layers.0.fc1"
    config = {"peft_type": "LORA", "base_model_name_or_path": TINY, "lora_alpha": 6}
    copy.files["adapter_config.json"] = config
    parts = {"A": np.ones((2, 384), "f"), "B": np.ones((1536, 2), "f")}
    adapter = {f"base_model.model.model.{name}.lora_{k}.weight": v for k, v in parts.items()}
    save_file(adapter, copy.save(tmp_path, None) / "adapter_model.safetensors")
    stock = copy.weights[f"model.{name}.weight"]
    np.testing.assert_allclose(Checkpoint(tmp_path)[f"{name}.weight"], stock + 6)
    np.testing.assert_allclose(Checkpoint(copy.save(tmp_path))[f"{name}.weight"], stock)
    assert "adapter too, which is ignored" in caplog.text


def test_an_openai_file_gives_the_same_tokens(model, tmp_path):
    torch, state = pytest.importorskip("torch"), {}
    for key, weight in TinyCopy().weights.items():
        for ours, theirs in OPENAI_NAMES:
            key = re.sub(ours, theirs, key)
        state[key] = torch.tensor(weight).half()
    torch.save({"dims": OPENAI_DIMS, "model_state_dict": state}, tmp_path / "tuned.pt")
    loaded = whisperlite.load(tmp_path / "tuned.pt")
    assert tokens(loaded.transcribe(LIGHTS)) == tokens(model.transcribe(LIGHTS))


def test_a_pt_file_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch = pytest.importorskip("torch")
    for content, cause in (({"dims": Payload()}, "more than weights"), ([1], "model_state_dict")):
        torch.save(content, tmp_path / "a.pt")
        with pytest.raises(ExportError, match=cause):
            Checkpoint(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def test_a_trainers_folder_finds_its_tokenizer(tmp_path):
    copy = TinyCopy()
    tokenizer = copy.files.pop("tokenizer.json")
    assert Checkpoint(copy.save(tmp_path / "checkpoint-500", None)).vocabulary.ids.eot == 50257
    del copy.config["_name_or_path"]
    copy.config["eos_token_id"] = 7  # so that it is not taken for a stock vocabulary
    folder = copy.save(tmp_path / "checkpoint-500", None)
    with pytest.raises(ExportError, match="--tokenizer"):
        Checkpoint(folder)
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert Checkpoint(folder).vocabulary.ids.eot == 50257
