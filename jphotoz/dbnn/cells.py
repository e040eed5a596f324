"""Which cell of each table a row falls in. A missing value, NaN, has a cell of its own."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Ranges(NamedTuple):
    """Equal-width cells, each array (attributes,). Resolution R gives cells 0 to R."""

    low: Array
    high: Array
    resolution: Array


class Axes(NamedTuple):
    """The axes of tables over several attributes, each array (tables, axes).

    An axis mixes the quantiles of two attributes, so that cells can follow a slanted locus.
    """

    first: Array
    second: Array
    first_scale: Array
    second_scale: Array
    offset: Array
    missing: Array  # the step kept for a missing first attribute
    stride: Array  # 0 for an axis that the table does not use


@jax.jit
def equal_width_cells(ranges: Ranges, x: Array) -> tuple[Array, Array]:
    """Positions u = R (x - low) / (high - low), and cells, for `x` (attributes, rows).

    The cell is the nearest whole u, halves going down, clipped to 0..R. A missing value is R + 1.
    """
    low, high, resolution = (array[:, None] for array in ranges)
    # Given one span per attribute, XLA would multiply by its reciprocal and round differently,
    # which moves rows across the edges of cells and windows.
    span = jnp.where((high > low) & ~jnp.isnan(x), high - low, jnp.inf)
    u = resolution * (x - low) / span
    nearest = jnp.clip(jnp.ceil(u - 0.5), 0, resolution)
    return u, jnp.where(jnp.isnan(u), resolution + 1, nearest).astype(jnp.int32)


@jax.jit
def quantile_positions(knots: Array, x: Array) -> Array:
    """The share of its attribute's sorted `knots` that lie below each of `x` (attributes, rows)."""
    below = jax.vmap(lambda *pair: jnp.searchsorted(*pair, method="scan_unrolled"))(knots, x)
    return jnp.where(jnp.isnan(x), jnp.nan, below.astype(x.dtype) / knots.shape[1])


@jax.jit
def table_cells(axes: Axes, u: Array) -> Array:
    """Cells (rows,) within one table, whose `axes` are (axes,), for `u` (attributes, rows)."""
    cells = jnp.zeros_like(u[0])
    for axis in map(Axes, *axes):
        first, second = (
            jax.lax.dynamic_index_in_dim(u, which, keepdims=False, allow_negative_indices=False)
            for which in (axis.first, axis.second)
        )
        second = jnp.where(jnp.isnan(second), 0.5, second)
        step = axis.first_scale * first + axis.second_scale * second + axis.offset
        cells += axis.stride * jnp.floor(jnp.where(jnp.isnan(first), axis.missing, step))
    return cells.astype(jnp.int32)
