"""The compiled part of prediction: from rows as networks see them to the numbers asked for."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jphotoz.arrays import AnyArray
from jphotoz.features.network_rows import NetworkRows
from jphotoz.inference.extras import QUANTILE_LEVELS
from jphotoz.methods.densities import RedshiftEnsemble, calibrated_density
from jphotoz.methods.interface import RedshiftMethod
from jphotoz.networks import density, extras
from jphotoz.runtime.compiling import WIDE_VECTORS


class KernelRows(NamedTuple):
    """What is None plays no part, and costs nothing."""

    by_ensemble: Sequence[NetworkRows]  # a model with classes has an ensemble for each
    shares: AnyArray = None  # (ensembles, rows): the classes' probabilities; the rest is stars'
    members: AnyArray = None  # (members, rows): a mask of those to use
    uniform: AnyArray = None  # (rows,): a random number for z_draw


def describe(*arguments: Any, wanted: tuple[str, ...]) -> dict[str, AnyArray]:
    """`_describe`, with rows last in every array. Turning the grid on the host copies nothing."""
    found = _describe(*arguments, wanted=wanted)
    return found | {"grid": np.asarray(found["grid"]).T} if "grid" in found else found


@partial(jax.jit, static_argnames="wanted", compiler_options=WIDE_VECTORS)
def _describe(
    ensembles: Sequence[RedshiftEnsemble],
    grid: AnyArray,
    bounds: AnyArray,
    rows: KernelRows,
    wanted: tuple[str, ...],
) -> dict[str, Array]:
    """The arrays named in `wanted`. `grid` is for "grid", and the two `bounds` for "p_slice"."""
    mixture, at_zero = _joint_density(ensembles, rows)
    ones, summary = (
        jnp.ones_like(mixture.means[:1]),
        cache(lambda: density.summarise(mixture, at_zero)),
    )

    def quantiles(levels: AnyArray) -> Array:
        return density.quantiles(mixture, levels * ones, at_zero)

    recipes: dict[str, Callable[[], Array]] = {
        "summary": lambda: jnp.stack(summary()),
        "grid": lambda: density.on_grid(mixture, grid, at_zero),
        "quantiles": lambda: jax.lax.cummax(quantiles(QUANTILE_LEVELS[:, None].astype("f"))),
        "odds": lambda: extras.odds(mixture, summary().z_phot, at_zero),
        "z_025": lambda: quantiles(0.025)[0],
        "z_975": lambda: quantiles(0.975)[0],
        "z_second": lambda: extras.second_peak(mixture, summary().z_mode),
        "z_draw": lambda: quantiles(rows.uniform[None])[0],
        "p_slice": lambda: extras.probability_between(mixture, bounds[:, None] * ones, at_zero),
    }
    return {name: recipes[name]() for name in wanted}


@partial(jax.jit, static_argnums=(0, 1), compiler_options=WIDE_VECTORS)
def member_redshifts(
    method: RedshiftMethod, activation: str, params: Any, x: Array, gaps: Array
) -> Array:
    """Each member's redshifts (members, rows)."""
    return jnp.expm1(method.member_centres(params, x, gaps, activation))


def _joint_density(
    ensembles: Sequence[RedshiftEnsemble], rows: KernelRows
) -> tuple[density.Mixture, Array | None]:
    """Σ p(class) p(z | class) over the classes that have redshifts, and the probability of 0."""
    pairs = zip(ensembles, rows.by_ensemble, strict=True)
    mixtures = [calibrated_density(ensemble, own, rows.members) for ensemble, own in pairs]
    if rows.shares is None:
        return mixtures[0], None
    shares = jnp.maximum(rows.shares, 1e-12)
    weighted = [
        density.normalised(mixture, share / shares.sum(axis=0))
        for mixture, share in zip(mixtures, shares, strict=True)
    ]
    joint = jax.tree.map(lambda *parts: jnp.concatenate(parts), *weighted)
    stars = 1 - shares.sum(axis=0)
    return joint, jnp.where(stars > 1e-6, stars, 0)  # what is less is only rounding
