"""The observed data of a fit: its rows' statistics, with their family and groups."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats, Ints
from jelicit._core.errors import JelicitError
from jelicit._core.text import counted
from jelicit.bliss._data.beside import Beside, Roles
from jelicit.bliss._data.grouped import Grouped
from jelicit.bliss._data.moments import Moments
from jelicit.bliss._data.rows import Curves, Grids, MissingValueError, Rows
from jelicit.bliss._data.scalars import Scalars
from jelicit.bliss._data.source import Prepared, Source
from jelicit.bliss._data.statistics import Statistics, summarise_chunks, summarise_rows
from jelicit.bliss._model.families import FAMILIES, GAUSSIAN, Family
from jelicit.bliss._posterior.outcome import Outcome
from jelicit.bliss.limits import MAX_GROUPED_ROWS, MAX_GROUPS
from jelicit.bliss.settings import Settings


@dataclass(frozen=True)
class Columns:
    """A value for every row that is kept."""

    y: Floats
    beside: Beside
    positions: Ints  # in the user's data


@dataclass(frozen=True)
class Observed:
    """Unweighted Gaussian rows need only their `statistics`, and have no `columns`."""

    statistics: Statistics
    outcome: Outcome = field(default_factory=Outcome)
    prepared: Prepared | None = None
    columns: Columns | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        x: Curves,
        y: Any,
        grid: Grids,
        z: Scalars,
        roles: Roles,
        settings: Settings,
        by_row: bool = False,
    ) -> "Observed":
        """Make the first pass over the arguments of `fit_bliss`. `by_row` asks for `columns`."""
        roles = {role: given for role, given in roles.items() if given is not None}
        name = _family_name(settings.family, roles)
        if isinstance(x, Statistics):
            if y is not None or z is not None:
                raise JelicitError(
                    "Statistics already hold the responses and scalars; leave out y, z."
                )
            changes = (
                by_row or roles or settings.treatments(x.layout) or settings.incomplete != "refuse"
            )
            if not changes and (name == "gaussian" or (name == "auto" and not _may_be_binary(x))):
                return cls(x)
            source = _source_of(x, bool(roles))
        else:
            source = Source.of(x, y, grid, z, roles)
        try:
            prepared = Prepared.of(source, settings.incomplete, settings.treatments(source.layout))
            return _first_pass(prepared, name, roles, settings, by_row)
        except MissingValueError as error:
            raise source.explained(error) from None

    @property
    def family(self) -> Family:
        return self.outcome.family

    @property
    def has_groups(self) -> bool:
        """Whether there is a random intercept."""
        return bool(self.outcome.group_names)

    def subset(self, rows: Floats, chosen: np.ndarray) -> "Observed":
        """Some of the prepared `rows`, with the same family and their own groups."""
        assert self.columns is not None
        layout, outcome = replace(self.statistics.layout, treatments={}), self.outcome
        kept = Rows(layout, (rows[chosen],))
        beside = self.columns.beside.at(chosen)
        if self.has_groups:
            present, group = np.unique(beside.group, return_inverse=True)
            outcome = replace(outcome, group_names=[outcome.group_names[at] for at in present])
            beside = beside._replace(group=group)
        columns = Columns(self.columns.y[chosen], beside, self.columns.positions[chosen])
        prepared = Prepared(Source(layout, kept, again=kept.chunks), layout, False, [])
        return Observed(summarise_rows(kept, False, "auto"), outcome, prepared, columns)

    def positions(self, rows: Ints) -> Ints:
        """Where some of the kept rows are in the user's data."""
        return rows if self.columns is None else self.columns.positions[rows]

    @cached_property
    def moments(self) -> Moments:
        """Of the rows at their weights."""
        if self.columns is None or self.prepared is None or (self.columns.beside.weight == 1).all():
            return self.statistics.moments
        grouped = Grouped(1, self.statistics.layout.width)
        for chunk in self.prepared.chunks():
            weights = self.columns.beside.weight[chunk.first_row :][: len(chunk)]
            grouped.add(chunk.read()[0], weights, np.zeros(len(chunk), np.int64))
        return grouped.moments(np.zeros(1))


def _family_name(name: str, roles: Roles) -> str:
    for family in FAMILIES.values():
        if family.size_role in roles:
            if name not in ("auto", family.name):
                raise JelicitError(
                    f"{family.size_role} is for the {family.name} family, and this fit is {name}; "
                    "leave it out, or change the family."
                )
            name = family.name
    return name


def _may_be_binary(statistics: Statistics) -> bool:
    if statistics.rows is not None:
        return len(np.unique(statistics.rows[:, -1])) == 2
    moments = statistics.moments
    share, variance = moments.mean[-1], moments.sums_of_squares()[-1] / moments.weight
    return bool(variance > 0 and np.isclose(variance, share * (1 - share), rtol=1e-9, atol=0))


def _source_of(statistics: Statistics, has_roles: bool) -> Source:
    if statistics.rows is None or has_roles:
        raise JelicitError(
            "Statistics suffice only for unweighted Gaussian rows as they are, and these options "
            "or a response of 0 and 1 need the rows; give those, or family='gaussian' alone."
        )
    rows = Rows(statistics.layout, (statistics.rows[:, :-1], statistics.rows[:, -1:]))
    return Source(statistics.layout, rows, again=rows.chunks)


def _first_pass(
    prepared: Prepared, name: str, roles: Roles, settings: Settings, by_row: bool
) -> Observed:
    source = prepared.source
    how: dict[str, Any] = {"progress": settings.progress, "device": settings.device}
    if name == "auto":
        first = source.first_responses()
        many = len(np.unique(first[~np.isnan(first)])) > 2
        name = "gaussian" if many and not prepared.drops and "weights" not in roles else name
    if name == "gaussian" and not (roles or by_row) and prepared.is_as_given:
        if source.rows is not None:
            return Observed(summarise_rows(source.rows, **how))
        return Observed(summarise_chunks(source.chunks(), None, **how))
    if name not in ("auto", "gaussian") or "weights" in roles:
        source.require_again("A fit with weights, or of another family than the Gaussian,")

    groups, seen = dict[str, int](), list[tuple[Floats, Beside, Ints]]()

    def noted() -> Iterator[Rows]:
        for chunk in prepared.chunks():
            y = np.array(chunk.parts[-1][:, -1], float)
            seen.append((y, Beside.of(chunk.beside, len(chunk), groups, True), chunk.numbers))
            yield chunk

    statistics = summarise_chunks(noted(), len(source.rows) if source.rows else None, **how)
    statistics = replace(
        statistics, layout=prepared.layout, n_gaps=statistics.n_gaps + prepared.n_gaps
    )
    y, beside, positions = zip(*seen, strict=True)
    columns = Columns(np.concatenate(y), Beside.join(beside), np.concatenate(positions))
    outcome, notes = _outcome(name, columns, roles, statistics)
    found = Observed(statistics, outcome, prepared, replace(columns, y=outcome.counted(columns.y)))
    found = _with_groups(found, list(groups), roles.get("groups"))
    return replace(found, notes=(*notes, *found.notes, *prepared.notes))


def _outcome(
    name: str, columns: Columns, roles: Roles, statistics: Statistics
) -> tuple[Outcome, list[str]]:
    y, values = columns.y, np.unique(columns.y)
    if len(values) == 2 and name in ("auto", "binomial") and "trials" not in roles:
        low, high = statistics.layout.classes or (f"{value:.12g}" for value in values)
        because = "The response has two values, so it is taken as binomial" * (name == "auto")
        note = f"{because or 'The family is binomial'}: the chance of {high} rather than {low}."
        return Outcome("binomial", tuple(values.tolist())), [note]
    if len(values) == 1 and name == "binomial":
        raise JelicitError("Every row is of one class, or has one count; give rows that differ.")
    family = FAMILIES.get(name, GAUSSIAN)
    if not family.has_sigma and len(values) > 1:
        most = columns.beside.size if family.size_role == "trials" else np.inf
        for row in np.flatnonzero((y < 0) | (y % 1 > 0) | (y > most))[:1]:
            remedy = {
                "trials": "two classes, or whole numbers of successes with their trials",
                "exposure": "whole counts from 0, with any exposure apart",
            }[family.size_role or ""]
            raise JelicitError(
                f"Row {columns.positions[row] + 1} (counting from 1): the response is {y[row]:g}; "
                f"for the {name} family give {remedy}."
            )
    return Outcome(family.name), []


def _with_groups(found: Observed, names: list[str], given: object) -> Observed:
    """A random intercept, if the groups can show one."""
    assert found.columns is not None
    y, beside = found.columns.y, found.columns.beside
    grouping = given if isinstance(given, str) else str(getattr(given, "name", None) or "group")
    outcome = replace(found.outcome, grouping=grouping)
    if not 1 < len(names) < len(y):
        return _weighted(found, beside.weight)
    sizes, rates = np.bincount(beside.group), y / beside.size
    among = f"{counted(len(y), 'row')} share {len(names):,} values of {grouping}"
    if (rates == rates[np.unique(beside.group, return_index=True)[1]][beside.group]).all():
        # A random intercept would explain every response, and its SD would run to infinity.
        note = (
            f"The {among}, and the response never differs within one. So each {grouping} counts "
            "once: its rows share one row's weight."
        )
        found = _weighted(found, beside.weight / sizes[beside.group], beside.group)
        return replace(found, outcome=outcome, notes=(note,))
    if len(names) > MAX_GROUPS or (found.family is not GAUSSIAN and len(y) > MAX_GROUPED_ROWS):
        raise JelicitError(
            f"The {among}. Random intercepts are limited to {MAX_GROUPS:,} groups and, outside the "
            f"Gaussian family, {MAX_GROUPED_ROWS:,} rows; fit a sample of the groups, give a few "
            "large ones as a factor, or do without groups."
        )
    note = f"The {among}, so each {grouping} has a random intercept."
    return replace(found, outcome=replace(outcome, group_names=tuple(names)), notes=(note,))


def _weighted(found: Observed, weight: Floats, group: Ints | None = None) -> Observed:
    """With no random intercept. A `group` then only says which rows are left out together."""
    assert found.columns is not None
    group = Beside.plain(len(weight)).group if group is None else group
    beside = found.columns.beside._replace(weight=weight, group=group)
    return replace(found, columns=replace(found.columns, beside=beside))
