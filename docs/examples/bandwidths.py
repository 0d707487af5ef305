"""Too small, right and too large a bandwidth, and an adaptive estimate.

Writes bandwidths.png and adaptive.png to the working directory.
"""

import matplotlib.pyplot as plt
import numpy as np

import parzen

rng = np.random.default_rng(1)
grid = np.linspace(-4, 4, 800)


def draw(n, shares, means, deviations):
    """A sample of a normal mixture, and its density on the grid."""
    pick = rng.choice(len(shares), n, p=shares)
    bumps = np.exp(-0.5 * ((grid[:, None] - means) / deviations) ** 2) / (np.sqrt(2 * np.pi) * np.array(deviations))
    return rng.normal(np.take(means, pick), np.take(deviations, pick)), bumps @ shares


def show(name, truth, estimates):
    figure, axes = plt.subplots(1, len(estimates), figsize=(9, 2.6), sharey=True, layout="constrained")
    for ax, (title, kde) in zip(axes, estimates.items(), strict=True):
        ax.fill_between(grid, truth, color="0.85", label="truth")
        ax.plot(grid, kde.pdf(grid), label="estimate")
        ax.set(title=title, xlabel="x", xlim=(-4, 4))
    axes[0].set(ylabel="density", ylim=0)
    axes[-1].legend(loc="upper left", frameon=False)
    figure.savefig(name, dpi=90)


x, truth = draw(1000, [0.6, 0.4], [-1, 1.5], [0.7, 0.45])
h = parzen.select_bandwidth(x).bandwidth[0]
widths = {"too small": h / 6, '"auto"': h, "too large": h * 5}
show("bandwidths.png", truth, {f"{label}: h = {width:.2f}": parzen.KDE(x, width) for label, width in widths.items()})

x, truth = draw(2000, [0.85, 0.15], [-0.5, 2], [1, 0.07])
show("adaptive.png", truth, {"fixed": parzen.KDE(x), "adaptive=True": parzen.KDE(x, adaptive=True)})
