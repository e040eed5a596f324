"""A model's results for columns of numbers."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pyarrow as pa
from jax import Array
from numpy.typing import NDArray

from jphotoz.catalog.inputs import Features
from jphotoz.flags import Flag
from jphotoz.models.blocks import in_blocks
from jphotoz.models.methods import method_module
from jphotoz.models.model import Model
from jphotoz.networks import density

COLUMNS = ("z_phot", "z_err", "z_mean", "z_median", "z_mode", "z_16", "z_84")
MARGINAL_CONFIDENCE = 0.6


class Results(NamedTuple):
    columns: dict[str, Any]
    spread: NDArray | None  # (rows, grid) densities if asked for, or (rows, classes) probabilities


class Predictor:
    """A model whose arrays are on the device, ready for chunk after chunk."""

    def __init__(self, model: Model, grid: NDArray | None = None) -> None:
        self.model = model
        if model.classes:
            self._classify = method_module(model.method).classifier(model.arrays)
        else:
            used = {name: np.float32(a) for name, a in model.arrays.items() if name != "history"}
            on_device = jax.device_put((used, None if grid is None else np.float32(grid)))
            self._describe = partial(_describe, model.method, *on_device)

    def __call__(self, raw: Mapping[str, NDArray]) -> Results:
        """Results for the model's columns `raw`, as they were read."""
        features = self.model.inputs.compute(raw)
        filled = self.model.scaling.filled(features)
        remoteness = self.model.novelty.remoteness(filled)
        flag = features.flag | ((remoteness > 1) & features.usable) * np.int16(Flag.UNLIKE_TRAINING)
        if self.model.classes:
            return self._classes(features, remoteness, flag)
        x = self.model.scaling.network_inputs(filled, features)
        summary, pdf = in_blocks(self._describe, x, features.lost)
        for values in jax.tree.leaves((summary, pdf)):
            values[..., ~features.usable] = np.nan
        columns = {**dict(zip(COLUMNS, summary, strict=True)), "flag": flag}
        return Results(columns, None if pdf is None else pdf.T)

    def _classes(self, features: Features, remoteness: NDArray, flag: NDArray) -> Results:
        shares = self._classify(features.values, remoteness)
        chosen = pa.array(shares.argmax(axis=0), mask=~features.usable)
        shares[:, ~features.usable] = np.nan
        confidence = shares.max(axis=0)
        columns = {
            "label": pa.array(self.model.classes).take(chosen),
            "confidence": confidence,
            **{f"p_{name}": own for name, own in zip(self.model.classes, shares, strict=True)},
            "flag": flag | (confidence <= MARGINAL_CONFIDENCE) * np.int16(Flag.MARGINAL),
        }
        return Results(columns, shares.T)


@lru_cache(maxsize=2)
def predictor_for(model: Model) -> Predictor:
    """A predictor without densities, kept for the next call."""
    return Predictor(model)


@partial(jax.jit, static_argnums=0)
def _describe(
    method: str, arrays: Mapping[str, Array], grid: Array | None, x: Array, lost: Array
) -> tuple[Array, Array | None]:
    mixture = method_module(method).mixture(arrays, x, lost)
    summary = density.summarise(mixture)
    pdf = None if grid is None else density.on_grid(mixture, grid).T
    return jax.numpy.stack([summary[name] for name in COLUMNS]), pdf
