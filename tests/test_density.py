import jax
import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from jphotoz.networks import density
from jphotoz.stats.residuals import fit_shape
from jphotoz.stats.scores import density_scores, density_terms, point_scores

RANDOM = np.random.default_rng(0)
# Separate peaks, narrow beside wide, and much mass below zero.
MIXTURE = density.Mixture(
    RANDOM.dirichlet(np.ones(4), 150).T.astype("f"),
    RANDOM.uniform(-0.01, 1, (4, 150)).astype("f"),
    (10 ** RANDOM.uniform(-2.3, -0.9, (4, 150))).astype("f"),
)
GRID = np.linspace(0, 5, 20_001)


@pytest.fixture(scope="module")
def pdf():
    shares, means, widths = (np.float64(array)[..., None] for array in MIXTURE)
    heights = np.sum(shares * stats.norm.pdf(np.log1p(GRID), means, widths), axis=0) / (1 + GRID)
    return heights / np.trapezoid(heights, GRID)[:, None]


def test_density_on_a_grid(pdf):
    grid = np.r_[-0.1, GRID[::20]]
    ours = np.asarray(density.on_grid(MIXTURE, grid))
    assert not ours[:, 0].any()
    np.testing.assert_allclose(ours[:, 1:], pdf[:, ::20], rtol=2e-3, atol=1e-5)


def test_a_gaussians_height_is_right_far_into_its_tails():
    one = density.Mixture(*np.float32([[[1]], [[1]], [[2**-4]]]))
    t = np.linspace(0.4, 1.6, 5001, dtype="f")
    heights = density.heights(one, t[:, None])[:, 0] * np.exp(t)
    np.testing.assert_allclose(heights, stats.norm.pdf(np.float64(t), 1, 2**-4), rtol=3e-5)


def test_log_density_at_each_rows_own_redshift(pdf):
    near = np.abs(GRID - np.expm1(MIXTURE.means[0] + MIXTURE.widths[0])[:, None]).argmin(axis=1)
    ours = density.log_pdf(MIXTURE, GRID[near])
    np.testing.assert_allclose(ours, np.log(pdf[np.arange(150), near]), atol=3e-3)
    far, below, unknown = (density.log_pdf(MIXTURE, np.full(150, z)) for z in (99.0, -0.1, np.nan))
    assert np.isfinite(far).all()
    assert np.isneginf(below).all()
    assert np.isnan(unknown).all()


def test_summaries_match_numerical_integration(pdf):
    summary = jax.device_get(jax.jit(density.summarise)(MIXTURE))._asdict()
    cdf = cumulative_trapezoid(pdf, GRID, initial=0)
    for name, level in {"z_16": 0.16, "z_phot": 0.5, "z_84": 0.84}.items():
        reached = [np.interp(z, GRID, row) for z, row in zip(summary[name], cdf, strict=True)]
        np.testing.assert_allclose(reached, level, atol=3e-4)
    np.testing.assert_allclose(summary["z_mean"], np.trapezoid(pdf * GRID, GRID), atol=1e-4)
    at_mode = [np.interp(z, GRID, row) for z, row in zip(summary["z_mode"], pdf, strict=True)]
    np.testing.assert_allclose(at_mode, pdf.max(axis=1), rtol=0.02)
    np.testing.assert_allclose(density.cdf(MIXTURE, np.log1p(summary["z_84"])), 0.84, atol=3e-4)


def test_density_scores_of_known_gaussians():
    z = np.random.default_rng(1).normal(1, 0.1, 3000)
    grid = np.linspace(0, 2, 601)
    terms, pit = density_terms(np.tile(7 * stats.norm.pdf(grid, 1, 0.1), (len(z), 1)), grid, z)
    scores = density_scores(terms, pit)
    expected = 1 / (0.2 * np.sqrt(np.pi)) - 2 * stats.norm.pdf(z, 1, 0.1).mean()
    assert scores["cde_loss"] == pytest.approx(expected, rel=1e-3)
    assert scores["pit_ks"] == pytest.approx(stats.kstest(z, stats.norm(1, 0.1).cdf)[0], abs=1e-4)


def test_a_weight_counts_as_repeating_the_row():
    random = np.random.default_rng(2)
    z, counts = random.uniform(0, 1, 2001), random.integers(1, 4, 2001)
    guess, pit = z + 0.05 * random.standard_t(3, len(z)), random.random(len(z))
    repeated = [np.repeat(values, counts) for values in (guess, guess, z)]
    assert point_scores(guess, guess, z, counts) == pytest.approx(point_scores(*repeated), abs=1e-4)
    expected = density_scores(np.repeat(z, counts), np.repeat(pit, counts))
    assert density_scores(z, pit, counts) == pytest.approx(expected)


def test_the_fitted_shape_follows_skewed_heavy_tails():
    residuals = 0.02 * stats.nct.rvs(4, 0.8, size=20_000, random_state=0)
    shares, means, widths = fit_shape(residuals, np.ones(len(residuals)))[..., None]
    fit = stats.kstest(residuals, lambda x: np.sum(shares * stats.norm.cdf(x, means, widths), 0))
    assert fit.statistic < 0.015
