"""Training many networks at once, and choosing among them."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.typing import DTypeLike
from numpy.typing import ArrayLike, NDArray

from jphotoz.networks import stopping
from jphotoz.networks.levenberg import Objective
from jphotoz.networks.mlp import Params, apply, count_params, init_params
from jphotoz.networks.rows import Rows, pack_rows
from jphotoz.networks.stopping import ROUND_EPOCHS, Member, Schedule, Stop
from jphotoz.networks.threads import cpu_group_size, workers

Progress = Callable[[float], None]

ACCELERATOR_GROUP_BYTES = 4e9
CURVATURE_ROWS_PER_PARAMETER = 8


class Ensemble(NamedTuple):
    """Trained members, each at its best epoch. Every array's first axis is the member."""

    params: Params
    train_error: NDArray
    validation_error: NDArray  # NaN without validation rows
    best_epoch: NDArray
    stop: NDArray  # values of `Stop`
    history: NDArray  # (members, epochs, 2): train and validation errors, NaN after the stop


def init_ensemble(
    seed: int, sizes: Sequence[int], members: int, dtype: DTypeLike = np.float32
) -> Params:
    """Independent random networks, stacked along a first axis."""
    networks = [init_params((seed, member), sizes, dtype) for member in range(members)]
    return jax.tree.map(lambda *leaves: jax.device_put(np.stack(leaves)), *networks)


@jax.jit
def apply_ensemble(params: Params, x: Array | NDArray) -> Array:
    """Each stacked network's output (members, rows) for `x` (rows, inputs)."""
    return jax.vmap(apply, (0, None))(params, x)


def train_ensemble(
    params: Params,
    x: ArrayLike,
    y: ArrayLike,
    objective: Objective = Objective(),  # noqa: B008  (frozen)
    *,
    weights: ArrayLike | None = None,
    validation: ArrayLike | None = None,
    epochs: int = 200,
    patience: int = 10,
    tolerance: float = 0.0,
    curvature: Literal["sampled", "exact"] = "sampled",
    progress: Progress | None = None,
) -> Ensemble:
    """Train the stacked networks `params`, in their own precision, each with its own damping.

    Args:
        params: From `init_ensemble`.
        x: Inputs (rows, inputs), scaled to a mean near 0 and a spread near 1.
        y: Targets (rows,), scaled likewise.
        objective: The loss and the weight decay.
        weights: Row weights, (rows,) or (members, rows).
        validation: A mask, (rows,) or (members, rows), of rows that only decide when to stop.
        epochs: The most steps that a member may take.
        patience: A member stops after this many epochs without a gain on its validation rows.
        tolerance: The share by which the validation error must fall to count as a gain.
        curvature: Take each JᵀJ from a rotating sample of the rows, or from all of them.
        progress: Called after each round with the share of the work done.

    >>> x = np.random.default_rng(0).normal(size=(500, 2))
    >>> fitted = train_ensemble(init_ensemble(0, (2, 6, 1), 2), x, np.sin(x[:, 0]), epochs=30)
    >>> bool(fitted.train_error.max() < 1e-3)
    True
    """
    if epochs < 1:
        raise ValueError(f"epochs must be at least 1, not {epochs}")
    dtype = params[0].bias.dtype
    members = len(params[0].bias)
    sizes = (params[0].weights.shape[-1], *(layer.bias.shape[-1] for layer in params))
    rows = _shuffled_rows(np.asarray(x, dtype), np.asarray(y, dtype), weights, validation, members)
    if rows.chunks.columns.shape[1] != sizes[0]:
        raise ValueError(f"the networks take {sizes[0]} inputs, but x has shape {np.shape(x)}")
    chunk_rows = rows.chunks.target.shape[-1]
    sample = -(-CURVATURE_ROWS_PER_PARAMETER * count_params(sizes) // chunk_rows)
    chunks = int(rows.used) if curvature == "exact" else min(sample, int(rows.used))
    schedule = Schedule(epochs, patience, tolerance, chunks)
    size = group_size(members, sizes, chunk_rows)

    everyone = jax.tree.map(np.array, _start_all(params))
    history: list[NDArray] = []

    def run(numbers: NDArray) -> tuple[Member, NDArray]:
        padded = np.resize(numbers, size)  # one compiled shape serves a short last group too
        group = jax.tree.map(lambda leaf: leaf[padded], everyone)
        done = np.int32(len(history) * ROUND_EPOCHS)
        return jax.device_get(stopping.run_round(group, padded, rows, objective, schedule, done))

    with workers() as pool:
        while (running := np.flatnonzero(everyone.stop == Stop.RUNNING).astype(np.int32)).size:
            groups = np.split(running, range(size, len(running), size))
            errors = np.full((members, ROUND_EPOCHS, 2), np.nan, dtype)
            for numbers, (group, curves) in zip(groups, pool.map(run, groups), strict=True):
                errors[numbers] = curves.swapaxes(0, 1)[: len(numbers)]
                for whole, part in zip(*map(jax.tree.leaves, (everyone, group)), strict=True):
                    whole[numbers] = part[: len(numbers)]
            history.append(errors)
            if progress:
                left = np.mean(everyone.stop == Stop.RUNNING)
                progress(1 - left * max(0, 1 - len(history) * ROUND_EPOCHS / epochs))

    validated = np.asarray(rows.chunks.validation_weight).any(axis=(1, 2))
    return Ensemble(
        everyone.best,
        everyone.train_error,
        np.where(validated, everyone.validation_error, np.nan),
        everyone.best_epoch,
        everyone.stop,
        np.concatenate(history, axis=1)[:, :epochs],
    )


def select_members(ensemble: Ensemble, rule: str = "mean") -> NDArray:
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


def group_size(members: int, sizes: Sequence[int], chunk_rows: int) -> int:
    """How many members share one vmapped call."""
    if jax.default_backend() == "cpu":
        return cpu_group_size(members)
    parameters = count_params(sizes)
    member_bytes = 16 * parameters * (chunk_rows + parameters)
    groups = -(-members // max(1, int(ACCELERATOR_GROUP_BYTES // member_bytes)))
    return -(-members // groups)


_start_all = jax.jit(jax.vmap(stopping.start))


def _shuffled_rows(
    x: NDArray, y: NDArray, weights: ArrayLike | None, validation: ArrayLike | None, members: int
) -> Rows:
    """Checked rows in random order, so that any run of chunks is a fair sample."""
    weights = np.atleast_2d(np.ones(len(x)) if weights is None else np.asarray(weights, float))
    held = np.atleast_2d(np.zeros(len(x), bool) if validation is None else np.asarray(validation))
    if x.ndim != 2 or y.shape != x.shape[:1]:
        raise ValueError(f"x must be (rows, inputs) and y (rows,), not {x.shape} and {y.shape}")
    if held.dtype != bool or not {weights.shape, held.shape} <= {(1, len(x)), (members, len(x))}:
        raise ValueError("weights and the mask validation must be (rows,) or (members, rows)")
    if not all(np.isfinite(array).all() for array in (x, y, weights)) or (weights < 0).any():
        raise ValueError("x, y and weights must be finite, and weights not negative")
    if not ((weights > 0) & ~held).any(axis=1).all():
        raise ValueError("every member needs a training row of positive weight")
    order = np.random.default_rng(0).permutation(len(x))
    return pack_rows(x[order], y[order], weights[:, order], held[:, order])
