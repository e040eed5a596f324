"""Running a kernel on blocks of rows of one fixed shape, so that it compiles once."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jphotoz.runtime.devices import shard
from jphotoz.runtime.plan import block_rows, current_plan

_FEWEST_TRACED_BLOCKS = 8
_one_kernel_at_a_time = threading.Lock()


def in_blocks(kernel: Callable[..., Any], *arrays: Any, sizes: Sequence[int] = ()) -> Any:
    """`kernel` of `arrays` or pytrees of them. Rows lie along the last axis, in its results too.

    `sizes` are the block sizes to choose from, by default the plan's for networks.
    """
    plan, devices = current_plan(), jax.local_device_count()
    rows = jax.tree.leaves(arrays)[0].shape[-1]
    size = block_rows(sizes or plan.network_rows, rows / devices) * devices
    with nullcontext() if plan.concurrent_kernels else _one_kernel_at_a_time:
        results = [
            kernel(*shard(jax.tree.map(partial(padded_block, start=start, size=size), arrays), -1))
            for start in range(0, max(1, rows), size)
        ]
        return jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1)[..., :rows], *results)


def in_traced_blocks(function: Callable[[Any], Any], arrays: Any) -> Any:
    """`in_blocks` within a JAX function, for a pytree of `arrays` (rows,).

    A gradient computes each block again, so its memory does not grow with the networks' layers.
    """
    rows, size = len(jax.tree.leaves(arrays)[0]), max(current_plan().network_rows)
    if rows <= _FEWEST_TRACED_BLOCKS * size:
        return function(arrays)
    blocks = jax.tree.map(
        lambda array: jnp.pad(array, (0, -rows % size), "edge").reshape(-1, size), arrays
    )
    results = jax.lax.map(jax.checkpoint(function), blocks)
    return jax.tree.map(lambda a: jax.lax.collapse(jnp.moveaxis(a, 0, -2), -2)[..., :rows], results)


def padded_block(array: NDArray, start: int, size: int) -> NDArray:
    """`size` rows of `array` from `start`, along its last axis, with zeros past its end."""
    if start + size <= array.shape[-1]:
        return array[..., start : start + size]
    block = np.zeros((*array.shape[:-1], size), array.dtype)
    block[..., : array.shape[-1] - start] = array[..., start : start + size]
    return block
