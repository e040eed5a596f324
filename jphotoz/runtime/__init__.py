"""Devices, threads and block sizes, as one plan per backend."""

from jphotoz.runtime.blocks import in_blocks, padded_block
from jphotoz.runtime.devices import (
    cores_per_member,
    group_size,
    in_float64,
    map_members,
    replicate,
    shard,
)
from jphotoz.runtime.plan import (
    ACCELERATOR,
    CPU,
    SINGLE_PRECISION,
    Plan,
    block_rows,
    current_plan,
    use_plan,
)
from jphotoz.runtime.threads import map_ahead, map_kernels, thread_count, thread_pool

__all__ = [
    "ACCELERATOR",
    "CPU",
    "SINGLE_PRECISION",
    "Plan",
    "block_rows",
    "cores_per_member",
    "current_plan",
    "group_size",
    "in_blocks",
    "in_float64",
    "map_ahead",
    "map_kernels",
    "map_members",
    "padded_block",
    "replicate",
    "shard",
    "thread_count",
    "thread_pool",
    "use_plan",
]
