"""The base of every elicited result: an immutable pytree that can be indexed, saved and shown."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jelicit._core import formats
from jelicit._core.arrays import Index, Names, Shape
from jelicit._core.storage import StrPath, write_json
from jelicit._core.text import DataFrame, notebook_table
from jelicit._core.tracing import Chance, Numbers, Seed, is_traced, namespace, pointwise


@dataclass_transform(frozen_default=True, eq_default=False)
class Result:
    """Subclasses are frozen dataclasses. Every array in one has the batch's axes first.

    Fields of the types `str`, `float` and `tuple[str, ...]` are static, and the others are leaves.
    """

    _static: ClassVar[tuple[str, ...]]
    _leaves: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        every = fields(dataclass(frozen=True, eq=False, repr=False)(cls))  # pyright: ignore[reportArgumentType]
        cls._static = tuple(f.name for f in every if f.type in (str, float, tuple[str, ...]))
        cls._leaves = tuple(f.name for f in every if f.name not in cls._static)
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    @property
    def shape(self) -> Shape:
        """The shape of the batch."""
        raise NotImplementedError

    def at(self, index: Index) -> Self:
        """Select from the batch."""
        rows, depth = np.index_exp[index], len(self.shape)

        def select(part: Any) -> Any:
            own = (*rows, *[slice(None)] * (len(part.shape) - depth))
            return part.at(own) if isinstance(part, Result) else namespace(part).asarray(part)[own]

        return self._with_parts(select)

    def save(self, path: StrPath) -> None:
        """Write versioned JSON, atomically. `jelicit.load` reads it back."""
        write_json(path, formats.FORMAT, formats.VERSION, self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, which `from_dict` turns back. NaN becomes None."""
        return formats.encode(self)

    @staticmethod
    def from_dict(data: dict[str, Any]) -> Any:
        """Rebuild any result from its `to_dict`."""
        return formats.decode(data)

    def _repr_html_(self) -> str | None:
        frame = getattr(self, "to_frame", None)
        return frame and notebook_table(frame())

    def _identity(self) -> list[Any]:
        """The arrays and names that tell this distribution from another."""
        raise NotImplementedError

    def _chance(self, seed: Seed) -> Chance:
        return Chance(seed, self._identity())

    def _arrays(self) -> Iterator[Numbers]:
        for value in (getattr(self, name) for name in self._leaves):
            for part in value if isinstance(value, tuple) else [value]:
                yield from part._arrays() if isinstance(part, Result) else [part]

    def _with_parts(self, change: Callable[[Any], Any]) -> Self:
        """A copy with each array and inner result changed, and nothing checked."""

        def changed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(change, value))
            return None if value is None else change(value)

        copy = object.__new__(type(self))
        vars(copy).update({name: getattr(self, name) for name in self._static})
        vars(copy).update({name: changed(getattr(self, name)) for name in self._leaves})
        return copy

    def _settled(self) -> Self:
        """With all numbers in one library: JAX if any is traced, and otherwise NumPy in float64."""
        held = [array for array in self._arrays() if isinstance(array, Array)]
        xp = jnp if is_traced(held) else np

        def settle(part: Any) -> Any:
            if isinstance(part, Result):
                return part._with_parts(settle)
            kind = {"f": float, "i": int}.get(part.dtype.kind)
            return xp.asarray(part, kind) if kind else part

        return self._with_parts(settle) if held else self

    def _evaluate(self, method: str, x: Numbers, batch: Shape) -> Numbers:
        """A private method at points of shape (..., q), in JAX if anything is traced."""
        settled = self._settled()
        x = namespace(x, *settled._arrays()).asarray(x)
        return pointwise(getattr(settled, method), x, batch)

    def _flatten(self) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
        texts = vars(self).get("_texts", {})
        children = [
            (jax.tree_util.GetAttrKey(name), texts.get(name) or _Text.of(vars(self).get(name)))
            for name in self._leaves
        ]
        return children, tuple(getattr(self, name) for name in self._static)

    @classmethod
    def _unflatten(cls, static: tuple[Any, ...], children: Iterable[Any]) -> Self:
        result, values = object.__new__(cls), dict(zip(cls._leaves, children, strict=True))
        texts = {name: value for name, value in values.items() if isinstance(value, _Text)}
        values |= {name: text.read() for name, text in texts.items()}
        vars(result).update(zip(cls._static, static, strict=True), **values, _texts=texts)
        return result


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Text:
    """Labels as a leaf of codes, so that each follows its member through `vmap` and indexing."""

    codes: Any
    words: tuple[str, ...] = field(metadata={"static": True})

    @classmethod
    def of(cls, value: Any) -> Any:
        if not (isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "U"):
            return value
        words, codes = np.unique(value, return_inverse=True)
        return cls(codes.reshape(value.shape), tuple(words.tolist()))

    def read(self) -> Names | None:
        codes = self.codes
        if is_traced(codes) or not isinstance(codes, np.ndarray | np.integer | Array):
            return None
        return np.array(self.words).take(codes, mode="clip") if codes.dtype.kind == "i" else None


def table(
    shape: Shape, labels: Names | None, levels: Mapping[str, Any], columns: Mapping[str, Any]
) -> DataFrame:
    """A row for each member of a batch and each combination of `levels`.

    Columns broadcast to the batch's shape followed by the levels' lengths.
    """
    import pandas as pd

    full = (*shape, *map(len, levels.values()))
    places = np.indices(full).reshape(len(full), -1) if full else np.empty((0, 1), int)
    if labels is not None and shape:
        index = {"expert": labels[tuple(places[: len(shape)])]}
    else:
        names = ["expert"] if len(shape) == 1 else [f"axis_{i}" for i in range(len(shape))]
        index = dict(zip(names, places, strict=False))
    for (name, level), place in zip(levels.items(), places[len(shape) :], strict=True):
        index[name] = np.asarray(level)[place]
    data = {name: np.broadcast_to(column, full).ravel() for name, column in columns.items()}
    frame = pd.DataFrame(index | data)
    return frame.set_index(list(index)) if index else frame
