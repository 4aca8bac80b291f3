"""Several models on the same clips: accuracy, speed, size and memory."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .metrics import bootstrap
from .scoring import Evaluation
from .tables import table


@dataclass(frozen=True)
class Candidate:
    """`bytes` are those of its files, and `memory` is the peak of a process that ran it alone."""

    name: str
    evaluation: Evaluation
    bytes: int
    memory: int | None


def peak_memory() -> int | None:
    """In bytes. Linux's `getrusage` would count the peak of the process that started this one."""
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    status = Path("/proc/self/status")
    found = status.exists() and re.search(rb"VmHWM:\s*(\d+) kB", status.read_bytes())
    return 1024 * int(found[1]) if found else None


def rows(candidates: Sequence[Candidate]) -> list[dict[str, Any]]:
    """One for each model and metric. `difference` is in points, from the first model."""
    result = []
    for candidate in candidates:
        scored = candidate.evaluation
        for rate in scored.rates:
            both = zip(scored.clips, candidates[0].evaluation.clips, strict=True)
            pairs = [(a, b) for a, b in both if a.metric == b.metric == rate.metric]
            changes, lengths = [a.errors - b.errors for a, b in pairs], [a.length for a, _ in pairs]
            paired = (
                bootstrap(changes, lengths) if pairs and candidate is not candidates[0] else None
            )
            result.append({
                "model": candidate.name,
                "metric": rate.metric,
                "rate": rate.rate,
                "interval": (rate.low, rate.high),
                "difference": paired and paired[0],
                "difference_interval": paired and paired[1:],
                "speed": scored.audio_seconds / scored.seconds,
                "bytes": candidate.bytes,
                "memory": candidate.memory,
            })  # fmt: skip
    return result


def as_table(lines: Sequence[dict[str, Any]]) -> str:
    header = "model", "metric", "%", "95 % interval", "difference", "95 % interval"
    cells = [
        (
            row["model"],
            row["metric"],
            f"{row['rate']:.2f}",
            "{:.2f} to {:.2f}".format(*row["interval"]),
            "-" if row["difference"] is None else f"{row['difference']:+.2f}",
            "{:+.2f} to {:+.2f}".format(*ends) if (ends := row["difference_interval"]) else "-",
            f"{row['speed']:.1f}",
            f"{row['bytes'] / 1e6:.0f}",
            f"{row['memory'] / 1e6:.0f}" if row["memory"] else "-",
        )
        for row in lines
    ]
    return table((*header, "x real time", "size MB", "memory MB"), cells)


def as_plot(lines: Sequence[dict[str, Any]]) -> Any:
    """A matplotlib figure, with a panel for each column of the table."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 1.4 + 0.45 * len(lines)), layout="constrained")
    rates, differences, speeds, sizes, memories = figure.subplots(1, 5, sharey=True)
    for place, row in enumerate(lines):
        rates.plot(row["interval"], [place] * 2, "C0-", row["rate"], place, "C0o")
        if ends := row["difference_interval"]:
            differences.plot(ends, [place] * 2, "C0-", row["difference"], place, "C0o")
        speeds.barh(place, row["speed"], color="C0")
        sizes.barh(place, row["bytes"] / 1e6, color="C0")
        memories.barh(place, (row["memory"] or 0) / 1e6, color="C0")
    differences.axvline(0, color="grey", linewidth=0.8)
    titles = "errors, %", "points from the first", "x real time", "size, MB", "memory, MB"
    for axes, title in zip(figure.axes, titles, strict=True):
        axes.set_xlabel(title)
    labels = [f"{row['model']} ({row['metric']})" for row in lines]
    rates.set_yticks(range(len(lines)), labels, parse_math=False)
    rates.invert_yaxis()
    return figure
