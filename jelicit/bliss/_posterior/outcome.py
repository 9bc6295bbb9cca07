"""How a fit's responses follow from its linear predictor: the family, and the groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._model.families import FAMILIES, Family


@dataclass(frozen=True, eq=False)
class Outcome:
    """The arrays are draws, shaped (chain, draw, ...), or None if the model has no such thing."""

    family_name: str = "gaussian"
    classes: Sequence[float] = ()  # the two values of y, if it has no trials; the second counts
    grouping: str = ""  # what the groups are called
    group_names: Sequence[str] = ()
    overdispersion: Floats | None = None
    group_sd: Floats | None = None
    group_effects: Floats | None = None

    @property
    def family(self) -> Family:
        return FAMILIES[self.family_name]

    def counted(self, y: Floats) -> Floats:
        """Responses as the likelihood reads them: two classes are 0 and 1."""
        if not self.classes:
            return y
        if len(odd := y[~np.isin(y, self.classes)]):
            low, high = self.classes
            raise JelicitError(f"y is {odd[0]:g}, and the fit's classes are {low:g} and {high:g}.")
        return (y == self.classes[1]).astype(float)
