"""Tanh networks with one linear output, as pure functions over a pytree."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

# GPUs and TPUs round the factors of a float32 product unless told not to.
matmul = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


class Layer(NamedTuple):
    """An affine map: `weights` is (outputs, inputs) and `bias` is (outputs,)."""

    weights: Array
    bias: Array


Params = tuple[Layer, ...]


def count_params(sizes: Sequence[int]) -> int:
    """The number of weights and biases in a network with these layer sizes.

    >>> count_params((19, 12, 8, 1))
    353
    """
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def init_params(
    seed: int | Sequence[int], sizes: Sequence[int], dtype: DTypeLike = np.float32
) -> Params:
    """Random parameters for standardised inputs; `sizes` runs from the inputs to the output.

    Weights have variance 1 / inputs, so no unit starts saturated. Biases are random too,
    because a tanh network without them is an odd function.
    """
    # NumPy's generator needs no compiling, and gives the same start on every device.
    random = np.random.default_rng(seed)
    layers = []
    for inputs, outputs in pairwise(sizes):
        block = random.normal(0, inputs**-0.5, (outputs, inputs + 1)).astype(dtype)
        layers.append(Layer(*jax.device_put((block[:, :-1], block[:, -1]))))
    return tuple(layers)


def activations(
    params: Params, columns: Array, bend: Callable[[Array], Array] = jnp.tanh
) -> list[Array]:
    """Every layer's input, then the output, each (units, rows), for `columns` (inputs, rows).

    Rows lie along the last axis because that is the one that a CPU vectorises.
    """
    values = [columns]
    for depth, layer in enumerate(params, start=1):
        summed = matmul(layer.weights, values[-1]) + layer.bias[:, None]
        values.append(summed if depth == len(params) else bend(summed))
    return values


def forward(params: Params, columns: Array) -> Array:
    """The output (rows,) for `columns` (inputs, rows)."""
    return activations(params, columns)[-1][0]


def apply(params: Params, x: ArrayLike) -> Array:
    """The output (rows,) for `x` (rows, inputs).

    >>> params = init_params(0, (3, 8, 1))
    >>> apply(params, jnp.zeros((5, 3))).shape
    (5,)
    """
    return forward(params, jnp.asarray(x).T)
