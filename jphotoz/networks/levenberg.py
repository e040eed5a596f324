"""Levenberg-Marquardt for one network: `init`, then a pure `step`.

The objective is E = Σ w·cost(output, target) + decay·|weights|², with row weights w that sum
to 1. With g half its gradient and H = Jᵀ W J + decay, a step solves (H + μ I) Δ = -g by
Cholesky. It is taken if E falls; otherwise the damping μ grows and the solve is repeated.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_solve
from jax.typing import ArrayLike

from jphotoz.networks import losses
from jphotoz.networks.jacobian import Blocks, assemble, curvature_blocks
from jphotoz.networks.mlp import Layer, Params, forward
from jphotoz.networks.rows import Chunk, Rows, sum_chunks

INITIAL_DAMPING = 0.1
MAX_DAMPING = 1e6


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Objective:
    """What is minimised. Only a new `loss` needs compiling again.

    Each step adds `relative_decay` times the current mean cost to `decay`. That is what a fixed
    prior on the weights does when the noise is unknown: noisier data get smoother fits.
    """

    loss: losses.Loss = field(default=losses.squared, metadata={"static": True})
    scale: float = 1.0
    decay: float = 0.0
    relative_decay: float = 0.0


class State(NamedTuple):
    """A network and its damping μ."""

    params: Params
    damping: Array


class StepInfo(NamedTuple):
    """Whether a step was taken, and the mean costs (without the decay) where it ended."""

    accepted: Array
    train_error: Array
    validation_error: Array


def init(params: Params, damping: float = INITIAL_DAMPING) -> State:
    """The state from which to train `params`."""
    return State(params, jnp.asarray(damping, params[0].bias.dtype))


def gauss_newton_matrix(
    params: Params,
    rows: Rows,
    objective: Objective,
    first: ArrayLike = 0,
    count: ArrayLike | None = None,
) -> Array:
    """Jᵀ W J (parameters, parameters), from all chunks or estimated from `count` of them."""

    def term(chunk: Chunk) -> tuple[Blocks, Array]:
        _, curvature = objective.loss(forward(params, chunk.columns), chunk.target, objective.scale)
        blocks = curvature_blocks(params, chunk.columns, chunk.train_weight * curvature)
        return blocks, chunk.train_weight.sum()

    blocks, share = sum_chunks(term, rows, first, count)
    share = jnp.where(share > 0, share, 1)
    return assemble(params, jax.tree.map(lambda block: block / share, blocks))


@jax.jit
def step(
    state: State,
    rows: Rows,
    objective: Objective,
    first: ArrayLike = 0,
    count: ArrayLike | None = None,
    active: ArrayLike = True,
) -> tuple[State, StepInfo]:
    """One step. With `count`, JᵀJ comes from that many chunks, starting at `first`.

    The gradient and the acceptance test always use every row, so the minimum is the same.
    Under `vmap`, a member that is not `active` stays as it is and keeps no other waiting.
    """
    start, unravel = ravel_pytree(state.params)

    def chunk_errors(params: Params, chunk: Chunk) -> tuple[Array, Array]:
        cost, _ = objective.loss(forward(params, chunk.columns), chunk.target, objective.scale)
        return jnp.sum(cost * chunk.train_weight), jnp.sum(cost * chunk.validation_weight)

    errors, slopes = sum_chunks(
        lambda chunk: jax.value_and_grad(chunk_errors, has_aux=True)(state.params, chunk), rows
    )
    strength = objective.decay + objective.relative_decay * errors[0]
    decay = strength * _weight_mask(state.params)
    gradient = ravel_pytree(slopes)[0] / 2 + decay * start
    matrix = gauss_newton_matrix(state.params, rows, objective, first, count)
    # Below this, rounding makes the matrix of collinear inputs indefinite.
    floor = jnp.finfo(start.dtype).eps * jnp.diagonal(matrix).max()

    def attempt(search: _Search) -> _Search:
        change = -_solve(matrix, decay + search.damping, gradient)
        trial = unravel(start + change)
        trial_errors = sum_chunks(lambda chunk: chunk_errors(trial, chunk), rows)
        gain = errors[0] - trial_errors[0] - jnp.sum(decay * change * (2 * start + change))
        promised = jnp.sum(change * (search.damping * change - gradient))
        accepted = gain > 0  # False for NaN, which is how a failed factorisation shows
        # Nielsen's rule: damp less the better the quadratic model foretold the gain.
        relief = jnp.clip(1 - (2 * gain / promised - 1) ** 3, 1 / 3, 2)
        damping = jnp.maximum(search.damping * jnp.where(accepted, relief, search.growth), floor)
        return _Search(change, damping, 2 * search.growth, StepInfo(accepted, *trial_errors))

    unmoved = StepInfo(jnp.asarray(False), *errors)
    search = jax.lax.while_loop(
        lambda search: active & ~search.info.accepted & (search.damping < MAX_DAMPING),
        attempt,
        _Search(jnp.zeros_like(start), state.damping, jnp.asarray(3, start.dtype), unmoved),
    )
    end, info = jax.tree.map(
        lambda new, old: jnp.where(search.info.accepted, new, old),
        (start + search.change, search.info),
        (start, unmoved),
    )
    return State(unravel(end), search.damping), info


class _Search(NamedTuple):
    change: Array
    damping: Array
    growth: Array
    info: StepInfo


def _solve(matrix: Array, diagonal: Array, right: Array) -> Array:
    def by_cholesky(matrix: Array, diagonal: Array, right: Array) -> Array:
        # The transpose is the same matrix, already in the column order that LAPACK wants.
        damped = (matrix + jnp.diag(diagonal)).T
        return cho_solve((jax.lax.linalg.cholesky(damped, symmetrize_input=False), True), right)

    # A batched LAPACK call blocks one of XLA's CPU threads while it waits for the others, so
    # as many such calls at once as there are cores deadlock.
    on_cpu = jax.default_backend() == "cpu"
    return (sequential_vmap(by_cholesky) if on_cpu else by_cholesky)(matrix, diagonal, right)


def _weight_mask(params: Params) -> Array:
    """1 for each weight and 0 for each bias, which does not decay."""
    return ravel_pytree([Layer(jnp.ones_like(w), jnp.zeros_like(b)) for w, b in params])[0]
