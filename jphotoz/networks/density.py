"""Redshift densities, and every number that is read from them.

Each method describes a galaxy by a mixture of Gaussians in t = ln(1 + z), cut off at z = 0.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import erf, logit

_LEVELS = (0.16, 0.5, 0.84)
_MASS_TOLERANCE = 2e-5
_NEWTON_STEPS, _MOST_QUANTILE_STEPS = 6, 50
_MODE_STEPS = 12
_FUSED_COMPONENTS = 6  # this many are summed in one pass over the rows
_HALVING_SCALE = (2 * math.log(2)) ** -0.5  # a Gaussian is 2 ** -(this × distance in σ)²
_POWER_OF_TWO = (0.0095701, 0.05591786, 0.24024745, 0.69312181, 0.99999926)  # 2 ** x for |x| ≤ ½


class Mixture(NamedTuple):
    """Each array is (components, rows). The shares of a row need not sum to 1."""

    shares: Array
    means: Array
    widths: Array


class Summary(NamedTuple):
    """The columns that `predict` writes, in order, each (rows,)."""

    z_phot: Array
    z_err: Array
    z_mean: Array
    z_median: Array
    z_mode: Array
    z_16: Array
    z_84: Array


def summarise(mixture: Mixture, at_zero: Array | None = None) -> Summary:
    """Point estimates and the 68% interval. With the probability `at_zero`, z is exactly 0."""
    levels = jnp.array(_LEVELS)[:, None] * jnp.ones_like(mixture.means[:1])
    low, median, high = quantiles(mixture, levels, at_zero)
    mode, average = jnp.expm1(_mode(mixture)), mean(mixture)
    if at_zero is not None:
        mode, average = jnp.where(at_zero >= 0.5, 0, mode), average * (1 - at_zero)
    return Summary(median, (high - low) / 2, average, median, mode, low, high)


def quantiles(mixture: Mixture, levels: Array, at_zero: Array | None = None) -> Array:
    """The redshift with the probability `levels` (levels, rows) below it."""
    if at_zero is not None:
        levels = (levels - at_zero[None]) / jnp.maximum(1 - at_zero[None], 1e-12)
    z = jnp.expm1(_solve_levels(mixture, jnp.clip(levels, 1e-6, 1 - 1e-6)))
    return z if at_zero is None else jnp.where(levels > 0, z, 0)


def normalised(mixture: Mixture, total: Array | float = 1.0) -> Mixture:
    """`mixture`, with the probability `total` (rows,) above z = 0."""
    factor = total / _mass_either_side_of_zero(mixture)[1]
    return mixture._replace(shares=mixture.shares * factor[None])


def mean(mixture: Mixture) -> Array:
    """The mean of z (rows,). That of 1 + z is Σ share × exp(μ + σ²/2) Φ(μ/σ + σ)."""

    def one_plus_z(c: Mixture) -> Array:
        above_zero = _normal_cdf(c.means / c.widths + c.widths)
        return c.shares * jnp.exp(c.means + c.widths**2 / 2) * above_zero

    return jnp.maximum(_total(one_plus_z, mixture) / _mass_either_side_of_zero(mixture)[1] - 1, 0)


def log_pdf(mixture: Mixture, z: Array) -> Array:
    """ln p(z) at one redshift for each row: finite however far into a tail, and -∞ below 0."""
    chex.assert_shape(z, mixture.means.shape[1:])
    t = jnp.log1p(jnp.where(z >= 0, z, 0))
    terms = jax.scipy.stats.norm.logpdf(t[None], mixture.means, mixture.widths)
    terms += jnp.log(jnp.maximum(mixture.shares, 1e-30))
    value = jax.nn.logsumexp(terms, axis=0) - jnp.log(_mass_either_side_of_zero(mixture)[1]) - t
    return jnp.where(z >= 0, value, jnp.where(z < 0, -jnp.inf, jnp.nan))


def cdf(mixture: Mixture, t: Array) -> Array:
    """The probability below one t = ln(1 + z) for each row."""
    chex.assert_shape(t, mixture.means.shape[1:])
    cut, kept = _mass_either_side_of_zero(mixture)
    return (_total(lambda c: _mass_below(c, t), mixture) - cut) / kept


def on_grid(mixture: Mixture, grid: Array, at_zero: Array | None = None) -> Array:
    """p(z), of shape (rows, grid), at the redshifts `grid`.

    The probability `at_zero` becomes a spike of that area at the point 0, if the grid has it.
    """
    chex.assert_rank(grid, 1)
    t = jnp.log1p(jnp.maximum(grid, 0))[None]
    scaled = normalised(mixture, 1.0 if at_zero is None else 1 - at_zero)
    by_row = jax.tree.map(lambda array: array[..., None], scaled)
    pdf = _total(lambda c: _height(c, t), by_row, _FUSED_COMPONENTS)
    pdf *= jnp.where(grid[None] >= 0, jnp.exp(-t), 0)
    if at_zero is None:
        return pdf
    edges = jnp.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]])
    spike = ((edges[:-1] <= 0) & (edges[1:] > 0)) / jnp.diff(edges)
    return pdf + at_zero[:, None] * spike[None]


def heights(mixture: Mixture, t: Array) -> Array:
    """p(z), but for a factor per row, at each row's own points t (points, rows)."""
    return _total(lambda c: _height(c, t), _with_points_axis(mixture)) * jnp.exp(-t)


def climb(mixture: Mixture, start: Array) -> Array:
    """The t of the peak of p(z) that is uphill from `start` (rows,), by mean shift."""

    def step(_: int, t: Array) -> Array:
        def terms(c: Mixture) -> tuple[Array, Array]:
            # The -1 is the slope of dt/dz, which moves the peak of p(z) from that of p(t).
            return _height(c, t) * (c.means / c.widths**2 - 1), _height(c, t) / c.widths**2

        return jnp.maximum(jnp.divide(*_total(terms, mixture)), 0)

    return jax.lax.fori_loop(0, _MODE_STEPS, step, start)


def _total(term: Callable[[Mixture], Any], mixture: Mixture, unroll: int = 1) -> Any:
    """The sum of `term` over the components, as a loop: a CPU vectorises a reduction poorly."""
    first = jax.eval_shape(term, jax.tree.map(lambda array: array[0], mixture))

    def add(total: Any, component: Mixture) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, term(component)), None

    unroll = _FUSED_COMPONENTS if len(mixture.shares) <= _FUSED_COMPONENTS else unroll
    return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, first), mixture, unroll=unroll)[0]


def _normal_cdf(x: Array) -> Array:
    return 0.5 + 0.5 * erf(x * 0.5**0.5)


def _mass_below(component: Mixture, t: Array | float) -> Array:
    return component.shares * _normal_cdf((t - component.means) * (1 / component.widths))


def _height(component: Mixture, t: Array) -> Array:
    shares, means, widths = component
    # The floor keeps the result out of the subnormal range, where a CPU is slow.
    halvings = jnp.minimum(((t - means) * (_HALVING_SCALE / widths)) ** 2, 86)
    return shares / widths * (2 * jnp.pi) ** -0.5 * _half_to_the(halvings)


def _half_to_the(power: Array) -> Array:
    """2 ** -`power` from 0 to 126. In float32 it is within 3e-6, for half the work of `exp`."""
    if power.dtype != jnp.float32:
        return jnp.exp2(-power)
    whole = jax.lax.round(power, jax.lax.RoundingMethod.TO_NEAREST_EVEN)
    bits = (127 - whole.astype(jnp.int32)) << 23  # of the float 2 ** -whole
    rest: Array | float = _POWER_OF_TWO[0]
    for term in _POWER_OF_TWO[1:]:
        rest = rest * (whole - power) + term
    return rest * jax.lax.bitcast_convert_type(bits, jnp.float32)


def _mass_either_side_of_zero(mixture: Mixture) -> tuple[Array, Array]:
    """The mass below z = 0, which is cut off, and the mass above, which is kept."""
    chex.assert_rank(mixture, 2)
    chex.assert_equal_shape(mixture)
    below, everything = _total(lambda c: (_mass_below(c, 0.0), c.shares), mixture)
    return below, everything - below


def _with_points_axis(mixture: Mixture) -> Mixture:
    """Arrays (components, 1, rows), to evaluate at several points (points, rows) of each row."""
    return jax.tree.map(lambda array: array[:, None], mixture)


def _solve_levels(mixture: Mixture, levels: Array) -> Array:
    """The t with each of `levels` (levels, rows) below it, by Newton's method inside a bracket.

    A row that has converged stays put while the others go on, so it does not depend on them.
    """
    cut, kept = (side[None] for side in _mass_either_side_of_zero(mixture))
    mixture, mass = _with_points_axis(mixture), cut + levels * kept

    def refine(search: tuple[Any, ...]) -> tuple[Any, ...]:
        steps, _, low, t, high = search
        below, slope = _total(lambda c: (_mass_below(c, t), _height(c, t)), mixture)
        excess = below - mass
        low, high = jnp.where(excess < 0, t, low), jnp.where(excess < 0, high, t)
        newton = t - excess / slope
        # Newton's method can bounce between two peaks, so a slow search bisects every other step.
        trusted = (newton > low) & (newton < high) & ((steps < _NEWTON_STEPS) | (steps % 2 == 0))
        moved = jnp.where(trusted, newton, (low + high) / 2)
        unconverged = jnp.abs(excess) > _MASS_TOLERANCE * kept
        return steps + 1, unconverged.any(), low, jnp.where(unconverged, moved, t), high

    total, first, peak = _total(
        lambda c: (c.shares, c.shares * c.means, c.shares / c.widths), mixture
    )
    highest = jnp.max(jnp.maximum(mixture.means, 0) + 5 * mixture.widths, axis=0)
    high = jnp.broadcast_to(highest, mass.shape)
    # Start from the quantiles of one Gaussian, of the same mean and the harmonic mean width.
    guess = first / total + 0.6 * logit(levels) * total / peak
    start = 0, True, jnp.zeros_like(high), jnp.clip(guess, 0, high), high
    return jax.lax.while_loop(lambda s: s[1] & (s[0] < _MOST_QUANTILE_STEPS), refine, start)[3]


def _mode(mixture: Mixture) -> Array:
    """The t of the highest peak of p(z), from the best of the components' centres."""
    centres = jnp.maximum(mixture.means, 0)
    tall = heights(mixture, centres)
    start = jnp.max(jnp.where(tall == tall.max(axis=0, keepdims=True), centres, 0), axis=0)
    return climb(mixture, start)
