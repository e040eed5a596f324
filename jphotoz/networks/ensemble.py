"""Training many networks at once by Levenberg-Marquardt, and choosing among them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from jphotoz.networks import levenberg, stopping
from jphotoz.networks.losses import Loss, Objective
from jphotoz.networks.mlp import Activation, Params, count_params
from jphotoz.networks.rounds import Checkpoint, TrainedEnsemble, run_rounds
from jphotoz.networks.rows import PackedRows, first_blocks, pack_rows
from jphotoz.networks.stopping import MemberState, Stop, StoppingRule
from jphotoz.progress import Progress, part_of
from jphotoz.runtime import cores_per_member, group_size, map_kernels, map_members, replicate
from jphotoz.runtime.compiling import QUICK_COMPILING, WIDE_VECTORS

ROUND_EPOCHS = 5  # between rounds, stopped members make room for the others
_FEWEST_BLOCKS_PER_CORE = 4
# After a warm-up: JᵀJ comes from one block in this many; the epochs are this many times fewer; and
# the damping starts low, because the networks are near their minimum.
_LATE_SAMPLING, _LATE_SHORTENING, _LATE_DAMPING = 24, 10, 1e-6


def train_ensemble(
    starts: Params,
    x: ArrayLike,
    y: ArrayLike,
    objective: Objective | Loss = Objective(),  # noqa: B008  (frozen)
    activation: Activation = jnp.tanh,
    *,
    weights: ArrayLike | None = None,
    validation: ArrayLike | None = None,
    epochs: int = 200,
    patience: int = 10,
    tolerance: float = 0.0,
    curvature: Literal["sampled", "exact"] = "sampled",
    rows_per_parameter: int = 8,
    iterations: int | None = None,
    warm_up_rows: int | None = None,
    brief: bool = False,
    progress: Progress | None = None,
    checkpoint: Checkpoint | None = None,
) -> TrainedEnsemble:
    """Train the stacked networks `starts`, in their own precision, each with its own damping.

    Args:
        starts: From `init_ensemble`, or from `init_params` vmapped over keys.
        x: Inputs (rows, inputs), scaled to a mean near 0 and a spread near 1.
        y: Targets (rows,) or (rows, outputs), scaled likewise.
        objective: The loss and the weight decay, or just a function of output and target.
        activation: That of the hidden layers. Give the same one to `apply`.
        weights: Row weights, (rows,) or (members, rows).
        validation: A mask, (rows,) or (members, rows), of rows that only decide when to stop.
        epochs: The most steps that a member may take.
        patience: A member stops after this many epochs without a gain on its validation rows.
        tolerance: The share by which the validation error must fall to count as a gain.
        curvature: Take each JᵀJ from a rotating sample of the rows, or from all of them.
        rows_per_parameter: The size of that sample.
        iterations: Solve each step by this many conjugate gradients, and not by Cholesky. That
            suits many inputs, as its cost is linear in the parameters.
        warm_up_rows: Given over twice as many rows, first train on this many, or on an eighth
            of them if that is more, for half the `epochs`. A tenth of the `epochs` then follow on
            all rows, and the result's history is of those alone.
        brief: Compile in half the time, for steps that may be half as fast.
        progress: Called after each round with the share of the work done.
        checkpoint: Keeps the state after each round, and gives it back to go on from.

    >>> from jphotoz.networks import init_ensemble
    >>> x = np.random.default_rng(0).normal(size=(500, 2))
    >>> fitted = train_ensemble(init_ensemble(0, (2, 6, 1), 2), x, np.sin(x[:, 0]), epochs=30)
    >>> bool(fitted.train_error.max() < 1e-3)
    True
    """
    import scipy.linalg  # noqa: F401  (the BLAS behind JAX's Cholesky, loaded so it can be limited)

    if epochs < 1:
        raise ValueError(f"epochs must be at least 1, not {epochs}")
    objective = Objective(objective) if callable(objective) else objective
    dtype, members = starts[0].bias.dtype, len(starts[0].bias)
    sizes = (starts[0].weights.shape[-1], *(layer.bias.shape[-1] for layer in starts))
    rows = _shuffled_rows(np.asarray(x, dtype), np.asarray(y, dtype), weights, validation, members)
    _, inputs, block_rows = rows.blocks.inputs.shape
    if inputs != sizes[0]:
        raise ValueError(f"the networks take {sizes[0]} inputs, but x has shape {np.shape(x)}")
    parameters = count_params(sizes)
    sample = -(-rows_per_parameter * parameters // block_rows)
    size = group_size(members, 16 * parameters * (sizes[-1] * block_rows + parameters))
    used, rule = int(rows.used), StoppingRule(epochs, patience, tolerance)
    cores = min(cores_per_member(members), used // _FEWEST_BLOCKS_PER_CORE)
    run: Callable[..., Any] = _run_brief_round if brief else _run_round
    if cores > 1 and not (iterations or brief):
        run = partial(_run_shared_epoch, cores)

    def train(
        rows: PackedRows, begun: MemberState, sample: int, rule: StoppingRule, *reporting: Any
    ) -> TrainedEnsemble:
        blocks = np.int32(int(rows.used) if curvature == "exact" else min(sample, int(rows.used)))
        advance = partial(
            run, _Job(activation, iterations, replicate(rows), objective, rule, blocks)
        )
        return run_rounds(begun, advance, size, rule.epochs, *reporting)

    begun = _start_all(starts, levenberg.INITIAL_DAMPING)
    if warm_up_rows and used > 2 * (first := -(-warm_up_rows // block_rows)):
        if not (checkpoint and checkpoint.exists()):
            half = rule._replace(epochs=-(-epochs // 2))
            part = first_blocks(rows, max(first, used // 8))
            early = train(part, begun, sample, half, part_of(progress, 0, 0.5))
            begun = _start_all(early.params, _LATE_DAMPING)
        # Beside a gradient of so many rows a better JᵀJ is cheap, and makes every step count.
        sample, progress = max(sample, used // _LATE_SAMPLING), part_of(progress, 0.5, 1)
        rule = rule._replace(epochs=-(-epochs // _LATE_SHORTENING))
    fitted = train(rows, begun, sample, rule, progress, checkpoint)
    validated = np.asarray(rows.blocks.validation_weight).any(axis=(1, 2))
    return fitted._replace(validation_error=np.where(validated, fitted.validation_error, np.nan))


def select_members(ensemble: TrainedEnsemble, rule: str = "mean") -> NDArray:
    """The numbers of the members to average. One that failed is never among them.

    The rule "mean" keeps all the others; "train" and "validation" keep the one whose error of
    that name is lowest.
    """
    error: dict[str, NDArray | float] = {
        "mean": 0.0,
        "train": ensemble.train_error,
        "validation": ensemble.validation_error,
    }
    sound = np.flatnonzero((ensemble.stop != Stop.FAILED) & np.isfinite(error[rule]))
    if not sound.size:
        raise FloatingPointError(f"no member has a finite error to select by '{rule}'")
    return sound if rule == "mean" else sound[[np.asarray(error[rule])[sound].argmin()]]


def take_members(params: Params, numbers: ArrayLike) -> Params:
    """The stacked networks with these `numbers`, or for a single number that one network."""
    return jax.tree.map(lambda leaf: np.asarray(leaf)[np.asarray(numbers)], params)


@jax.jit
@partial(jax.vmap, in_axes=(0, None))
def _start_all(params: Params, damping: float) -> MemberState:
    return stopping.start(levenberg.init(params, damping), params)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Job:
    """What stays the same from round to round."""

    activation: Activation = field(metadata={"static": True})
    iterations: int | None = field(metadata={"static": True})
    rows: PackedRows
    objective: Objective
    rule: StoppingRule
    sample: np.int32  # the blocks that each JᵀJ comes from

    def problem(self, number: Array, done: Array) -> tuple[PackedRows, Objective, Array, np.int32]:
        """The rows, objective, first block and sample of a member's step after `done` epochs."""
        blocks = self.rows.blocks
        # Members may share a single row of weights; clipping the index then picks that row.
        own = blocks._replace(
            train_weight=blocks.train_weight.at[number].get(mode="clip"),
            validation_weight=blocks.validation_weight.at[number].get(mode="clip"),
        )
        return PackedRows(own, self.rows.used), self.objective, done * self.sample, self.sample


def _round(
    job: _Job,
    group: MemberState,
    numbers: Array,
    done: Array,
    parts: list[levenberg.Sums] | None = None,
) -> tuple[MemberState, Array]:
    """The stacked members `numbers` after a round.

    Given the `parts` of the first epoch's sums, the round is that epoch alone.
    """
    sums = jax.tree.map(lambda *own: sum(own), *parts) if parts else None
    length = 1 if parts else ROUND_EPOCHS

    def advance(
        member: MemberState, number: Array, sums: levenberg.Sums | None, done: Array
    ) -> tuple[MemberState, Array]:
        options = member.stop == Stop.RUNNING, job.activation, sums, job.iterations
        state, info = levenberg.step(member.state, *job.problem(number, done), *options)
        return stopping.record(member, state, state.params, info, job.rule, done + 1)

    def next_epoch(carry: tuple[Array, MemberState, Array]) -> tuple[Array, MemberState, Array]:
        index, group, history = carry
        group, errors = map_members(partial(advance, done=done + index), group, numbers, sums)
        return index + 1, group, history.at[index].set(errors)

    history = jnp.full((length, len(numbers), 2), jnp.nan, group.train_error.dtype)
    _, group, history = jax.lax.while_loop(
        lambda carry: (carry[0] < length) & (carry[1].stop == Stop.RUNNING).any(),
        next_epoch,
        (jnp.int32(0), group, history),
    )
    return group, history


_run_round = jax.jit(_round, compiler_options=WIDE_VECTORS)
_run_brief_round = jax.jit(_round, compiler_options=QUICK_COMPILING)


def _run_shared_epoch(cores: int, *arguments: Any) -> tuple[MemberState, Array]:
    """One epoch of `_run_round`, with its sums over the rows shared between `cores` threads."""
    parts = map_kernels(
        lambda i: jax.block_until_ready(_part_sums((i, cores), *arguments)), range(cores)
    )
    return _run_round(*arguments, parts)


@partial(jax.jit, compiler_options=WIDE_VECTORS)
def _part_sums(
    part: tuple[Array, Array], job: _Job, group: MemberState, numbers: Array, done: Array
) -> levenberg.Sums:
    def sums(params: Params, number: Array) -> levenberg.Sums:
        return levenberg.row_sums(params, *job.problem(number, done), job.activation, part)

    return map_members(sums, group.state.params, numbers)


def _shuffled_rows(
    x: NDArray, y: NDArray, weights: ArrayLike | None, validation: ArrayLike | None, members: int
) -> PackedRows:
    """Checked rows in random order, so that any run of blocks is a fair sample."""
    weights = np.atleast_2d(np.ones(len(x)) if weights is None else np.asarray(weights, float))
    held = np.atleast_2d(np.zeros(len(x), bool) if validation is None else np.asarray(validation))
    if x.ndim != 2 or y.ndim > 2 or y.shape[:1] != x.shape[:1]:
        raise ValueError(f"x must be (rows, inputs) and y as long, not {x.shape} and {y.shape}")
    if held.dtype != bool or not {weights.shape, held.shape} <= {(1, len(x)), (members, len(x))}:
        raise ValueError("weights and the mask validation must be (rows,) or (members, rows)")
    if not all(np.isfinite(array).all() for array in (x, y, weights)) or (weights < 0).any():
        raise ValueError("x, y and weights must be finite, and weights not negative")
    if not ((weights > 0) & ~held).any(axis=1).all():
        raise ValueError("every member needs a training row of positive weight")
    order = np.random.default_rng(0).permutation(len(x))
    return pack_rows(x[order], y[order], weights[:, order], held[:, order])
