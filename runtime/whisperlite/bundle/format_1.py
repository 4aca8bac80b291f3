"""Lifting a format 1 manifest to format 2. Nothing else knows format 1."""

from __future__ import annotations

from typing import Any

# Format 1 did not record these: its runtime had them built in.
_POOLING = {
    "margin": 12,
    "longest_run": 16,
    "least_rows": 256,
    "exponent": 0.9,
    "tail": [8, 4, 2, 1, 1],
}


def lift(old: dict[str, Any]) -> dict[str, Any]:
    """Whatever is missing or wrong in `old` stays so, for validation to name."""
    kind = old.get("layout")
    if kind == "cached":
        kind = "static" if old.get("windows") else "elastic"
    dynamic = old.get("precision") in ("int8", "int4")
    screened = kind == "elastic" and dynamic
    return old | {
        "kind": kind,
        "head": "screened" if screened else "plain",
        "audio_cache": "float32",
        "audio_bias": "shared",
        "float16_weights": dynamic and kind != "cacheless",
        "pooling": _POOLING,
        "static_windows": old.get("windows"),
    }
