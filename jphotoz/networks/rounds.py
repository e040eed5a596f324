"""The loop that every trainer shares: rounds of epochs, on groups of the members still running."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from numpy.typing import NDArray

from jphotoz.networks.mlp import Params
from jphotoz.networks.stopping import MemberState, Stop
from jphotoz.progress import Progress
from jphotoz.runtime import map_kernels, shard

# Takes a group, its members' numbers and the epochs done. Also gives errors (epochs, members, 2).
Advance = Callable[[MemberState, NDArray, Any], tuple[MemberState, Any]]


class TrainedEnsemble(NamedTuple):
    """Trained members, each at its best epoch. Every array's first axis is the member."""

    params: Params
    train_error: NDArray
    validation_error: NDArray  # NaN without validation rows
    best_epoch: NDArray
    stop: NDArray  # values of `Stop`
    history: NDArray  # (members, epochs, 2): train and validation errors, NaN after the stop


class Checkpoint(Protocol):
    """Somewhere to keep the arrays from which training can go on."""

    def exists(self) -> bool: ...

    def load(self) -> list[NDArray] | None: ...

    def offer(self, arrays: list[NDArray]) -> None:
        """Called after every round; it need not keep them every time."""


def run_rounds(
    members: MemberState,
    advance: Advance,
    size: int,
    epochs: int,
    progress: Progress | None,
    checkpoint: Checkpoint | None = None,
) -> TrainedEnsemble:
    """Advance the stacked `members`, `size` at a time, until all have stopped."""
    leaves, structure = jax.tree.flatten(members)
    history = np.empty((len(members.stop), 0, 2), members.train_error.dtype)
    if checkpoint and (saved := checkpoint.load()):
        history, *leaves = saved
    leaves = [np.array(leaf) for leaf in leaves]
    everyone = jax.tree.unflatten(structure, leaves)

    def run(numbers: NDArray) -> tuple[MemberState, NDArray]:
        padded = np.resize(numbers, size)  # one compiled shape serves a short last group too
        group = shard(jax.tree.map(lambda leaf: leaf[padded], everyone))
        return jax.device_get(advance(group, padded, np.int32(history.shape[1])))

    while (running := np.flatnonzero(everyone.stop == Stop.RUNNING).astype(np.int32)).size:
        groups = np.split(running, range(size, len(running), size))
        results = map_kernels(run, groups)
        errors = np.full((len(history), len(results[0][1]), 2), np.nan, history.dtype)
        for numbers, (group, curves) in zip(groups, results, strict=True):
            errors[numbers] = curves.swapaxes(0, 1)[: len(numbers)]
            for whole, part in zip(leaves, jax.tree.leaves(group), strict=True):
                whole[numbers] = part[: len(numbers)]
        history = np.concatenate([history, errors], axis=1)
        if checkpoint:
            checkpoint.offer([history, *leaves])
        if progress:
            left = np.mean(everyone.stop == Stop.RUNNING)
            progress(1 - left * max(0, 1 - history.shape[1] / epochs))

    return TrainedEnsemble(
        everyone.best,
        everyone.train_error,
        everyone.validation_error,
        everyone.best_epoch,
        everyone.stop,
        history[:, :epochs],
    )
