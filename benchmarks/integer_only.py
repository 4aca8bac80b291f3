"""How far int16 activations in every op take a static 10 s export, with int8 weights.

Inputs and outputs stay float, so this is the best case for an integer-only export.
"""

from __future__ import annotations

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from ai_edge_quantizer import qtyping, quantizer

import whisperlite
from whisperlite.audio.samples import SAMPLE_RATE
from whisperlite.bundle import DECODER, ENCODER, Bundle, open_bundle, write_manifest
from whisperlite.bundle.contents import read_contents
from whisperlite.evaluation import evaluate
from whisperlite.evaluation.clips import load_clips
from whisperlite.network.interpreter import Signature
from whisperlite.network.network import Network
from whisperlite.transcription.recognizer import SplitRecognizer
from workspace import SPEECH, THREADS, arguments, bundle, clips, spaced

_LENGTH = 10 * SAMPLE_RATE
_OPTIONS = whisperlite.Options(temperature=0, timestamps=False, max_new_tokens=60)
_SIGNATURES = {
    "input_features": "encode_1000",
    "tokens": "decode_1000",
    "logits": "logits",
    "cross_keys_0": "project_1000",
}


def real_inputs(source: Bundle) -> dict[str, list[dict[str, Any]]]:
    """What each signature is given while calibration speech is transcribed."""
    seen: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def record(graph: Signature) -> None:
        name = next(v for k, v in _SIGNATURES.items() if k in graph.inputs or k in graph.outputs)
        inputs = {key: graph.read(key) for key in graph.inputs}
        if "mask" in inputs:  # -1e9 would take all of int16's range; quantizing saturates it
            inputs["mask"] = inputs["mask"].clip(-60)
        seen[name].append(inputs)

    model = whisperlite.Model(SplitRecognizer(Network(source, THREADS, record)))
    for clip in spaced(load_clips(SPEECH / "librispeech", match="train-clean"), 4):
        model.transcribe(clip.read()[:_LENGTH], **vars(_OPTIONS))
    return seen


def quantize(file: Path, inputs: dict[str, list[dict[str, Any]]]) -> None:
    tool = quantizer.Quantizer(file.read_bytes())
    tool.add_static_config(".*", qtyping.TFLOperationName.ALL_SUPPORTED, 16, 8)
    for edge in (qtyping.TFLOperationName.INPUT, qtyping.TFLOperationName.OUTPUT):
        tool.update_quantization_recipe(".*", edge, algorithm_key="no_quantize")
    data = {name: inputs[name] for name in read_contents(file).signatures}
    ranges = tool.calibrate(data, num_threads=THREADS)
    file.write_bytes(tool.quantize(ranges, enable_progress_report=False).quantized_model)


def main() -> None:
    args = arguments(__doc__, "tiny").parse_args()
    source = open_bundle(bundle(args.models[0], "--precision", "float32", "--seconds", "10"))
    inputs = real_inputs(source)
    short = [clip for clip in clips("librispeech", "test-other") if len(clip.read()) <= _LENGTH]
    for name in (None, DECODER, ENCODER):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(shutil.copytree(source.path, Path(scratch, "bundle")))
            if name:
                quantize(folder / name, inputs)
            write_manifest(folder, source.manifest)
            found = evaluate(whisperlite.load(folder, THREADS), spaced(short, args.limit), _OPTIONS)
            left = dict(read_contents(folder / name).float_ops) if name else "all"
            rate = f"WER {found.rates[0].rate:.1f} %, {found.seconds:.0f} s"
            print(f"int16 in {name}: {rate}, float ops: {left}", flush=True)


if __name__ == "__main__":
    main()
