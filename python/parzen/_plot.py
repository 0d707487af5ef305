"""Lays out the pictures of densities and selections. What each density draws is in _panels.py."""

from typing import Any

import numpy as np

from ._extras import require
from ._inputs import real_array
from ._panels import PLAIN, Pen, draw, draw_bars, panel_of, with_marginals

DEFAULT_SHARES = (0.5, 0.8, 0.95)
_MOST_CORNER_COLUMNS = 12


class Plotted:
    """Gives a density its `plot` method."""

    def plot(self, ax: Any = None, *, shares: Any = None, color: Any = None, label: str | None = None) -> Any:
        """Draw the density with matplotlib.

        One column gives a curve or steps, with a band of two standard errors and a rug where the density has them.
        Two give filled contours, and up to 12 a corner plot of marginals. A `Bernoulli` gives one bar per column.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw; by default a new figure. A corner plot also takes the array that another one returned.
        shares : float or array_like, optional
            What the contours hold: by default 0.5, 0.8 and 0.95.
        color : color, optional
            By default the next of the axes' cycle.
        label : str, optional
            For the legend.

        Returns
        -------
        Axes, or a ``(d, d)`` array of them for a corner plot

        Examples
        --------
        >>> import parzen
        >>> parzen.KDE([0.0, 1.0, 3.0], 1.0).plot().get_ylabel()
        'density'
        """
        density: Any = self
        is_binary = hasattr(density, "p")
        if shares is not None and (density.dims == 1 or is_binary):
            raise ValueError("shares belong to contours, and this picture has none; leave it out")
        if density.dims > _MOST_CORNER_COLUMNS and not is_binary:
            raise ValueError(f"plot draws at most 12 columns, not {density.dims}; plot a marginal of fewer")
        chosen = _as_shares(DEFAULT_SHARES if shares is None else shares)
        names = [f"x{axis}" for axis in range(density.dims)] if density.dims > 1 else ["x"]
        names = names if density.names is None else list(map(str, density.names))
        if density.dims > 2 and not is_binary:
            return _corner(with_marginals(density), ax, names, chosen, color, label)
        ax = _one_axes(ax)
        pen = Pen(ax, _color(ax, color), label, chosen)
        if is_binary:
            draw_bars(density, pen, names)
        else:
            draw(density, pen)
            ax.set_xlabel(names[0], **PLAIN)
            ax.set_ylabel(names[1] if density.dims == 2 else "density", **PLAIN)
        if label is not None or (density.dims == 2 and not is_binary):
            _legend(ax, ax)
        return ax


def plot_selection(selection: Any, ax: Any) -> Any:
    ax = _one_axes(ax)
    color = _color(ax, None)
    order = np.argsort(selection.candidates)
    order = order[np.isfinite(selection.scores[order])]
    h, scores = selection.candidates[order], selection.scores[order]
    chosen = np.exp(np.log(selection.bandwidth).mean())
    is_first = not ax.lines
    ax.plot(h, scores, ".-", color=color)
    ax.axvline(chosen, color=color, linestyle="--", linewidth=1, label=f"{selection.method}: h = {chosen:.3g}")
    ax.set_xscale("log")
    ticker = require("matplotlib.ticker", "plot", "plot()")
    is_narrow = len(h) > 0 and h[-1] < 300 * h[0]
    ax.xaxis.set(major_locator=ticker.LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
    ax.xaxis.set(major_formatter=ticker.FormatStrFormatter("%g"), minor_formatter=ticker.NullFormatter())
    if len(h) == 0 and is_first:
        ax.set(xlim=(chosen / 10, chosen * 10), yticks=[])
    elif is_first:
        # A likelihood plunges at small h, which would flatten the part that matters.
        depth = 1.5 * (scores.max() - min(scores[-1], np.median(scores)))
        if 0 < depth < np.ptp(scores):
            ax.set_ylim(scores.max() - depth, scores.max() + depth / 10)
    ax.set_xlabel("bandwidth h" if len(selection.bandwidth) == 1 else "bandwidth h (geometric mean of the axes)")
    ax.set_ylabel("score (higher is better)")
    _legend(ax, ax)
    return ax


def _pyplot() -> Any:
    return require("matplotlib.pyplot", "plot", "plot()")


def _as_shares(shares: Any) -> Any:
    values = np.unique(real_array(shares, "shares"))
    if len(values) == 0 or not (values[0] > 0 and values[-1] < 1):
        raise ValueError(f"shares must be between 0 and 1, such as 0.95, not {shares!r}")
    return values


def _one_axes(ax: Any) -> Any:
    if ax is None:
        return _pyplot().subplots(layout="constrained")[1]
    if not hasattr(ax, "contourf"):
        raise TypeError(f"ax must be a matplotlib Axes, not {type(ax).__name__}")
    return ax


def _color(ax: Any, color: Any) -> Any:
    """An RGB triple. Drawing a line is the public way to advance the cycle."""
    (line,) = ax.plot([], [], color=color)
    line.remove()
    return require("matplotlib.colors", "plot", "plot()").to_rgb(line.get_color())


def _legend(ax: Any, source: Any, **options: Any) -> None:
    for text in ax.legend(*source.get_legend_handles_labels(), edgecolor="none", **options).get_texts():
        text.set(**PLAIN)


def _corner_axes(ax: Any, dims: int) -> Any:
    if np.shape(ax) == (dims, dims):
        return np.asarray(ax)
    if ax is None:
        side = 1.5 + 1.5 * dims
        figure = _pyplot().figure(figsize=(side, side), layout="constrained")
        return figure.subplots(dims, dims, sharex="col")
    if not hasattr(ax, "inset_axes"):
        raise TypeError(f"ax must be a matplotlib Axes or a ({dims}, {dims}) array of them")
    ax.set_axis_off()
    grid = np.empty((dims, dims), object)
    for row, column in np.ndindex(dims, dims):
        place = np.array([column, dims - 1 - row, 0.93, 0.93]) / dims
        grid[row, column] = ax.inset_axes(place, sharex=grid[0, column])
    return grid


def _corner(density: Any, ax: Any, names: list[str], shares: Any, color: Any, label: str | None) -> Any:
    dims = density.dims
    grid = _corner_axes(ax, dims)
    color = _color(grid[0, 0], color)
    for row, column in np.ndindex(dims, dims):
        panel = grid[row, column]
        if column > row:
            panel.set_axis_off()
            continue
        if 0 < column < row and not panel.has_data():
            panel.sharey(grid[row, 0])
        draw(panel_of(density, sorted({column, row})), Pen(panel, color, label, shares))
        panel.locator_params(nbins=4)
        panel.tick_params(labelbottom=row == dims - 1, labelleft=column == 0)
        if row == column:
            panel.set_yticks([])
        elif column == 0:
            panel.set_ylabel(names[row], **PLAIN)
        if row == dims - 1:
            panel.set_xlabel(names[column], **PLAIN)
    _legend(grid[0, -1], grid[1, 0], loc="upper right")
    return grid
