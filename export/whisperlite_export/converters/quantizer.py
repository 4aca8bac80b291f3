"""Quantizing the weights of a written file with ai-edge-quantizer."""

from __future__ import annotations

import warnings
from pathlib import Path

from whisperlite.native_logs import quiet_native_logs


def quantize_weights(path: Path, op: str, scope: str, bits: int, block: int | None = None) -> None:
    """In place, for each `op` whose output's name matches the pattern `scope`."""
    from ai_edge_quantizer import qtyping, quantizer

    with quiet_native_logs(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it remarks on the layers that are int8 already
        tool = quantizer.Quantizer(path.read_bytes())
        granularity = qtyping.QuantGranularity(f"BLOCKWISE_{block}" if block else "CHANNELWISE")
        tool.add_dynamic_config(scope, qtyping.TFLOperationName(op), bits, granularity)
        result = tool.quantize(enable_progress_bar=False, enable_progress_report=False)
    path.write_bytes(result.quantized_model)
