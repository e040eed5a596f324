import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.optimize import least_squares

from jphotoz.networks import Objective, apply, init_params, levenberg, losses, pack_rows

SIZES = (3, 3, 1)


def problem(dtype):
    """Noisy outputs of a known network on exactly collinear inputs, and a start near it."""
    random = np.random.default_rng(0)
    x = random.integers(-32, 32, (400, 3)) / 16
    x[:, 2] = x[:, 0] - x[:, 1]
    truth = init_params(4, SIZES, dtype)
    y = np.asarray(apply(truth, x.astype(dtype))) + 0.02 * random.standard_t(3, len(x))
    start = jax.tree.map(lambda leaf: leaf + np.asarray(0.05, dtype), truth)
    return start, x.astype(dtype), y, random.uniform(0.2, 2, len(x))


def network(flat, x):
    """The same network in NumPy, over SciPy's flat vector."""
    return np.tanh(x @ flat[:9].reshape(3, 3).T + flat[9:12]) @ flat[12:15] + flat[15]


def minimise(params, rows, objective, steps=300, **options):
    state, errors = levenberg.init(params), []
    for _ in range(steps):
        state, info = levenberg.step(state, rows, objective, **options)
        errors.append(float(info.train_error))
    return np.float64(ravel_pytree(state.params)[0]), np.array(errors)


def test_weighted_decayed_fit_matches_scipy(dtype):
    start, x, y, weights = problem(dtype)
    decayed = np.r_[0:9, 12:15]

    def residuals(flat):
        misfit = np.sqrt(weights / weights.sum()) * (network(flat, x) - y)
        return np.concatenate([misfit, np.sqrt(1e-5) * flat[decayed]])

    expected = least_squares(residuals, np.float64(ravel_pytree(start)[0]), xtol=1e-14, ftol=1e-14)
    flat, _ = minimise(start, pack_rows(x, y, weights), Objective(decay=1e-5))
    tolerance = {"float32": 1e-3, "float64": 1e-7}[dtype]
    assert np.sum(residuals(flat) ** 2) / 2 == pytest.approx(expected.cost, rel=tolerance)
    np.testing.assert_allclose(
        network(flat, x), network(expected.x, x), atol=max(3 * tolerance, 1e-5)
    )


def test_robust_fit_matches_scipy(dtype):
    start, x, y, _ = problem(dtype)
    y[::40] += 3
    flat, errors = minimise(start, pack_rows(x, y), Objective(losses.robust, 0.05))
    # SciPy's soft_l1 is the pseudo-Huber loss. From our minimum it must find nothing lower.
    expected = least_squares(lambda p: network(p, x) - y, flat, loss="soft_l1", f_scale=0.05)
    assert errors[-1] == pytest.approx(2 * expected.cost / len(x), rel=5e-4)


def test_one_step_solves_the_damped_normal_equations(dtype):
    start, x, y, _ = problem(dtype)
    flat = np.float64(ravel_pytree(start)[0])
    jacobian = np.transpose([network(flat + 1e-20j * unit, x).imag * 1e20 for unit in np.eye(16)])
    matrix = jacobian.T @ jacobian / len(x) + 0.3 * np.eye(16)
    expected = flat - np.linalg.solve(matrix, jacobian.T @ (network(flat, x) - y) / len(x))
    state, info = levenberg.step(levenberg.init(start, 0.3), pack_rows(x, y), Objective())
    assert info.accepted
    tolerance = {"float32": 1e-5, "float64": 1e-12}[dtype]
    np.testing.assert_allclose(ravel_pytree(state.params)[0], expected, atol=tolerance)


@pytest.mark.parametrize("blocks", [None, 3])
def test_enough_conjugate_gradients_give_the_exact_step(dtype, blocks):
    start, x, y, weights = problem(dtype)
    rows, objective = pack_rows(x, y, weights, block_rows=64), Objective(losses.robust, 0.05, 1e-3)
    exact, rough = (
        levenberg.step(levenberg.init(start, 0.01), rows, objective, 5, blocks, iterations=count)[0]
        for count in (None, 60)
    )
    assert abs(ravel_pytree(exact.params)[0] - ravel_pytree(start)[0]).max() > 0.02
    tolerance = {"float32": 1e-5, "float64": 1e-10}[dtype]
    np.testing.assert_allclose(ravel_pytree(rough)[0], ravel_pytree(exact)[0], atol=tolerance)


def test_a_singular_matrix_never_gives_nan_or_a_rise(dtype):
    start, x, y, _ = problem(dtype)
    state, previous = levenberg.init(start, 1e-30), np.inf
    for _ in range(40):
        state, info = levenberg.step(state, pack_rows(x, y), Objective())
        assert info.train_error <= previous * (1 + 1e-6)
        previous = info.train_error
    assert np.isfinite(ravel_pytree(state.params)[0]).all()
    assert previous < 0.002


def test_log_mean_fits_the_logarithm_of_the_mean():
    random = np.random.default_rng(0)
    x = random.normal(size=(20_000, 1)).astype("float32")
    y = random.exponential(np.exp(0.7 * x[:, 0] - 0.3))
    start = init_params(0, (1, 1))
    flat, _ = minimise(start, pack_rows(x, y), Objective(losses.log_mean), steps=20)
    np.testing.assert_allclose(flat, [0.7, -0.3], atol=0.02)
