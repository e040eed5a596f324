"""Networks as a JAX researcher uses them: keys, activations, several outputs and any loss."""

import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jphotoz import networks
from jphotoz.networks import Objective, adam, density, levenberg, losses, mixture

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4000, 2)).astype("f")
NOISE = RANDOM.normal(size=4000).astype("f")
DESIGN = np.c_[X, np.ones(len(X))]


def coefficients(fitted):
    """Those of a linear network, as (outputs, inputs + 1)."""
    (layer,) = networks.take_members(fitted.params, 0)
    return np.c_[layer.weights, layer.bias]


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_keys_can_be_vmapped_over(make_key):
    keys = jax.random.split(make_key(0), 200)
    stacked = jax.jit(jax.vmap(lambda key: networks.init_params(key, (16, 9, 2))))(keys)
    alone = networks.init_params(keys[7], (16, 9, 2))
    chex.assert_trees_all_close(networks.take_members(stacked, 7), alone, atol=1e-6)
    by_ensemble = networks.init_ensemble(make_key(0), (16, 9, 2), 200)
    chex.assert_trees_all_close(by_ensemble, stacked, atol=1e-6)
    spreads = [float(layer.weights.std(axis=0).mean()) for layer in stacked]
    np.testing.assert_allclose(spreads, [1 / 4, 1 / 3], rtol=0.05)


def test_apply_gives_every_output():
    params = networks.init_params(0, (2, 5, 3))
    (w1, b1), (w2, b2) = jax.device_get(params)
    expected = np.maximum(X @ w1.T + b1, 0) @ w2.T + b2
    np.testing.assert_allclose(networks.apply(params, X, jax.nn.relu), expected, atol=1e-5)
    by_row = jax.vmap(lambda row: networks.apply(params, row, jax.nn.relu))(X)
    np.testing.assert_allclose(by_row, expected, atol=1e-5)


def test_several_outputs_are_learnt_with_another_activation():
    y = np.c_[np.abs(X[:, 0]), X[:, 0] * X[:, 1]]
    starts = networks.init_ensemble(0, (2, 10, 2), 2)
    fitted = networks.train_ensemble(starts, X, y, Objective(), jax.nn.softplus, epochs=40)
    squares = (np.asarray(networks.apply_ensemble(fitted.params, X, jax.nn.softplus)) - y) ** 2
    np.testing.assert_allclose(squares.sum(axis=2).mean(axis=1), fitted.train_error, rtol=0.01)
    assert squares.mean(axis=1).max() < 0.005


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (losses.squared, lambda r: np.ones_like(r)),
        (losses.robust, lambda r: (1 + r**2) ** -0.5),
        (lambda output, target: jnp.abs(output - target), lambda r: 0.5 / np.abs(r)),
        (lambda output, target: jnp.log1p((output - target) ** 2), lambda r: 1 / (1 + r**2)),
    ],
    ids=["squared", "robust", "absolute", "cauchy"],
)
def test_the_derived_curvature_is_the_textbook_reweighting(loss, expected):
    residuals, targets = np.array([-30, -2, -0.1, 0.02, 1, 5]), np.linspace(-1, 2, 6)
    found = Objective(loss).curvatures(jnp.array(targets + residuals)[None], jnp.array(targets))
    np.testing.assert_allclose(found[0], expected(residuals), rtol=1e-3)


def test_a_pinball_loss_fits_a_quantile():
    def pinball(output, target):
        return jnp.maximum(0.9 * (target - output), 0.1 * (output - target))

    starts = networks.init_ensemble(0, (2, 1), 1)
    fitted = networks.train_ensemble(starts, X, 2 * X[:, 0] + NOISE, pinball, epochs=60)
    np.testing.assert_allclose(coefficients(fitted), [[2, 0, stats.norm.ppf(0.9)]], atol=0.06)


def test_a_loss_may_couple_the_outputs_and_be_negative():
    def gaussian(output, target):
        mean, log_width = output
        return ((target - mean) * jnp.exp(-log_width)) ** 2 + 2 * log_width

    y = X[:, 0] + np.exp(0.5 * X[:, 1] - 2) * NOISE
    starts = networks.init_ensemble(0, (2, 2), 1)
    options = {"validation": np.arange(len(y)) < 500, "tolerance": 1e-3, "curvature": "exact"}
    fitted = networks.train_ensemble(starts, X, y, gaussian, **options)
    np.testing.assert_allclose(coefficients(fitted), [[1, 0, 0], [0, 0.5, -2]], atol=0.05)
    assert fitted.train_error[0] < 0
    assert fitted.stop[0] in (networks.Stop.VALIDATION, networks.Stop.CONVERGED)


def test_a_loss_need_not_be_defined_at_a_target_of_zero():
    def log_error(output, target):
        return (output - jnp.log(target)) ** 2

    y = np.exp(X[:, 0] + 0.1 * NOISE)
    fitted = networks.train_ensemble(networks.init_ensemble(0, (2, 1), 1), X, y, log_error)
    expected = np.linalg.lstsq(DESIGN, np.log(y))[0]
    np.testing.assert_allclose(coefficients(fitted)[0], expected, atol=1e-3)


def test_kernels_refuse_wrong_shapes():
    params, stacked = networks.init_params(0, (2, 3, 2)), networks.init_ensemble(0, (2, 3, 2), 3)
    gaussians = density.Mixture(*np.ones((3, 2, 5), "f"))
    for call in (
        lambda: networks.apply(params, X.T),
        lambda: networks.apply(stacked, X),
        lambda: networks.member_outputs(stacked, X.T),
        lambda: networks.train_ensemble(stacked, X, NOISE),
        lambda: density.summarise(gaussians._replace(means=np.ones((2, 1)))),
        lambda: density.log_pdf(gaussians, np.ones((5, 1))),
    ):
        with pytest.raises(AssertionError, match="Chex"):
            call()


def counting(function):
    """`function`, and a list that grows each time that it is traced."""
    traces = []
    return lambda *arguments: traces.append(1) or function(*arguments), traces


@pytest.mark.slow
def test_new_numbers_and_similar_row_counts_compile_nothing():
    @chex.assert_max_traces(n=1)
    def step(state, rows, objective):
        return levenberg.step(state, rows, objective)

    jitted, state = jax.jit(step), levenberg.init(networks.init_params(0, (2, 3, 1)))
    for rows, decay in ((4000, 0.1), (900, 0.2), (30, 0.3)):
        state, _ = jitted(state, networks.pack_rows(X[:rows], NOISE[:rows]), Objective(decay=decay))

    (loss, losses_traced), (cost, costs_traced) = map(
        counting, (losses.squared, mixture.negative_log_likelihood)
    )
    counts = []
    for seed, rows in enumerate((4000, 3000)):
        x, y, held = X[:rows], NOISE[:rows], np.arange(rows) % 4 == np.arange(4)[:, None]
        shared = {"validation": held, "epochs": 6 + seed, "patience": 2 + seed}
        starts = networks.init_ensemble(seed, (2, 3, 1), 4)
        networks.train_ensemble(starts, x, y, Objective(loss, 1.0 + seed), **shared)
        starts, adamw = (
            mixture.init_mixtures(seed, (2, 3), 2, 4),
            adam.AdamW(0.01, 0.1 * seed, 50, 2.0, 0.99, 0.99),
        )
        adam.train_adam(starts, x, y, cost, adamw, weights=np.ones(rows), **shared)
        counts.append((len(losses_traced), len(costs_traced)))
    assert counts[0] == counts[1] > (0, 0)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_a_vmapped_step_lowers_for_accelerators(platform):
    states = jax.vmap(levenberg.init)(networks.init_ensemble(0, (2, 3, 1), 7))
    step = jax.jit(jax.vmap(levenberg.step, (0, None, None)))
    lowered = step.trace(states, networks.pack_rows(X, NOISE), Objective())
    text = lowered.lower(lowering_platforms=(platform,)).as_text()
    assert "lapack" not in text
    assert re.search(r"(cholesky|potrf).*7x13x13", text), "all members are factorised in one call"
