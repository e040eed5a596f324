import jax
import numpy as np
import pytest

from jphotoz.networks import (
    Objective,
    Stop,
    apply_ensemble,
    init_ensemble,
    select_members,
    train_ensemble,
)

SIZES = (3, 5, 1)
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 3))
X[:, 2] = X[:, 0] - X[:, 1]
Y = np.sin(X[:, 0]) * X[:, 1] + 0.3 * RANDOM.normal(size=len(X))
HELD = np.arange(len(X)) % 5 == 0


def member(params, number):
    return jax.tree.map(lambda leaf: leaf[number : number + 1], params)


@pytest.mark.slow
def test_members_equal_networks_trained_alone(dtype):
    start = init_ensemble(0, SIZES, 5, dtype)
    held = np.arange(len(X)) % 5 == np.arange(5)[:, None]
    weights = np.random.default_rng(1).uniform(0.5, 2, held.shape)
    options = {"objective": Objective(decay=1e-4), "epochs": 12, "patience": 2, "tolerance": 0.02}
    together = train_ensemble(start, X, Y, weights=weights, validation=held, **options)
    assert len({np.isfinite(curve).sum() for curve in together.history}) > 1, "stops must differ"
    for number in range(5):
        own = {"weights": weights[number], "validation": held[number]}
        alone = train_ensemble(member(start, number), X, Y, **own, **options)
        assert alone.stop[0] == together.stop[number]
        assert alone.best_epoch[0] == together.best_epoch[number]
        np.testing.assert_allclose(
            apply_ensemble(alone.params, X)[0],
            apply_ensemble(together.params, X)[number],
            atol={"float32": 5e-3, "float64": 1e-9}[dtype],
        )


def test_each_member_is_kept_at_its_best_validation_epoch():
    x, y, held = X[:60], Y[:60], np.arange(60) % 2 == 0
    fitted = train_ensemble(init_ensemble(0, SIZES, 4), x, y, validation=held, patience=4)
    assert (fitted.stop == Stop.VALIDATION).all()
    curves = fitted.history[..., 1]
    np.testing.assert_array_equal(np.nanargmin(curves, axis=1) + 1, fitted.best_epoch)
    np.testing.assert_array_equal(np.isfinite(curves).sum(axis=1), fitted.best_epoch + 4)
    squares = (np.asarray(apply_ensemble(fitted.params, x)) - y) ** 2
    np.testing.assert_allclose(squares[:, held].mean(axis=1), fitted.validation_error, rtol=1e-4)
    np.testing.assert_allclose(squares[:, ~held].mean(axis=1), fitted.train_error, rtol=1e-4)


def test_validation_rows_do_not_steer_the_steps():
    start = init_ensemble(0, SIZES, 4)
    plain, spoilt = (
        train_ensemble(start, X, y, validation=HELD, epochs=6) for y in (Y, np.where(HELD, 9, Y))
    )
    np.testing.assert_array_equal(plain.history[..., 0], spoilt.history[..., 0])


def test_the_other_stop_reasons():
    limited = train_ensemble(init_ensemble(0, SIZES, 4), X, Y, epochs=3)
    assert (limited.stop == Stop.EPOCHS).all()
    assert limited.history.shape == (4, 3, 2)
    assert np.isnan(limited.validation_error).all()
    linear = train_ensemble(init_ensemble(0, (3, 1), 1), X, Y, curvature="exact")
    assert linear.stop[0] == Stop.CONVERGED
    design = np.c_[X, np.ones(len(X))]
    best = np.mean((design @ np.linalg.lstsq(design, Y)[0] - Y) ** 2)
    assert linear.train_error[0] == pytest.approx(best, rel=1e-5)


def test_sampled_curvature_is_as_accurate_as_exact():
    start = init_ensemble(0, SIZES, 4)
    sampled, exact = (train_ensemble(start, X, Y, curvature=c) for c in ("sampled", "exact"))
    assert sampled.train_error.min() == pytest.approx(exact.train_error.min(), rel=0.02)
    assert not np.array_equal(sampled.history[:, 0], exact.history[:, 0])


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
def test_a_failed_member_never_wins_and_spoils_no_other(poison):
    start = init_ensemble(0, SIZES, 4)
    sound = train_ensemble(start, X, Y, validation=HELD, epochs=8)
    last = start[-1]._replace(bias=start[-1].bias.at[0].set(poison))
    fitted = train_ensemble((*start[:-1], last), X, Y, validation=HELD, epochs=8)
    assert fitted.stop[0] == Stop.FAILED
    np.testing.assert_array_equal(fitted.history[1:], sound.history[1:])
    assert select_members(fitted, "mean").tolist() == [1, 2, 3]
    assert select_members(fitted, "train") == 1 + sound.train_error[1:].argmin()
    assert select_members(fitted, "validation") == 1 + sound.validation_error[1:].argmin()


def test_no_sound_member_is_an_error():
    start = jax.tree.map(lambda leaf: leaf * np.nan, init_ensemble(0, SIZES, 4))
    with pytest.raises(FloatingPointError):
        select_members(train_ensemble(start, X, Y), "train")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": X[:, :2]}, "take 3 inputs"),
        ({"y": Y[:-1]}, "rows"),
        ({"y": np.r_[np.nan, Y[1:]]}, "finite"),
        ({"weights": -np.ones(len(X))}, "negative"),
        ({"validation": np.ones(len(X), bool)}, "training row"),
        ({"validation": np.arange(10)}, "mask"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        train_ensemble(init_ensemble(0, SIZES, 4), **{"x": X, "y": Y, **change})
