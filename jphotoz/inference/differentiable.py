"""A redshift model as pure JAX functions of catalogue columns, for `jit`, `vmap` and `grad`."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jphotoz.errors import InputError, listing
from jphotoz.features.network_rows import network_rows
from jphotoz.methods.densities import calibrated_density, ensemble_of
from jphotoz.model.model import Model
from jphotoz.networks import density
from jphotoz.runtime.blocks import in_traced_blocks


def mean_redshift(model: Model, columns: Mapping[str, ArrayLike]) -> Array:
    """The `z_mean` of `predict`, differentiable by the columns and by the model's parameters.

    `columns` has an array for each of the model's columns, under the catalogue's names and with
    its codes for gaps. They broadcast to one shape, which is the result's. A row with no usable
    photometry gives NaN. The derivative by a gap is 0, and so are all those of such a row.
    """
    return _mean_redshift(model, _needed(model, columns))


def log_density(model: Model, columns: Mapping[str, ArrayLike], z: ArrayLike) -> Array:
    """ln p(z | row), for `columns` as in `mean_redshift`. `z` broadcasts against them."""
    return _log_density(model, _needed(model, columns), jnp.asarray(z, float))


@jax.jit
def _mean_redshift(model: Model, columns: dict[str, Array]) -> Array:
    mixture, usable = _densities(model, columns)
    return jnp.where(usable, density.mean(mixture).reshape(usable.shape), jnp.nan)


@jax.jit
def _log_density(model: Model, columns: dict[str, Array], z: Array) -> Array:
    mixture, usable = _densities(model, columns)
    shape = jnp.broadcast_shapes(usable.shape, z.shape)
    rows = jnp.broadcast_to(jnp.arange(usable.size).reshape(usable.shape), shape).ravel()
    mixture = jax.tree.map(lambda array: array[:, rows], mixture)
    values = density.log_pdf(mixture, jnp.broadcast_to(z, shape).ravel())
    return jnp.where(usable.ravel()[rows], values, jnp.nan).reshape(shape)


def _densities(model: Model, columns: dict[str, Array]) -> tuple[density.Mixture, Array]:
    """The density of each row in turn, and in the columns' shape whether the row is usable."""
    shape = jnp.broadcast_shapes(*(column.shape for column in columns.values()))
    raw = {name: jnp.broadcast_to(column, shape).ravel() for name, column in columns.items()}

    def of_block(raw: dict[str, Array]) -> tuple[density.Mixture, Array]:
        with jax.default_matmul_precision("highest"):
            features = model.inputs.compute(raw)
            rows = network_rows(features, model.scaling, model.novelty)
        return calibrated_density(ensemble_of(model), rows), features.usable

    mixture, usable = in_traced_blocks(of_block, raw)
    return mixture, usable.reshape(shape)


def _needed(model: Model, columns: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """The model's columns, in any letter case. `FLUX[2]` may come from `FLUX` (..., bands)."""
    ensemble_of(model)
    names = {str(name).lower(): name for name in columns}
    found = {}
    for name in model.inputs.columns + model.inputs.optional_columns:
        vector, _, element = name.lower().removesuffix("]").rpartition("[")
        if name in columns or name.lower() in names:
            found[name] = jnp.asarray(
                columns[name if name in columns else names[name.lower()]], float
            )
        elif vector in names and element.isdecimal():
            found[name] = jnp.asarray(columns[names[vector]], float)[..., int(element)]
        elif name in model.inputs.columns:
            needed = listing(model.inputs.columns)
            raise InputError(f"The columns lack '{name}'. The model needs {needed}.")
    return found
