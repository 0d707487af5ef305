"""Chooses the bandwidth of chunked data. Every rule and search is the core's, on a few rows that stand for them."""

from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._domain import Ranges
from .._inputs import Array
from .._kernels import KernelLike, as_kernel
from .._observations import Observations
from .._select import Selection, select, select_bandwidth
from ._chunks import Chunk, Chunks
from ._order import cut_at_widest_gaps, quartiles
from ._summary import Box, Draw, Mass, Moments, merge_each, present

_RULES = ("silverman", "silverman-robust", "scott")
_SAMPLED_NUMBERS = 2**17
_FEWEST_SAMPLED_ROWS = 2048

Rows = tuple[Array, Array | None, Array | None]


def choose(chunks: Chunks, method: str, kernel: KernelLike, bounds: Ranges, periodic: Ranges) -> Selection:
    if method in _RULES:
        return _by_rule(chunks, method, kernel, bounds, periodic)
    if method != "auto":  # a wrong name must not cost a pass
        select_bandwidth(np.random.default_rng(0).normal(size=(8, chunks.dims)), method)
    limit = max(_SAMPLED_NUMBERS // chunks.dims, _FEWEST_SAMPLED_ROWS)
    found = chunks.reduce(partial(_chunk_draw, bounds, periodic, limit), merge_each)
    mass, box, draw = found or chunks.refusal()()
    rows = draw.rows
    if not draw.is_whole:
        rare = (rows.min(axis=0) == rows.max(axis=0)) & (box.low < box.high)
        if rare.any():
            column = chunks.names[rare.argmax()] if chunks.names else int(rare.argmax())
            raise ValueError(
                f"data column {column!r} varies in too few rows for a sample to show it, so {method!r} cannot choose "
                "a bandwidth; give one, or use 'scott'"
            )
    sample = Observations(rows, draw.standing_weights(), draw.repeats, bounds, periodic)
    return _select(chunks, sample, method, kernel, None if draw.is_whole else mass.effective_size)


def _select(chunks: Chunks, sample: Observations, method: str, kernel: KernelLike, size: float | None) -> Selection:
    sample.names = chunks.names
    options = _core.SelectOptions(as_kernel(kernel), sample.domain, False)
    options.size = size
    return select(sample, method, options, False)


def _by_rule(chunks: Chunks, method: str, kernel: KernelLike, bounds: Ranges, periodic: Ranges) -> Selection:
    if periodic:
        periodic = cut_at_widest_gaps(chunks, partial(_wrapped_rows, bounds, periodic), periodic)
    mass, box, moments = chunks.reduce(partial(_chunk_moments, bounds, periodic), merge_each) or chunks.refusal()()
    spare = float(1 - mass.squares / mass.total**2)
    _select(chunks, Observations(np.array(box[: 2 if spare > 0 else 1])), method, kernel, None)  # refuses a constant
    deviation = moments.deviation / np.sqrt(spare)
    inner = np.ones(chunks.dims)
    if method == "silverman-robust":
        lower, upper = quartiles(chunks, partial(_wrapped_rows, bounds, periodic), box, mass.largest_weight)
        is_tie = upper - lower <= 4 * np.finfo(float).eps * np.maximum(abs(lower), abs(upper))
        inner = np.where(is_tie, 0, np.minimum((upper - lower) / 2 / deviation, 1))
    # Five rows with the data's deviation, and with their quartiles wherever those are close enough to matter.
    outer = np.sqrt(2 - inner**2)
    stand_in = Observations(np.array([-outer, -inner, 0 * inner, inner, outer]) * deviation)
    return _select(chunks, stand_in, method, kernel, mass.effective_size)


def _rows(observations: Observations) -> Rows:
    """Those that count, with periodic axes wrapped into range."""
    rows = _core.input_rows(observations.core) if observations.domain.is_limited else observations.rows
    return present(rows, observations.weights, observations.repeats)


def _wrapped_rows(bounds: Ranges, periodic: Ranges, chunk: Chunk) -> Rows | None:
    observations = chunk.observations(bounds, periodic)
    return None if observations is None else _rows(observations)


def _chunk_moments(bounds: Ranges, periodic: Ranges, chunk: Chunk) -> tuple[Any, ...] | None:
    if (observations := chunk.observations(bounds, periodic)) is None:
        return None
    rows, weights, repeats = _rows(observations)
    mass = Mass.of(len(rows), weights, repeats)
    return mass, Box(*_core.box(observations.core)), Moments.of(mass.total, rows, weights, repeats)


def _chunk_draw(bounds: Ranges, periodic: Ranges, limit: int, chunk: Chunk) -> tuple[Any, ...] | None:
    if (observations := chunk.observations(bounds, periodic)) is None:
        return None
    rows, weights, repeats = _rows(observations)
    draw = Draw.of(limit, chunk.number, rows, weights, repeats)
    return Mass.of(len(rows), weights, repeats), Box(*_core.box(observations.core)), draw
