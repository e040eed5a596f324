"""A vmapped ensemble of DBNNs, each with random tables of its own."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jphotoz.dbnn import layout, member
from jphotoz.dbnn.cells import Axes, quantile_positions, table_cells
from jphotoz.dbnn.member import LabelledRows, Member
from jphotoz.dbnn.tables import look_up, split_rows
from jphotoz.dbnn.tuning import DEFAULT_TUNING, Tuning
from jphotoz.runtime import block_rows, current_plan, group_size, map_kernels, map_members, shard
from jphotoz.runtime.compiling import WIDE_VECTORS

Tree = TypeVar("Tree")

_CANDIDATE_ROWS = 8192  # on which candidate tables are compared


class Ensemble(NamedTuple):
    knots: Array | NDArray  # (attributes, knots)
    starts: Array | NDArray  # (tables + 1,)
    members: Member  # stacked along a first axis
    prior_rows: Array | NDArray


class Merged(NamedTuple):
    """An ensemble as one list of tables, which is all that scoring needs."""

    knots: Array
    axes: Axes
    starts: Array
    entries: Array  # (classes - 1, cells): each class against the first


def init(
    x: NDArray,
    labels: NDArray,
    classes: int,
    resolution: NDArray,
    members: int,
    seed: int,
    tuning: Tuning = DEFAULT_TUNING,
) -> Ensemble:
    """An untrained ensemble for `x` (attributes, rows), with a `resolution` per attribute.

    Each table is the one of several random candidates that best tells `labels` apart.
    """
    knots, starts = layout.fit_knots(x, tuning), layout.table_starts(resolution, tuning.tables)
    prior_rows = np.array(tuning.prior_rows, np.float32)
    random = np.random.default_rng(seed)
    shape = (members, starts[-1], classes)
    empty = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    rows = random.permutation(len(labels))[:_CANDIDATE_ROWS]
    count = int(np.clip(len(x) // tuning.attributes_per_candidate, 1, tuning.most_candidates))
    drawn = [
        _stack([layout.draw_axes(random, resolution, tuning) for _ in range(members)])
        for _ in range(count)
    ]
    axes = drawn[0]
    if count > 1:
        blocks = _blocks(knots, x[:, rows], labels[rows], len(labels))

        def table_losses(axes: Axes) -> NDArray:
            group = _counted(Member(axes, *empty), starts, blocks)  # type: ignore[arg-type]
            return np.add.reduceat(np.asarray(_cell_losses(group, prior_rows)), starts[:-1], axis=1)

        best = np.argmin(map_kernels(table_losses, drawn), axis=0)[None, ..., None]
        axes = jax.tree.map(lambda leaf: np.take_along_axis(leaf, best, axis=0)[0], _stack(drawn))
    return Ensemble(knots, starts, Member(axes, *empty), prior_rows)  # type: ignore[arg-type]


def epochs(
    ensemble: Ensemble,
    x: NDArray,
    labels: NDArray,
    gain: float,
    seed: int,
    tuning: Tuning = DEFAULT_TUNING,
) -> Iterator[Ensemble]:
    """The ensemble after counting the rows of `x` (attributes, rows), then after each epoch.

    What it yields has a running mean of the weights, which is steadier than their last value.
    A trained ensemble can go on with new rows.
    """
    return (own.ensemble() for own in boosting(ensemble, x, labels, gain, seed, tuning, x[:, :0]))


class Epoch(NamedTuple):
    ensemble: Callable[[], Ensemble]  # a function, because joining the members' tables takes time
    scores: NDArray  # (classes, rows), of the watched rows


class _Group(NamedTuple):
    """Members that train in one vmap. `members.log_weights` is the running mean of `latest`."""

    numbers: NDArray
    members: Member
    latest: Array
    prior: Array
    watched: list[tuple[Array, Array]]  # the cells and the unboosted scores of each block
    scores: Any = None  # (members, rows, classes), of the watched rows


def boosting(
    ensemble: Ensemble,
    x: NDArray,
    labels: NDArray,
    gain: float,
    seed: int,
    tuning: Tuning,
    watched: NDArray,
) -> Iterator[Epoch]:
    """`epochs`, with the scores of the rows `watched` (attributes, rows) after each."""
    knots, starts, members, prior_rows = ensemble
    order = np.random.default_rng(seed).permutation(len(labels))
    blocks = _blocks(knots, x[:, order], labels[order], len(labels))
    watched_blocks = _blocks(knots, watched, np.zeros(watched.shape[1]), len(labels))
    total, _, classes = members.counts.shape
    # A CPU updates one member's tables 1.6 times faster than those of several at once.
    size = (
        1 if current_plan().concurrent_kernels else group_size(total, 20 * members.counts[0].size)
    )
    visited = -(-tuning.epoch_rows(len(labels)) // len(blocks[0].labels))

    def start(numbers: NDArray) -> _Group:
        own = shard(jax.tree.map(lambda leaf: np.asarray(leaf)[numbers], members))
        own = _counted(jax.device_put(own), starts, blocks)
        prior = _prior_counts(own, prior_rows)
        seen = [_watch(own, prior, starts, block.u) for block in watched_blocks]
        return scored(_Group(numbers, own, own.log_weights.copy(), prior, seen))

    def boost(group: _Group, epoch: int) -> _Group:
        firsts = group.numbers * len(blocks) // total * (visited < len(blocks))
        latest = group.latest
        for step in range((epoch - 1) * visited, epoch * visited):
            block = shard(_stack([blocks[(first + step) % len(blocks)] for first in firsts]))
            latest = _boost(
                latest, group.members, group.prior, block, starts, gain, tuning.batch_rows
            )
        mean = _moved(group.members.log_weights, latest, 2 / (epoch + 1))
        return scored(
            group._replace(members=group.members._replace(log_weights=mean), latest=latest)
        )

    def scored(group: _Group) -> _Group:
        weights, none = group.members.log_weights, np.zeros((size, 0, classes), np.float32)
        parts = [_boosted_scores(weights, *block) for block in group.watched]
        jax.block_until_ready((weights, parts))  # a thread waits once, as waking it is slow
        return group._replace(scores=np.concatenate([none, *parts], axis=1)[:, : watched.shape[1]])

    def joined(groups: list[Member]) -> Ensemble:
        whole = jax.tree.map(lambda *leaves: np.concatenate(leaves)[:total], *groups)
        return Ensemble(knots, starts, whole, prior_rows)

    groups = map_kernels(start, np.resize(np.arange(total), (-(-total // size), size)))
    for epoch in itertools.count(1):
        found = np.concatenate([own.scores for own in groups])[:total].mean(axis=0).T.copy()
        yield Epoch(partial(joined, [own.members for own in groups]), found - found[:1])
        groups = map_kernels(partial(boost, epoch=epoch), groups)


@jax.jit
def merge(ensemble: Ensemble) -> Merged:
    knots, starts, members, prior_rows = ensemble
    count, cells, classes = members.counts.shape
    tables = (
        jax.vmap(member.score_table, (0, None))(members, jnp.asarray(prior_rows))
        .reshape(-1, classes)
        .T
        / count
    )
    return Merged(
        jnp.asarray(knots),
        jax.tree.map(lambda leaf: leaf.reshape(-1, leaf.shape[-1]), members.axes),
        (jnp.arange(count, dtype=jnp.int32)[:, None] * cells + starts[None, :-1]).ravel(),
        tables[1:] - tables[:1],
    )


@jax.jit
def scores(merged: Merged, x: Array) -> Array:
    """The members' mean log scores (classes, rows), against the first class's."""
    chex.assert_shape(x, (len(merged.knots), None))
    u = quantile_positions(merged.knots, x)
    entries = jax.vmap(look_up, (0, None))

    def add(total: Array, table: tuple[Axes, Array]) -> tuple[Array, None]:
        return total + entries(merged.entries, table_cells(table[0], u) + table[1]), None

    start = jnp.zeros((len(merged.entries), x.shape[1]), merged.entries.dtype)
    total, _ = jax.lax.scan(add, start, (merged.axes, merged.starts), unroll=2)
    return jnp.concatenate([jnp.zeros_like(total[:1]), total])


def as_float32(x: NDArray) -> NDArray:
    return np.clip(x, -1e38, 1e38).astype(np.float32)


def _blocks(knots: Array | NDArray, x: NDArray, labels: NDArray, total: int) -> list[LabelledRows]:
    """Their size depends only on the `total` of training rows, so one compiled shape serves."""
    size = block_rows(current_plan().boosting_rows, 4 * total)  # a call costs more than padding

    def placed(block: tuple[NDArray, NDArray, NDArray]) -> LabelledRows:
        return LabelledRows._make([np.asarray(quantile_positions(knots, block[0])), *block[1:]])

    return map_kernels(placed, split_rows(as_float32(x), labels, size))


def _stack(parts: list[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *parts)


def _counted(group: Member, starts: Array | NDArray, blocks: list[LabelledRows]) -> Member:
    counts = jnp.array(group.counts)  # a copy, which the kernel may write over
    for block in blocks:
        counts = _count(counts, group.axes, starts, block)
    return group._replace(counts=counts)


@partial(jax.jit, compiler_options=WIDE_VECTORS)
@partial(jax.vmap, in_axes=(0, 0, None, None))
def _watch(own: Member, prior: Array, starts: Array, u: Array) -> tuple[Array, Array]:
    cells = member.locate(own.axes, starts, u)
    return cells, member.unboosted_scores(own, prior, cells, None)


# These write over their first argument. Copying the tables would cost more than a block's work.
_in_place = partial(jax.jit, donate_argnums=0, compiler_options=WIDE_VECTORS)
_count = _in_place(jax.vmap(member.count, (0, 0, None, None)))
_cell_losses = jax.jit(jax.vmap(member.cell_losses, (0, None)))
_prior_counts = jax.jit(jax.vmap(member.prior_counts, (0, None)))
_boosted_scores = jax.jit(jax.vmap(member.boosted_scores))
_moved = jax.jit(lambda mean, latest, share: mean + (latest - mean) * share)


@partial(_in_place, static_argnums=6)
def _boost(latest: Array, group: Member, prior: Array, block: LabelledRows, *shared: Any) -> Array:
    return map_members(lambda *own: member.boost(*own, *shared), latest, group, prior, block)
