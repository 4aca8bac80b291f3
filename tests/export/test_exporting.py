import os
import shutil
import signal
import subprocess

import pytest

import whisperlite
from support import CLI, SAMPLES, TINY, TRAIN, WEATHER, WEATHER_TEXT, run, speech, tokens, wer
from whisperlite import DataError, OptionError
from whisperlite.bundle import read_manifest
from whisperlite.bundle.contents import read_contents
from whisperlite.cli.gpu_analyzer import gpu_objections
from whisperlite_export import ExportError, ExportOptions, export
from whisperlite_export.graph import flatbuffer
from whisperlite_export.whisper.layers import Layers


@pytest.mark.slow
def test_export_checks_itself_and_shows_no_framework_noise(tmp_path):
    status, output, log = run("export", TINY, "-o", tmp_path / "tiny")
    assert (status, output) == (0, "")
    assert "comparing with TensorFlow" in log
    assert all(line.startswith("whisperlite: ") for line in log.splitlines())


@pytest.mark.slow
def test_a_failed_check_leaves_the_old_bundle(bundle, tmp_path, monkeypatch):
    old = shutil.copytree(bundle(precision="float32"), tmp_path / "tiny")
    monkeypatch.setattr(Layers, "gelu", lambda self, g, x: x)
    with pytest.raises(ExportError, match="differs from its checkpoint"):
        export(TINY, old, overwrite=True)
    assert list(tmp_path.iterdir()) == [old]
    assert read_manifest(old).precision == "float32"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_an_interrupted_export_leaves_the_old_bundle(bundle, tmp_path, stop):
    old = shutil.copytree(bundle(precision="float32"), tmp_path / "tiny")
    command = [*CLI, "export", TINY, "-o", old, "--overwrite"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("decoder.tflite" in line for line in process.stderr)
        process.send_signal(stop)
        process.communicate()
    assert whisperlite.bundle.open_bundle(old, recheck=True).manifest.precision == "float32"
    export(TINY, old, overwrite=True, verify=False)
    assert (list(tmp_path.iterdir()), read_manifest(old).precision) == ([old], "int8")


def test_a_loaded_model_outlives_its_folder(bundle, model, tmp_path):
    loaded = whisperlite.load(shutil.copytree(bundle(), tmp_path / "tiny"))
    shutil.rmtree(tmp_path / "tiny")
    assert loaded.transcribe(WEATHER, prompt="Hi.") == model.transcribe(WEATHER, prompt="Hi.")


def test_a_folder_that_cannot_be_replaced_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ExportError, match="working directory"):
        export("not even read", ".")
    monkeypatch.setattr(os.path, "ismount", lambda path: path.name == "volume")
    with pytest.raises(ExportError, match="mount point"):
        export("not even read", "volume")


def test_other_files_are_never_overwritten(bundle, tmp_path):
    old = shutil.copytree(bundle(), tmp_path / "tiny")
    (old / "notes.txt").touch()
    with pytest.raises(ExportError, match=r"notes\.txt"):
        export(TINY, old, overwrite=True)


def test_int8_holds_its_vocabulary_table_once_and_only_builtin_ops(bundle):
    assert (bundle() / "decoder.tflite").stat().st_size < 33e6  # 29.6 million parameters
    for file in bundle().glob("*.tflite"):
        assert not [op for op in read_contents(file).ops if op.startswith("CUSTOM")]


@pytest.mark.slow
def test_weights_past_the_flatbuffer_limit_are_stored_after_it(model, tmp_path, monkeypatch):
    monkeypatch.setattr(flatbuffer, "INLINE_LIMIT", 0)
    outside = whisperlite.load(export(TINY, tmp_path, verify=False))
    assert outside.transcribe(WEATHER) == model.transcribe(WEATHER)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_our_runtime_transcribes_on_tflite_2_14(bundle, on_tflite_2_14, precision):
    folder = bundle(precision=precision, target="tflite-2.14")
    flags = "--word-timestamps", "--beam-size", "2", "--prompt", "Hello."
    done = on_tflite_2_14("-m", "whisperlite", "transcribe", WEATHER, "--model", folder, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    assert wer(WEATHER_TEXT, done.stdout) < 0.1


def test_tflite_2_14_says_how_to_get_a_bundle_it_can_run(bundle, on_tflite_2_14):
    for folder in (bundle(), bundle(precision="float32")):
        done = on_tflite_2_14("-m", "whisperlite", "transcribe", WEATHER, "--model", folder)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert "--target tflite-2.14" in done.stderr


@pytest.mark.slow
def test_static_graphs_use_the_smallest_window(bundle, exact):
    folder = bundle(precision="float32", target="tflite-2.14")
    static = whisperlite.load(folder)
    assert static.transcribe(TRAIN).windows[0].audio_rows < 500
    full = [tokens(model.transcribe(TRAIN, window="full")) for model in (static, exact)]
    assert full[0] == full[1]


@pytest.mark.slow
def test_static_graphs_pass_the_gpu_analyzer_and_a_loop_does_not(bundle):
    if not (python := os.environ.get("WHISPERLITE_GPU_PYTHON")):
        pytest.skip("needs WHISPERLITE_GPU_PYTHON, a Python with tensorflow 2.17")
    for folder in (bundle(precision="float32", target="tflite-2.14"), bundle(seconds=6.5)):
        assert [gpu_objections(file, python) for file in folder.glob("*.tflite")] == [[], []]
    assert (
        "WHILE: Not supported"
        in run("inspect", bundle(single_file=True), "--gpu-python", python)[1]
    )


@pytest.mark.slow
def test_a_short_window_pools_in_the_graph_as_the_runtime_does(bundle, exact):
    samples = whisperlite.read_audio(TRAIN).copy()
    samples.resize(6 * 16000)
    short = whisperlite.load(bundle(precision="float32", seconds=6))
    ours, elastic = (model.transcribe(samples).windows[0].hypotheses[0] for model in (short, exact))
    assert ours.tokens == elastic.tokens
    assert ours.token_logprobs == pytest.approx(elastic.token_logprobs, abs=1e-3)


@pytest.mark.slow
def test_full_int8_leaves_no_dense_layer_or_convolution_in_float(tmp_path, caplog):
    folder = export(TINY, tmp_path, precision="full-int8", calibration=SAMPLES, verify=False)
    assert "too little to calibrate on" in caplog.text
    contents = [read_contents(file) for file in folder.glob("*.tflite")]
    for op in ("FULLY_CONNECTED", "CONV_2D"):
        assert sum(found.ops[op] for found in contents) > 0
        assert sum(found.float_ops[op] for found in contents) == 0
    heard = whisperlite.load(folder).transcribe(speech("formats/jfk.wav")).text
    assert "what you can do for your country" in heard


def test_useless_calibration_data_gets_a_message(tmp_path):
    (data := tmp_path / "data").mkdir()
    for cause in ("no audio clips", "none of the 1 calibration clips"):
        with pytest.raises(DataError, match=cause):
            export(TINY, tmp_path / "out", precision="full-int8", calibration=data)
        (data / "a.wav").write_text("not audio")
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.slow
def test_a_bundle_can_carry_its_language(bundle):
    model = whisperlite.load(bundle(language="German"))
    brief = {"max_new_tokens": 2, "temperature": 0}
    assert model.transcribe(WEATHER, **brief).language == "de"
    assert model.transcribe(WEATHER, language="en", **brief).language == "en"


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"single_file": True, "precision": "full-int8"}, "split form"),
        ({"precision": "full-int8"}, "--calibration"),
        ({"precision": "int4", "target": "tflite-2.14"}, "--target litert"),
        ({"seconds": 31}, "to 30"),
        ({"saved_model": True}, "--single-file"),
    ],
)
def test_impossible_exports_are_refused_at_once(options, remedy):
    with pytest.raises(OptionError, match=remedy):
        ExportOptions(**options)
