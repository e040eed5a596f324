"""The `lm` method: a committee gives each density's centre, and small networks give its width."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jphotoz.catalog.inputs import Features
from jphotoz.catalog.scaling import Scaling
from jphotoz.catalog.twins import assign_folds
from jphotoz.errors import InputError
from jphotoz.models.blocks import in_blocks, named_arrays, named_params
from jphotoz.models.examples import Examples
from jphotoz.models.settings import Settings
from jphotoz.networks import losses
from jphotoz.networks.density import Mixture
from jphotoz.networks.ensemble import Progress, init_ensemble, select_members, train_ensemble
from jphotoz.networks.levenberg import Objective
from jphotoz.networks.mlp import Params, count_params, forward
from jphotoz.networks.stopping import Stop
from jphotoz.stats.residuals import fit_shape
from jphotoz.stats.scores import point_scores

MAX_PARAMETERS = 5000
ROBUST_SCALE = 0.1  # in standard deviations of ln(1 + z)
DECAY_ROWS = 4.0  # the prior on the weights counts as this many rows
PATIENCE = 15
TOLERANCE = 2e-4
SHARED_FOLDS = 5
WIDTH_HIDDEN = 8
WIDTH_MEMBERS = 4
WIDTH_ROWS = 16_000
BLANKED_SHARE = 0.3


class HeldOut(NamedTuple):
    """Rows as seen by the members that did not train on them, in standardised ln(1 + z)."""

    context: NDArray  # the width networks' inputs (inputs, rows)
    residual: NDArray


def fit(
    examples: Examples, scaling: Scaling, settings: Settings, progress: Progress
) -> tuple[dict[str, NDArray], dict[str, Any]]:
    """The method's arrays, and its part of the training record."""
    sizes = (scaling.width, *settings.hidden, 1)
    if count_params(sizes) > MAX_PARAMETERS:
        raise InputError(
            f"A {':'.join(map(str, sizes))} network has {count_params(sizes):,} parameters, and "
            f"Levenberg-Marquardt is limited to {MAX_PARAMETERS:,}. Use a smaller --hidden."
        )
    t = np.log1p(examples.target)
    offset, scale = t.mean(), t.std()
    y = (t - offset) / scale
    validation = _validation_rows(examples.groups, settings)
    effective_rows = examples.weights.sum() ** 2 / np.sum(examples.weights**2)
    loss = losses.robust if settings.loss == "robust" else losses.squared
    ensemble = train_ensemble(
        init_ensemble(settings.seed, sizes, settings.members),
        _network_inputs(scaling, examples.features()).T,
        y,
        Objective(loss, ROBUST_SCALE, relative_decay=float(DECAY_ROWS / effective_rows)),
        weights=examples.weights,
        validation=validation,
        epochs=settings.epochs,
        patience=PATIENCE,
        tolerance=TOLERANCE,
        progress=lambda share: progress(0.9 * share),
    )
    chosen = select_members(ensemble, settings.select)
    committee = jax.tree.map(lambda leaf: leaf[chosen], ensemble.params)
    errors, held_out = _fit_errors(committee, validation[chosen], examples, y, scaling, settings.seed)

    rows, residual = held_out
    z = np.expm1(offset + scale * (y[rows] - residual))
    members = [
        {
            "kept": bool(number in chosen),
            "stop": Stop(ensemble.stop[number]).name.lower(),
            "best_epoch": int(ensemble.best_epoch[number]),
            "train_error": float(ensemble.train_error[number]),
            "validation_error": float(ensemble.validation_error[number]),
        }
        for number in range(settings.members)
    ]
    arrays = {
        **named_arrays("centre", committee),
        **errors,
        "target": np.array([offset, scale, t.max()], np.float32),
        "history": ensemble.history,
    }
    scores = point_scores(z, z, examples.target[rows], examples.weights[rows])
    return arrays, {"members": members, "scores": scores}


def mixture(arrays: Mapping[str, Array], x: Array, lost: Array) -> Mixture:
    """Densities for network inputs `x` (inputs, rows), whose columns `lost` were not measured."""
    offset, scale, highest = arrays["target"]
    centre = _outputs(named_params("centre", arrays), x).mean(axis=0)
    width = _width(named_params("width", arrays), _context(x, lost, centre, jnp))
    shares, means, widths = arrays["shape"][:, :, None]
    centre = jnp.clip(offset + scale * centre, 0, highest)
    means = jnp.maximum(centre + scale * width * means, -scale * width * widths)
    return Mixture(jnp.broadcast_to(shares, means.shape), means, scale * width * widths)


@jax.jit
def _outputs(params: Params, x: Array) -> Array:
    return jax.vmap(forward, (0, None))(params, x)


@jax.jit
def _width(params: Params, context: Array) -> Array:
    return jnp.exp(2 * jnp.clip(_outputs(params, context).mean(axis=0), -2, 2))


def _context(x: Any, lost: Any, centre: Any, xp: Any = np) -> Any:
    return xp.concatenate([x, lost, centre[None]], dtype=np.float32)


def _network_inputs(scaling: Scaling, features: Features) -> NDArray:
    return scaling.network_inputs(scaling.filled(features), features)


def _validation_rows(groups: NDArray, settings: Settings) -> NDArray:
    """(members, rows). A committee's members each hold out their own rows; rivals share theirs."""
    if settings.select != "mean":
        shared = assign_folds(groups, SHARED_FOLDS, settings.seed) == 0
        return np.broadcast_to(shared, (settings.members, len(groups)))
    folds = int(np.clip(settings.members, SHARED_FOLDS, max(SHARED_FOLDS, min(16, groups.max() // 10))))
    return assign_folds(groups, folds, settings.seed) == np.arange(settings.members)[:, None] % folds


def _fit_errors(committee, validation, examples, y, scaling, seed):
    random = np.random.default_rng(seed)
    held = random.permutation(np.flatnonzero(validation.any(axis=0)))
    real = held[:WIDTH_ROWS]
    rows = np.concatenate([real, real[: int(BLANKED_SHARE * len(real))]])
    raw = {name: values[rows] for name, values in examples.raw.items()}
    measured = examples.inputs.measured
    copies = len(rows) - len(real)
    counts = np.where(random.random(copies) < 0.6, 1, random.integers(1, max(2, len(measured)), copies))
    blank = random.random((len(measured), copies)).argsort(axis=0) < counts
    for rule, mask in zip(measured, blank, strict=True):
        raw[rule.name][len(real) :][mask] = np.nan
    features = examples.inputs.compute(raw)
    x = _network_inputs(scaling, features)
    outputs = in_blocks(partial(_outputs, committee), x)
    centre = np.average(outputs, axis=0, weights=validation[:, rows])
    residual = y[rows] - centre
    context = _context(x, features.unobserved | features.undetected, centre)
    weights = examples.weights[rows] * features.usable
    roots = np.sqrt(np.abs(residual) + 1e-6)
    roots /= np.average(roots, weights=weights)
    folds = assign_folds(examples.groups[rows], WIDTH_MEMBERS, seed)
    own = folds == np.arange(WIDTH_MEMBERS)[:, None]
    ensemble = train_ensemble(
        init_ensemble(seed, (len(context), WIDTH_HIDDEN, 1), WIDTH_MEMBERS),
        context.T,
        roots,
        Objective(losses.log_mean, decay=float(2.0 / len(rows))),
        weights=weights,
        validation=own,
        epochs=30,
        patience=5,
        tolerance=1e-4,
    )
    width = in_blocks(partial(_width, ensemble.params), context)
    n = len(real)
    shape = fit_shape((residual / width)[:n], weights[:n])
    arrays = {**named_arrays("width", ensemble.params), "shape": shape.astype(np.float32)}
    return arrays, (real, residual[:n])
