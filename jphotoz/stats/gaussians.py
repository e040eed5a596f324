"""A mixture of Gaussians over points (coordinates, rows) of about unit spread."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_GAUSSIANS = 8  # sixteen tell quasars from galaxies no better
_ROWS_PER_COORDINATE = 15
_MOST_COVARIANCES = 5000  # entries of all the matrices, which bounds the time for many inputs
_PRIOR_ROWS = 10  # each Gaussian is shrunk towards the shape of the whole sample
_VARIANCE_FLOOR = 1e-3
_ITERATIONS = 12


class Gaussians(NamedTuple):
    whitening: NDArray  # (Gaussians, coordinates, coordinates)
    centres: NDArray  # (Gaussians, coordinates), once whitened
    handicaps: NDArray  # (Gaussians,): -2 ln of the height of each peak, but for a constant

    def surprises(self, points: NDArray) -> NDArray:
        """-2 ln (share × density), as (Gaussians, rows)."""
        whitened = self.whitening @ points - self.centres[..., None]
        return np.einsum("kij,kij->kj", whitened, whitened) + self.handicaps[:, None]


def fit_gaussians(points: NDArray) -> Gaussians:
    """By expectation-maximisation, starting from the first points. Fewer rows get fewer."""
    size, rows = points.shape
    affordable = min(rows // (_ROWS_PER_COORDINATE * size), _MOST_COVARIANCES // size**2)
    count, floor = int(np.clip(affordable, 1, MOST_GAUSSIANS)), _VARIANCE_FLOOR * np.eye(size)
    whole = np.atleast_2d(np.cov(points, bias=True))
    if count == 1:
        return _from_moments(np.full(1, rows), points.mean(axis=1)[None], whole[None], whole)
    shared = np.linalg.inv(np.linalg.cholesky(whole + floor))
    fitted = Gaussians(
        np.tile(shared, (count, 1, 1)), (shared @ points[:, :count]).T, np.zeros(count)
    )
    # Both steps are linear in the products of a row's coordinates and 1, so each is one matmul.
    first, second = np.tril_indices(size + 1)
    extended = np.vstack([points, np.ones(rows)])
    products, moments = extended[first] * extended[second], np.empty((count, size + 1, size + 1))
    for _ in range(_ITERATIONS):
        affine = np.concatenate([fitted.whitening, -fitted.centres[..., None]], axis=2)
        forms = (affine.swapaxes(1, 2) @ affine)[:, first, second] * np.where(first == second, 1, 2)
        forms[:, -1] += fitted.handicaps
        membership = forms / -2 @ products
        membership -= membership.max(axis=0)
        membership /= np.exp(membership, out=membership).sum(axis=0)
        moments[:, first, second] = moments[:, second, first] = membership @ products.T
        counts = moments[:, -1, -1] + 1e-6
        averages = moments / counts[:, None, None]
        means = averages[:, -1, :-1]
        scatter = averages[:, :-1, :-1] - means[:, None] * means[..., None]
        fitted = _from_moments(counts, means, scatter, whole)
    return fitted


def _from_moments(counts: NDArray, means: NDArray, scatter: NDArray, whole: NDArray) -> Gaussians:
    """From each Gaussian's rows, mean and covariance, and the covariance of the `whole` sample."""
    count, size = means.shape
    prior, own = _PRIOR_ROWS * whole / (2 * count ** (2 / size)), counts[:, None, None]
    covariance = (own * scatter + prior) / (own + _PRIOR_ROWS) + _VARIANCE_FLOOR * np.eye(size)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    log_heights = np.log(counts / counts.sum()) + np.linalg.slogdet(whitening).logabsdet
    return Gaussians(whitening, np.einsum("kij,kj->ki", whitening, means), -2 * log_heights)
