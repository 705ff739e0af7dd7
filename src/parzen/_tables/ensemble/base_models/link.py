"""The scale on which a model learns a numeric target: its own, or that of its logarithm."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import skew

from parzen._engine import Floats
from parzen._tables.ensemble.base_models.learned import shift_for_logs

LEAST_SKEW = 0.5
MARGIN = 0.1  # A predicted logarithm is at most so much above the training rows' greatest.


@dataclass(frozen=True)
class Link:
    """Turns a model's outputs into predictions, as ``centre + scale * outputs``.

    With an `origin`, that is the logarithm of the prediction's distance from it, and is at most `greatest`.
    """

    centre: float = 0.0
    scale: float = 1.0
    origin: float | None = None
    greatest: float = 0.0

    def __call__(self, outputs: Floats) -> Floats:
        values = self.centre + self.scale * outputs
        return values if self.origin is None else self.origin + np.exp(np.minimum(values, self.greatest))

    def targets_for(self, y: Floats) -> Floats:
        """Return the outputs that would predict `y`."""
        return ((y if self.origin is None else np.log(y - self.origin)) - self.centre) / self.scale

    def unbiased(self, outputs: Floats, y: Floats) -> "Link":
        """Return the link under which outputs have the mean of `y`. A mean of logs gives too little."""
        if self.origin is None:
            return self
        factor = np.sum(y - self.origin) / np.sum(self(outputs) - self.origin)
        return replace(self, centre=self.centre + float(np.log(factor)))


def standardising_link(y: Floats) -> Link:
    """Return the link that standardises a target."""
    return Link(float(y.mean()), float(y.std()) or 1.0)


def log_link(y: Floats, zero: float) -> Link:
    """Return the link that standardises the logarithm of a target, in whose units nothing is `zero`."""
    zero = min(zero, float(y.min()))
    origin = zero - max(shift_for_logs(np.round(y - zero, 12)), 1e-9)
    logs = np.log(y - origin)
    return replace(standardising_link(logs), origin=origin, greatest=float(logs.max()) + MARGIN)


def suits_logs(y: Floats, zero: float) -> bool:
    """Tell whether a target is like a price or a count: never negative, and skewed to the right."""
    return bool(y.min() >= zero - 1e-9 and y.std() > 1e-6 and skew(y) > LEAST_SKEW)
