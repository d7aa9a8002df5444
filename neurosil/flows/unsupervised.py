"""The interfaces of networks that learn with no target."""

from typing import Any

import numpy as np

from neurosil.core.interface import Codebook, Components, NumberColumn, Sources
from neurosil.core.records import Floats


def unsupervised_interface(
    estimator: Any, outputs: int, shared: dict[str, Any], offsets: Floats, scales: Floats
) -> Codebook | Components | Sources | None:
    """None if the estimator is of no such kind. Its graph takes (x - offsets) / scales where it took x."""

    def numbered(name: str) -> tuple[NumberColumn, ...]:
        return tuple(NumberColumn(name=f"{name}{k + 1}") for k in range(outputs))

    if hasattr(estimator, "cluster_centers_"):
        labels = tuple(str(k + 1) for k in range(outputs))
        return Codebook(**shared, target="unit", labels=labels, centres=(estimator.cluster_centers_ - offsets) / scales)
    if hasattr(estimator, "explained_variance_"):
        return Components(
            **shared,
            targets=numbered("component"),
            mixing=estimator.mixing_ / scales[:, np.newaxis],
            mean=(estimator.mean_ - offsets) / scales,
            units=scales / (estimator.scale_ if estimator.standardise else 1.0),
        )
    return Sources(**shared, targets=numbered("source")) if hasattr(estimator, "inverse_transform") else None
