"""Training stacked networks by AdamW, for those too large for Levenberg-Marquardt."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from numpy.typing import NDArray

from jphotoz.networks import stopping
from jphotoz.networks.mlp import Activation, Params
from jphotoz.networks.rounds import Checkpoint, TrainedEnsemble, run_rounds
from jphotoz.networks.stopping import MemberState, StepInfo, StoppingRule
from jphotoz.progress import Progress
from jphotoz.runtime import group_size, map_members, replicate, shard
from jphotoz.runtime.compiling import MATRIX_PRODUCTS
from jphotoz.stats.resampling import resample

__all__ = ["AdamW", "train_adam"]

# Each row's cost, from a network, its inputs (inputs, rows), its targets (rows,) and activation.
Cost = Callable[[Params, Array, Array, Activation], Array]

EPOCH_STEPS = 100  # the steps between two looks at the validation rows
_VALIDATION_ROWS = 2048


class AdamW(NamedTuple):
    """The optimiser's numbers. They are traced, so changing one compiles nothing."""

    rate: float  # the peak, after which it falls to 0 as a cosine
    decay: float
    warm_up_steps: int
    gradient_limit: float  # on its norm
    second_moment_decay: float
    averaging: float  # the decay of the running mean of the weights

    def optimiser(self, steps: int) -> optax.GradientTransformation:
        warm_up, cosine = optax.linear_schedule(0, 1, 1), optax.cosine_decay_schedule(1, 1)

        def rate(done: Array) -> Array:  # schedules of unit length, as optax cannot trace lengths
            return self.rate * warm_up((done + 1) / self.warm_up_steps) * cosine((done + 1) / steps)

        return optax.chain(
            optax.clip_by_global_norm(self.gradient_limit),
            optax.adamw(rate, b2=self.second_moment_decay, weight_decay=self.decay),
        )


class AdamState(NamedTuple):
    """All weights are in one vector, so a step is a few long operations and not many short ones."""

    weights: Array
    moments: optax.OptState
    average: optax.EmaState  # of the weights; this is what gets validated and kept


def train_adam(
    starts: Params,
    x: NDArray,
    y: NDArray,
    cost: Cost,
    adamw: AdamW,
    activation: Activation = jnp.tanh,
    *,
    weights: NDArray,
    validation: NDArray,
    epochs: int,
    patience: int,
    batch_rows: int = 256,
    seed: int = 0,
    progress: Progress | None = None,
    checkpoint: Checkpoint | None = None,
) -> TrainedEnsemble:
    """Train the stacked `starts` on `x` (rows, inputs), for `epochs` of EPOCH_STEPS batches.

    Batches are drawn in proportion to `weights`, (rows,) or (members, rows). Each member is kept
    at its best epoch on its own rows of the mask `validation` (members, rows).
    """
    chex.assert_shape(
        [x, y, validation], [(len(y), None), (len(x),), (len(starts[0].bias), len(x))]
    )
    padding = (0, (1 << (len(y) - 1).bit_length()) - len(y))  # similar sizes share compiled code
    data = replicate(np.pad(np.column_stack([x, y]).astype(np.float32), [padding, (0, 0)]))
    rule, weights = StoppingRule(epochs, patience, 0.0), np.broadcast_to(weights, validation.shape)
    pairs = zip(weights, validation, strict=True)
    held = np.stack([_draw((seed, 0), own * mask, _VALIDATION_ROWS) for own, mask in pairs])

    def advance(group: MemberState, numbers: NDArray, done: int) -> tuple[MemberState, Array]:
        size = EPOCH_STEPS * batch_rows
        rows = np.stack(
            [_draw((seed, n, done), weights[n] * ~validation[n], size) for n in numbers]
        )
        own_rows = shard((rows, held[numbers]))
        return _epoch(cost, activation, adamw, rule, data, group, *own_rows, done + 1)

    size = group_size(len(validation), 1e7)
    return run_rounds(_start_all(starts, adamw), advance, size, epochs, progress, checkpoint)


def _draw(seed: tuple[int, ...], weights: NDArray, size: int) -> NDArray:
    return resample(np.random.default_rng(seed), weights, size)


@jax.jit
@partial(jax.vmap, in_axes=(0, None))
def _start_all(params: Params, adamw: AdamW) -> MemberState:
    weights, _ = ravel_pytree(params)
    moments, average = adamw.optimiser(1).init(weights), optax.ema(adamw.averaging).init(weights)
    return stopping.start(AdamState(weights, moments, average), params)


@partial(jax.jit, static_argnums=(0, 1), compiler_options=MATRIX_PRODUCTS)
def _epoch(
    cost: Cost,
    activation: Activation,
    adamw: AdamW,
    rule: StoppingRule,
    data: Array,
    group: MemberState,
    rows: Array,
    held: Array,
    epoch: Array,
) -> tuple[MemberState, Array]:
    optimiser, averager = adamw.optimiser(rule.epochs * EPOCH_STEPS), optax.ema(adamw.averaging)
    _, unravel = ravel_pytree(jax.tree.map(lambda leaf: leaf[0], group.best))

    def mean_cost(params: Params, numbers: Array) -> Array:
        batch = data.at[numbers].get(mode="clip").T
        return cost(params, batch[:-1], batch[-1], activation).mean()

    def step(state: AdamState, numbers: Array) -> tuple[AdamState, Array]:
        value, gradient = jax.value_and_grad(mean_cost)(unravel(state.weights), numbers)
        change, moments = optimiser.update(ravel_pytree(gradient)[0], state.moments, state.weights)
        weights = optax.apply_updates(state.weights, change)
        return AdamState(weights, moments, averager.update(weights, state.average)[1]), value

    def advance(member: MemberState, rows: Array, held: Array) -> tuple[MemberState, Array]:
        state, costs = jax.lax.scan(step, member.state, rows.reshape(EPOCH_STEPS, -1))
        average = unravel(averager.update(state.weights, state.average)[0])
        info = StepInfo(jnp.asarray(True), costs.mean(), mean_cost(average, held))
        return stopping.record(member, state, average, info, rule, epoch)

    group, errors = map_members(advance, group, rows, held)
    return group, errors[None]
