"""Weights that make one sample look like another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

NEIGHBOURS = 10
MOST_DIMENSIONS = 6
EVEN_SHARE = 0.05  # of the total weight goes to all rows alike, so that none is thrown away
_COVERED_SHARE = 0.995
_MOST_NEIGHBOURS = 200


class Reweighting(NamedTuple):
    weights: NDArray  # for the source's rows, with a mean of 1
    uncovered: (
        float  # the share of the target that is further from the source than its own rows are
    )


def reweight(source: NDArray, target: NDArray) -> Reweighting:
    """Each covered row of `target` shares one vote among its nearest rows of `source`.

    Both are scaled photometry (inputs, rows). Weights cannot stand in for rows that the source
    lacks, so uncovered rows do not vote.
    """
    axes = np.linalg.eigh(np.atleast_2d(np.cov(source))).eigenvectors[:, -MOST_DIMENSIONS:]
    source, target = source.T @ axes, target.T @ axes
    tree = KDTree(source)
    own = tree.query(source[:: 1 + len(source) // 20_000], [NEIGHBOURS + 1], workers=-1)[0]
    # Enough votes for each source row that its weight is more than noise.
    count = int(np.clip(NEIGHBOURS * len(source) / len(target), NEIGHBOURS, _MOST_NEIGHBOURS))
    distances, nearest = tree.query(target, min(count, len(source)), workers=-1)
    covered = distances[:, NEIGHBOURS - 1] <= np.quantile(own, _COVERED_SHARE)
    votes = np.bincount(nearest[covered].ravel(), minlength=len(source))
    weights = EVEN_SHARE + (1 - EVEN_SHARE) * (votes / votes.mean() if votes.any() else votes + 1)
    return Reweighting(weights, float(1 - covered.mean()))
