"""The method `mixture`: the mean density of an ensemble of mixture density networks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jphotoz.arrays import AnyArray, namespace
from jphotoz.errors import require_range
from jphotoz.methods.deferred import adam, jax, jnp, networks
from jphotoz.methods.interface import (
    ACTIVATIONS,
    RedshiftData,
    RedshiftFit,
    RedshiftMethod,
    RedshiftSettings,
    activation_function,
)
from jphotoz.progress import Progress
from jphotoz.settings import (
    MAX_EPOCHS,
    MAX_LAYERS,
    MAX_MEMBERS,
    MAX_ROWS,
    MAX_UNITS,
    choice,
    number,
    sizes,
)
from jphotoz.stats.whitening import fit_whitening

if TYPE_CHECKING:
    from jax import Array

    from jphotoz.model.checks import SavedModel

MAX_PARAMETERS = 50_000_000
_LEAST_VARIANCE = 1e-3  # below this, colours differ from their magnitudes only by the scaling


@dataclass(frozen=True, kw_only=True)
class MixtureSettings(RedshiftSettings):
    # Wider networks and longer training gain nothing on catalogues of up to 30,000 rows.
    hidden: tuple[int, ...] = sizes((32, 32, 32, 32), MAX_UNITS, MAX_LAYERS)
    activation: str = choice("silu", ACTIVATIONS)
    # Prediction costs members × components. A quasar's many peaks gain more from the second.
    members: int = number(8, 1, MAX_MEMBERS)
    components: int = number(6, 1, 100)
    # Bands are so correlated that much of the redshift lies along directions of little variance,
    # which Adam learns slowly. Those are stretched to this spread, if there are rows enough to
    # learn from: a variance below `whitening_rows` over the number of rows is mostly left alone.
    whitened_spread: float = number(0.4, 0.0, 10)
    whitening_rows: float = number(30.0, 1e-3, MAX_ROWS)
    # An epoch is 100 batches. By default they make `passes` over the rows, within these limits.
    epochs: int | None = number(None, 1, MAX_EPOCHS)
    passes: int = number(150, 1, MAX_ROWS)
    fewest_epochs: int = number(15, 1, MAX_EPOCHS)
    most_epochs: int = number(80, 1, MAX_EPOCHS)
    batch_rows: int = number(256, 1, 65_536)
    # Much of the gain comes late, as the rate falls, so a member waits this share of the epochs.
    patience_share: float = number(0.4, 0.0, 1)
    # The rate is high for Adam. A warm-up, a limit on the gradient and a short memory for its
    # variance keep a narrow component from blowing up.
    rate: float = number(0.01, 0.0, 10)
    warm_up_steps: int = number(50, 1, MAX_ROWS)
    gradient_limit: float = number(2.0, 1e-6, 1e6)
    second_moment_decay: float = number(0.99, 0.0, 0.999_999)
    # The decay of the running mean of the weights, which smooths over the last epoch's batches.
    averaging: float = number(0.99, 0.0, 0.999_999)
    # AdamW's decay is this over the number of rows, as a fixed prior on the weights would be.
    decay_rows: float = number(250.0, 0.0, MAX_ROWS)
    # A blanked copy counts for less than a row, so that complete rows lose no accuracy.
    blanked_weight: float = number(0.3, 0.0, 1)


class MixtureParams(NamedTuple):
    mixture: networks.Params  # stacked
    target: AnyArray  # the mean, standard deviation and maximum of ln(1 + z)


def fit(
    data: RedshiftData, settings: MixtureSettings, progress: Progress | None, checkpoint: Any
) -> RedshiftFit:
    x, members, (mean, spread, _) = _inputs(data.x, data.gaps), len(data.validation), data.target
    layers = (len(x), *settings.hidden)
    parameters = members * networks.count_params(layers)
    require_range("The number of parameters in all members", parameters, 1, MAX_PARAMETERS)
    epochs = settings.epochs or usual_epochs(int(np.sum(~data.is_copy)), settings)
    adamw = adam.AdamW(
        settings.rate,
        min(1.0, settings.decay_rows / data.effective_rows),
        settings.warm_up_steps,
        settings.gradient_limit,
        settings.second_moment_decay,
        settings.averaging,
    )
    floor = max(settings.whitening_rows / data.effective_rows, _LEAST_VARIANCE)
    whitening = fit_whitening(x, settings.whitened_spread, floor, shrink=False)
    ensemble = adam.train_adam(
        networks.mixture.init_mixtures(settings.seed, layers, settings.components, members),
        whitening.apply(x).T,
        (data.t - mean) / spread,
        networks.mixture.negative_log_likelihood,
        adamw,
        activation_function(settings.activation),
        weights=data.weights * np.where(data.is_copy, settings.blanked_weight, 1),
        validation=data.validation,
        epochs=epochs,
        patience=max(5, round(settings.patience_share * epochs)),
        batch_rows=settings.batch_rows,
        seed=settings.seed,
        progress=progress,
        checkpoint=checkpoint,
    )
    ensemble = ensemble._replace(params=whitening.fold(ensemble.params))
    return RedshiftFit(ensemble, partial(MixtureParams, target=data.target))


def usual_epochs(rows: int, settings: MixtureSettings) -> int:
    epochs = settings.passes * rows // (settings.batch_rows * adam.EPOCH_STEPS)
    return min(max(epochs, settings.fewest_epochs), settings.most_epochs)


def density(
    params: MixtureParams, x: Array, gaps: Array, activation: str, members: Array | None
) -> networks.density.Mixture:
    shares, means, widths = _member_mixtures(params, x, gaps, activation)
    shares = shares if members is None else shares * members[:, None]
    return networks.density.Mixture._make(
        jax.lax.collapse(a, 0, 2) for a in (shares, means, widths)
    )


def member_centres(params: MixtureParams, x: Array, gaps: Array, activation: str) -> Array:
    shares, means, _ = _member_mixtures(params, x, gaps, activation)
    return jnp.sum(shares * means, axis=1)


def restore(saved: SavedModel) -> MixtureParams:
    inputs = saved.network_inputs + saved.measured_columns
    return MixtureParams(
        saved.networks("mixture", inputs, 3 * saved.settings["components"]),
        saved.array("target", (3,)),
    )


def _inputs(x: AnyArray, gaps: AnyArray) -> AnyArray:
    return namespace(x).concatenate([x, gaps], dtype=x.dtype)


def _member_mixtures(
    params: MixtureParams, x: Array, gaps: Array, activation: str
) -> tuple[Array, Array, Array]:
    """Shares, means and widths in ln(1 + z), each (members, components, rows)."""
    mean, spread, highest = params.target
    shares, means, widths = networks.mixture.member_mixtures(
        params.mixture, _inputs(x, gaps), activation_function(activation)
    )
    # Far from the training set a network may give anything, so keep within the redshifts seen.
    means = jnp.clip(mean + spread * means, 0, 1.05 * highest)
    return shares, means, jnp.minimum(spread * widths, highest / 3)


METHOD = RedshiftMethod(
    "mixture density networks, for the best densities",
    MixtureSettings(),
    fit,
    density,
    member_centres,
    restore,
)
