from functools import partial

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from jphotoz.networks import Objective, apply, init_params, levenberg, losses, pack_rows

TOLERANCE = {"float32": 2e-5, "float64": 1e-12}


@partial(jax.jit, static_argnames="activation")
def gauss_newton_matrix(params, *arguments, activation=jax.numpy.tanh):
    sums = levenberg.row_sums(params, *arguments, activation=activation)
    return levenberg.gauss_newton_matrix(params, sums)


def whole_jacobian(params, x, activation=jax.numpy.tanh):
    """The oracle: one tangent for every weight."""
    tree = jax.jit(jax.jacfwd(apply), static_argnums=2)(params, x, activation)
    rows = len(x) * len(params[-1].bias)
    return np.hstack([np.reshape(leaf, (rows, -1)) for leaf in jax.tree.leaves(tree)], dtype=float)


def problem(sizes, dtype, rows=300):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, sizes[0])).astype(dtype)
    x[:, -1] = x[:, 0] - x[:, 1 % sizes[0]]  # exactly collinear, as magnitudes and colours are
    params = init_params(2, sizes, dtype)
    return params, x, random.normal(size=rows), random.uniform(0, 2, rows)


def test_apply_is_a_tanh_network(dtype):
    params, x, _, _ = problem((4, 6, 3, 1), dtype)
    (w1, b1), (w2, b2), (w3, b3) = jax.tree.map(np.float64, params)
    expected = np.tanh(np.tanh(x @ w1.T + b1) @ w2.T + b2) @ w3.T + b3
    assert apply(params, x).dtype == dtype
    np.testing.assert_allclose(apply(params, x), expected[:, 0], atol=TOLERANCE[dtype])


@pytest.mark.parametrize("sizes", [(3, 1), (19, 20, 1), (5, 7, 1, 4, 1)])
def test_matrix_equals_whole_pytree_jacfwd(sizes, dtype):
    params, x, y, weights = problem(sizes, dtype)
    jacobian = whole_jacobian(params, x)
    expected = jacobian.T @ (jacobian * weights[:, None]) / weights.sum()
    matrix = gauss_newton_matrix(params, pack_rows(x, y, weights, block_rows=64), Objective())
    assert matrix.dtype == dtype
    assert len(matrix) == ravel_pytree(params)[0].size
    np.testing.assert_allclose(matrix, expected, atol=TOLERANCE[dtype] * np.abs(expected).max())


@pytest.mark.parametrize(
    ("sizes", "activation"),
    [((4, 5, 3, 3), jax.nn.gelu), ((3, 2), jax.nn.relu), ((4, 6, 2), jax.numpy.sin)],
)
def test_any_activation_and_several_outputs_equal_whole_pytree_jacfwd(sizes, activation, dtype):
    params, x, _, weights = problem(sizes, dtype)
    y = np.random.default_rng(2).normal(size=(len(x), sizes[-1]))
    jacobian = whole_jacobian(params, x, activation)
    expected = jacobian.T @ (jacobian * np.repeat(weights, sizes[-1])[:, None]) / weights.sum()
    rows = pack_rows(x, y, weights, block_rows=64)
    matrix = gauss_newton_matrix(params, rows, Objective(), activation=activation)
    np.testing.assert_allclose(matrix, expected, atol=TOLERANCE[dtype] * np.abs(expected).max())


def test_sampled_robust_matrix_uses_its_own_training_rows(dtype):
    params, x, y, weights = problem((4, 5, 3, 1), dtype)
    validation = np.arange(len(x)) % 4 == 0
    rows = pack_rows(x, y, weights, validation, block_rows=64)
    matrix = gauss_newton_matrix(params, rows, Objective(losses.robust, 0.5), 4, 2)

    sampled = (np.arange(len(x)) >= 256) | (
        np.arange(len(x)) < 64
    )  # the last block, then the first
    weights = weights * (sampled & ~validation)
    damped = weights / np.sqrt(1 + ((np.asarray(apply(params, x)) - y) / 0.5) ** 2)
    jacobian = whole_jacobian(params, x)
    expected = jacobian.T @ (jacobian * damped[:, None]) / weights.sum()
    np.testing.assert_allclose(
        matrix, expected, atol=max(1e-8, TOLERANCE[dtype]) * np.abs(expected).max()
    )


@pytest.mark.slow
def test_working_memory_does_not_grow_with_the_rows():
    def scratch_bytes(rows):
        params, x, y, _ = problem((19, 12, 8, 1), "float32", rows)
        step = levenberg.step.lower(levenberg.init(params), pack_rows(x, y), Objective())
        return step.compile().memory_analysis().temp_size_in_bytes

    assert scratch_bytes(200_000) <= 1.05 * scratch_bytes(10_000)
