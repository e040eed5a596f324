"""Counting classes in cells, and reading tables back. Both methods are built on these."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jphotoz.runtime import padded_block


def split_rows(x: NDArray, labels: NDArray, size: int) -> list[tuple[NDArray, NDArray, NDArray]]:
    """Blocks of `x` (attributes, rows), of `labels` and of a mask that is false for padding."""
    numbers, real = labels.astype(np.int32), np.ones(len(labels), bool)
    return [
        (padded_block(x, i, size), padded_block(numbers, i, size), padded_block(real, i, size))
        for i in range(0, len(labels), size)
    ]


@jax.jit
def add_counts(counts: Array, cells: Array, labels: Array, counted: Array) -> Array:
    """`counts` (cells, classes), plus the rows where `counted` holds.

    `cells` (tables, rows) are numbered through all the tables. The counts are integers, because
    a float32 stops counting at 2²⁴.
    """
    chex.assert_shape([labels, counted], cells.shape[1:])
    amounts = jnp.broadcast_to(counted.astype(counts.dtype), cells.shape)
    return (
        counts.ravel().at[cells * counts.shape[1] + labels[None]].add(amounts).reshape(counts.shape)
    )


@jax.jit
def likelihood(counts: Array, smoothing: Array) -> Array:
    """P(class | cell), after adding `smoothing` to `counts` (..., classes)."""
    smoothed = counts + smoothing
    # A total for every entry, or XLA would multiply by a reciprocal and break ties differently.
    return smoothed / jnp.where(smoothed > 0, smoothed.sum(axis=-1, keepdims=True), 1)


def look_up(table: Array, cells: Array) -> Array:
    """The entries of `table` (cells, classes) at `cells`, with classes along a new last axis."""
    return table.at[cells].get(mode="clip", wrap_negative_indices=False)
