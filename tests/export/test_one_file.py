import json
from pathlib import Path

import numpy as np
import pytest

import whisperlite
from checkpoints import TinyCopy
from support import LIGHTS, TINY, WEATHER, WEATHER_TEXT, onnx_flags, talk, tokens, wer
from whisperlite import OptionError, read_audio
from whisperlite.bundle.contents import read_contents
from whisperlite_export import export, verify

EXACT = {"window": "full", "timestamps": False, "temperature": 0}


def only_file(folder):
    (file,) = folder.glob("*.tflite")
    return file


@pytest.fixture
def app(on_tflite_2_14, tmp_path):
    def run(folder, xnnpack):
        np.save(tmp_path / "audio.npy", read_audio(WEATHER))
        client, vocabulary = (
            Path(__file__).with_name("android_client.py"),
            next(folder.glob("*.bin")),
        )
        done = on_tflite_2_14(
            client, only_file(folder), vocabulary, tmp_path / "audio.npy", xnnpack
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("options", "xnnpack"),
    [({}, "off"), ({"precision": "float32"}, "on"), ({"window": "fit"}, "off")],
)
def test_the_android_contract_on_tflite_2_14(bundle, app, options, xnnpack):
    report = app(bundle(single_file=True, **options), xnnpack)
    assert {name: found["prompt"] for name, found in report.items()} == {
        "subgraph 0": [50258, 50259, 50359, 50363],
        "serving_transcribe": [50258, 50259, 50359, 50363],
        "serving_translate": [50258, 50259, 50358, 50363],
        "serving_transcribe_lang": [50258, 50261, 50359, 50363],
    }
    assert wer(WEATHER_TEXT, report["subgraph 0"]["text"]) < 0.1
    assert all((found["padding"], found["length"]) == ([50257], 448) for found in report.values())


def test_names_signatures_and_sizes_suit_the_apps(bundle, english_checkpoint):
    folder = bundle(single_file=True)
    assert only_file(folder).name == "whisperlite-tiny-int8.tflite"
    assert only_file(folder).stat().st_size < 46e6  # four signatures, and the weights once
    assert (folder / "filters_vocab_multilingual.bin").stat().st_size == 572421
    inputs = read_contents(only_file(folder)).signatures["serving_transcribe_lang"]["inputs"]
    assert [(name, t["shape"]) for name, t in inputs.items()] == [
        ("input_features", [1, 80, 3000]),
        ("lang_token", []),
    ]
    english = bundle(english_checkpoint, single_file=True, precision="float32")
    assert only_file(english).name.endswith(".en.tflite")
    assert (english / "filters_vocab_en.bin").exists()
    assert list(read_contents(only_file(english)).signatures) == ["serving_default"]
    assert verify(english).passed


@pytest.mark.slow
def test_float32_has_the_split_bundles_tokens(bundle, exact):
    one = whisperlite.load(bundle(single_file=True, precision="float32"))
    for options in ({}, {"language": "de"}, {"task": "translate"}):
        assert tokens(one.transcribe(LIGHTS, **options)) == tokens(
            exact.transcribe(LIGHTS, **options, **EXACT)
        )
    with pytest.raises(OptionError, match="beam_size"):
        one.transcribe(LIGHTS, beam_size=2)


@pytest.mark.slow
def test_a_short_fixed_language_file_and_its_saved_model(bundle, model, network):
    from whisperlite_export.reference.frameworks import tf

    folder = bundle(
        single_file=True, precision="float32", seconds=10, language="English", saved_model=True
    )
    one = whisperlite.load(folder)
    assert wer(model.transcribe(talk(1)).text, one.transcribe(talk(1)).text) < 0.1
    with pytest.raises(OptionError, match="fixed to 'en'"):
        one.transcribe(LIGHTS, language="de")
    saved = tf.saved_model.load(folder / "saved_model")
    features = network.log_mel(read_audio(WEATHER), 1000)[None]
    sequence = saved.signatures["serving_default"](input_features=features)["sequences"].numpy()[0]
    expected = tokens(one.transcribe(WEATHER))
    assert sequence[4 : 4 + len(expected)].tolist() == expected


def test_generation_stops_cleanly_at_the_last_position(bundle, tmp_path):
    copy = TinyCopy().with_decoder_depth(1)
    copy.generation["suppress_tokens"] += list(range(50257, 51865))
    one = whisperlite.load(bundle(copy.save(tmp_path), single_file=True, seconds=2))
    assert len(tokens(one.transcribe(LIGHTS))) == 448 - 4


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_hugging_faces_generate_converts_and_agrees(bundle, app, precision):
    wrapped = bundle(single_file=True, graph="transformers", precision=precision, language="en")
    assert wer(WEATHER_TEXT, app(wrapped, "on")["subgraph 0"]["text"]) < 0.1
    assert not [op for op in read_contents(only_file(wrapped)).ops if op.startswith("CUSTOM")]
    if precision == "float32":
        fast = bundle(single_file=True, precision="float32")
        assert tokens(whisperlite.load(wrapped).transcribe(WEATHER)) == tokens(
            whisperlite.load(fast).transcribe(WEATHER)
        )


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_an_optimum_onnx_export_becomes_a_bundle(tmp_path, precision):
    _, onnx, _, program = onnx_flags()
    folder = export(onnx, tmp_path, onnx2tf=program, precision=precision)
    assert verify(folder, checkpoint=TINY).passed
    assert wer(WEATHER_TEXT, whisperlite.load(folder).transcribe(WEATHER).text) < 0.1
    with pytest.raises(OptionError, match="live captions"):
        whisperlite.load(folder).stream()
