"""Bias and variance of the estimate at the peak of a standard normal. Writes convergence.png to the working directory.

The estimate's mean is the true density convolved with the kernel, and its variance is at most sup K * mean / (n h^d).
So it converges when h -> 0 and n h^d -> infinity: h = k / log n always does that, h = k / sqrt n only in 1-D.
"""

import matplotlib.pyplot as plt
import numpy as np

import parzen

rng = np.random.default_rng(0)


def peak(variance, d):
    """The density at the centre of a normal with this variance on each axis."""
    return (2 * np.pi * variance) ** (-d / 2)


def simulated(n, h, d):
    """The squared bias and the variance over many samples."""
    estimates = [parzen.KDE(rng.normal(size=(n, d)), h).pdf(np.zeros((1, d)))[0] for _ in range(200)]
    return (np.mean(estimates) - peak(1, d)) ** 2, np.var(estimates, ddof=1)


def theory(n, h, d):
    """The squared bias, the variance and the bound on the variance."""
    mean = peak(1 + h**2, d)
    mean_square = peak(2 * h**2, d) * peak(1 + h**2 / 2, d)
    return (mean - peak(1, d)) ** 2, (mean_square - mean**2) / n, peak(h**2, d) * mean / n


def show(ax, x, sizes, widths, d):
    cases = [(n, h, d) for n, h in zip(*np.broadcast_arrays(sizes, widths), strict=True)]
    bias, variance = np.transpose([simulated(*case) for case in cases])
    exact_bias, exact_variance, bound = np.transpose([theory(*case) for case in cases])
    is_resolved = exact_bias > 4 * exact_variance / 200  # a smaller bias is lost in the simulation's own noise
    ax.loglog(x, exact_bias, "C0", label="bias², theory")
    ax.loglog(x[is_resolved], bias[is_resolved], "C0o", label="bias², simulated")
    ax.loglog(x, exact_variance, "C1", label="variance, theory")
    ax.loglog(x, variance, "C1o", label="variance, simulated")
    ax.loglog(x, bound, "C1:", label="variance, bound")
    return variance


figure, panels = plt.subplots(2, 3, figsize=(10, 5.6), sharey=True, layout="constrained")
sizes, widths = 4 ** np.arange(2, 7), np.geomspace(0.05, 2, 7)
for d, (against_h, *against_n) in enumerate(panels, start=1):
    show(against_h, widths, 256, widths, d)
    against_h.set(title=f"d = {d}, n = 256", xlabel="h")
    for ax, (rule, h) in zip(
        against_n, [("4 / √n", 4 / np.sqrt(sizes)), ("2 / log n", 2 / np.log(sizes))], strict=True
    ):
        variance = show(ax, sizes, sizes, h, d)
        ax.set(title=f"d = {d}, h = {rule}", xlabel="n", ylim=(1e-8, 0.1))
        print(
            f"d = {d}, h = {rule}: variance {variance[2]:.1e} at n = {sizes[2]}, {variance[-1]:.1e} at n = {sizes[-1]}"
        )
panels[0, 0].legend(frameon=False, fontsize="small", loc="lower right")
figure.savefig("convergence.png", dpi=80)
