"""The encoder and the cacheless decoder of an Optimum ONNX export, through onnx2tf."""

from __future__ import annotations

import json
import logging
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle import DECODER, ENCODER, Manifest
from whisperlite.bundle.contents import read_contents

from ..errors import ExportError
from .quantizer import quantize_weights

ONNX_ENCODER = "encoder_model.onnx"

_NAMES = {
    b"last_hidden_state": "hidden",
    b"encoder_hidden_states": "hidden",
    b"input_ids": "tokens",
}
_OPS = schema.BuiltinOperator
# Runs in onnx2tf's environment. Its simplifier fails on some exports' shape arithmetic, which it
# then converts wrongly, so ONNX Runtime folds that away first.
_FIX_SHAPES = """
import json, sys, onnx, onnxruntime as ort
source, static, shapes = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = static
for tensor in onnx.load(source, load_external_data=False).graph.input:
    for dim, size in zip(tensor.type.tensor_type.shape.dim, shapes[tensor.name]):
        if dim.dim_param:
            options.add_free_dimension_override_by_name(dim.dim_param, size)
ort.InferenceSession(source, options, disabled_optimizers=["MatMulAddFusion"])
"""


def convert_onnx(source: Path, program: str, manifest: Manifest, folder: Path) -> None:
    """All shapes are fixed: onnx2tf's conversion of the decoder's dynamic ones does not run."""
    executable, dims = shutil.which(program), manifest.dims
    if executable is None:
        raise ExportError(
            f"{program} was not found; install onnx2tf 2.6 in an environment of its own (it needs "
            "Python 3.12), and give its program with --onnx2tf"
        )
    encoder, decoder = source / ONNX_ENCODER, source / "decoder_model.onnx"
    if missing := [file for file in (encoder, decoder) if not file.is_file()]:
        raise ExportError(
            f"{missing[0]} is missing; make it with `optimum-cli export onnx --task "
            "automatic-speech-recognition`"
        )
    converter = Path(executable).resolve()
    if not _python_beside(converter).exists():
        raise ExportError(
            f"there is no python beside {converter}; give --onnx2tf the program in a virtual "
            "environment's bin or Scripts folder"
        )
    model = _convert(converter, encoder, {"input_features": [1, dims.n_mels, N_FRAMES]}, folder)
    _rename(model, manifest.static_windows[0].signature("encode"))
    flatbuffer_utils.write_model(model, folder / ENCODER)

    shapes = {"encoder_hidden_states": [1, dims.n_audio_ctx, dims.n_state]}
    model = _convert(converter, decoder, shapes | {"input_ids": [1, dims.n_text_ctx]}, folder)
    _rename(model, "decode")
    _select_rows(model)
    if manifest.precision == "int8":
        _quantize_embedding(model, dims.n_vocab)
    flatbuffer_utils.write_model(model, folder / DECODER)
    if manifest.precision == "int8":
        for name in (ENCODER, DECODER):
            quantize_weights(folder / name, "BATCH_MATMUL")


def _python_beside(program: Path) -> Path:
    """On Windows, both programs end in .exe."""
    return program.with_name("python.exe" if program.suffix.lower() == ".exe" else "python")


def _convert(program: Path, file: Path, shapes: dict[str, list[int]], folder: Path) -> Any:
    """The first input is rank 3, which onnx2tf would transpose as if it were an image's."""
    logging.getLogger("whisperlite").info("converting %s with onnx2tf", file.name)
    environment = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.getenv('PATH', '')}"}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        static, result = Path(scratch, file.name), Path(scratch, f"{file.stem}_float32.tflite")
        commands: list[list[str | Path]] = [
            [_python_beside(program), "-c", _FIX_SHAPES, file, static, json.dumps(shapes)],
            [program, "-i", static, "-o", scratch, "-kat", next(iter(shapes)), "-n"],
        ]
        for command in commands:
            done = subprocess.run(command, capture_output=True, errors="replace", env=environment)
            if done.returncode:
                break
        if done.returncode or not result.is_file():
            reason = (done.stdout + done.stderr).strip().rpartition("\n")[2]
        elif left := [op for op in read_contents(result).ops if op.startswith("CUSTOM")]:
            reason = f"it has no builtin op for {left[0]}"
        else:
            return flatbuffer_utils.convert_bytearray_to_object(result.read_bytes())
    raise ExportError(f"onnx2tf failed on {file} ({reason}); export it with Optimum again")


def _rename(model: Any, key: str) -> None:
    signature = model.signatureDefs[0]
    signature.signatureKey = key
    for entry in (*signature.inputs, *signature.outputs):
        entry.name = _NAMES.get(entry.name, entry.name)


def _add_tensor(model: Any, name: str, shape: list[int], kind: int) -> int:
    tensors = model.subgraphs[0].tensors
    elastic = [abs(n) for n in shape]
    tensors.append(schema.TensorT(name=name, shape=elastic, shapeSignature=shape, type=kind))
    return len(tensors) - 1


def _operator(model: Any, code: int, version: int, inputs: list[int], output: int) -> Any:
    model.operatorCodes.append(
        schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=code, version=version)
    )
    return schema.OperatorT(
        opcodeIndex=len(model.operatorCodes) - 1, inputs=inputs, outputs=[output]
    )


def _select_rows(model: Any) -> None:
    """Give the LM head only the positions in a new input `rows`, rather than all 448."""
    graph, signature = model.subgraphs[0], model.signatureDefs[0]
    signature.outputs = [entry for entry in signature.outputs if entry.name == b"logits"]
    graph.outputs = [signature.outputs[0].tensorIndex]
    head = next(op for op in graph.operators if op.outputs[0] == graph.outputs[0])
    width, logits = graph.tensors[head.inputs[0]].shape[-1], graph.tensors[graph.outputs[0]]
    rows = _add_tensor(model, "rows", [-1], schema.TensorType.INT32)
    chosen = _add_tensor(model, "chosen_rows", [1, -1, width], schema.TensorType.FLOAT32)
    gather = _operator(model, _OPS.GATHER, 1, [head.inputs[0], rows], chosen)
    gather.builtinOptionsType = schema.BuiltinOptions.GatherOptions
    gather.builtinOptions = schema.GatherOptionsT(axis=1)
    graph.operators.insert(graph.operators.index(head), gather)
    head.inputs = [chosen, *head.inputs[1:]]
    logits.shape, logits.shapeSignature = [1, 1, logits.shape[-1]], [1, -1, logits.shape[-1]]
    graph.inputs = [*graph.inputs, rows]
    signature.inputs.append(schema.TensorMapT(name="rows", tensorIndex=rows))


def _quantize_embedding(model: Any, n_vocab: int) -> None:
    """The quantizer leaves GATHER's table float, and that is most of the decoder."""
    graph = model.subgraphs[0]
    gather = next(op for op in graph.operators if graph.tensors[op.inputs[0]].shape[0] == n_vocab)
    table, result = graph.tensors[gather.inputs[0]], gather.outputs[0]
    values = np.frombuffer(model.buffers[table.buffer].data, np.float32)
    scale = np.abs(values).max() / 127
    model.buffers[table.buffer].data = np.rint(values / scale).astype(np.int8).view(np.uint8)
    stored = _add_tensor(model, "int8_rows", list(graph.tensors[result].shape), table.type)
    for tensor in (table, graph.tensors[stored]):
        tensor.type = schema.TensorType.INT8
        tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
    gather.outputs = [stored]
    dequantize = _operator(model, _OPS.DEQUANTIZE, 2, [stored], result)
    graph.operators.insert(graph.operators.index(gather) + 1, dequantize)
