"""Estimates on limited domains and adaptive ones, by brute force over a fixed block of images."""

import itertools

import numpy as np
import reference

import parzen
from parzen import _core

DOMAINS = {
    "low": {"bounds": {0: (0, None)}},
    "high": {"bounds": {0: (None, 1)}},
    "both": {"bounds": {0: (0, 1)}},
    "periodic": {"periodic": {0: (0, 1)}},
    "mixed": {"bounds": {0: (0, None)}, "periodic": {1: (0, 1)}},
    "square": {"bounds": {0: (0, 1), 1: (0, 1)}},
    "torus": {"periodic": {0: (0, 1), 1: (0, 1)}},
}
TILTED = np.array([[1, -0.8], [-0.8, 1.2]])


def axis_images(x, low, high, periodic, reach):
    if periodic:
        return [x + k * (high - low) for k in range(-reach, reach + 1)]
    if low is None or high is None:
        return [x, 2 * (high if low is None else low) - x]
    turns = range(-(reach // 2) - 1, reach // 2 + 2)
    return [y + 2 * k * (high - low) for k in turns for y in (x, 2 * low - x)]


def log_kernels(data, points, bandwidth, kernel="gaussian", bounds=None, periodic=None, reach=3):
    """The (m, n) logarithms of each row's kernel, summed over the images of each point."""
    columns = [[x] for x in np.reshape(np.asarray(points, np.longdouble), (len(points), -1)).T]
    for wraps, ranges in enumerate([bounds or {}, periodic or {}]):
        for axis, (low, high) in ranges.items():
            columns[axis] = axis_images(columns[axis][0], low, high, wraps, reach)
    images = np.array(list(itertools.product(*columns))).transpose(0, 2, 1)
    logs = reference.log_kernels(data, images, bandwidth, kernel).reshape(len(images), len(points), -1)
    return reference.log_mean(np.moveaxis(logs, 0, -1), 1) + np.log(len(images))


def adapted(kde, rng):
    """`kde` with moved centres, some of them past its bounds, changed masses and three bandwidths."""
    n = len(kde.data)
    centres = kde.data + 0.5 * kde.bandwidth * rng.normal(size=kde.data.shape)
    parts = centres.ravel(), rng.uniform(0.5, 2, n), rng.choice([0.5, 1.0, 1.7], n)
    result = parzen.KDE.__new__(parzen.KDE)
    result.__setstate__(kde.__getstate__() | {"adaptation": _core.Adaptation(*parts).arrays()})
    return result, centres, *parts[1:]
