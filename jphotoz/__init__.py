"""Photometric redshifts and star/galaxy classes from survey catalogues.

The functions load on first use, so that importing the package does not import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jphotoz.errors import InputError
from jphotoz.flags import Flag
from jphotoz.version import __version__

if TYPE_CHECKING:
    from jphotoz.analysis.comparison import compare
    from jphotoz.analysis.report import write_report
    from jphotoz.datasets.sample import load_sample
    from jphotoz.datasets.simulation import simulate
    from jphotoz.models.classification import fit_classifier, update_classifier
    from jphotoz.models.evaluation import evaluate
    from jphotoz.models.model import Model, info, load, save
    from jphotoz.models.prediction import densities, predict, predict_to_file
    from jphotoz.models.redshift import fit
    from jphotoz.models.tomography import redshift_distributions

_HOMES = {
    "Model": "models.model",
    "compare": "analysis.comparison",
    "densities": "models.prediction",
    "evaluate": "models.evaluation",
    "fit": "models.redshift",
    "fit_classifier": "models.classification",
    "info": "models.model",
    "load": "models.model",
    "load_sample": "datasets.sample",
    "predict": "models.prediction",
    "predict_to_file": "models.prediction",
    "redshift_distributions": "models.tomography",
    "save": "models.model",
    "simulate": "datasets.simulation",
    "update_classifier": "models.classification",
    "write_report": "analysis.report",
}

__all__ = [
    "Flag",
    "InputError",
    "Model",
    "__version__",
    "compare",
    "densities",
    "evaluate",
    "fit",
    "fit_classifier",
    "info",
    "load",
    "load_sample",
    "predict",
    "predict_to_file",
    "redshift_distributions",
    "save",
    "simulate",
    "update_classifier",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jphotoz' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jphotoz.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
