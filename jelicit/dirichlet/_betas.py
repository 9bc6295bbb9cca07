"""Each category's beta on the host: step II, the steps that follow from it, and its failures."""

import functools
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import jax
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Names, PerMember, Shape
from jelicit._core.forward import Forward
from jelicit._core.result import table
from jelicit._core.text import DataFrame, joined, sentence
from jelicit._core.tracing import Numbers, as_probs
from jelicit._judgements.batch import map_screened, with_rounding
from jelicit._judgements.judgements import Judgements, on_unit_interval
from jelicit._judgements.messages import fault, limit_note, name_of
from jelicit._judgements.screen import Screened
from jelicit._judgements.status import Fallible, Status, describe
from jelicit._numerics.solver import Optimizer
from jelicit._runtime.compile import Compiled
from jelicit.dirichlet._verdict import Evidence
from jelicit.dirichlet.cores import (
    SEARCHES,
    Reconciled,
    choose,
    first_fault,
    judge,
    reconcile,
    search,
)
from jelicit.univariate import BetaFit, fit_beta

_stage, _search = functools.cache(Compiled), Compiled(search, static=2)


def fit_marginals(judgements: Judgements, loss: str, optimizer: Optimizer | None = None) -> BetaFit:
    """Step II. One rounding unit serves all of an expert's categories."""
    judgements = with_rounding(on_unit_interval(judgements), loss, own_axes=1)
    return fit_beta(judgements, loss=loss, optimizer=optimizer)


def refuse_scaled(betas: BetaFit) -> tuple[BetaFit, PerMember, Floats]:
    """Fail betas on other limits than 0 and 1. Return each set's status and its shapes too."""
    scaled = (betas.limits[0] != 0) | (betas.limits[1] != 1)
    if scaled.any():
        betas = replace(betas, status=np.where(scaled, Status.SCALED_BETA, betas.status))
    status = first_fault(betas.status)
    return betas, status, np.where((status == Status.OK)[..., None, None], betas.parameters, np.nan)


def reconcile_betas(
    betas: BetaFit,
    imprecision: Floats,
    level: float,
    stated: ArrayLike = np.nan,
    adjust_means: bool = True,
    rule: str = "opt",
    optimizer: Optimizer | None = None,
    chosen: Floats | None = None,
) -> tuple[Reconciled, PerMember, Floats, Evidence]:
    """Steps III to V, for a batch of any size: what they find, n, the concentration and its test.

    A concentration that is `chosen` already is tested in place of the rule's.
    """

    def run(screened: Screened, *inputs: Floats) -> tuple[Numbers, ...]:
        found = reconcile(screened, inputs[0], inputs[1], inputs[2], adjust_means, _stage)
        searched = _search(rule, optimizer, screened, found) if rule in SEARCHES else None
        n, concentration = choose(rule, *jax.tree.map(np.asarray, (found, searched)))
        tested = concentration if chosen is None else inputs[3]
        return found, n, concentration, *judge(screened, tested, found, inputs[2], level, _stage)

    inputs = (refuse_scaled(betas)[2], np.broadcast_to(stated, imprecision.shape), imprecision)
    inputs += () if chosen is None else (chosen,)
    options = {"own_axes": 1, "cost": betas.shape[-1]}
    found, n, concentration, p_value, cause = map_screened(
        run, betas.judgements, betas.loss, *inputs, **options
    )
    family, mean_sum = found.misfit.test, found.marginals.mean_sum
    test = family.statistic, family.df, p_value, family.blame
    evidence = Evidence(mean_sum, *test, imprecision[()], level, family.p_value, cause)
    return found, n, concentration, evidence


class FromBetas(Fallible):
    """A prior made from a beta for each category, in whose terms it reports."""

    categories: tuple[str, ...]
    experts: Names | None
    _betas = Forward[BetaFit]("marginals", "The betas that were fitted.")

    def _reason(self, index: Shape) -> str:
        name, fitted = name_of(self.experts, index), self._betas.status[index] == Status.OK
        blamed = int(np.argmin(fitted))
        name = name if fitted.all() else joined(name, " ".join(self.categories[blamed].split()))
        return sentence(name, fault(self.status[index], self._betas.judgements[*index, blamed]))

    @cached_property
    def notes(self) -> PerMember:
        """What became of each member's answers on a limit; empty if there were none."""
        rules, judgements = self._betas.limit_rule, self._betas.judgements

        def note(i: Shape, c: int) -> str:
            return sentence(self.categories[c], limit_note(rules[*i, c], judgements[*i, c]))

        noted = self.ok & rules.any(axis=-1)
        return describe(noted, lambda i: " ".join(note(i, c) for c in rules[i].nonzero()[0]))


def quantile_table(
    fit: FromBetas,
    probs: ArrayLike | None,
    **quantiles: Callable[[Floats], Floats],
) -> DataFrame:
    """Elicited values beside columns of quantiles, at the elicited probabilities or at `probs`."""
    j = fit._betas.judgements
    if probs is None:
        asked, elicited = j.probs, j.values
    else:
        asked = as_probs(probs).ravel()
        same = np.abs(j.probs[..., None, :] - asked[:, None]) < 1e-9
        elicited = np.fmax.reduce(np.where(same, j.values[..., None, :], np.nan), axis=-1)
    columns = {"prob": asked, "elicited": elicited} | {n: q(asked) for n, q in quantiles.items()}
    levels = {"category": fit.categories, "judgement": range(asked.shape[-1])}
    frame = table(j.shape[:-1], fit.experts, levels, columns).dropna(subset="prob")
    return frame.droplevel("judgement").set_index("prob", append=True)
