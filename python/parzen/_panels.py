"""Draws a density of one or two columns on one axes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._inputs import Array

PLAIN = {"parse_math": False, "usetex": False}  # a dollar sign in a column name is not a formula
_MOST_RUG_MARKS = 1000


@dataclass(frozen=True)
class Pen:
    ax: Any
    color: tuple[float, float, float]
    label: str | None
    shares: Array  # ascending


def panel_of(density: Any, axes: list[int]) -> Any:
    """The marginal on some axes, by position."""
    return density.marginal([density.names[axis] for axis in axes] if density.names else axes)


def with_marginals(density: Any) -> Any:
    """The density itself, or for a kernel that may have no exact marginals, a Gaussian estimate that is as smooth."""
    if getattr(density, "kernel", "gaussian") == "gaussian":
        return density
    matrix = density.bandwidth_matrix / density._core_kernel.equivalent_scale(density.dims) ** 2
    smooth = object.__new__(type(density))
    smooth._restore(density._state() | {"kernel": "gaussian", "bandwidth": matrix})
    return smooth


def draw(density: Any, pen: Pen) -> None:
    if hasattr(density, "kernel"):
        (_kde_curve if density.dims == 1 else _kde_contours)(density, pen)
    elif hasattr(density, "edges"):
        (_steps if density.dims == 1 else _cells)(density, pen)
    else:
        _gaussian(density, pen)


def draw_bars(bernoulli: Any, pen: Pen, names: list[str]) -> None:
    pen.ax.bar(np.arange(len(names)), bernoulli.p, color=pen.color, alpha=0.7, label=pen.label)
    if len(names) <= 40:
        is_crowded = len(names) * (2 + max(map(len, names))) > 60
        pen.ax.set_xticks(np.arange(len(names)), names, rotation=90 * is_crowded, **PLAIN)
    else:
        pen.ax.set_xlabel("column")
    pen.ax.set(ylabel="probability of 1", ylim=(0, 1))


def _view(kde: Any, draws: Array) -> list[tuple[float, float]]:
    """Limits that show the bulk, leave out far outliers, and reach any bound that is near."""
    limits = []
    for axis, (least, low, high, most) in enumerate(np.quantile(draws, [0, 0.01, 0.99, 1], axis=0).T):
        margin = high - low
        least, most = max(least, low - margin), min(most, high + margin)
        start, end = kde.bounds.get(axis, (-np.inf, np.inf))
        near = margin / 20
        shown = start if least - start < near else least - near / 2, end if end - most < near else most + near / 2
        limits.append(kde.periodic.get(axis, shown))
    return limits


def _kde_nodes(kde: Any, fewest: int, most: int) -> tuple[tuple[Array, ...], Array]:
    """The axes of a grid over the view, and the density on it."""
    draws = kde.sample(20_000, rng=0)
    limits = _view(kde, draws)
    wanted = 8 * np.ptp(limits, axis=1) / kde.bandwidth
    sizes = [int(size) for size in np.clip(wanted, fewest, most)]
    if max(wanted) <= 8 * most:
        grid = kde.grid(sizes, limits)
        return grid.axes, grid.density
    # Even steps would pass over narrow peaks, so half the nodes follow the mass, and more close off each gap in it.
    axes = []
    for (low, high), size, column, h in zip(limits, sizes, draws.T, kde.bandwidth, strict=True):
        near = np.quantile(column, np.linspace(0, 1, size // 2), method="nearest")
        gaps = np.flatnonzero(np.diff(near) > 8 * h)
        closing = np.r_[near[0] - 4 * h, near[gaps] + 4 * h, near[gaps + 1] - 4 * h, near[-1] + 4 * h]
        axes.append(np.unique(np.r_[np.linspace(low, high, size // 2), near, closing].clip(low, high)))
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return tuple(axes), kde.pdf(nodes.reshape(-1, kde.dims)).reshape(nodes.shape[:-1])


def _kde_curve(kde: Any, pen: Pen) -> None:
    ((x,), density), observations = _kde_nodes(kde, 400, 4000), kde._observations
    _curve(pen, x, density)
    if observations.core.effective_size >= 1.5:
        _band(pen, x, density, kde.stderr(x))
    rows = kde.data[:, 0]
    masses = [values for values in (observations.weights, observations.repeats) if values is not None]
    if masses or len(rows) > _MOST_RUG_MARKS:
        # Rows at even steps of mass, so that one of no weight leaves no mark.
        total = np.cumsum(np.prod([np.ones(len(rows)), *(mass / mass.max() for mass in masses)], axis=0))
        rows = rows[np.unique(np.searchsorted(total, total[-1] * (np.arange(_MOST_RUG_MARKS) + 0.5) / _MOST_RUG_MARKS))]
    for low, high in kde.periodic.values():
        rows = low + (rows - low) % (high - low)
    marks = rows[(rows >= x[0]) & (rows <= x[-1])]
    along_the_foot = pen.ax.get_xaxis_transform()
    pen.ax.plot(marks, np.zeros(len(marks)), "|", color=pen.color, alpha=0.35, markersize=14, transform=along_the_foot)


def _kde_contours(kde: Any, pen: Pen) -> None:
    of = "data" if kde._observations.core.count > 1 else "estimate"
    _contours(pen, *_kde_nodes(kde, 200, 600), kde.levels(pen.shares, of=of))


def _gaussian(gaussian: Any, pen: Pen) -> None:
    spreads = np.sqrt(np.diag(gaussian.covariance))
    axes = tuple(gaussian.mean[:, None] + spreads[:, None] * np.linspace(-4, 4, 301))
    density = gaussian.pdf(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, gaussian.dims))
    if gaussian.dims == 1:
        _curve(pen, axes[0], density)
    else:
        _contours(pen, axes, density.reshape(301, 301), gaussian.pdf(gaussian.mean) * (1 - pen.shares))


def _steps(histogram: Any, pen: Pen) -> None:
    (edges,), density = histogram.edges, histogram.density
    _curve(pen, np.r_[edges[0], edges.repeat(2)[1:-1], edges[-1]], np.r_[0, density.repeat(2), 0])
    _band(pen, edges.repeat(2)[1:-1], density.repeat(2), histogram.stderr().repeat(2))


def _cells(histogram: Any, pen: Pen) -> None:
    """Shades the densest cells that together hold each share."""
    density = histogram.density
    order = np.argsort(density, axis=None)[::-1]
    reached = np.searchsorted(np.cumsum(histogram.pmf.ravel()[order]), pen.shares)
    levels = density.ravel()[order[np.minimum(reached, len(order) - 1)]]
    depth = ((density[..., None] >= levels) & (density[..., None] > 0)).sum(-1)
    palette = np.array([(*pen.color, 0), *_shades(pen)[::-1]])
    pen.ax.pcolormesh(*histogram.edges, palette[depth.T], rasterized=True)
    _key(pen, tuple(edges[:-1] + np.diff(edges) / 2 for edges in histogram.edges), depth > 0)


def _curve(pen: Pen, x: Array, density: Array) -> None:
    (line,) = pen.ax.plot(x, density, color=pen.color, label=pen.label)
    line.sticky_edges.x.extend([x[0], x[-1]])
    line.sticky_edges.y.append(0)
    pen.ax.update_datalim([(x[0], 0)])


def _band(pen: Pen, x: Array, density: Array, error: Array) -> None:
    pen.ax.fill_between(x, np.maximum(density - 2 * error, 0), density + 2 * error, color=pen.color, alpha=0.2, lw=0)


def _shades(pen: Pen) -> list[tuple[float, ...]]:
    """One per share, from the innermost region's."""
    return [(*pen.color, alpha) for alpha in np.linspace(0.22, 0.75, len(pen.shares))[::-1]]


def _contours(pen: Pen, axes: tuple[Array, ...], density: Array, levels: Array) -> None:
    peak = max(density.max(), levels.max(), np.finfo(float).tiny)
    # Levels must be positive and strictly increasing, even where two shares have the same one.
    rising = np.maximum(levels[::-1] / peak, 1e-12) * (1 - 1e-9 * np.arange(len(levels), 0, -1))
    pen.ax.contourf(*axes, density.T / peak, [*rising, 2], colors=_shades(pen)[::-1])
    _key(pen, axes, density / peak >= rising[0])


def _key(pen: Pen, axes: tuple[Array, ...], is_shaded: Any) -> None:
    # A legend keeps clear of lines but not of contours, so one that draws nothing marks the shaded region.
    nodes = np.argwhere(is_shaded)
    nodes = nodes[:: 1 + len(nodes) // 2000]
    pen.ax.plot(axes[0][nodes[:, 0]], axes[1][nodes[:, 1]], linestyle="none", color=pen.color)
    for share, shade in zip(pen.shares, _shades(pen), strict=True):
        text = f"{100 * share:.6g}%"
        pen.ax.fill([], [], color=shade, lw=0, label=text if pen.label is None else f"{pen.label}, {text}")
