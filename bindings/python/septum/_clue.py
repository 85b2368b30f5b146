"""CLUE as an estimator of scikit-learn. Without that package it still fits and predicts."""

import importlib.util
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _gpu
from ._config import Config
from ._engine import run
from ._errors import ArgumentError, NoAttributeError
from ._tables import matrix_columns

_HAS_SKLEARN = importlib.util.find_spec("sklearn") is not None

if TYPE_CHECKING or _HAS_SKLEARN:
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.utils.validation import validate_data

    class _Estimator(ClusterMixin, BaseEstimator):
        def _to_matrix(self, points: Any) -> Any:
            # septum finds values that are not finite by itself, and names their row.
            return validate_data(self, points, ensure_all_finite=False)

else:

    class _Estimator:
        def _to_matrix(self, points: Any) -> Any:
            return np.asarray(points)


# The workflow's parameters that the estimator has too.
_PARAMETERS = ("dc", "rhoc", "dm", "seed_dc", "neighbour_weight", "density", "width", "periods", "summary")
_ATTRIBUTES = ("labels_", "is_seed_", "n_clusters_")
_SUMMARY_ATTRIBUTES = ("cluster_centers_", "cluster_sizes_", "cluster_weights_")


class CLUE(_Estimator):
    """Clusters weighted points by their density.

    The points may be a CuPy array or a PyTorch tensor on a GPU. The results are then of that kind too.

    Args:
        dc: The radius within which neighbours add to a point's density.
        rhoc: The least density of a seed.
        dm: How far a point below `rhoc` looks for a higher one; `dc` if not given.
        seed_dc: How far any other point looks for a higher one; `dc` if not given.
        neighbour_weight: What a neighbour's weight counts for.
        density: How that falls with distance: "flat", "gaussian" or "exponential".
        width: The Gaussian's sigma, or the exponential's length; `dc / 2` if not given.
        periods: One for each coordinate, 0 for not periodic.
        summary: Whether `fit` also describes each cluster.
        config: As for `Engine`.

    Attributes:
        labels_: Each point's cluster, from 0, or -1 for an outlier.
        is_seed_: 1 for each point that starts a cluster, and 0 for the others.
        n_clusters_: The number of clusters.
        cluster_centers_: With `summary`, each cluster's weighted centroid.
        cluster_sizes_: With `summary`, each cluster's number of points.
        cluster_weights_: With `summary`, each cluster's weight.
    """

    def __init__(
        self,
        dc: float = 0.5,
        rhoc: float = 3.0,
        dm: float | None = None,
        seed_dc: float | None = None,
        *,
        neighbour_weight: float = 0.5,
        density: str = "flat",
        width: float | None = None,
        periods: Sequence[float] | None = None,
        summary: bool = False,
        config: Config = None,
    ) -> None:
        self.dc = dc
        self.rhoc = rhoc
        self.dm = dm
        self.seed_dc = seed_dc
        self.neighbour_weight = neighbour_weight
        self.density = density
        self.width = width
        self.periods = periods
        self.summary = summary
        self.config = config

    def fit(self, X: Any, y: object = None, sample_weight: Any = None, batch: Any = None) -> "CLUE":
        """Clusters the points, and returns the estimator.

        Args:
            X: A row for each point, and 1 to 10 columns of coordinates.
            y: Ignored.
            sample_weight: Each point's weight; 1 if not given.
            batch: An integer for each point, such as its event. Points with different ones never meet.
        """
        matrix = self._check_points(X)
        columns = matrix_columns(matrix)
        parameters = {name: getattr(self, name) for name in _PARAMETERS}
        parameters["coords"] = coordinates = list(columns)
        if sample_weight is not None:
            is_scalar = np.isscalar(sample_weight)
            columns["weight"] = np.full(matrix.shape[0], sample_weight) if is_scalar else sample_weight
        if batch is not None:
            columns["batch"] = batch
        for name, column in columns.items():
            if getattr(column, "ndim", 1) > 1:
                raise ArgumentError(f"`{name}` must have one number for each point, but has {column.ndim} dimensions")

        outputs = run("clue", columns, parameters, config=self.config)
        self.labels_ = outputs["points"]["cluster_id"]
        self.is_seed_ = outputs["points"]["is_seed"]
        if self.summary:
            clusters = outputs["clusters"]
            library = _gpu.library_of(clusters["size"]) or np
            self.cluster_centers_ = library.stack([clusters[name] for name in coordinates], 1)
            self.cluster_sizes_ = clusters["size"]
            self.cluster_weights_ = clusters["weight"]
        else:
            # Those of an earlier fit describe other clusters.
            for name in _SUMMARY_ATTRIBUTES:
                self.__dict__.pop(name, None)
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None, batch: Any = None) -> Any:
        """Like `fit`, and returns `labels_`."""
        return self.fit(X, sample_weight=sample_weight, batch=batch).labels_

    @property
    def n_clusters_(self) -> int:
        return int(self.is_seed_.sum())

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name in _SUMMARY_ATTRIBUTES:
                raise NoAttributeError(f"`{name}` is set by `fit`, and only with `CLUE(..., summary=True)`")
            if name in _ATTRIBUTES:
                raise NoAttributeError(f"`{name}` is set by `fit`, which has not been called")
            return object.__getattribute__(self, name)

    def _check_points(self, points: Any) -> Any:
        if np.ma.is_masked(points):
            raise ArgumentError("`X` has masked values")
        try:
            matrix = points if _gpu.is_on_gpu(points) else self._to_matrix(points)
        except (TypeError, ValueError) as cause:
            raise ArgumentError(str(cause)) from cause
        if matrix.ndim != 2:
            raise ArgumentError(f"`X` must have a row for each point, but has {matrix.ndim} dimensions")
        self.n_features_in_ = matrix.shape[1]
        return matrix
