"""Keeping every CPU core busy with compiled calls."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import jax
import scipy.linalg  # noqa: F401  (loads the BLAS behind JAX's Cholesky, so that it can be limited)
from threadpoolctl import ThreadpoolController

CPU_GROUP = 2  # a wider vmap is no faster on a CPU, and waits longer for its slowest member


def worker_count() -> int:
    """How many compiled calls to run at once: one per core, or one on an accelerator."""
    if jax.default_backend() != "cpu":
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cpu_group_size(members: int) -> int:
    """How many members share one vmapped call on a CPU."""
    return min(CPU_GROUP, -(-members // worker_count()))


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """A pool for independent compiled calls, which release the GIL.

    XLA splits small matrix products between cores poorly, so a call per core is about twice as
    fast.
    """
    x64, device = jax.config.jax_enable_x64, jax.config.jax_default_device  # type: ignore[attr-defined]

    def inherit_settings() -> None:  # JAX keeps those of a `with` block per thread
        jax.enable_x64(x64).__enter__()
        jax.default_device(device).__enter__()

    pool = ThreadPoolExecutor(worker_count(), initializer=inherit_settings)
    with one_blas_thread():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def one_blas_thread() -> AbstractContextManager[object]:
    """Holds BLAS to one thread for a `with` block, because its idle threads spin."""
    return _libraries().limit(limits=1, user_api="blas")


_libraries = cache(ThreadpoolController)  # finding them takes milliseconds
