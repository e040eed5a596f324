"""The DBNN as published in 2000 and 2002.

Run it in float64, within `jax.enable_x64(True)`: discrete data give exact ties, which another
precision may break another way.
"""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from jphotoz.dbnn.cells import Ranges, equal_width_cells
from jphotoz.dbnn.tables import add_counts, likelihood, look_up, split_rows
from jphotoz.dbnn.windows import Windows, count_outside, widen
from jphotoz.runtime import block_rows, current_plan, thread_pool

_PENALTY_BITS = 2  # a row outside a window has that factor multiplied by 2⁻² = 0.25
_SAFE_FACTORS = 12  # this many can be multiplied in float64 without underflow
_BLOCK_ENTRIES = 1 << 22  # rows × classes × attributes
_LOOK_AHEAD = 32


class Network(NamedTuple):
    """Tables are (cells, classes), with the same number of cells for each attribute in turn."""

    ranges: Ranges
    counts: Array
    windows: Windows
    weights: Array


class LocatedRows(NamedTuple):
    """Training rows with their cells and window penalties, which boosting does not change."""

    cells: Array  # (attributes, rows)
    outside: Array  # (rows, classes)
    labels: Array
    counted: Array


def init(x: NDArray, resolution: ArrayLike, classes: int) -> Network:
    """An untrained network whose cells span `x` (attributes, rows)."""
    resolution = np.broadcast_to(np.asarray(resolution, np.int32), len(x))
    shape = (len(x) * (resolution.max() + 2), classes)
    box = np.full((*shape, len(x)), np.inf)
    low, high = (np.nan_to_num(extreme.reduce(x, axis=1)) for extreme in (np.fmin, np.fmax))
    put = jax.device_put
    ranges, windows = Ranges(*put((low, high, resolution))), Windows(*put((box, -box)))
    return Network(ranges, put(np.zeros(shape, np.int32)), windows, put(np.ones(shape)))


def locate(network: Network, x: Array) -> tuple[Array, Array]:
    """Positions, and cells numbered through all the tables, each (attributes, rows)."""
    chex.assert_shape(x, (len(network.ranges.low), None))
    u, cells = equal_width_cells(network.ranges, x)
    starts = jnp.arange(len(x), dtype=jnp.int32) * (len(network.counts) // len(x))
    return u, cells + starts[:, None]


@jax.jit
def likelihoods(network: Network) -> Array:
    """P(class | cell), with 1 / (R × attributes × classes) added to every count."""
    resolution, (cells, classes) = network.ranges.resolution, network.counts.shape
    smoothing = 1 / (resolution.astype(network.weights.dtype) * len(resolution) * classes)
    return likelihood(network.counts, jnp.repeat(smoothing, cells // len(resolution))[:, None])


def discriminant(factors: Array, outside: Array) -> Array:
    """Each class's product of `factors` (tables, ..., classes), and of its window penalties.

    Products are scaled by a power of two common to the classes. That rounds nothing, and
    any number of attributes is safe from underflow.
    """
    product, exponent = factors[0], -_PENALTY_BITS * outside
    for index in range(1, len(factors)):
        if index % _SAFE_FACTORS == 0:
            product, more = jnp.frexp(product)
            exponent += more
        product *= factors[index]
    exponent = jnp.maximum(exponent - exponent.max(axis=-1, keepdims=True), -1000)
    bits = (exponent.astype(jnp.int64) + 1023) << 52
    return product * jax.lax.bitcast_convert_type(bits, jnp.float64)


@jax.jit
def confidences(network: Network, x: Array) -> Array:
    """Each class's share (classes, rows) of the discriminants, for `x` (attributes, rows)."""
    u, cells = locate(network, x)
    factors = look_up(likelihoods(network) * network.weights, cells)
    scores = discriminant(factors, count_outside(network.windows, u, cells))
    return (scores / scores.sum(axis=1, keepdims=True)).T


@jax.jit
def boost(weights: Array, table: Array, block: LocatedRows, gain: float) -> Array:
    """`weights` after the rows of `block`, in order, each of which sees the updates before it.

    A row of class y that is taken for j adds gain × (1 - S_y / S_j) to y's weight in its cells.
    Most rows change nothing, so a few are scored at once, up to the first that is wrong.
    """
    chex.assert_equal_shape([weights, table])
    rows = len(block.labels)
    ahead = min(_LOOK_AHEAD, rows)

    def next_mistake(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        done, weights = carry
        start = jnp.minimum(done, rows - ahead)
        cells = jax.lax.dynamic_slice_in_dim(block.cells, start, ahead, axis=1)
        outside, labels, counted = (
            jax.lax.dynamic_slice_in_dim(a, start, ahead) for a in block[1:]
        )
        scores = discriminant(look_up(table, cells) * look_up(weights, cells), outside)
        wrong = (scores.argmax(axis=1) != labels) & counted & (start + jnp.arange(ahead) >= done)
        row = jnp.where(wrong, jnp.arange(ahead, dtype=jnp.int32), ahead - 1).min()
        step = jnp.where(wrong[row], gain * (1 - scores[row, labels[row]] / scores[row].max()), 0)
        return start + row + 1, weights.at[cells[:, row], labels[row]].add(step)

    return jax.lax.while_loop(lambda c: c[0] < rows, next_mistake, (jnp.int32(0), weights))[1]


@jax.jit
def count_right(weights: Array, table: Array, block: LocatedRows) -> Array:
    scores = discriminant(look_up(table * weights, block.cells), block.outside)
    return jnp.sum((scores.argmax(axis=1) == block.labels) & block.counted)


def train(
    network: Network,
    x: NDArray,
    labels: NDArray,
    gain: float,
    epochs: int,
    progress: Callable[[float], None] | None = None,
) -> tuple[Network, NDArray]:
    """Learn `labels` (rows,), numbered from 0, from `x` (attributes, rows).

    Returns the network at the first epoch with the most rows right, and how many were right
    after each epoch, from the unboosted epoch 0. A trained network can go on with new rows.
    """
    smallest, *larger = current_plan().published_rows
    most_rows = _BLOCK_ENTRIES // network.windows.low[0].size
    sizes = smallest, *(size for size in larger if size <= most_rows)
    parts = split_rows(x, labels, block_rows(sizes, len(labels) / 4))  # so that little is padding
    for part in parts:
        network = _learn_tables(network, *part)

    table, weights = likelihoods(network), network.weights

    def rescore(weights: Array) -> int:
        return sum(map(int, [count_right(weights, table, block) for block in blocks]))

    right: list[int] = []
    with thread_pool() as pool:
        blocks = list(pool.map(lambda part: _prepare(network, *part), parts))
        for epoch in range(epochs + 1):
            # Boosting is serial, so another core scores this epoch while the next one runs.
            scored, pending = weights, pool.submit(rescore, weights)
            for block in blocks if epoch < epochs else ():
                weights = boost(weights, table, block, gain)
            right.append(pending.result())
            if np.argmax(right) == epoch:
                network = network._replace(weights=scored)
            if right[-1] == len(labels):
                break
            if progress:
                progress(epoch / max(1, epochs))
    return network, np.array(right)


@jax.jit
def _learn_tables(network: Network, x: Array, labels: Array, counted: Array) -> Network:
    u, cells = locate(network, x)
    return network._replace(
        counts=add_counts(network.counts, cells, labels, counted),
        windows=widen(network.windows, u, cells, labels, counted),
    )


@jax.jit
def _prepare(network: Network, x: Array, labels: Array, counted: Array) -> LocatedRows:
    u, cells = locate(network, x)
    return LocatedRows(cells, count_outside(network.windows, u, cells), labels, counted)
