"""Where an int16x8 encoder departs from its float graph, tensor by tensor.

Prints each op whose result is further from the float one than any before it.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from whisperlite import read_audio
from whisperlite.audio.features import HOP, LogMel
from whisperlite.bundle import ENCODER, open_bundle
from whisperlite_export.checkpoint.checkpoint import Checkpoint
from whisperlite_export.writer import write_scratch


def results(path: Path, features: NDArray[np.float32]) -> list[tuple[str, NDArray[Any]]]:
    """Return each op's name and its first result, as real numbers."""
    model = Interpreter(
        str(path),
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    model.allocate_tensors()
    scales = {d["index"]: d["quantization"][0] or 1 for d in model.get_tensor_details()}
    (given,) = model.get_input_details()
    stored = features[None] / scales[given["index"]]
    model.set_tensor(given["index"], stored.astype(given["dtype"]))
    model.invoke()
    outputs = [(op["op_name"], op["outputs"][0]) for op in model._get_ops_details()]
    return [(name, model.get_tensor(i).astype(np.float32) * scales[i]) for name, i in outputs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", help="an int16x8 export")
    parser.add_argument("audio")
    args = parser.parse_args()
    bundle = open_bundle(args.bundle)
    frames = bundle.manifest.windows[0].frames
    features = LogMel(bundle.read_vocabulary()[0])(read_audio(args.audio)[: frames * HOP], frames)
    with tempfile.TemporaryDirectory() as scratch:
        write_scratch(Checkpoint.of(bundle.manifest), Path(scratch), bundle.manifest)
        exact = results(Path(scratch, ENCODER), features)
    worst, pairs = 0.0, zip(results(bundle.path / ENCODER, features), exact, strict=False)
    for index, ((name, ours), (_, theirs)) in enumerate(pairs):
        error = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
        if error > 1.2 * worst:
            worst, peak = error, np.abs(theirs).max()
            print(f"op {index} {name} {list(ours.shape)}: error {error:.2%}, peak {peak:.3g}")
    print(f"hidden states: error {error:.2%}")


if __name__ == "__main__":
    main()
