"""The README's chart."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_COLOURS = {
    "whisperlite": "#0b6e4f",
    "OpenVINO": "#4f5d75",
    "faster-whisper": "#8a94a6",
    "whisper.cpp": "#cdd3dc",
}


def draw(rows: dict[str, dict[str, Any]], subtitle: str, path: Path) -> None:
    """Each engine's speed relative to the fastest peer; faster-whisper in its faster mode."""
    totals = {}
    for name, engines in sorted(rows.items(), key=lambda row: not row[0].startswith("utterances")):
        seconds = {engine: sum(found["seconds"]) for engine, found in engines.items()}
        best = {
            e: min((s for n, s in seconds.items() if n.startswith(e)), default=0) for e in _COLOURS
        }
        if not best["OpenVINO"] or name.startswith("low-rank"):  # the table has these
            continue
        totals[name] = best | {"whisperlite": seconds["whisperlite"]}
        if "whisperlite full" in seconds:
            full = name.replace("utterances", "full window")
            totals[full] = best | {"whisperlite": seconds["whisperlite full"]}
    figure = Figure(figsize=(8, 1.2 + 0.62 * len(totals)), layout="constrained")
    axes = figure.subplots()
    for offset, (engine, colour) in enumerate(_COLOURS.items()):
        ran = [(i, row) for i, row in enumerate(totals.values()) if row[engine]]
        speeds = [min(filter(None, list(row.values())[1:])) / row[engine] for _, row in ran]
        places = [i + 0.21 * (offset - 1.5) for i, _ in ran]
        bars = axes.barh(places, speeds, 0.2, color=colour, label=engine)
        axes.bar_label(bars, fmt="%.1fx", padding=3, fontsize=7)
    axes.set_yticks(range(len(totals)), list(totals))
    axes.set(
        xlabel="speed relative to the fastest peer", title=subtitle, ylim=(len(totals) - 0.4, -0.6)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(path, dpi=110)
