"""Several families fitted to the same judgements, and the choice among them."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Index, Ints, Names, PerMember, Shape, broadcast
from jelicit._core.errors import JelicitError
from jelicit._core.result import Result, table
from jelicit._core.text import DataFrame, named
from jelicit._core.tracing import Numbers, as_probs, is_traced, namespace
from jelicit._judgements.judgements import Judgements
from jelicit._judgements.questions import FEEDBACK_PROBS
from jelicit._judgements.status import Fallible, Status, describe
from jelicit._runtime.edges import edge
from jelicit.univariate._choice import best_of
from jelicit.univariate._distribution import Distribution
from jelicit.univariate._fitted import FamilyFit


class MissingFamilyError(JelicitError, KeyError):
    """A family that was not fitted."""

    def __str__(self) -> str:
        return self.args[0]


class Fits(Result, Fallible, Mapping[str, Any]):
    """A mapping from family name to `FamilyFit`. ``fits["best"]`` is each member's best."""

    fits: tuple[FamilyFit, ...]

    def __getitem__(self, family: str) -> Any:
        if family == "best":
            return self._selection(self._choice)
        for fit in self.fits:
            if fit.family == family:
                return fit
        raise MissingFamilyError(
            f"{family!r} was not fitted; give the limits that it needs, or choose from "
            f"{', '.join(self)}."
        )

    def __iter__(self) -> Iterator[str]:
        return (fit.family for fit in self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    @property
    def judgements(self) -> Judgements:
        """What was fitted."""
        return self.fits[0].judgements

    @property
    def shape(self) -> Shape:
        """The shape of the batch."""
        return self.judgements.shape

    @cached_property
    @edge('`fits["best"]`, chosen before the transformation')
    def _choice(self) -> Ints:
        return best_of(self.fits)

    def choose(self, families: ArrayLike) -> "FamilyFit | Chosen":
        """A distribution for each member, of the family named for it, which may be "best"."""
        names = broadcast(np.asarray(families, str), self.shape, "families")
        choice = np.array(self._choice)
        for name in set(names.ravel().tolist()) - {"best"}:
            choice[names == name] = list(self).index(self[name].family)
        return self._selection(choice)

    def _selection(self, choice: Ints) -> "FamilyFit | Chosen":
        return Chosen(self, choice) if np.ndim(choice) else self.fits[choice]

    @cached_property
    def status(self) -> PerMember:  # pyright: ignore[reportIncompatibleVariableOverride]
        """`Status.OK` for each member that some family fits."""
        xp = namespace(self.fits[0].status)
        statuses = xp.array([fit.status for fit in self.fits])
        return xp.where((statuses == Status.OK).any(axis=0), Status.OK, statuses[0])[()]

    def _reason(self, index: Shape) -> str:
        return self.fits[0]._reason(index)

    @cached_property
    def notes(self) -> PerMember:
        """What became of each member's answers on a limit; empty if there were none."""
        return np.choose(self._choice, [np.asarray(fit.notes, object) for fit in self.fits])

    @property
    def best(self) -> PerMember:
        """The name of each member's best family; empty where none fits.

        Among the named families that agree with every judgement and have a finite mean, the least
        sum of squares wins; if there is none, "quantile" does. The skew normal must earn its third
        parameter. Under the loss "shelf", SHELF's families compete whether they agree or not.
        """
        names = np.array([*self, ""])[np.where(self.ok, self._choice, -1)]
        return names if names.ndim else str(names)

    def feedback(self, probs: ArrayLike = FEEDBACK_PROBS) -> DataFrame:
        """Each family's quantiles, within the stated limits."""
        probs = as_probs(probs).ravel()
        columns = {fit.family: fit.truncated().quantile(probs) for fit in self._shown()}
        return table(self.shape, self.judgements.labels, {"prob": probs}, columns)

    def to_frame(self) -> DataFrame:
        """A row for each member and family."""
        fits = self._shown()

        def parameters(fit: FamilyFit) -> Any:
            each = [(name, np.broadcast_to(x, fit.shape)) for name, x in fit.params.items()]
            return describe(fit.ok, lambda i: named({name: x[i] for name, x in each}, 5))

        columns = {
            "parameters": [np.asarray(parameters(fit), object) for fit in fits],
            "ssq": [fit.ssq for fit in fits],
            "best": [self.best == fit.family for fit in fits],
            "mass_outside": [fit.mass_outside for fit in fits],
            "mass_cut": [fit.mass_cut for fit in fits],
            "reason": [np.asarray(fit.reason, object) for fit in fits],
        }
        columns = {name: np.stack(column, axis=-1) for name, column in columns.items()}
        families = {"family": [fit.family for fit in fits]}
        return table(self.shape, self.judgements.labels, families, columns)

    def _shown(self) -> list[FamilyFit]:
        return [fit for fit in self.fits if np.any(fit.ok)] or list(self.fits[:1])

    def __repr__(self) -> str:
        if self.shape:
            return f"Fits({len(self)} families, {self._batch_summary()})"
        return f"Fits({len(self._shown())} families, best: {self['best']!r})"


class Chosen(Distribution, Fallible):
    """A batch in which each member has its own family: `choice` counts along `fits`."""

    fits: Fits
    choice: Ints
    used: tuple[str, ...] = ()  # static, so that a transformation compiles no other family

    def __post_init__(self) -> None:
        if not self.used:
            names = np.unique(np.take([*self.fits], self.choice)).tolist()
            vars(self)["used"] = tuple(names or self.fits)

    def _among_used(self, value: Callable[[FamilyFit], Floats], choice: Ints) -> Numbers:
        used = [(i, fit) for i, fit in enumerate(self.fits.fits) if fit.family in self.used]
        each = [value(fit) for _, fit in used]
        return namespace(choice, *each).select([choice == i for i, _ in used], each)[()]

    def _gather(self, attribute: str) -> PerMember:
        return self._among_used(attrgetter(attribute), self.choice)

    @property
    def status(self) -> PerMember:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._gather("status")

    def _reason(self, index: Shape) -> str:
        return self.fits.fits[self.choice[index]]._reason(index)

    @property
    def limits(self) -> tuple[Floats, Floats]:
        return self.fits.fits[0].limits

    @property
    def labels(self) -> Names | None:
        return self.fits.judgements.labels

    @property
    def ssq(self) -> PerMember:
        """The sum of squares of each member's family."""
        return self._gather("ssq")

    def at(self, index: Index) -> Any:
        fits, choice = self.fits.at(index), self.choice[index]
        return Chosen(fits, choice, self.used) if is_traced(choice) else fits._selection(choice)

    def _each(self, method: str, x: Floats) -> Numbers:
        fits, choice = self.fits.fits, self.choice
        if namespace(x) is jnp:
            return self._among_used(lambda fit: getattr(fit, method)(x), choice[..., None])
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, (*self.shape, 1)))
        result, choice = np.empty(x.shape), np.broadcast_to(choice, x.shape[:-1])
        members = [np.broadcast_to(axis, choice.shape) for axis in np.indices(self.shape)]
        for number in np.unique(choice):
            chosen = choice == number
            fit = fits[number].at(tuple(axis[chosen] for axis in members))
            result[chosen] = getattr(fit, method)(x[chosen])
        return result

    def _cdf(self, x: Floats) -> Floats:
        return self._each("_cdf", x)

    def _logpdf(self, x: Floats) -> Floats:
        return self._each("_logpdf", x)

    def _quantile(self, p: Floats) -> Floats:
        return self._each("_quantile", p)

    def _moments(self) -> tuple[Floats, Floats]:
        if is_traced(self):
            return self._gather("mean"), self._gather("variance")
        moments = np.empty((2, *self.shape))
        for number in np.unique(self.choice):
            chosen = np.nonzero(self.choice == number)
            moments[:, *chosen] = self.fits.fits[number].at(chosen)._moments()
        return moments[0], moments[1]

    def truncated(self) -> Distribution:
        return super().truncated() if self.fits.fits[0].loss == "shelf" else self

    def _identity(self) -> list[Numbers]:
        return [*self.fits.fits[0]._identity(), self.choice]

    def __repr__(self) -> str:
        return f"Chosen({self._batch_summary()})"
