"""Draws docs/images/speed.png from the first table of docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"

if __name__ == "__main__":
    table = re.search(r"(^\|.*\n)+", (DOCS / "performance.md").read_text(encoding="utf-8"), re.M)[0]
    rows = [[cell.strip(" *").replace("`", "") for cell in line.split("|")[1:]] for line in table.splitlines()[2:]]
    labels = [f"{job} ({peer})" for job, peer, *_ in rows]
    ratios = [float(row[3].rstrip("x")) for row in rows]

    figure, ax = plt.subplots(figsize=(9, 0.6 + 0.22 * len(rows)), layout="constrained")
    ax.bar_label(
        ax.barh(labels, [ratio - 1 for ratio in ratios], left=1),
        [f"{ratio:g}x" for ratio in ratios],
        padding=3,
        fontsize=8,
    )
    ax.set(xscale="log", xlim=(1, 3 * max(ratios)), ylim=(len(rows) - 0.4, -0.6), xlabel="times faster than the peer")
    ax.tick_params(axis="y", labelsize=8, length=0)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=90)
