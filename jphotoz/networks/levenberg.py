"""Levenberg-Marquardt for one network: `init`, then a pure `step`.

The objective is E = Σ w·cost(output, target) + decay·|weights|², with row weights w that sum
to 1. With g half its gradient and H = Jᵀ W J + decay, a step solves (H + μ I) Δ = -g by
Cholesky. It is taken if E falls; otherwise the damping μ grows and the solve is repeated.
Conjugate gradients can stand in for Cholesky, and then H is never formed.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_solve
from jax.typing import ArrayLike

from jphotoz.networks.jacobian import Submatrices, assemble, submatrices
from jphotoz.networks.losses import Objective
from jphotoz.networks.mlp import Activation, Layer, Params, forward
from jphotoz.networks.rows import Block, PackedRows, sum_blocks
from jphotoz.networks.stopping import StepInfo

INITIAL_DAMPING = 0.1
MAX_DAMPING = 1e6


class State(NamedTuple):
    """A network and its damping μ."""

    params: Params
    damping: Array


def init(params: Params, damping: float = INITIAL_DAMPING) -> State:
    """The state from which to train `params`."""
    return State(params, jnp.asarray(damping, params[0].bias.dtype))


class Sums(NamedTuple):
    """What a step needs from the rows. Those of different rows add up."""

    errors: tuple[Array, Array]  # on the training and the validation rows
    slopes: Params  # of the training error
    products: Submatrices | None  # of JᵀWJ, if it is formed
    share: Array  # of the training weight, in the blocks that JᵀWJ comes from


def row_sums(
    params: Params,
    rows: PackedRows,
    objective: Objective,
    first: ArrayLike = 0,
    count: ArrayLike | None = None,
    activation: Activation = jnp.tanh,
    part: tuple[ArrayLike, ArrayLike] = (0, 1),
    with_matrix: bool = True,
) -> Sums:
    """Nearly all of a step's work. With `part` = (i, n), that of the ith of n parts of the rows."""

    def products(block: Block) -> tuple[Submatrices | None, Array]:
        if not with_matrix:
            return None, block.train_weight.sum()
        weights = _row_weights(objective, forward(params, block.inputs, activation), block)
        return submatrices(params, block.inputs, weights, activation), block.train_weight.sum()

    with_slopes = jax.value_and_grad(partial(_errors, objective, activation), has_aux=True)
    errors, slopes = sum_blocks(partial(with_slopes, params), rows, part=part)
    return Sums(errors, slopes, *sum_blocks(products, rows, first, count, part))


def gauss_newton_matrix(params: Params, sums: Sums) -> Array:
    """Jᵀ W J (parameters, parameters), estimated from the blocks that `sums` took it from."""
    share = jnp.where(sums.share > 0, sums.share, 1)
    return assemble(params, jax.tree.map(lambda part: part / share, sums.products))


@partial(jax.jit, static_argnames=("activation", "iterations"))
def step(
    state: State,
    rows: PackedRows,
    objective: Objective,
    first: ArrayLike = 0,
    count: ArrayLike | None = None,
    active: ArrayLike = True,
    activation: Activation = jnp.tanh,
    sums: Sums | None = None,
    iterations: int | None = None,
) -> tuple[State, StepInfo]:
    """One step. With `count`, JᵀJ comes from that many blocks, starting at `first`.

    The gradient and the acceptance test always use every row, so the minimum is the same.
    Under `vmap`, a member that is not `active` stays as it is, at no cost to the others.
    Give `sums` if they have already been made, as by several cores. With `iterations`, that many
    of conjugate gradients replace Cholesky, at a cost that is linear in the parameters.
    """
    chex.assert_rank([state.damping, rows.blocks.inputs, rows.blocks.train_weight], [0, 3, 2])
    start, unravel = ravel_pytree(state.params)
    problem = state.params, rows, objective, first, count, activation
    sums = sums or row_sums(*problem, with_matrix=iterations is None)
    errors, floor = sums.errors, jnp.finfo(start.dtype).eps
    if iterations is None:
        matrix = gauss_newton_matrix(state.params, sums)
        # Below this damping, rounding makes the matrix of collinear inputs indefinite.
        solve, floor = partial(_solve, matrix), floor * jnp.diagonal(matrix).max()
    else:
        solve = partial(_solve_roughly, partial(_times_matrix, *problem, sums.share), iterations)
    strength = objective.decay + objective.relative_decay * jnp.abs(errors[0])
    decay = strength * _weight_mask(state.params)
    gradient = ravel_pytree(sums.slopes)[0] / 2 + decay * start

    def attempt(search: _Search) -> _Search:
        change = -solve(decay + search.damping, gradient)
        trial = unravel(start + change)
        trial_errors = sum_blocks(partial(_errors, objective, activation, trial), rows)
        gain = errors[0] - trial_errors[0] - jnp.sum(decay * change * (2 * start + change))
        predicted = jnp.sum(change * (search.damping * change - gradient))
        accepted = gain > 0  # False for NaN, which is how a failed factorisation shows
        # Nielsen's rule: the closer the gain is to the quadratic model's, the less damping.
        factor = jnp.clip(1 - (2 * gain / predicted - 1) ** 3, 1 / 3, 2)
        damping = jnp.maximum(search.damping * jnp.where(accepted, factor, search.growth), floor)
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


def _errors(
    objective: Objective, activation: Activation, params: Params, block: Block
) -> tuple[Array, Array]:
    cost = objective.costs(forward(params, block.inputs, activation), block.targets)
    return jnp.sum(cost * block.train_weight), jnp.sum(cost * block.validation_weight)


def _row_weights(objective: Objective, outputs: Array, block: Block) -> Array:
    """W (outputs, rows)."""
    return block.train_weight[None] * objective.curvatures(outputs, block.targets)


def _times_matrix(
    params: Params,
    rows: PackedRows,
    objective: Objective,
    first: ArrayLike,
    count: ArrayLike | None,
    activation: Activation,
    share: Array,
    vector: Array,
) -> Array:
    """Jᵀ W J `vector`, by a pass forward through the network and one back."""
    direction = ravel_pytree(params)[1](vector)

    def product(block: Block) -> Params:
        outputs, push = jax.linearize(lambda own: forward(own, block.inputs, activation), params)
        weighted = _row_weights(objective, outputs, block) * push(direction)
        return jax.linear_transpose(push, params)(weighted)[0]

    return ravel_pytree(sum_blocks(product, rows, first, count))[0] / jnp.where(share > 0, share, 1)


def _solve_roughly(
    times_matrix: Callable[[Array], Array], iterations: int, diagonal: Array, right: Array
) -> Array:
    """Conjugate gradients from 0. JAX's own `cg` would compile the product a second time."""

    def iterate(_: int, search: tuple[Array, ...]) -> tuple[Array, ...]:
        solution, residual, direction = search
        product, before = times_matrix(direction) + diagonal * direction, jnp.sum(residual**2)
        length = jnp.where(before > tiny, before / jnp.sum(direction * product), 0)
        residual -= length * product
        turned = residual + jnp.sum(residual**2) / jnp.maximum(before, tiny) * direction
        return solution + length * direction, residual, turned

    tiny = jnp.finfo(right.dtype).eps ** 2 * jnp.sum(right**2)
    return jax.lax.fori_loop(0, iterations, iterate, (jnp.zeros_like(right), right, right))[0]


def _solve(matrix: Array, diagonal: Array, right: Array) -> Array:
    def by_cholesky(matrix: Array, diagonal: Array, right: Array) -> Array:
        # The transpose is the same matrix, already in the column order that LAPACK wants.
        damped = (matrix + jnp.diag(diagonal)).T
        return cho_solve((jax.lax.linalg.cholesky(damped, symmetrize_input=False), True), right)

    # A batched LAPACK call blocks one of XLA's CPU threads while it waits for the others, so
    # as many such calls at once as there are cores deadlock.
    return jax.lax.platform_dependent(
        matrix, diagonal, right, cpu=sequential_vmap(by_cholesky), default=by_cholesky
    )


def _weight_mask(params: Params) -> Array:
    """1 for each weight and 0 for each bias, which does not decay."""
    return ravel_pytree([Layer(jnp.ones_like(w), jnp.zeros_like(b)) for w, b in params])[0]
