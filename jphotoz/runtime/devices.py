"""Spreading members and rows over all local devices."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import ceil
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jphotoz.runtime.plan import CPU, current_plan, use_plan
from jphotoz.runtime.threads import thread_count


def shard(tree: Any, axis: int = 0) -> Any:
    """`tree`, with that axis of each array shared out among the devices."""
    if jax.local_device_count() == 1:
        return tree
    return jax.tree.map(lambda leaf: _put(leaf, *[None] * (axis % leaf.ndim), "work"), tree)


def replicate(tree: Any) -> Any:
    """`tree`, whole on every device."""
    return jax.device_put(tree) if jax.local_device_count() == 1 else _put(tree)


def group_size(members: int, member_bytes: float) -> int:
    """How many members share one vmapped call: equal groups, which the devices divide evenly."""
    plan, devices = current_plan(), jax.local_device_count()
    most = min(plan.members_per_call or members, max(1, int(plan.memory_bytes // member_bytes)))
    if plan.concurrent_kernels:  # smaller groups, if that gives every thread one
        most = min(most, ceil(members / thread_count()))
    groups = ceil(members / (most * devices))
    return ceil(members / (groups * devices)) * devices


def map_members(function: Callable[..., Any], *stacked: Any) -> Any:
    """`jax.vmap(function)(*stacked)`. A CPU is a quarter faster without a batch axis of one."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    alone = function(*jax.tree.map(lambda leaf: leaf[0], stacked))
    return jax.tree.map(lambda leaf: leaf[None], alone)


def cores_per_member(members: int) -> int:
    """Between how many threads each member may share its rows."""
    return max(1, thread_count() // members) if current_plan().concurrent_kernels else 1


@contextmanager
def in_float64() -> Iterator[None]:
    """Compute in double precision within a `with` block: on the CPU, if the device has none."""
    with ExitStack() as stack:
        stack.enter_context(jax.enable_x64(True))
        if not current_plan().has_float64:
            stack.enter_context(jax.default_device(jax.local_devices(backend="cpu")[0]))
            stack.enter_context(use_plan(CPU))
        yield


def _devices() -> list[jax.Device]:
    """All that are local, or the one that the caller has made the default."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices()


def _put(tree: Any, *axes: str | None) -> Any:
    mesh = Mesh(np.array(_devices()), ("work",))
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec(*axes)))
