"""Options for XLA's CPU compiler, given kernel by kernel so that no global setting changes."""

import jax

# XLA keeps to 256-bit vectors unless asked. Where a CPU has AVX-512, this is up to 1.8x faster.
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# Compiles a quarter sooner, and a kernel that spends its time in matrix products runs no slower.
MATRIX_PRODUCTS = WIDE_VECTORS | {"xla_backend_optimization_level": 1}

# XLA refuses an option that it does not know, so these are kept to the version that was measured.
_MEASURED = jax.__version_info__[:2] == (0, 10)

# Compiles twice as fast. It is only for brief kernels: it slows training on many rows by 2x.
QUICK_COMPILING = MATRIX_PRODUCTS | ({"xla_cpu_use_fusion_emitters": False} if _MEASURED else {})
# For a kernel of many small operations, these halve both the time to compile and the time to run.
SMALL_OPERATIONS = QUICK_COMPILING | (
    {"xla_cpu_experimental_ynn_fusion_type": ""} if _MEASURED else {}
)
