"""How work is cut up for each kind of hardware."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import jax


class Plan(NamedTuple):
    """Each new shape must be compiled, so a kernel sees blocks of rows in a few sizes only."""

    members_per_call: int | None  # networks in one vmap; None is all that fit in `memory_bytes`
    memory_bytes: float  # per device
    concurrent_kernels: bool  # whether several threads may run kernels at once
    jacobian_rows: int  # rows whose Jacobian exists at one time
    network_rows: tuple[int, ...]  # block sizes for applying networks in training
    redshift_rows: tuple[int, ...]  # for a redshift model's columns
    density_rows: tuple[int, ...]  # for densities on a grid
    table_rows: tuple[int, ...]  # for a DBNN's predictions
    boosting_rows: tuple[int, ...]  # for training the DBNN ensemble
    published_rows: tuple[int, ...]  # for training the published DBNN
    has_float64: bool = True
    cached_values: int | None = None  # how many of a layer's values fit a core's cache

    def rows_for(self, units: int) -> tuple[int, ...]:
        """Which `redshift_rows` suit networks whose widest layers have so many `units` together.

        >>> CPU.rows_for(32), CPU.rows_for(12 * 32)
        ((4096,), (1024,))
        """
        if self.cached_values is None:
            return self.redshift_rows
        return (block_rows(self.redshift_rows, self.cached_values / units),)


# XLA shares small matrix products between cores poorly, so each core runs kernels of its own, on
# blocks that fit its cache. A wider vmap is no faster, and waits longer for its slowest member.
CPU = Plan(
    members_per_call=2,
    memory_bytes=4e9,
    concurrent_kernels=True,
    jacobian_rows=512,
    network_rows=(2048,),
    redshift_rows=(512, 1024, 2048, 4096),
    density_rows=(256,),
    table_rows=(512, 4096),
    boosting_rows=(512, 4096),
    published_rows=(256, 4096, 32_768),
    cached_values=400_000,
)
# One large call fills a GPU or TPU. Meanwhile the host's threads read rows and prepare features.
ACCELERATOR = Plan(
    members_per_call=None,
    memory_bytes=4e9,
    concurrent_kernels=False,
    jacobian_rows=8192,
    network_rows=(1024, 8192, 65_536),
    redshift_rows=(1024, 8192, 65_536),
    density_rows=(1024, 8192),
    table_rows=(1024, 8192, 65_536),
    boosting_rows=(512, 4096),
    published_rows=(256, 4096, 32_768),
)
# TPUs only emulate float64, and Apple's GPUs lack it.
SINGLE_PRECISION = ACCELERATOR._replace(has_float64=False)
_PLANS = {"cpu": CPU, "gpu": ACCELERATOR}

chosen_plan: ContextVar[Plan | None] = ContextVar("plan", default=None)


def current_plan() -> Plan:
    """The plan given to `use_plan`, or else that of JAX's default backend."""
    plan = chosen_plan.get() or _PLANS.get(jax.default_backend(), SINGLE_PRECISION)
    # Two kernels that each hold some of the devices would wait for each other for ever.
    return plan._replace(concurrent_kernels=False) if jax.local_device_count() > 1 else plan


@contextmanager
def use_plan(plan: Plan) -> Iterator[None]:
    """Follow `plan` within a `with` block, whatever the hardware."""
    token = chosen_plan.set(plan)
    try:
        yield
    finally:
        chosen_plan.reset(token)


def block_rows(sizes: Sequence[int], rows: float) -> int:
    """The largest of `sizes` that `rows` fill, or else the smallest.

    >>> block_rows((1024, 8192, 65_536), 10_000)
    8192
    """
    return max((size for size in sizes if size <= rows), default=min(sizes))
