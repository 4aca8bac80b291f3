import json
import shutil

import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

import whisperlite
from checkpoints import EMBEDDING, TinyCopy
from support import TINY, WEATHER, WEATHER_TEXT, talk, tokens, wer
from whisperlite.bundle import read_manifest
from whisperlite_export import ExportError, export, verify
from whisperlite_export.checkpoint.checkpoint import Checkpoint


def graphs(folder):
    return {name: entry for name, entry in read_manifest(folder).files.items() if "tflite" in name}


def test_float16_shards_give_the_same_files(bundle, tmp_path):
    copy = TinyCopy()
    copy.save(tmp_path, weights=None)
    index = {key: f"part-{i % 2}.safetensors" for i, key in enumerate(copy.weights)}
    for shard in set(index.values()):
        save_file(
            {k: copy.weights[k].astype(np.float16) for k in index if index[k] == shard},
            tmp_path / shard,
        )
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    assert graphs(bundle(tmp_path)) == graphs(bundle())
    assert read_manifest(bundle(tmp_path)).encoder_id == read_manifest(bundle()).encoder_id


def test_bfloat16_in_a_variant_file_transcribes(bundle, tmp_path):
    copy = TinyCopy()
    copy.weights = {key: value.astype(ml_dtypes.bfloat16) for key, value in copy.weights.items()}
    model = whisperlite.load(bundle(copy.save(tmp_path, "model.fp16.safetensors")))
    assert wer(WEATHER_TEXT, model.transcribe(WEATHER).text) < 0.1


@pytest.mark.slow
def test_an_old_fine_tune_with_no_generation_config_or_fast_tokenizer(bundle, model, tmp_path):
    copy = TinyCopy()
    copy.files = {"config.json": copy.config}
    copy.save(tmp_path)
    for name in ("vocab.json", "merges.txt", "added_tokens.json"):
        shutil.copy(hf_hub_download(TINY, name), tmp_path)
    result = whisperlite.load(bundle(tmp_path)).transcribe(
        WEATHER, prompt="Héllo.", word_timestamps=True
    )
    assert tokens(result) == tokens(model.transcribe(WEATHER, prompt="Héllo."))
    assert len(result.segments[0].words) > 5


def test_pytorch_weights_load_with_torch_and_name_it_without(bundle, tmp_path, monkeypatch):
    copy = TinyCopy()
    (copy.save(tmp_path, weights=None) / "pytorch_model.bin").touch()
    with monkeypatch.context() as patch, pytest.raises(ExportError, match="pip install torch"):
        patch.setattr("importlib.util.find_spec", lambda name: None)
        bundle(tmp_path)
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    torch.save({"code": shutil.copy}, tmp_path / "pytorch_model.bin")
    with pytest.raises(ExportError, match="more than weights"):
        bundle(tmp_path)
    torch.save(
        {k: torch.from_numpy(v) for k, v in copy.weights.items()}, tmp_path / "pytorch_model.bin"
    )
    assert graphs(bundle(tmp_path)) == graphs(bundle())


@pytest.mark.parametrize("shape", ["v3_checkpoint", "english_checkpoint"])
@pytest.mark.slow
def test_other_shapes_match_the_reference(bundle, request, shape):
    folder = bundle(request.getfixturevalue(shape), precision="float32")
    assert verify(folder).failures == []
    manifest = read_manifest(folder)
    found = manifest.dims.n_mels, len(manifest.tokens.languages), manifest.dims.n_text_layer
    assert (manifest.task, manifest.language) == ("transcribe", None)
    assert found == ((128, 100, 4) if shape == "v3_checkpoint" else (80, 0, 2))


def test_an_untied_head_is_used(bundle, tmp_path):
    copy = TinyCopy()
    copy.config["tie_word_embeddings"] = False
    copy.weights["proj_out.weight"] = 2 * copy.weights[EMBEDDING]
    first = [
        whisperlite.load(folder).transcribe(
            WEATHER, full_scores=True, max_new_tokens=1, temperature=0
        )
        for folder in (bundle(), bundle(copy.save(tmp_path)))
    ]
    tied, untied = (result.windows[0].hypotheses[0].raw_logits for result in first)
    assert untied.std() == pytest.approx(2 * tied.std(), rel=0.05)


def test_an_english_only_model_refuses_other_languages(bundle, english_checkpoint):
    model = whisperlite.load(bundle(english_checkpoint))
    assert model.detect_language(WEATHER) == {"en": 1}
    for options in ({"language": "de"}, {"task": "translate"}):
        with pytest.raises(whisperlite.OptionError, match="English-only"):
            model.transcribe(WEATHER, **options)


def test_what_is_not_a_whole_whisper_checkpoint_is_named(tmp_path):
    def refused(cause):
        with pytest.raises(ExportError, match=cause):
            export(tmp_path / "in", tmp_path / "out", verify=False)
        assert [path.name for path in tmp_path.iterdir()] == ["in"]

    copy = TinyCopy()
    copy.save(tmp_path / "in", weights=None)
    refused("no model.safetensors")
    (tmp_path / "in" / "model.safetensors").write_text("version https://git-lfs")
    refused("damaged")
    copy.config["decoder_layers"] = 5
    copy.save(tmp_path / "in")
    refused("no weight decoder.layers.4")
    copy.config |= {"decoder_layers": 4, "d_model": 768}
    copy.save(tmp_path / "in")
    refused("belong together")
    copy.config["model_type"] = "bert"
    copy.save(tmp_path / "in", weights=None)
    refused("'bert'")


@pytest.mark.parametrize(
    ("generation", "config", "expected"),
    [
        ({}, {}, (None, "transcribe", [])),
        ({"language": "<|de|>", "task": "translate"}, {}, ("de", "translate", [])),
        ({"language": "hindi"}, {}, ("hi", "transcribe", [])),
        ({"forced_decoder_ids": [[1, 50261], [2, 50358]]}, {}, ("de", "translate", [])),
        (
            {}, {"forced_decoder_ids": [[1, 50261], [2, 50359], [3, 50363]]},
            ("de", "transcribe", ["timestamps", "context"]),
        ),
        ({"condition_on_prev_tokens": False}, {}, (None, "transcribe", ["context"])),
        ({}, {"_name_or_path": "whisper-large-v3-turbo"}, (None, "transcribe", ["translate"])),
    ],
)  # fmt: skip
def test_what_a_checkpoint_says_of_itself_is_read(tmp_path, generation, config, expected):
    copy = TinyCopy()
    copy.generation |= generation
    copy.config |= config
    habits = Checkpoint(copy.save(tmp_path, weights=None)).habits
    assert (habits.language, habits.task, habits.untrained) == expected


@pytest.mark.slow
def test_and_the_runtime_follows_it(bundle, tmp_path, ids):
    copy = TinyCopy()
    copy.generation["forced_decoder_ids"] = [[1, 50261], [2, 50358], [3, 50363]]
    copy.config["_name_or_path"] = "turbo"
    tuned, audio = whisperlite.load(bundle(copy.save(tmp_path))), talk(3)
    result = tuned.transcribe(audio, temperature=0)
    assert (result.language, len(result.windows) > 1) == ("de", True)
    assert "not trained to translate" in result.warnings[0]
    assert max(tokens(result)) == ids.eot
    chosen = tuned.transcribe(audio, language="en", task="transcribe")
    assert (chosen.warnings, chosen.text.count("journey")) == ((), 3)


def test_added_words_are_refused_and_an_added_pad_token_is_never_written(tmp_path):
    copy = TinyCopy()
    copy.config["vocab_size"] += 1
    copy.tokenizer["added_tokens"].append({"id": 51865, "content": "[PAD]"})
    assert 51865 in Checkpoint(copy.save(tmp_path, weights=None)).vocabulary.ids.suppress
    copy.tokenizer["added_tokens"][-1]["content"] = "ibuprofen"
    with pytest.raises(ExportError, match="'ibuprofen'"):
        Checkpoint(copy.save(tmp_path, weights=None))


def test_without_a_tokenizer_only_a_stock_vocabulary_is_assumed(tmp_path, caplog):
    copy = TinyCopy()
    del copy.files["tokenizer.json"], copy.config["_name_or_path"]
    folder = copy.save(tmp_path / "checkpoint-500", None)
    assert Checkpoint(folder).vocabulary.pieces == Checkpoint(TINY).vocabulary.pieces
    assert "checkpoint-500 has no tokenizer" in caplog.text
    copy.config["vocab_size"] += 5
    with pytest.raises(ExportError, match="copy them from the model that it was tuned from"):
        Checkpoint(copy.save(folder, None))
    assert Checkpoint(folder, tokenizer=TINY).vocabulary.ids.languages["de"] == 50261


def with_layer(folder, **tensors):
    """A checkpoint that holds only these tensors of one layer."""
    copy = TinyCopy()
    copy.weights = {f"model.encoder.layers.0.fc1.{key}": value for key, value in tensors.items()}
    copy.config["quantization_config"] = {"quant_method": "gptq"}
    return Checkpoint(copy.save(folder))


def test_bitsandbytes_8_bit_weights_are_dequantized(tmp_path):
    stored = {"weight": np.int8([[127, -64], [0, -127]]), "SCB": np.float32([0.254, 2])}
    checkpoint = with_layer(tmp_path, **stored, weight_format=np.zeros((), np.uint8))
    (name,) = checkpoint.weight_names
    np.testing.assert_allclose(checkpoint[name], [[0.254, -0.128], [0, -2]], rtol=1e-6)


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({"weight": np.int8([[1]])}, "stored as int8"),
        ({"weight": np.uint8([[1]]), "weight.absmax": np.float32([1])}, "stored as uint8"),
        ({"weight": np.ones((1, 1), ml_dtypes.float8_e4m3fn)}, "stored as F8"),
        ({"qweight": np.int32([[1]])}, "by gptq"),
        (
            {"weight": np.int8([[1]]), "SCB": np.float32([1]), "weight_format": np.uint8([2])},
            "unknown 8-bit layout",
        ),
    ],
)
def test_other_quantized_weights_are_refused(tmp_path, tensors, cause):
    with pytest.raises(ExportError, match=f"quantized.*{cause}"):
        with_layer(tmp_path, **tensors)["encoder.layers.0.fc1.weight"]


def adapter_with_bias(folder, module, **settings):
    config = {"peft_type": "LORA", "base_model_name_or_path": TINY, "lora_alpha": 6} | settings
    (folder / "adapter_config.json").write_text(json.dumps(config))
    shapes = {"A.weight": (2, 384), "B.weight": (384, 2), "B.bias": (384,)}
    parts = {f"base_model.model.{module}.lora_{k}": np.ones(v, "f") for k, v in shapes.items()}
    save_file(parts, folder / "adapter_model.safetensors")
    return Checkpoint(folder)


def test_lora_bias_is_added_where_it_matters_and_refused_where_it_cannot_be(tmp_path):
    attention = "decoder.layers.0.self_attn"
    tuned, name = (
        adapter_with_bias(tmp_path, f"model.{attention}.q_proj"),
        f"{attention}.q_proj.bias",
    )
    np.testing.assert_allclose(tuned[name], Checkpoint(TINY)[name] + 3)
    on_keys = adapter_with_bias(tmp_path, f"model.{attention}.k_proj")
    assert f"{attention}.k_proj.bias" not in on_keys.weight_names
    with pytest.raises(ExportError, match="lora_bias on proj_out, which has no bias"):
        adapter_with_bias(tmp_path, "proj_out").encoder_id()


@pytest.mark.parametrize("setting", ["use_bdlora", "arrow_config", "use_something_newer"])
def test_a_variant_of_lora_is_refused_by_name(tmp_path, setting):
    with pytest.raises(ExportError, match=f"it sets {setting}"):
        adapter_with_bias(tmp_path, "proj_out", **{setting: {"nblocks": 2}})
