"""The true belief as a configuration states it."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from jelicit.dirichlet import Dirichlet, DirichletMixture, GeneralisedDirichlet
from jelicit.study._schema import Schema, Whole, checked, refusal

MOST_CATEGORIES = 50

_Shape = Annotated[float, Field(ge=0.05, le=1e6)]
_Shapes = Annotated[list[_Shape], Field(min_length=2, max_length=MOST_CATEGORIES)]
_Spread = Annotated[float, Field(ge=1e-3, le=5)]
_SHAPES = "numbers from 0.05 to 1e6"


class _Dirichlet(Schema):
    concentration: _Shapes = Field(description=f"give 2 to 50 {_SHAPES}, such as [17, 9, 5]")


class _Generalised(Schema):
    alpha: list[_Shape] = Field(
        min_length=1, max_length=MOST_CATEGORIES - 1, description=f"give 1 to 49 {_SHAPES}"
    )
    beta: list[_Shape] = Field(description=f"give a list of {_SHAPES}")
    order: list[Whole] = Field([], description="give a list of whole numbers")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        turns = list(range(1, len(self.alpha) + 2))
        self.order = self.order or turns
        remedy = f"list each category from 1 to {turns[-1]} once"
        _require(sorted(self.order) == turns, "order", self.order, remedy)
        _require(len(self.beta) == len(self.alpha), "beta", self.beta, "give one for each alpha")
        return self


class _Mixture(Schema):
    concentration: list[_Shapes] = Field(
        min_length=2, max_length=20, description=f"give 2 to 20 rows, each of 2 to 50 {_SHAPES}"
    )
    weights: list[Annotated[float, Field(ge=1e-9, le=1e9)]] = Field(
        [], description="give a list of positive numbers"
    )

    @model_validator(mode="after")
    def _agree(self) -> Self:
        rows = self.concentration
        self.weights = self.weights or [1.0] * len(rows)
        _require(len(set(map(len, rows))) == 1, "concentration", rows, "give rows the same length")
        _require(len(self.weights) == len(rows), "weights", self.weights, "give one for each row")
        return self


class _LogisticNormal(Schema):
    centre: list[Annotated[float, Field(ge=1e-9, le=1)]] = Field(
        min_length=2, max_length=MOST_CATEGORIES, description="give 2 to 50 positive proportions"
    )
    sd: _Spread | list[_Spread] = Field(description="give one number from 0.001 to 5, or a list")
    correlation: list[list[float]] = Field([], description="give a list of rows of numbers")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        count = len(self.centre)
        rows = self.correlation = self.correlation or np.eye(count).tolist()
        centre = self.centre
        _require(abs(sum(centre) - 1) <= 0.02, "centre", centre, "give proportions that sum to 1")
        _require(np.shape(self.sd) in ((), (count,)), "sd", self.sd, "give one for each category")
        valid = {len(rows), *map(len, rows)} == {count} and np.allclose(rows, np.transpose(rows))
        valid = valid and np.allclose(np.diag(rows), 1) and np.linalg.eigvalsh(rows)[0] >= 1e-6
        remedy = f"give a symmetric, positive definite {count} × {count} matrix, with unit diagonal"
        _require(valid, "correlation", rows, remedy)
        return self


_FAMILIES = {
    "dirichlet": _Dirichlet,
    "generalised": _Generalised,
    "mixture": _Mixture,
    "logistic-normal": _LogisticNormal,
}


def check_truth(value: object) -> dict[str, Any]:
    """A table, one of jelicit's priors, or a Dirichlet's concentration, as a full table."""
    given = dict(_as_table(value))
    family = given.pop("family", "dirichlet")
    _require(family in list(_FAMILIES), "family", family, f"use one of {', '.join(_FAMILIES)}")
    place = f" in truth, a {family} belief (a study's own keys go above the first [table])"
    return {"family": family} | checked(_FAMILIES[family], given, "truth.", place)


def _require(valid: object, key: str, value: object, remedy: str) -> None:
    if not valid:
        raise refusal(f"truth.{key}", value, remedy)


def category_count(truth: Mapping[str, Any]) -> int:
    return np.shape(truth.get("concentration") or truth.get("order") or truth["centre"])[-1]


def _as_table(value: object) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, Dirichlet):
        return {"concentration": value.concentration}
    if isinstance(value, GeneralisedDirichlet):
        shapes = {"alpha": value.alpha, "beta": value.beta, "order": value.order + 1}
        return {"family": "generalised", **shapes}
    if isinstance(value, DirichletMixture):
        rows = value.weights > 0
        parts = {"concentration": value.concentration[rows], "weights": value.weights[rows]}
        return {"family": "mixture", **parts}
    return {"concentration": value}
