"""Training rows laid out in chunks, so that no kernel's memory grows with the catalogue."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

Total = TypeVar("Total")

CPU_CHUNK_ROWS = 512  # a chunk's Jacobian stays in a core's cache
ACCELERATOR_CHUNK_ROWS = 8192
MIN_CHUNKS = 16


class Chunk(NamedTuple):
    """Inputs (inputs, rows), then targets and the two kinds of weight, each (rows,)."""

    columns: Array
    target: Array
    train_weight: Array
    validation_weight: Array


class Rows(NamedTuple):
    """Chunks stacked along a new axis, of which the first `used` hold data.

    Each kind of weight sums to 1, or to 0 where no row has it. For an ensemble the weights
    have a further, leading axis of members.
    """

    chunks: Chunk
    used: Array


def pack_rows(
    x: NDArray,
    y: NDArray,
    weights: NDArray | None = None,
    validation: NDArray | None = None,
    chunk_rows: int | None = None,
) -> Rows:
    """Lay out `x` (rows, inputs) and `y` (rows,) on the device, in the precision of `x`.

    `weights` and the mask `validation` are (rows,) or (members, rows). The number of chunks is
    padded to a power of two, so that catalogues of a similar size share compiled code.
    """
    if chunk_rows is None:
        chunk_rows = CPU_CHUNK_ROWS if jax.default_backend() == "cpu" else ACCELERATOR_CHUNK_ROWS
    count = -(-len(x) // chunk_rows)
    capacity = max(MIN_CHUNKS, 1 << (count - 1).bit_length())
    weights = np.ones(len(x)) if weights is None else weights
    validation = np.zeros(len(x), bool) if validation is None else validation

    def chunked(values: NDArray) -> NDArray:
        padded = np.zeros((*values.shape[:-1], capacity * chunk_rows), x.dtype)
        padded[..., : len(x)] = values
        return padded.reshape(*values.shape[:-1], capacity, chunk_rows)

    def shares(values: NDArray) -> NDArray:
        total = values.sum(axis=-1, keepdims=True)
        return chunked(values / np.where(total > 0, total, 1))

    chunks = (
        np.ascontiguousarray(chunked(x.T).swapaxes(0, 1)),
        chunked(y),
        shares(weights * ~validation),
        shares(weights * validation),
    )
    return Rows(Chunk(*jax.device_put(chunks)), jax.device_put(np.int32(count)))


def padded_block(array: NDArray, start: int, size: int) -> NDArray:
    """`size` rows of `array` from `start`, along its last axis, with zeros past its end."""
    block = np.zeros((*array.shape[:-1], size), array.dtype)
    block[..., : array.shape[-1] - start] = array[..., start : start + size]
    return block


def sum_chunks(
    term: Callable[[Chunk], Total], rows: Rows, first: ArrayLike = 0, count: ArrayLike | None = None
) -> Total:
    """The sum of the pytree `term` over `count` chunks (default all), cycling from `first`."""

    def add(offset: Array, total: Total) -> Total:
        index = jax.lax.rem(first + offset, rows.used)
        chunk = jax.tree.map(
            lambda stack: jax.lax.dynamic_index_in_dim(stack, index, keepdims=False), rows.chunks
        )
        return jax.tree.map(jnp.add, total, jitted(chunk))

    jitted = jax.jit(term)  # traced once, for both its shapes and the loop
    one_chunk = jax.tree.map(lambda stack: stack[0], rows.chunks)
    zeros = jax.tree.map(jnp.zeros_like, jitted.eval_shape(one_chunk))
    return jax.lax.fori_loop(np.int32(0), rows.used if count is None else count, add, zeros)
