"""Kernel sums by brute force in long double, sharing nothing with the core."""

import math
from functools import cache

import numpy as np
from scipy.integrate import quad
from scipy.special import gammaln

import parzen

LONG = np.longdouble
PROFILES = {
    "box": lambda r: (r <= 1) * LONG(1),
    "tophat": lambda r: (r < 1) * LONG(1),
    "epanechnikov": lambda r: np.maximum(1 - r * r, 0),
    "biweight": lambda r: np.maximum(1 - r * r, 0) ** 2,
    "triweight": lambda r: np.maximum(1 - r * r, 0) ** 3,
    "triangular": lambda r: np.maximum(1 - r, 0),
    "cosine": lambda r: np.sin(np.pi / 2 * np.maximum(1 - r, 0)),
}
COMPACT = list(PROFILES)
KERNELS = ["gaussian", "exponential", *COMPACT]

# KDE classes that force each engine.
ENGINES = {
    name: type(name, (parzen.KDE,), {"_engine": number})
    for number, name in enumerate(["automatic", "tiles", "tree", "lattice"])
}


@cache
def log_volume(kernel, d):
    log_sphere = math.log(2) + d / 2 * math.log(math.pi) - gammaln(d / 2)
    if kernel == "box":
        return 0.0
    if kernel == "gaussian":
        return d / 2 * math.log(2 * math.pi)
    if kernel == "exponential":
        return log_sphere + gammaln(d)
    return log_sphere + math.log(quad(lambda r: r ** (d - 1) * PROFILES[kernel](r), 0, 1, epsabs=0, epsrel=1e-13)[0])


def factor(bandwidth, d):
    """L, for a scalar, per-axis or matrix bandwidth."""
    h = np.asarray(bandwidth, float)
    if h.ndim < 2:
        return np.diag(np.broadcast_to(h, d))
    rest, lower = h.astype(LONG), np.zeros((d, d), LONG)
    for k in range(d):
        lower[k:, k] = rest[k:, k] / np.sqrt(rest[k, k])
        rest -= np.outer(lower[:, k], lower[:, k])
    return lower


def log_kernels(data, points, bandwidth, kernel="gaussian"):
    """The (m, n) logarithms of each normalised kernel at each point."""
    data = np.reshape(np.asarray(data, float), (len(data), -1))
    d = data.shape[1]
    lower = factor(bandwidth, d)
    u = np.reshape(np.asarray(points, LONG), (-1, 1, d)) - data
    for k in range(d):
        if lower[k, :k].any():
            u[..., k] -= u[..., :k] @ lower[k, :k].astype(LONG)
        u[..., k] /= lower[k, k]
    r2 = 4 * (u * u).max(-1) if kernel == "box" else (u * u).sum(-1)
    if kernel in PROFILES:
        with np.errstate(divide="ignore"):
            logs = np.log(PROFILES[kernel](np.sqrt(r2.astype(float).astype(LONG))))
    else:
        logs = -r2 / 2 if kernel == "gaussian" else -np.sqrt(r2)
    return logs - log_volume(kernel, d) - np.log(np.diag(lower)).sum()


def log_mean(logs, masses):
    """log of the weighted mean of exp(logs) along the last axis."""
    masses = np.broadcast_to(np.asarray(masses, LONG), logs.shape)
    logs = np.where(masses > 0, logs, -np.inf)
    top = logs.max(-1, keepdims=True)
    top[top == -np.inf] = 0
    with np.errstate(divide="ignore"):
        terms = np.exp(np.maximum(logs - top, -5000)) * (logs > -np.inf)
        return (np.log((masses * terms).sum(-1) / masses.sum(-1)) + top[..., 0]).astype(float)


def logpdf(data, points, bandwidth, kernel="gaussian", weights=1):
    return log_mean(log_kernels(data, points, bandwidth, kernel), weights)


def loo_logpdf(data, bandwidth, kernel="gaussian", weights=1, repeats=1, rows=None):
    rows = np.arange(len(data)) if rows is None else rows
    copies = np.maximum(repeats - (np.arange(len(data)) == rows[:, None]), 0)
    return log_mean(log_kernels(data, np.asarray(data)[rows], bandwidth, kernel), copies * np.asarray(weights, LONG))


def assert_within(logs, right, rtol):
    """The contract: a relative error of rtol, or rounding where that is more."""
    finite = np.isfinite(right)
    np.testing.assert_array_equal(logs[~finite], right[~finite])
    allowed = np.maximum(rtol, 1e-12) + 1e-14 * np.abs(right[finite])
    excess = np.abs(logs[finite] - right[finite]) / allowed
    assert excess.max(initial=0) <= 1, f"{excess.max():.3g} times the allowed error"
