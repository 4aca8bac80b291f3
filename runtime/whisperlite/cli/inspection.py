"""The report on a bundle or a .tflite file: its contents, and which delegates would take it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ..bundle import ENCODER, Bundle, open_bundle
from ..bundle.contents import read_contents, read_metadata
from ..bundle.manifest import MANIFEST_ENTRY
from ..engine.devices import placement
from ..engine.gpu import GpuFile
from ..engine.interpreter import GraphFile
from ..errors import BundleError
from ..evaluation.tables import table
from .gpu_analyzer import gpu_objections


def describe(path: Path, gpu_python: str | None, device: str = "cpu") -> str:
    """Return the report of `whisperlite inspect`, for a bundle or a single .tflite file."""
    if path.is_file() and MANIFEST_ENTRY not in read_metadata(path):
        report = _describe_file(path, gpu_python)
        return f"{report}\nGPU: {_compiled_on_gpu(path)}" if device == "gpu" else report
    bundle = open_bundle(path, recheck=True)
    manifest = bundle.manifest
    shown = (
        "format",
        "checkpoint",
        "revision",
        "precision",
        "target",
        "low_rank",
        "device",
        "kind",
        "head",
        "audio_cache",
        "encoder_id",
    )
    facts = [
        *((name, getattr(manifest, name)) for name in shown),
        *vars(manifest.dims).items(),
        ("languages", manifest.language or len(manifest.tokens.languages) or "English only"),
        ("pooling", "measured" if manifest.pooling.runs else "standard"),
        (
            "windows",
            ", ".join(f"{w.frames / 100:g} s" for w in manifest.windows) or "elastic",
        ),
    ]
    sizes = {name: record.bytes for name, record in manifest.files.items()}
    files = [(name, f"{size / 1e6:.1f}") for name, size in (*sizes.items(), ("total", bundle.size))]
    parts = [table(("manifest", ""), facts)]
    parts += [table(("file (checksums match)", "MB"), files)] if sizes else []
    parts.append(_where_it_runs(bundle, device))
    return "\n\n".join([*parts, *(_describe_file(file, gpu_python) for file in bundle.graph_files)])


def _where_it_runs(bundle: Bundle, device: str) -> str:
    places: dict[str, str] = {**placement(bundle, device)}
    if device == "gpu":
        places[ENCODER] = f"gpu: {_compiled_on_gpu(bundle.path / ENCODER)}"
    elif bundle.manifest.device == "gpu":
        places[ENCODER] = "cpu, or gpu with --device gpu"
    return table(("file", "runs on"), list(places.items()))


def _compiled_on_gpu(path: Path) -> str:
    return f"{GpuFile(path).adapter} takes every op"


def _describe_file(path: Path, gpu_python: str | None) -> str:
    found = read_contents(path)
    tensors = [
        (signature, side[:-1], name, tensor["dtype"], tensor["shape"])
        for signature, sides in found.signatures.items()
        for side, members in sides.items()
        for name, tensor in members.items()
        if not re.search(r"_[1-9]\d*$", name)  # every layer's cache is like the first
    ]
    ops = [(op, found.versions[op], n, found.float_ops[op]) for op, n in sorted(found.ops.items())]
    try:
        left = _counts(GraphFile(path, 1).undelegated_ops())
        xnnpack = f"takes all of subgraph 0 but {left}" if left else "takes all of subgraph 0"
    except BundleError as error:
        xnnpack = str(error)
    verdict = " not run; see --gpu-python"
    if gpu_python:
        objections = gpu_objections(path, gpu_python)
        verdict = "".join(f"\n  {line}" for line in objections) or " accepts every op"
    return "\n\n".join([
        f"== {path.name}, {path.stat().st_size / 1e6:.1f} MB",
        table(("signature", "", "tensor", "type", "shape (-1 is elastic)"), tensors),
        table(("op", "version", "count", "float"), ops),
        f"XNNPACK: {xnnpack}\nGPU analyzer:{verdict}",
    ])  # fmt: skip


def _counts(names: Iterable[str]) -> str:
    return ", ".join(f"{name} x{count}" for name, count in Counter(names).items())
