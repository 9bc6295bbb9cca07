"""Each category's beta on the host: step II, the steps that follow from it, and its failures."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from jax import Array

from jelicit._core.arrays import Floats, Names, PerMember, Shape
from jelicit._core.forward import Forward
from jelicit._core.text import joined, sentence
from jelicit._core.tracing import Numbers
from jelicit._judgements.batch import map_screened, with_rounding
from jelicit._judgements.judgements import Judgements, on_unit_interval
from jelicit._judgements.messages import fault, limit_note, name_of
from jelicit._judgements.screen import Screened
from jelicit._judgements.status import Fallible, Status, describe
from jelicit._numerics.solver import Optimizer
from jelicit._runtime.compile import Compiled
from jelicit.dirichlet.cores import SEARCHES, Reconciled, first_fault, reconcile, search
from jelicit.univariate import BetaFit, fit_beta

_reconcile, _search = Compiled(reconcile), Compiled(search, static=2)


def fit_marginals(judgements: Judgements, optimizer: Optimizer | None = None) -> BetaFit:
    """Step II. One rounding unit serves all of an expert's categories."""
    return fit_beta(with_rounding(on_unit_interval(judgements), own_axes=1), optimizer=optimizer)


def refuse_scaled(betas: BetaFit) -> tuple[BetaFit, PerMember, Floats]:
    """Fail betas on other limits than 0 and 1. Return each set's status and its shapes too."""
    scaled = (betas.limits[0] != 0) | (betas.limits[1] != 1)
    if scaled.any():
        betas = replace(betas, status=np.where(scaled, Status.SCALED_BETA, betas.status))
    status = first_fault(betas.status)
    return betas, status, np.where((status == Status.OK)[..., None, None], betas.parameters, np.nan)


def reconcile_betas(
    betas: BetaFit,
    stated: Floats,
    imprecision: Floats,
    adjust_means: bool = True,
    rule: str = "opt",
    optimizer: Optimizer | None = None,
) -> tuple[Reconciled, Numbers]:
    """`reconcile` and `search`, for a batch of any size."""

    def run(screened: Screened, *inputs: Floats) -> tuple[Reconciled, Array | None]:
        found = _reconcile(screened, *inputs, adjust_means)
        return found, _search(rule, optimizer, screened, found) if rule in SEARCHES else None

    inputs = (refuse_scaled(betas)[2], stated, imprecision)
    return map_screened(run, betas.judgements, *inputs, own_axes=1, cost=betas.shape[-1])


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
