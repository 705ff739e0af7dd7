"""Non-parametric density estimation and classification: fast, and right everywhere."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that the command line can answer before NumPy and Numba are imported.
_HOMES = {
    "AutoClassifier": "_auto.classifier",
    "DensityOutlierDetector": "_density.outliers",
    "KNeighborsClassifier": "_classify.knn",
    "KNeighborsDensity": "_density.knn",
    "KernelDensity": "_density.kernel",
    "NearestNeighbors": "_neighbors",
    "PNNClassifier": "_classify.pnn",
    "ParzenClassifier": "_classify.parzen",
    "audit_labels": "_analysis.audit",
    "bayes_error": "_analysis.bayes",
    "condense": "_analysis.prototypes",
    "edit": "_analysis.prototypes",
    "load": "_files.models",
    "save": "_files.models",
    "voronoi": "_analysis.voronoi",
}
__all__ = [
    "AutoClassifier",
    "DensityOutlierDetector",
    "KNeighborsClassifier",
    "KNeighborsDensity",
    "KernelDensity",
    "NearestNeighbors",
    "PNNClassifier",
    "ParzenClassifier",
    "audit_labels",
    "bayes_error",
    "condense",
    "edit",
    "load",
    "metrics",
    "plot",
    "save",
    "theory",
    "voronoi",
    "windows",
]

if TYPE_CHECKING:
    from . import metrics, plot, theory, windows
    from ._analysis.audit import audit_labels
    from ._analysis.bayes import bayes_error
    from ._analysis.prototypes import condense, edit
    from ._analysis.voronoi import voronoi
    from ._auto.classifier import AutoClassifier
    from ._classify.knn import KNeighborsClassifier
    from ._classify.parzen import ParzenClassifier
    from ._classify.pnn import PNNClassifier
    from ._density.kernel import KernelDensity
    from ._density.knn import KNeighborsDensity
    from ._density.outliers import DensityOutlierDetector
    from ._files.models import load, save
    from ._neighbors import NearestNeighbors


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
