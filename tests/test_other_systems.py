"""What Windows does differently, acted out on this system."""

import io
import json
import shutil
import sys
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from ai_edge_litert import interpreter as litert

import whisperlite
from checkpoints import TinyCopy
from support import LIGHTS, run
from whisperlite import BundleError
from whisperlite.engine import interpreter
from whisperlite_export import ExportError, export


def test_a_model_opens_under_a_name_that_windows_litert_cannot_open(bundle, tmp_path, monkeypatch):
    class NarrowInterpreter(litert.Interpreter):
        def __init__(self, model_path=None, **options):
            if model_path and not model_path.isascii():
                raise ValueError(f"Could not open '{model_path}'.")
            super().__init__(model_path, **options)

    folder = shutil.copytree(bundle(), tmp_path / "José" / "tiny")
    monkeypatch.setattr(litert, "Interpreter", NarrowInterpreter)
    monkeypatch.setattr(interpreter, "sys", SimpleNamespace(platform="win32"))
    assert "kitchen" in whisperlite.load(folder).transcribe(LIGHTS).text
    assert interpreter.opens_by_name(bundle() / "decoder.tflite")  # which spares a copy in memory


def test_a_dash_is_pythons_standard_input_and_not_a_device_file(model, monkeypatch):
    saved = whisperlite.render(model.transcribe(LIGHTS), "json")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved.encode())))
    status, output, _ = run("render", "-", "--format", "txt")
    assert (status, "kitchen" in output) == (0, True)


def test_onnx2tf_runs_with_the_python_exe_beside_it(tmp_path):
    checkpoint = TinyCopy().save(tmp_path / "onnx", weights=None)
    for part in ("encoder", "decoder"):
        (checkpoint / f"{part}_model.onnx").touch()
    for name in ("onnx2tf.exe", "python.exe"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {name} ran; exit 1")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(ExportError, match=r"python\.exe ran"):
        export(checkpoint, tmp_path / "out", onnx2tf=tmp_path / "onnx2tf.exe")


@pytest.mark.parametrize("name", ["D:x", "a.bin:stream", "..", ".. ", "a\\b", "NUL", "com1.json"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(bundle, tmp_path, name):
    manifest = json.loads((bundle() / "manifest.json").read_bytes())
    manifest["files"] = {name: {"bytes": 1, "sha256": ""}} | manifest["files"]
    with ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr(name, "x")
    with pytest.raises(BundleError, match=r"manifest\.json is damaged.*files"):
        whisperlite.load(tmp_path / "model.zip")
