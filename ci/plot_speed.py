"""Draws the plot of docs/kernels.md. Usage: plot_speed.py PICTURE REPORT...

The reports are those of `fp4check bench --json`. It needs Matplotlib, which ci/setup does not install.
"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt

Ratios = dict[str, dict[str, float]]  # By kernel and shape.


def read_panels(reports: list[str]) -> dict[str, Ratios]:
    """One for each kind and number of tokens."""
    panels: dict[str, Ratios] = defaultdict(lambda: defaultdict(dict))
    for report in reports:
        for kernel in json.loads(Path(report).read_text())["kernels"]:
            for timing in kernel["timings"]:
                shape = timing["shape"]
                tokens, kind = shape.get("n", 1), timing.get("operands", ["nvfp4"])[-1]
                title = f"{tokens} {kind} token{'s' if tokens > 1 else ''}"
                label = "x".join(str(shape[axis]) for axis in "mkl")
                panels[title][Path(kernel["name"]).stem][label] = timing["ratio"]
    return panels


def main() -> None:
    panels = read_panels(sys.argv[2:])
    names = list(dict.fromkeys(name for ratios in panels.values() for name in ratios))
    widths = [sum(map(len, ratios.values())) for ratios in panels.values()]
    figure, axes = plt.subplots(
        1, len(panels), sharey=True, squeeze=False, width_ratios=widths, figsize=(11, 4), layout="constrained"
    )
    legend = {}
    for plot, (title, ratios) in zip(axes[0], panels.items(), strict=True):
        shapes = list(dict.fromkeys(shape for by_shape in ratios.values() for shape in by_shape))
        width = 0.8 / len(ratios)
        for index, (name, by_shape) in enumerate(ratios.items()):
            places = [shapes.index(shape) + (index + 0.5) * width - 0.4 for shape in by_shape]
            legend[name] = plot.bar(places, list(by_shape.values()), width, color=f"C{names.index(name)}")
        legend["reading the bytes"] = plot.axhline(1, color="black", linewidth=1)
        plot.set_xticks(range(len(shapes)), shapes, rotation=60, ha="right", rotation_mode="anchor")
        plot.set_title(title)
    axes[0][0].set_ylabel("time / time of reading the bytes")
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=len(legend), frameon=False)
    figure.savefig(sys.argv[1])


if __name__ == "__main__":
    main()
