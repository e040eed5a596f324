"""Redshift densities, and every number that is read from them.

Each method describes a galaxy by a mixture of Gaussians in t = ln(1 + z), cut off at z = 0.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import erf

_LEVELS = (0.16, 0.5, 0.84)
_QUANTILE_STEPS = 24
_MODE_STEPS = 12


class Mixture(NamedTuple):
    """Each array is (components, rows). The shares of a row need not sum to 1."""

    shares: Array
    means: Array
    widths: Array


def mass_below(mixture: Mixture, t: Array | float) -> Array:
    """The mixture's mass below `t` (rows,), before the cut."""
    return jnp.sum(mixture.shares * _normal_cdf((t - mixture.means) / mixture.widths), axis=0)


def height(mixture: Mixture, t: Array) -> Array:
    """The mixture's density at `t` (rows,), before the cut."""
    return jnp.sum(_component_heights(mixture, t), axis=0)


def summarise(mixture: Mixture) -> dict[str, Array]:
    """Point estimates and the 68% interval, each (rows,), named as the output columns."""
    cut = mass_below(mixture, 0.0)
    kept = mixture.shares.sum(axis=0) - cut
    low, median, high = jnp.expm1(
        jax.vmap(lambda level: _solve_mass(mixture, cut + level * kept))(jnp.array(_LEVELS))
    )
    shares, means, widths = mixture
    stretch = shares * jnp.exp(means + widths**2 / 2) * _normal_cdf(means / widths + widths)
    return {
        "z_phot": median,
        "z_err": (high - low) / 2,
        "z_mean": jnp.maximum(stretch.sum(axis=0) / kept - 1, 0),
        "z_median": median,
        "z_mode": jnp.expm1(_mode(mixture)),
        "z_16": low,
        "z_84": high,
    }


def on_grid(mixture: Mixture, grid: Array) -> Array:
    """p(z), of shape (rows, grid), at the redshifts `grid`."""
    kept = mixture.shares.sum(axis=0) - mass_below(mixture, 0.0)
    t = jnp.log1p(jnp.maximum(grid, 0))[None]

    def add(total: Array, component: Mixture) -> tuple[Array, None]:
        return total + _component_heights(jax.tree.map(lambda a: a[:, None], component), t), None

    total, _ = jax.lax.scan(add, jnp.zeros((len(kept), t.size), kept.dtype), mixture, unroll=5)
    return total / kept[:, None] * jnp.where(grid >= 0, jnp.exp(-t[0]), 0)[None]


def _normal_cdf(x: Array) -> Array:
    return 0.5 + 0.5 * erf(x / 2**0.5)


def _component_heights(mixture: Mixture, t: Array) -> Array:
    shares, means, widths = mixture
    # The floor keeps the result out of the subnormal range, where a CPU is slow.
    exponent = jnp.maximum(-0.5 * ((t - means) / widths) ** 2, -60)
    return shares / widths / (2 * jnp.pi) ** 0.5 * jnp.exp(exponent)


def _solve_mass(mixture: Mixture, mass: Array) -> Array:
    """The t with `mass` below it, by Newton's method inside a shrinking bracket."""

    def refine(_: int, search: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        low, t, high = search
        excess = mass_below(mixture, t) - mass
        low, high = jnp.where(excess < 0, t, low), jnp.where(excess < 0, high, t)
        newton = t - excess / height(mixture, t)
        return low, jnp.where((newton >= low) & (newton <= high), newton, (low + high) / 2), high

    high = jnp.max(jnp.maximum(mixture.means, 0) + 3 * mixture.widths, axis=0)
    centre = jnp.sum(mixture.shares * mixture.means, axis=0) / mixture.shares.sum(axis=0)
    start = jnp.zeros_like(high), jnp.clip(centre, 0, high), high
    return jax.lax.fori_loop(0, _QUANTILE_STEPS, refine, start)[1]


def _mode(mixture: Mixture) -> Array:
    """The t of the peak of p(z): from the best component's centre, climb by mean shift."""
    centres = jnp.maximum(mixture.means, 0)
    heights = jax.lax.map(lambda t: height(mixture, t) * jnp.exp(-t), centres)
    start = jnp.take_along_axis(centres, heights.argmax(axis=0)[None], axis=0)[0]

    def climb(_: int, t: Array) -> Array:
        own = _component_heights(mixture, t)
        pull = own / mixture.widths**2
        # The `own` term is the slope of dt/dz, which moves the peak of p(z) from that of p(t).
        return jnp.maximum(jnp.sum(pull * mixture.means - own, axis=0) / pull.sum(axis=0), 0)

    return jax.lax.fori_loop(0, _MODE_STEPS, climb, start)
