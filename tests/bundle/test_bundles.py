import functools
import json
import operator
import random
import shutil

import pytest

import whisperlite
from checkpoints import TinyCopy
from support import LIGHTS
from whisperlite import BundleError
from whisperlite.bundle import folder as folders
from whisperlite_export import ExportError, export, verify


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle(), tmp_path / "módel 1")


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def edit(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "no such folder"),
        (lambda f: (f / "manifest.json").unlink(), "no manifest.json"),
        (lambda f: (f / "manifest.json").write_text("{"), "manifest.json is damaged"),
        (lambda f: edit(f, dims=3), "manifest.json is damaged"),
        (lambda f: edit(f, files={}), "manifest.json is damaged"),
        (lambda f: edit(f, format=3, new_field=1), "upgrade whisperlite"),
        (lambda f: (f / "encoder.tflite").unlink(), "encoder.tflite is missing"),
        (lambda f: (f / "decoder.tflite").write_bytes(b"TFL3"), "4 bytes"),
        (lambda f: flip(f / "decoder.tflite"), "checksum"),
    ],
)
def test_damage_is_named_even_after_a_good_load(copy, damage, cause):
    whisperlite.load(copy)
    damage(copy)
    with pytest.raises(BundleError, match=cause):
        whisperlite.load(copy)


def places(value, path=()):
    """The path to each value in a manifest; of a long list or table, to its first."""
    if isinstance(value, dict | list) and path != ("signatures",):
        keys = list(value) if isinstance(value, dict) else range(len(value))
        for key in keys[: 1 if len(keys) > 30 else None]:
            yield (*path, key)
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("options", [{}, {"seconds": 2}, {"single_file": True}])
@pytest.mark.slow
def test_any_bad_edit_is_one_line_or_harmless(bundle, tmp_path, options):
    folder = shutil.copytree(bundle(**options), tmp_path / "copy")
    text, rng, refused = (folder / "manifest.json").read_text(), random.Random(0), 0
    for *parents, key in places(json.loads(text)):
        manifest = json.loads(text)
        holder = functools.reduce(operator.getitem, parents, manifest)
        nearby = holder[key] + 1 if isinstance(holder[key], int) else None
        holder[key] = rng.choice([nearby, nearby, -1, 0, 10**6, "x", [], {}, 1.5])
        (folder / "manifest.json").write_text(json.dumps(manifest))
        try:
            whisperlite.load(folder).transcribe(LIGHTS, temperature=0)
        except BundleError as error:
            assert "\n" not in str(error)
            refused += 1
    assert refused > 40


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "static"}, {"kind": "cacheless"}, {"kind": "single-file"}, {"head": "plain"},
        {"audio_cache": "float32"}, {"audio_bias": "shared"}, {"alignment_heads": [[4, 0]]},
        {"language": "xx"}, {"files": {"../decoder.tflite": {"bytes": 1, "sha256": ""}}},
    ],
)  # fmt: skip
def test_a_manifest_that_contradicts_itself_or_its_graphs_is_refused(copy, change):
    edit(copy, **change)
    with pytest.raises(BundleError, match="manifest"):
        whisperlite.load(copy)


def test_added_keys_are_tolerated(copy, model):
    dims = json.loads((copy / "manifest.json").read_text())["dims"]
    edit(copy, notes={"by": "us"}, dims=dims | {"n_later": 1})
    assert whisperlite.load(copy).transcribe(LIGHTS) == model.transcribe(LIGHTS)


def test_the_runtime_pools_as_the_manifest_says(copy, model):
    pooling = json.loads((copy / "manifest.json").read_text())["pooling"]
    edit(copy, pooling=pooling | {"least_rows": 600})
    ours, usual = (m.transcribe(LIGHTS).windows[0] for m in (whisperlite.load(copy), model))
    assert ours.audio_rows > 2 * usual.audio_rows


@pytest.mark.slow
def test_a_manifest_holds_no_path_yet_verify_finds_a_local_checkpoint(tmp_path, monkeypatch):
    source = TinyCopy().with_decoder_depth(1).save(tmp_path / "private" / "tuned")
    made = export(source, tmp_path / "out", tokenizer=source, precision="float32", verify=False)
    assert "private" not in (made / "manifest.json").read_text()
    moved = made.rename(tmp_path / "moved")
    assert verify(moved).clips[0].differences.logits < 1e-3
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    with pytest.raises(ExportError, match=r"named tuned.*--checkpoint"):
        verify(moved)


def test_unchanged_files_are_not_checksummed_again(copy, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    hashed, sha256 = [], folders._sha256
    monkeypatch.setattr(folders, "_sha256", lambda path: hashed.append(path) or sha256(path))
    folders.open_bundle(copy)
    folders.open_bundle(copy)
    assert len(hashed) == 4


def test_format_2_has_exactly_these_fields_and_signatures(copy):
    """Bundles that users have stored depend on these. A field may be added, with a default."""
    manifest = json.loads((copy / "manifest.json").read_text())
    expected = (
        "format kind checkpoint revision tokenizer decoder_layers precision target device head "
        "audio_cache audio_bias int4_scales low_rank float16_weights fits_itself pooling "
        "static_windows encoder_windows dims tokens language task untrained alignment_heads "
        "encoder_id signatures files"
    )
    assert (manifest["format"], " ".join(manifest)) == (2, expected)
    shapes = {
        name: {
            key: t["shape"]
            for side in sides.values()
            for key, t in side.items()
            if key[-1] not in "123"
        }
        for file in manifest["signatures"].values()
        for name, sides in file.items()
    }
    keys, values = [6, -1, 64], [6, 64, -1]
    audio = {
        "cross_keys_0": keys, "cross_values_0": values, "cross_key_scale_0": [6, 1, 64],
        "cross_key_reach_0": [6, 1, 1], "cross_value_scale_0": [6, 1, 64],
        "cross_value_mean_0": [6, 1, 64],
    }  # fmt: skip
    assert shapes == {
        "encode": {
            "input_features": [1, 80, -1], "row_positions": [-1, 384], "audio_bias": [-1],
            "hidden": [1, -1, 384],
        },
        "positions": {"positions": [1500, 384]},
        "serving_default": {"input_features": [1, 80, 3000], "hidden": [1, 1500, 384]},
        "project": {"hidden": [1, -1, 384], **audio},
        "decode": {
            **audio, "audio_bias": [-1, -1], "self_keys_0": keys,
            "self_values_0": values, "tokens": [-1], "positions": [-1], "mask": [-1, -1],
            "hidden": [-1, 384], "new_keys": [4, *keys], "new_values": [4, *values],
            "cross_queries": [4, *keys],
        },
        "logits": {
            "hidden": [-1, 384], "logits": [-1, 51865], "best_tokens": [-1, 32],
            "best_logits": [-1, 32],
        },
    }  # fmt: skip
