"""Calibrating any redshift method's errors on the rows that its members never saw."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jphotoz.features.network_rows import NetworkRows
from jphotoz.methods.densities import RedshiftEnsemble, grown_density
from jphotoz.methods.interface import RedshiftSettings
from jphotoz.networks import density
from jphotoz.networks.calibration import MOST_LOG_STRETCH, TERMS, Calibration, terms
from jphotoz.runtime import in_blocks, map_kernels
from jphotoz.runtime.compiling import QUICK_COMPILING
from jphotoz.stats.residuals import COVERAGE, fit_stretch
from jphotoz.stats.scores import effective_rows

_LOG_STRETCHES = np.linspace(-MOST_LOG_STRETCH, MOST_LOG_STRETCH, 11, dtype=np.float32)
_ROWS_TO_COMPARE = 500  # with fewer, two coverages differ mostly by chance


def unstretched(settings: RedshiftSettings, spread_of_t: float) -> Calibration:
    growth = settings.depth_growth, settings.colour_growth * spread_of_t, settings.member_growth
    arrays = np.zeros(len(TERMS)), np.zeros(2), np.ones(2), growth
    return Calibration._make(np.array(array, np.float32) for array in arrays)


def calibrate(
    ensemble: RedshiftEnsemble,
    rows: NetworkRows,
    t: NDArray,
    weights: NDArray,
    unseen: NDArray,
    trained: NDArray,
) -> Calibration:
    """The stretch with which 68% of new galaxies of each kind lie within z_16 to z_84.

    The masks (members, rows) say who never saw a row, and who trained on it. Only the first can
    judge it, but a few members cover less than the whole ensemble does. That gain is measured on
    members that trained on the row: all of them, against equally few.
    """
    order = np.random.default_rng(0).random(trained.shape) + ~trained
    equally_few = order.argsort(axis=0).argsort(axis=0) < unseen.sum(axis=0)
    kernel = partial(_covered, ensemble.on_device())
    (judged, _), (few, _), (whole, width) = map_kernels(
        lambda members: in_blocks(kernel, rows, members, t.astype(np.float32)),
        (unseen, equally_few, np.ones_like(unseen)),
    )
    both = np.array([rows.beyond_depth, np.log(width)])
    low, middle, high = np.percentile(both, [16, 50, 84], axis=1).astype(np.float32)
    calibration = ensemble.calibration._replace(
        middle=middle, spread=np.maximum((high - low) / 2, 0.05)
    )
    factors = terms(calibration, rows.beyond_depth, width, rows.dustless, np)
    alike = _equally_covered(judged, few, weights)
    stretch = fit_stretch(judged + (whole - few)[alike], _LOG_STRETCHES, factors, weights)
    return calibration._replace(stretch=stretch.astype(np.float32))


def _equally_covered(unseen: NDArray, trained: NDArray, weights: NDArray) -> NDArray:
    """For each stretch, the narrower one that covers `trained` rows as it covers `unseen` ones.

    A member fits its own rows better, by much if it has dozens of bands.
    """
    steps = np.arange(len(_LOG_STRETCHES))
    if effective_rows(weights) < _ROWS_TO_COMPARE:
        return steps
    misses = np.abs(np.average([unseen, trained], axis=-1, weights=weights) - COVERAGE)
    needed, flattered = misses.argmin(axis=1).tolist()
    return np.maximum(steps - max(0, needed - flattered), 0)


@partial(jax.jit, compiler_options=QUICK_COMPILING)
def _covered(ensemble: Any, rows: NetworkRows, members: Array, t: Array) -> tuple[Array, Array]:
    """For each stretch, 1 if t is within the 68% interval; and the width that sets the stretch."""
    mixture, width = grown_density(ensemble, rows, members)

    def inside(log_stretch: Array) -> Array:
        stretched = mixture._replace(widths=mixture.widths * jnp.exp(log_stretch))
        return jnp.float32(jnp.abs(density.cdf(stretched, t) - 0.5) < 0.34)

    return jax.lax.map(inside, _LOG_STRETCHES), width
