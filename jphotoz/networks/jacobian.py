"""The Gauss-Newton matrix JᵀJ of a network, without ever forming all of J.

Let a be a layer's input with a 1 appended, and δ the derivative of the network's output by that
layer's biases. For one row, the layer's part of J is δ ⊗ a. So `jax.jacfwd` need only push one
tangent per unit, not one per weight. A diagonal block of JᵀJ is Σ (δ δᵀ) ⊗ (a aᵀ), and as both
factors are symmetric, their unordered pairs hold all of it at a quarter of the arithmetic.

Parameters are ordered as by `jax.flatten_util.ravel_pytree`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jphotoz.networks.mlp import Layer, Params, activations, forward, matmul


class Blocks(NamedTuple):
    """The distinct entries of JᵀJ. Blocks of different rows add up."""

    within: list[Array]  # per hidden layer: (pairs of units, pairs of inputs)
    onward: list[Array]  # per hidden layer: (its parameters, all later parameters)
    output: Array  # the output layer against itself


def bias_jacobians(params: Params, inputs: list[Array]) -> list[Array]:
    """δ (units, rows) for each hidden layer, given every layer's input."""

    def output(bias: Array, depth: int) -> Array:
        return forward((Layer(params[depth].weights, bias), *params[depth + 1 :]), inputs[depth])

    return [jax.jacfwd(output)(layer.bias, depth).T for depth, layer in enumerate(params[:-1])]


def curvature_blocks(params: Params, columns: Array, weights: Array) -> Blocks:
    """Blocks of Jᵀ diag(weights) J for `columns` (inputs, rows) and `weights` (rows,)."""
    inputs = activations(params, columns)[:-1]
    root = jnp.sqrt(weights)[None]
    deltas = [delta * root for delta in bias_jacobians(params, inputs)]
    parts = [_layer_jacobian(delta, a) for delta, a in zip([*deltas, root], inputs, strict=True)]
    ones = jnp.ones_like(root)
    return Blocks(
        within=[
            _gram(_pair_products(delta), _pair_products(jnp.concatenate([a, ones])))
            for delta, a in zip(deltas, inputs[:-1], strict=True)
        ],
        onward=[_gram(parts[i], jnp.concatenate(parts[i + 1 :])) for i in range(len(deltas))],
        output=_gram(parts[-1], parts[-1]),
    )


def assemble(params: Params, blocks: Blocks) -> Array:
    """The symmetric matrix (parameters, parameters) that `blocks` describe."""
    matrix = blocks.output
    for depth in reversed(range(len(blocks.within))):
        own = _unpack_pairs(blocks.within[depth], *params[depth].weights.shape)
        onward = blocks.onward[depth]
        matrix = jnp.block([[own, onward], [onward.T, matrix]])
    return matrix


def _gram(left: Array, right: Array) -> Array:
    return matmul(left, right.T)


def _layer_jacobian(delta: Array, a: Array) -> Array:
    by_weight = delta[:, None] * a[None]
    return jnp.concatenate([by_weight.reshape(-1, a.shape[1]), delta])


def _pair_products(values: Array) -> Array:
    first, second = np.tril_indices(len(values))
    return values[first] * values[second]


def _pair_position(index: Array) -> Array:
    """Where `_pair_products` puts each pair of the entries in `index`."""
    high = jnp.maximum(index[:, None], index[None])
    low = jnp.minimum(index[:, None], index[None])
    return jax.lax.shift_right_logical(high * (high + 1), jnp.ones_like(high)) + low


def _unpack_pairs(pairs: Array, units: int, inputs: int) -> Array:
    unit = np.concatenate([np.repeat(np.arange(units), inputs), np.arange(units)])
    source = np.concatenate([np.tile(np.arange(inputs), units), np.full(units, inputs)])
    position = _pair_position(jnp.int32(unit)) * pairs.shape[1] + _pair_position(jnp.int32(source))
    return pairs.ravel().at[position].get(mode="promise_in_bounds", wrap_negative_indices=False)
