"""Each training galaxy's result from the members that never trained on it."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
from jax import Array
from numpy.typing import NDArray

from jphotoz.columns.catalogs import kept_columns
from jphotoz.columns.identity import key_columns
from jphotoz.features.network_rows import NetworkRows, network_rows
from jphotoz.files import PathLike
from jphotoz.inference.prediction import provenance
from jphotoz.inference.predictor import RedshiftPredictor
from jphotoz.io.catalog import Catalog, join_tables
from jphotoz.io.passthrough import copier
from jphotoz.io.tables import write_tables
from jphotoz.methods.densities import RedshiftEnsemble, calibrated_density
from jphotoz.model.model import Model
from jphotoz.networks import density
from jphotoz.runtime import in_blocks
from jphotoz.runtime.compiling import QUICK_COMPILING
from jphotoz.stats.scores import point_scores
from jphotoz.training.members import TrainedMembers, TrainingData, judged_rows
from jphotoz.training.rows.training_set import TrainingSet


def write_held_out(path: PathLike, tables: list[pa.Table], model: Model) -> None:
    write_tables(path, [join_tables(tables)], provenance(model))


def held_out_table(
    model: Model, catalog: Catalog, spectra: TrainingSet, unseen: NDArray
) -> pa.Table:
    """The identifiers, the redshift and the columns of `predict`, for the mask `unseen`."""
    judged = unseen.any(axis=0)  # all, unless a member failed
    columns = RedshiftPredictor(model)(spectra.raw, members=unseen | ~judged).columns
    columns |= {name: np.where(judged, columns[name], np.nan) for name in density.Summary._fields}
    own, names = catalog.only(spectra.rows), kept_columns(catalog, ())
    identifiers = copier([own], names, key_columns(own))(own.read(names)) if names else {}
    return pa.table(identifiers | {"z_spec": spectra.target} | columns)


def held_out_scores(data: TrainingData, trained: TrainedMembers) -> dict[str, float]:
    """The scores of `evaluate` that need no grid."""
    numbers, weights = judged_rows(trained.unseen, data.represented, data.settings)
    rows = network_rows(data.rows.features.take(numbers), data.scaling, data.novelty)
    kernel = partial(_median_and_mean, trained.ensemble.on_device())
    z_phot, z_mean = in_blocks(kernel, rows, trained.unseen[:, numbers])
    return point_scores(z_phot, z_mean, data.rows.target[numbers], weights)


@partial(jax.jit, compiler_options=QUICK_COMPILING)
def _median_and_mean(
    ensemble: RedshiftEnsemble, rows: NetworkRows, members: Array
) -> tuple[Array, Array]:
    mixture = calibrated_density(ensemble, rows, members)
    (median,) = density.quantiles(mixture, jnp.full_like(mixture.means[:1], 0.5))
    return median, density.mean(mixture)
