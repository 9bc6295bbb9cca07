"""What a row has besides its curves, scalars and response: its weight, its size and its group."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jelicit._core.arrays import Floats, Ints, as_floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._data.scalars import labels_of

ROLES = ("groups", "weights", "trials", "exposure")
Roles = Mapping[str, Any]
"""For any of those: a value a row, one for all, or a column of z."""


class Beside(NamedTuple):
    """For each row. Its size is its trials or its exposure; a group of −1 is a new one."""

    weight: Floats
    size: Floats
    group: Ints

    @classmethod
    def plain(cls, count: int) -> "Beside":
        """These take no memory."""
        return cls._make(np.broadcast_to(value, count) for value in (1.0, 1.0, -1))

    @classmethod
    def of(cls, columns: Roles, count: int, groups: dict[str, int], learn: bool) -> "Beside":
        """From `role_columns`. With `learn`, a new group is added to the numbered `groups`."""
        plain = cls.plain(count)
        size = columns.get("trials", columns.get("exposure", plain.size))
        names = columns["groups"].tolist() if "groups" in columns else []
        codes = [groups.setdefault(n, len(groups)) if learn else groups.get(n, -1) for n in names]
        group = np.array(codes) if names else plain.group
        return cls(columns.get("weights", plain.weight), size, group)

    @classmethod
    def join(cls, parts: Sequence["Beside"]) -> "Beside":
        joined = [np.concatenate(columns) for columns in zip(*parts, strict=True)]
        plain = cls.plain(len(joined[0]))
        return cls._make(a if (a == b).all() else b for a, b in zip(plain, joined, strict=True))

    def at(self, rows: Any) -> "Beside":
        return Beside(self.weight[rows], self.size[rows], self.group[rows])


def role_columns(roles: Roles, z: Any, count: int, first_row: int) -> dict[str, np.ndarray]:
    """A checked value for each row. A missing one is NaN, or for a group no text."""
    columns = {}
    for role, given in roles.items():
        if role not in ROLES:
            raise JelicitError(f"There is no option {role}; rows may have {', '.join(ROLES)}.")
        if isinstance(given, str) and given in getattr(z, "columns", ()):
            given = z[given]
        elif isinstance(given, str) and (role != "groups" or count > 1):
            raise JelicitError(
                f"{role} is {given!r}, and z has no such column; add it, or give a value a row."
            )
        if role == "groups":
            codes, names = labels_of([given] if np.isscalar(given) else given)
            values = np.array([*names, ""], object)[codes]
        else:
            values = as_floats(given, role)
            if values.size > max(values.shape, default=1):
                raise JelicitError(f"{role} has shape {values.shape}; give one value a row.")
            values = values.ravel() if values.ndim else values.repeat(count)
        if len(values) != count:
            raise JelicitError(
                f"{role} has {len(values):,} values for {count:,} rows; give one a row or, with "
                "batches, the name of a column of z."
            )
        _check(role, values, first_row)
        columns[role] = values
    return columns


def lacking(columns: Roles) -> dict[str, np.ndarray]:
    """Which rows lack each of the `role_columns`."""
    return {role: v == "" if role == "groups" else np.isnan(v) for role, v in columns.items()}


def _check(role: str, values: Floats, first_row: int) -> None:
    if role == "groups":
        return
    with np.errstate(invalid="ignore"):
        bad, remedy = {
            "weights": (values < 0, "a number from 0"),
            "trials": ((values < 1) | (values % 1 > 0), "a whole number from 1"),
            "exposure": (values <= 0, "a number above 0, and not its logarithm"),
        }[role]
    for row in np.flatnonzero(bad | np.isinf(values))[:1]:
        raise JelicitError(
            f"Row {first_row + row + 1} (counting from 1): {role} is {values[row]:g}; "
            f"give {remedy}."
        )
