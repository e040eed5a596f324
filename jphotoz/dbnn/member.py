"""One member of the ensemble: tables over several attributes, boosted in logarithms.

A class's score is ln S = the mean over tables of ln(count + prior rows) + the sum of its log
weights. After a mistake, the published rule adds α (1 - S_true / S_chosen) to the true class's
weights. Here every row adds α (1 - S_true / ΣS) to its true class's log weights, and takes α S / ΣS
off each other class's. That boosts the same differences, and keeps S / ΣS close to a probability.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jphotoz.dbnn.cells import Axes, table_cells
from jphotoz.dbnn.tables import add_counts, look_up


class Member(NamedTuple):
    """`counts` and `log_weights` are (cells, classes), with the tables one after another."""

    axes: Axes
    counts: Array
    log_weights: Array


class LabelledRows(NamedTuple):
    """Positions (attributes, rows), and the rows' labels and whether they count."""

    u: Array
    labels: Array
    counted: Array


def locate(axes: Axes, starts: Array, u: Array) -> Array:
    """Cells (tables, rows), numbered through all the tables."""
    chex.assert_shape([starts, u], [(len(axes.first) + 1,), (None, None)])
    # One table at a time lets a CPU read whole attributes, which is faster than gathering them.
    return jax.lax.map(lambda own: table_cells(own, u), axes) + starts[:-1, None]


def count(counts: Array, axes: Axes, starts: Array, block: LabelledRows) -> Array:
    """`counts`, plus the rows of `block`."""
    return add_counts(counts, locate(axes, starts, block.u), block.labels, block.counted)


def prior_counts(member: Member, prior_rows: Array) -> Array:
    """(classes,): what is added to each cell's counts, to shrink it towards the classes' shares."""
    totals = member.counts.sum(axis=0, dtype=jnp.float32) + 1
    return prior_rows * totals / totals.sum()


def evidence(counts: Array, prior: Array) -> Array:
    """ln(count + prior), for `counts` (..., classes). A cell's total is left out, as it cancels."""
    return jnp.log(jnp.maximum(counts, 0) + jax.lax.broadcast_to_rank(prior, counts.ndim))


def score_table(member: Member, prior_rows: Array) -> Array:
    """(cells, classes): a row's scores are the sum of this over its cells."""
    unboosted = evidence(member.counts, prior_counts(member, prior_rows))
    return unboosted / len(member.axes.first) + member.log_weights


def unboosted_scores(member: Member, prior: Array, cells: Array, truth: Array | None) -> Array:
    """(rows, classes). With each row's `truth`, they are as if it had not been counted.

    Otherwise a row alone in its cell would always look right, and boosting would learn nothing.
    """

    def add(total: Array, own: Array) -> tuple[Array, None]:
        counts = look_up(member.counts, own)
        return total + evidence(counts if truth is None else counts - truth, prior), None

    start = jnp.zeros((cells.shape[1], len(prior)), prior.dtype)
    return jax.lax.scan(add, start, cells)[0] / len(cells)


def boosted_scores(log_weights: Array, cells: Array, unboosted: Array) -> Array:
    """(rows, classes), from the `unboosted` scores of the rows in `cells` (tables, rows)."""
    return jax.lax.scan(lambda t, own: (t + look_up(log_weights, own), None), unboosted, cells)[0]


def cell_losses(member: Member, prior_rows: Array) -> Array:
    """(cells,): the log loss of the rows counted in each cell, each judged by the others there."""
    counts, prior = member.counts, prior_counts(member, prior_rows)
    others = evidence(counts.sum(axis=1, keepdims=True) - 1, prior.sum())
    return jnp.sum(counts * (others - evidence(counts - 1, prior)), axis=1)


def boost(
    log_weights: Array,
    member: Member,
    prior: Array,
    block: LabelledRows,
    starts: Array,
    gain: float,
    batch_rows: int,
) -> Array:
    """`log_weights` after the rows of `block`, in order, `batch_rows` at a time."""
    truth = jax.nn.one_hot(block.labels, len(prior), dtype=jnp.int32)
    cells = locate(member.axes, starts, block.u)
    unboosted = unboosted_scores(member, prior, cells, truth)
    rate = gain / len(cells) * block.counted[:, None]

    def update(log_weights: Array, batch: tuple[Array, ...]) -> tuple[Array, None]:
        cells, unboosted, truth, rate = batch
        shares = jax.nn.softmax(unboosted + look_up(log_weights, cells).sum(axis=1))
        step = (rate * (truth - shares))[:, None]
        return log_weights.at[cells].add(step, mode="promise_in_bounds"), None

    batches = tuple(
        a.reshape(-1, batch_rows, a.shape[1]) for a in (cells.T, unboosted, truth, rate)
    )
    return jax.lax.scan(update, log_weights, batches)[0]
