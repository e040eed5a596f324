"""Early stopping for a vmapped group of networks."""

from enum import IntEnum
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jphotoz.networks import levenberg
from jphotoz.networks.mlp import Params
from jphotoz.networks.rows import Rows

Tree = TypeVar("Tree")

ROUND_EPOCHS = 5  # between rounds, stopped members make room for the others


class Stop(IntEnum):
    """Why a member's training ended."""

    RUNNING = 0
    EPOCHS = 1  # it reached the limit; more epochs may still help
    VALIDATION = 2  # the validation error stopped falling
    CONVERGED = 3  # no step lowers the objective
    FAILED = 4  # its error is not finite


class Schedule(NamedTuple):
    """When to stop, and how many chunks go into each JᵀJ."""

    epochs: int
    patience: int
    tolerance: float
    curvature_chunks: int


class Member(NamedTuple):
    """A network in training, and the best that it has been."""

    state: levenberg.State
    best: Params
    train_error: Array  # of `best`
    validation_error: Array  # of `best`
    best_epoch: Array
    last_gain: Array  # the last epoch that counted as a gain
    to_beat: Array  # the validation error that will count as the next
    stop: Array


def start(params: Params) -> Member:
    """An untrained member."""
    state = levenberg.init(params)
    unknown = jnp.full_like(state.damping, jnp.inf)
    zero = jnp.int32(0)
    return Member(state, params, unknown, unknown, zero, zero, unknown, jnp.int32(Stop.RUNNING))


def advance(
    member: Member, rows: Rows, objective: levenberg.Objective, schedule: Schedule, epoch: Array
) -> tuple[Member, Array]:
    """Run epoch number `epoch`, from 1. Also gives its train and validation errors (2,)."""
    running = member.stop == Stop.RUNNING
    first = jnp.int32((epoch - 1) * schedule.curvature_chunks)
    state, info = levenberg.step(
        member.state, rows, objective, first, jnp.int32(schedule.curvature_chunks), running
    )
    errors = jnp.stack([info.train_error, info.validation_error])
    finite = jnp.isfinite(errors).all()
    unvalidated = ~rows.chunks.validation_weight.any()
    gained = unvalidated | (info.validation_error < member.to_beat)
    last_gain = jnp.where(gained, epoch, member.last_gain)
    stop = jnp.select(
        [~finite, ~info.accepted, epoch - last_gain >= schedule.patience, epoch >= schedule.epochs],
        [Stop.FAILED, Stop.CONVERGED, Stop.VALIDATION, Stop.EPOCHS],
        Stop.RUNNING,
    )
    best = _choose(
        finite & (unvalidated | (info.validation_error < member.validation_error)),
        (state.params, info.train_error, info.validation_error, epoch),
        (member.best, member.train_error, member.validation_error, member.best_epoch),
    )
    to_beat = jnp.where(gained, info.validation_error * (1 - schedule.tolerance), member.to_beat)
    advanced = Member(state, *best, last_gain, to_beat, jnp.int32(stop))
    return _choose(running, advanced, member), jnp.where(running, errors, jnp.nan)


@jax.jit
def run_round(
    group: Member,
    numbers: Array,
    rows: Rows,
    objective: levenberg.Objective,
    schedule: Schedule,
    done: Array,
) -> tuple[Member, Array]:
    """Advance the stacked members `numbers` by a round, after `done` epochs.

    Also gives their errors (ROUND_EPOCHS, members, 2), which are NaN once a member has stopped.
    """

    def advance_member(member: Member, number: Array, epoch: Array) -> tuple[Member, Array]:
        # Clipping serves every member from a single row of weights, when they share one.
        own = rows.chunks._replace(
            train_weight=rows.chunks.train_weight.at[number].get(mode="clip"),
            validation_weight=rows.chunks.validation_weight.at[number].get(mode="clip"),
        )
        return advance(member, Rows(own, rows.used), objective, schedule, epoch)

    def next_epoch(carry: tuple[Array, Member, Array]) -> tuple[Array, Member, Array]:
        index, group, history = carry
        group, errors = jax.vmap(advance_member, (0, 0, None))(group, numbers, done + index + 1)
        return index + 1, group, history.at[index].set(errors)

    history = jnp.full((ROUND_EPOCHS, len(numbers), 2), jnp.nan, group.train_error.dtype)
    _, group, history = jax.lax.while_loop(
        lambda carry: (carry[0] < ROUND_EPOCHS) & (carry[1].stop == Stop.RUNNING).any(),
        next_epoch,
        (jnp.int32(0), group, history),
    )
    return group, history


def _choose(condition: Array, chosen: Tree, otherwise: Tree) -> Tree:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)
