"""Quantizing the weights of a written file with ai-edge-quantizer."""

from __future__ import annotations

import warnings
from pathlib import Path

from whisperlite.native_logs import quiet_native_logs


def quantize_weights(path: Path, op: str) -> None:
    """Give each `op` int8 weights with a scale for each output, in place."""
    from ai_edge_quantizer import qtyping, quantizer

    with quiet_native_logs(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it remarks on the layers that are int8 already
        tool = quantizer.Quantizer(path.read_bytes())
        granularity = qtyping.QuantGranularity.CHANNELWISE
        tool.add_dynamic_config(".*", qtyping.TFLOperationName(op), 8, granularity)
        result = tool.quantize(enable_progress_bar=False, enable_progress_report=False)
    path.write_bytes(result.quantized_model)
