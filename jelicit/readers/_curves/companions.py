"""The arrays that come with a matrix of curves: grid, response, covariates and names."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.cells import CellError, factor_levels, key, label, quote
from jelicit._core.errors import JelicitError
from jelicit.readers._curves.grid import checked_grid
from jelicit.readers._curves.rows import Request, level_positions
from jelicit.readers._tables.names import GRID_NAMES
from jelicit.readers._tables.open import readable_file
from jelicit.readers._tables.table import Origin, reading


def map_npy(path: str | os.PathLike[str]) -> np.ndarray:
    file = readable_file(path)
    with reading(Origin(label(str(path))), "a .npy file of numbers"):
        return np.lib.format.open_memmap(file, mode="r")


class Companions:
    """Finds each array by name, and checks it against the shape of the curves."""

    def __init__(
        self, arrays: Mapping[str, np.ndarray], origin: Origin, size: int, points: int
    ) -> None:
        self.arrays, self.origin, self.size, self.points = arrays, origin, size, points
        self.used: set[str] = set()
        self.latest = ""  # the name of the last array found
        self.levels: dict[str, tuple[str, ...]] = {}

    def grid(self, request: Request) -> tuple[Floats, list[str]]:
        stored = self._find(request.time, ("grid", *GRID_NAMES))
        if request.grid is not None:
            return checked_grid(request.grid, self.points, self.origin), []
        if stored is None:
            note = f"No grid is given, so the points are numbered 1 to {self.points}."
            return np.arange(1.0, self.points + 1), [note]
        if stored.size != self.points:
            raise self._mismatch("the grid", stored.size, f"{self.points} points", self.size)
        if stored.dtype.kind not in "fiu":
            raise self.origin.error(f"the grid holds {stored.dtype.name}; give it as numbers.")
        return checked_grid(stored, self.points, self.origin), []

    def numbers(self, given: Any, usual: tuple[str, ...], option: str) -> Floats:
        named = given is None or isinstance(given, str)
        if isinstance(given, os.PathLike) or (named and str(given).lower().endswith(".npy")):
            stored = map_npy(given)  # pyright: ignore[reportArgumentType]
        else:
            stored = self._find(given, usual) if named else np.asarray(given)
        name = str(given) if named and given else (usual or (option,))[0]
        if (
            stored is None
            and not self.origin.name.lower().endswith(".npz")
            and not self.arrays
            and option == "--response"
        ):
            raise self.origin.error(
                "a bare matrix names no response; give --response as a column number, counted "
                "from 1, or as another .npy file."
            )
        if stored is None:
            raise self.origin.error(
                f"it has no array {quote(name)}; add it, or give {option} one of its arrays."
            )
        if stored.dtype.kind not in "fiub":
            raise self.origin.error(f"{quote(name)} holds {stored.dtype.name}; give numbers.")
        return self._one_a_curve(stored, name).astype(float)

    def covariate(self, name: str, is_factor: bool) -> Floats:
        """Numbers, or the position of each label among `levels`."""
        stored = self._find(name, ())
        if stored is None or not (is_factor or stored.dtype.kind in "OSUT"):
            return self.numbers(name, (), "--scalars")
        labels = self.texts(name, ()) or []
        try:
            self.levels[name] = factor_levels(dict.fromkeys(labels))
        except CellError as error:
            raise self.origin.error(error, column=name) from None
        return level_positions(self.levels[name], labels)

    def texts(self, given: str | None, usual: tuple[str, ...]) -> list[str] | None:
        stored = self._find(given, usual)
        if stored is None and given:
            raise self.origin.error(f"it has no array {quote(given)}; check the name.")
        if stored is None:
            return None
        cells = self._one_a_curve(stored, given or usual[0]).tolist()
        return [label(c.decode(errors="replace") if isinstance(c, bytes) else c) for c in cells]

    def _find(self, given: str | None, usual: tuple[str, ...]) -> np.ndarray | None:
        for wanted in [key(given)] if given else usual:
            for name, array in self.arrays.items():
                if key(name) == wanted:
                    self.used.add(name)
                    self.latest = name
                    return array
        return None

    def _one_a_curve(self, array: np.ndarray, name: str) -> np.ndarray:
        if array.shape not in ((self.size,), (self.size, 1)):
            raise self._mismatch(quote(name), array.size, f"{self.size} curves", self.points)
        return array.ravel()

    def _mismatch(self, name: str, count: int, expected: str, transposed: int) -> JelicitError:
        remedy = "transpose the curves" if count == transposed else "give one value for each"
        return self.origin.error(f"{name} has {count} values for {expected}; {remedy}.")
