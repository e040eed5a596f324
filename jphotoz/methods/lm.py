"""The method `lm`: networks trained by Levenberg-Marquardt give each density's centre.

Smaller networks give its width, and its shape is the same for every galaxy.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jphotoz.arrays import AnyArray, namespace
from jphotoz.errors import InputError
from jphotoz.methods.deferred import jnp, networks, runtime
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
from jphotoz.stats.folds import assign_folds
from jphotoz.stats.residuals import fit_shape
from jphotoz.stats.whitening import fit_whitening

if TYPE_CHECKING:
    from jax import Array

    from jphotoz.model.checks import SavedModel

LOSSES = ("robust", "squared")  # functions of networks.losses
MAX_PARAMETERS = 5000
_LOG_WIDTH_LIMIT = 4.0  # no width is further than e⁴ from the typical one


@dataclass(frozen=True, kw_only=True)
class LmSettings(RedshiftSettings):
    # A step costs the square of the parameters, so the networks are deep rather than wide.
    hidden: tuple[int, ...] = sizes((12, 12, 12), MAX_UNITS, MAX_LAYERS)
    activation: str = choice("tanh", ACTIVATIONS)
    # A name, or a function of the output and the target, which is standardised ln(1 + z).
    loss: str | Callable = choice("robust", LOSSES, or_function=True)
    # Beyond this many standard deviations of ln(1 + z), the robust loss grows only linearly.
    robust_scale: float = number(0.1, 1e-4, 1000)
    # The prior on the weights counts as this many rows, so it matters less as the rows grow.
    decay_rows: float = number(4.0, 0.0, MAX_ROWS)
    epochs: int = number(200, 1, MAX_EPOCHS)
    # A sampled step is noisy, so a member waits this long for a gain of `tolerance` on validation.
    patience: int = number(15, 1, MAX_EPOCHS)
    tolerance: float = number(2e-4, 0.0, 1)
    # JᵀJ from this many rows per parameter reaches the same minimum as from all of them.
    rows_per_parameter: int = number(8, 1, 100_000)
    # With more inputs than this, each step is solved roughly, by a few conjugate gradients on
    # whitened inputs. That is many times faster, and as accurate.
    most_exact_inputs: int = number(100, 0, MAX_ROWS)
    iterations: int = number(10, 1, MAX_PARAMETERS)
    whitened_spread: float = number(0.9, 1e-3, 10)
    whitening_floor: float = number(0.2, 1e-6, 1000)
    # A large catalogue is learnt from this many rows first, where epochs are cheap.
    warm_up_rows: int = number(60_000, 1000, MAX_ROWS)
    # Each row says little about its width, so the width networks are small and stop soon.
    width_hidden: int = number(8, 1, 64)
    width_members: int = number(4, 2, MAX_MEMBERS)
    width_decay_rows: float = number(2.0, 0.0, MAX_ROWS)
    width_epochs: int = number(30, 1, MAX_EPOCHS)
    width_patience: int = number(5, 1, MAX_EPOCHS)


class LmParams(NamedTuple):
    centre: networks.Params  # stacked, like `width`
    width: networks.Params
    shape: AnyArray  # (3, components): the shares, means and widths of residual / relative width
    target: AnyArray  # the mean, standard deviation and maximum of ln(1 + z)


def fit(
    data: RedshiftData, settings: LmSettings, progress: Progress | None, checkpoint: Any
) -> RedshiftFit:
    data, (mean, spread, _) = data.observed, data.target
    layers = (len(data.x), *settings.hidden, 1)
    if (parameters := networks.count_params(layers)) > MAX_PARAMETERS:
        raise InputError(
            f"A {':'.join(map(str, layers))} network has {parameters:,} parameters, and "
            f"Levenberg-Marquardt is limited to {MAX_PARAMETERS:,}. Use a smaller --hidden."
        )
    objective = networks.Objective(
        settings.loss if callable(settings.loss) else getattr(networks.losses, settings.loss),
        scale=settings.robust_scale if settings.loss == "robust" else 1.0,
        relative_decay=settings.decay_rows / data.effective_rows,
    )
    ensemble = _train(
        settings,
        layers,
        data.x,
        (data.t - mean) / spread,
        objective,
        activation_function(settings.activation),
        weights=data.weights,
        validation=data.validation,
        epochs=settings.epochs,
        patience=settings.patience,
        tolerance=settings.tolerance,
        rows_per_parameter=settings.rows_per_parameter,
        warm_up_rows=settings.warm_up_rows,
        progress=progress,
        checkpoint=checkpoint,
    )
    no_errors_yet = partial(LmParams, width=(), shape=None, target=data.target)
    return RedshiftFit(ensemble, no_errors_yet)


def fit_errors(params: LmParams, data: RedshiftData, settings: LmSettings) -> LmParams:
    """Learn the widths and the shape from the residuals of members that did not train on a row.

    The width networks fit the mean of √|residual|, which a few catastrophic redshifts hardly move.
    """
    most_rows = int(settings.calibration_rows * (1 + settings.blanked_share))
    held = np.flatnonzero(data.validation.any(axis=0))
    rows = data.take(np.random.default_rng(settings.seed).permutation(held)[:most_rows])
    activation = activation_function(settings.activation)
    centres = partial(networks.member_outputs, params.centre, activation=activation)
    centre = np.average(runtime.in_blocks(centres, rows.x), axis=0, weights=rows.validation)
    residual = rows.t - (params.target[0] + params.target[1] * centre)
    inputs, roots = _width_inputs(rows.x, rows.gaps, centre), np.sqrt(np.abs(residual) + 1e-6)
    members = settings.width_members
    # Width network i leaves out the rows of members i, i + `members`, ..., if there are enough.
    folds = rows.validation.argmax(axis=0) % members
    if len(np.unique(folds)) < members:
        folds = assign_folds(rows.groups, members, settings.seed)
    widths = _train(
        settings,
        (len(inputs), settings.width_hidden, 1),
        inputs,
        roots / np.average(roots, weights=rows.weights),
        networks.Objective(networks.losses.log_mean, decay=settings.width_decay_rows / len(roots)),
        weights=rows.weights,
        validation=folds == np.arange(members)[:, None],
        epochs=settings.width_epochs,
        patience=settings.width_patience,
        tolerance=settings.tolerance / 2,
        brief=True,
    )
    outputs = runtime.in_blocks(partial(networks.member_outputs, widths.params), inputs)
    scaled = residual / _relative_width(outputs[folds, np.arange(len(folds))])
    return params._replace(
        width=networks.take_members(widths.params, networks.select_members(widths)),
        shape=fit_shape(scaled[~rows.is_copy], rows.weights[~rows.is_copy]),
    )


def density(
    params: LmParams, x: Array, gaps: Array, activation: str, members: Array | None
) -> networks.density.Mixture:
    mean, spread, highest = params.target
    centres = networks.member_outputs(params.centre, x, activation_function(activation))
    centre = centres.mean(axis=0, where=members)
    outputs = networks.member_outputs(params.width, _width_inputs(x, gaps, centre))
    if members is not None:  # the width networks that go with them; see `fit_errors`
        members = jnp.stack([members[i :: len(outputs)].any(axis=0) for i in range(len(outputs))])
    width = _relative_width(outputs.mean(axis=0, where=members))
    shares, shifts, spreads = params.shape[:, :, None]
    # No component grows wider than the training redshifts, or its tail would dominate z_mean.
    width = jnp.minimum(width[None], jnp.minimum(2 * spread, highest / 3) / spreads)
    means = jnp.clip(mean + spread * centre[None], 0, highest) + width * shifts
    return networks.density.Mixture(jnp.broadcast_to(shares, means.shape), means, width * spreads)


def member_centres(params: LmParams, x: Array, gaps: Array, activation: str) -> Array:
    mean, spread, _ = params.target
    return mean + spread * networks.member_outputs(
        params.centre, x, activation_function(activation)
    )


def restore(saved: SavedModel) -> LmParams:
    params = LmParams(
        saved.networks("centre", saved.network_inputs, 1),
        saved.networks("width", saved.network_inputs + saved.measured_columns + 1, 1),
        saved.array("shape", (3, 3)),
        saved.array("target", (3,)),
    )
    saved.expect((params.shape[::2] > 0).all(), "its errors have no width")
    return params


def _train(
    settings: LmSettings, layers: tuple[int, ...], x: AnyArray, *arguments: Any, **options: Any
) -> networks.TrainedEnsemble:
    """`train_ensemble` on `x` (inputs, rows), with a member for each row of `validation`."""
    starts = networks.init_ensemble(settings.seed, layers, len(options["validation"]))
    if len(x) <= settings.most_exact_inputs:
        return networks.train_ensemble(starts, x.T, *arguments, **options)
    # Conjugate gradients need half as many steps once no direction dominates the inputs.
    whitening = fit_whitening(x, settings.whitened_spread, settings.whitening_floor, shrink=True)
    options["iterations"] = settings.iterations
    trained = networks.train_ensemble(starts, whitening.apply(x).T, *arguments, **options)
    return trained._replace(params=whitening.fold(trained.params))


def _width_inputs(x: AnyArray, gaps: AnyArray, centre: AnyArray) -> AnyArray:
    return namespace(x).concatenate([x, gaps, centre[None]], dtype=x.dtype)


def _relative_width(log_root: AnyArray) -> AnyArray:
    """A row's error as a multiple of the typical one, from a width network's output."""
    xp = namespace(log_root)
    return xp.exp(xp.clip(2 * log_root, -_LOG_WIDTH_LIMIT, _LOG_WIDTH_LIMIT))


METHOD = RedshiftMethod(
    "small networks trained by Levenberg-Marquardt",
    LmSettings(),
    fit,
    density,
    member_centres,
    restore,
    fit_errors,
    takes_paper_networks=True,
)
