"""Mixture density networks: SiLU networks whose outputs describe a mixture of Gaussians."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jphotoz.networks.density import Mixture
from jphotoz.networks.ensemble import init_ensemble
from jphotoz.networks.mlp import Layer, Params, activations

COMPONENTS = 5
_NARROWEST, _WIDEST = 0.005, 2.0  # in standard deviations of the target


def init_mixtures(seed: int, inputs: int, hidden: tuple[int, ...], members: int) -> Params:
    """Stacked networks that start with broad components, spread over a standardised target."""
    *layers, last = init_ensemble(seed, (inputs, *hidden, 3 * COMPONENTS), members)
    bias = np.concatenate([np.zeros(COMPONENTS), np.linspace(-1, 1, COMPONENTS), [-1] * COMPONENTS])
    start = np.asarray(last.weights) / 10, np.tile(bias.astype(np.float32), (members, 1))
    return (*layers, Layer(*jax.device_put(start)))


def components(params: Params, columns: Array) -> tuple[Array, Array, Array]:
    """Log shares, means and widths, each (components, rows), for `columns` (inputs, rows)."""
    logits, means, spreads = jnp.split(activations(params, columns, jax.nn.silu)[-1], 3)
    widths = _NARROWEST + _WIDEST * jax.nn.sigmoid(spreads)
    return jax.nn.log_softmax(logits, axis=0), means, widths


def surprise(params: Params, columns: Array, target: Array) -> Array:
    """The negative log likelihood (rows,) of `target`."""
    log_shares, means, widths = components(params, columns)
    terms = log_shares - jnp.log(widths) - 0.5 * ((target - means) / widths) ** 2
    return 0.5 * jnp.log(2 * jnp.pi) - jax.nn.logsumexp(terms, axis=0)


@jax.jit
def member_mixtures(params: Params, columns: Array) -> Mixture:
    """Each stacked network's mixture, as arrays (members, components, rows)."""
    log_shares, means, widths = jax.vmap(components, (0, None))(params, columns)
    return Mixture(jnp.exp(log_shares), means, widths)
