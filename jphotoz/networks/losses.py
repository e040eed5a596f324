"""Losses for Levenberg-Marquardt.

A loss maps outputs and targets (rows,) and a scale to each row's cost and its weight in JᵀJ.
The weight stands for half the cost's second derivative, and is positive.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

Loss = Callable[[Array, Array, ArrayLike], tuple[Array, Array]]


def squared(output: Array, target: Array, scale: ArrayLike) -> tuple[Array, Array]:
    """r², for the residual r. The fit is the conditional mean."""
    return (output - target) ** 2, jnp.ones_like(output)


def robust(output: Array, target: Array, scale: ArrayLike) -> tuple[Array, Array]:
    """Pseudo-Huber: r² for |r| ≪ scale and 2·scale·|r| beyond, so outliers pull less."""
    residual = output - target
    root = jnp.sqrt(1 + (residual / scale) ** 2)
    return 2 * residual**2 / (1 + root), 1 / root


def log_mean(output: Array, target: Array, scale: ArrayLike) -> tuple[Array, Array]:
    """The exponential likelihood of a positive `target`. The fit is the log of its mean."""
    return 2 * (output + target * jnp.exp(-output)), jnp.ones_like(output)
