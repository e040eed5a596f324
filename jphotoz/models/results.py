"""A model's results for columns of numbers."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jphotoz.flags import Flag
from jphotoz.models.blocks import in_blocks
from jphotoz.models.methods import method_module
from jphotoz.models.model import Model
from jphotoz.networks import density

COLUMNS = ("z_phot", "z_err", "z_mean", "z_median", "z_mode", "z_16", "z_84")


class Results(NamedTuple):
    columns: dict[str, NDArray]
    pdf: NDArray | None  # (rows, grid), if a grid was given


class Predictor:
    """A model whose arrays are on the device, ready for chunk after chunk."""

    def __init__(self, model: Model, grid: NDArray | None = None) -> None:
        self.model = model
        used = {name: np.float32(a) for name, a in model.arrays.items() if name != "history"}
        self._arrays = jax.device_put(used)
        self._grid = None if grid is None else jax.device_put(np.float32(grid))

    def __call__(self, raw: Mapping[str, NDArray]) -> Results:
        """Results for the model's columns `raw`, as they were read."""
        model = self.model
        features = model.inputs.compute(raw)
        filled = model.scaling.filled(features)
        unlike = model.novelty.is_unlike(filled) & features.usable
        summary, pdf = in_blocks(
            partial(_describe, model.method, self._arrays, self._grid),
            model.scaling.network_inputs(filled, features),
            features.lost,
        )
        for values in jax.tree.leaves((summary, pdf)):
            values[..., ~features.usable] = np.nan
        columns = dict(zip(COLUMNS, summary, strict=True))
        columns["flag"] = features.flag | unlike * np.int16(Flag.UNLIKE_TRAINING)
        return Results(columns, None if pdf is None else pdf.T)


@partial(jax.jit, static_argnums=0)
def _describe(
    method: str, arrays: Mapping[str, Array], grid: Array | None, x: Array, lost: Array
) -> tuple[Array, Array | None]:
    mixture = method_module(method).mixture(arrays, x, lost)
    summary = density.summarise(mixture)
    pdf = None if grid is None else density.on_grid(mixture, grid).T
    return jax.numpy.stack([summary[name] for name in COLUMNS]), pdf
