"""The page of any result."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, check_writable
from jelicit.report._blocks import facts, section
from jelicit.report._page import Page

# A result's package, its classes, and the module that draws them: only that one is loaded.
_PAGES = [
    ("jelicit._workflow.panels", ("SetSurvey",), "_dirichlet"),
    ("jelicit._workflow.panels", ("QuantitySurvey",), "_quantities"),
    ("jelicit.univariate", ("Fits", "Distribution"), "_quantities"),
    ("jelicit.dirichlet", ("Prior",), "_dirichlet"),
    ("jelicit.bliss", ("BlissPosterior", "ExpertComparison"), "bliss"),
    ("jelicit.session", ("Record",), "session"),
    ("jelicit.study", ("StudyResult",), "_study"),
]


def write_report(
    result: object,
    path: StrPath,
    *,
    title: str | None = None,
    inputs: Mapping[str, Any] | None = None,
    **options: Any,
) -> None:
    """Write one self-contained HTML page, atomically.

    Parameters
    ----------
    result
        A fit or pool of one quantity, a prior on proportions, a Bliss fit or comparison of
        experts, or a study.
    inputs : mapping, optional
        Names and values to record on the page, such as where the data came from.
    **options
        For one quantity, ``label``, its name and unit. For proportions, ``percent``. For Bliss,
        ``label`` for the grid, ``curve``, ``response``, and ``observed=(x, y)`` or ``(x, y, z)``
        in place of the rows that the fit kept; and the result of a ``cross_validation``.
    """
    check_writable(path)
    page: Page = _module_for(result).page_of(result, **options)
    body = [*page.body, section("Source", facts(inputs or {}))]
    replace(page, title=title or page.title, body=body).write(path)


def _module_for(result: object) -> Any:
    for package, kinds, module in _PAGES:
        loaded = sys.modules.get(package)
        if loaded and isinstance(result, tuple(getattr(loaded, kind) for kind in kinds)):
            return import_module(f"jelicit.report.{module}")
    raise JelicitError(
        f"There is no report of type {type(result).__name__}; give a fit, a pool, a prior on "
        "proportions, a comparison of experts or a study."
    )
