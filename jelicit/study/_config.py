"""A study's configuration: read, checked, and expanded into the cells of a factorial design."""

import importlib
import io
import itertools
import json
import math
import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, create_model

from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, read_bytes
from jelicit.study import _schema
from jelicit.study._distortions import Distortion
from jelicit.study._parts import Kind
from jelicit.study._schema import FLAG, Schema, Values, Whole, checked, refusal, whole
from jelicit.study.result import COLUMNS, Score

Config = StrPath | Mapping[str, Any]
Distortions = Mapping[str, Callable[..., Any]] | None

MAX_CELLS, MAX_REPLICATES, MAX_BYTES = 10_000, 4_000_000_000, 1_000_000
_KINDS = {"dirichlet": "jelicit.study._proportions", "bliss": "jelicit.study._curves"}


class _Study(Schema):
    """The keys that are no setting, and so cannot be a factor."""

    kind: Literal["dirichlet", "bliss"] = "dirichlet"
    title: str = Field("", description="give text in quotation marks")
    seed: Whole = whole(0, 0, 2**63 - 1)
    replicates: Whole | None = whole(None, 2, MAX_REPLICATES)
    rules: list[str] | None = Field(None, description="give a list of names in square brackets")
    baseline: str | None = Field(None, description="give the name of a rule")
    scores: list[str] | None = Field(None, description="give a list of names in square brackets")
    keep_replicates: bool = Field(False, description=FLAG)
    factors: dict[str, Any] = Field({}, description="write [factors], then a list for each setting")


class Combination(NamedTuple):
    """One combination of levels: their labels, every setting, and the scores defined there."""

    levels: dict[str, Any]
    settings: dict[str, Any]
    scores: dict[str, Score]


@dataclass(frozen=True)
class Plan:
    """A checked study. `config` has every default filled in."""

    config: dict[str, Any]
    factors: dict[str, list[Any]]
    cells: list[Combination]
    distortions: tuple[Distortion, ...]
    keep_replicates: bool


class _Level(NamedTuple):
    label: Any
    settings: dict[str, Any]


def kind_of(name: str) -> Kind:
    """What a kind of study simulates and scores. Each loads only its own method."""
    return importlib.import_module(_KINDS[name]).KIND


def read_design(
    source: Config, distortions: Distortions = None, usual: Values | None = None
) -> Plan:
    """Check everything that can be checked without computing. `usual` replaces some defaults."""
    if isinstance(source, Mapping):
        return _design(source, distortions or {}, usual or {})
    if not isinstance(source, str | os.PathLike):
        raise refusal("The configuration", source, "give the path of a TOML file, or a dict")
    given = _read_toml(Path(source))
    try:
        return _design(given, distortions or {}, usual or {})
    except JelicitError as error:
        raise JelicitError(f"{source}: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    content = read_bytes(path, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise JelicitError(f"{path} is larger than 1 MB; give a study's TOML file.")
    try:
        return tomllib.loads(io.StringIO(content.decode("utf-8-sig"), newline=None).read())
    except UnicodeDecodeError:
        raise JelicitError(f"{path} is not UTF-8 text, as TOML must be; save it so.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise JelicitError(
            f"{path} is not valid TOML: {error}; use plain spaces and straight quotation marks, "
            "write numbers as 0.05, and give each key once."
        ) from None


def _design(given: Values, functions: Mapping[str, Callable[..., Any]], usual: Values) -> Plan:
    own = _Study.model_fields
    config = checked(_Study, {key: given[key] for key in given if key in own})
    keep, kind = config.pop("keep_replicates"), kind_of(config["kind"])
    schema = _with_distortions(kind.settings, functions)
    defaults = {key: usual.get(key, value) for key, value in checked(schema, {}).items()}
    _schema.require_known(given, [*own, *defaults], f" in a {config['kind']} study")
    fixed = _settings(schema, {key: given[key] for key in given if key not in own})
    stated, factors = _factors(config.pop("factors"), schema, fixed)

    rules = _names("rules", config["rules"], kind.rules, kind.default_rules)
    config |= {"replicates": config["replicates"] or kind.default_replicates, "rules": rules}
    config["baseline"] = _names("baseline", [config["baseline"] or rules[0]], rules, rules)[0]
    cells = [
        _cell(kind, dict(zip(factors, levels, strict=True)), defaults | fixed, rules)
        for levels in itertools.product(*factors.values())
    ]
    defined = list(dict.fromkeys(score for cell in cells for score in cell.scores))
    if clash := set(factors) & {*COLUMNS, "replicate", *defined}:
        raise JelicitError(f"The results have a column {clash.pop()!r}; rename that factor.")
    config["scores"] = _names("scores", config["scores"], defined, defined)
    cells = [_with_scores(cell, config["scores"]) for cell in cells]

    config |= {key: value for key, value in (defaults | fixed).items() if key not in factors}
    labels = {factor: [level.label for level in levels] for factor, levels in factors.items()}
    distortions = tuple(_distortion(*item, kind, cells) for item in functions.items())
    return Plan(config | {"factors": stated}, labels, cells, distortions, keep)


def _names(
    key: str, given: list[str] | None, known: Sequence[str], usual: Sequence[str]
) -> list[str]:
    names = list(usual) if given is None else given
    if not names or len(set(names).intersection(known)) < len(names):
        raise refusal(key, given, f"for each value use one of {', '.join(known)}, and none twice")
    return names


def _with_distortions(schema: type[Schema], functions: Mapping[str, object]) -> type[Schema]:
    """The settings, and an amount for each of the user's functions."""
    if not isinstance(functions, Mapping):
        raise refusal("distortions", functions, "give a dict from names to functions")
    amounts: dict[str, Any] = {}
    for name in functions:
        if not isinstance(name, str) or name in _Study.model_fields | schema.model_fields:
            raise JelicitError(f"A distortion cannot be named {name!r}; give it a name of its own.")
        amount = Field(None, alias=name, description="give a number")
        amounts[f"amount_{len(amounts)}"] = (float | None, amount)
    return create_model("Settings", __base__=schema, **amounts) if amounts else schema


def _distortion(name: str, function: Any, kind: Kind, cells: list[Combination]) -> Distortion:
    shapes = {kind.judgement_shape(c.settings) for c in cells if c.settings[name] is not None}
    if not shapes:
        raise JelicitError(
            f"The distortion {name!r} has no amount; set {name} in the configuration, or make it "
            "a factor."
        )
    return Distortion.of(name, function, sorted(shapes))


def _settings(schema: type[Schema], given: Values, prefix: str = "") -> dict[str, Any]:
    """Just the settings that are given, checked, and in their order."""
    try:
        found = checked(schema, given, prefix, f" in {prefix[:-1]}")
    except JelicitError as error:
        slips = (x for x in _schema.as_data(given).items() if str(error).startswith(f"{x[0]} is"))
        if prefix or not any(_are_levels(schema, *slip) for slip in slips):
            raise
        hint = "or move the list under [factors] to vary it"
        raise JelicitError(f"{str(error)[:-1]}, {hint}.") from None
    return {key: found[key] for key in given}


def _are_levels(schema: type[Schema], key: str, values: object) -> bool:
    try:
        return isinstance(values, list) and bool([checked(schema, {key: x}) for x in values])
    except JelicitError:
        return False


def _factors(
    given: Values, schema: type[Schema], fixed: Values
) -> tuple[dict[str, Any], dict[str, list[_Level]]]:
    """The factors as checked data, and as levels."""
    stated, factors, owners = {}, {}, {}
    for name, levels in given.items():
        if name in _Study.model_fields:
            raise JelicitError(f"{name} cannot be a factor; move it above the first [table].")
        if name in fixed:
            raise JelicitError(f"{name} is both fixed and a factor; remove one of the two.")
        stated[name], factors[name] = _factor(name, levels, schema)
        for key in {key for level in factors[name] for key in level.settings}:
            if owners.setdefault(key, name) != name:
                both = f"The factors {owners[key]} and {name} both set {key}"
                raise JelicitError(f"{both}; leave it to one.")
    count = math.prod(map(len, factors.values()))
    if count > MAX_CELLS:
        raise JelicitError(
            f"The factors make {count:,} combinations and the limit is {MAX_CELLS:,}; use fewer "
            "levels, or split the study."
        )
    return stated, factors


def _factor(name: str, given: Any, schema: type[Schema]) -> tuple[Any, list[_Level]]:
    place, known = f"factors.{name}", checked(schema, {})

    def check(value: object) -> Any:
        return _settings(schema, {name: value}, "factors.")[name]

    if not isinstance(given, dict):
        _schema.require_known([name], known, " to vary under [factors]")
        listed = isinstance(given, list) and len(given) <= MAX_CELLS
        values = list(map(check, given)) if listed else []
        if not values or len(set(map(repr, values))) < len(values):
            raise refusal(place, given, f"give a list of 1 to {MAX_CELLS:,} values, each once")
        if any(isinstance(value, dict) for value in values):
            raise JelicitError(f"Name each level of {name}, as in [{place}.first].")
        plain = {type(value) for value in values} in ({bool}, {int}, {float}, {str})
        labels = values if plain else [v if isinstance(v, str) else json.dumps(v) for v in values]
        return values, [_Level(a, {name: b}) for a, b in zip(labels, values, strict=True)]

    if not given or not all(isinstance(label, str) for label in given):
        raise JelicitError(f"{place} needs levels, each with a name; add one, or remove it.")
    stated = {}
    for label, level in given.items():
        own = f"{place}.{label}"
        if name not in known and not isinstance(level, dict):
            raise refusal(own, level, "give the level's settings, as in { noise = 0.05 }")
        stated[label] = check(level) if name in known else _settings(schema, level, f"{own}.")
    return stated, [_Level(a, {name: b} if name in known else b) for a, b in stated.items()]


def _cell(
    kind: Kind, levels: dict[str, _Level], base: dict[str, Any], rules: list[str]
) -> Combination:
    labels = {factor: level.label for factor, level in levels.items()}
    settings = base | {k: v for level in levels.values() for k, v in level.settings.items()}
    try:
        kind.check(settings, rules)
    except JelicitError as error:
        where = ", ".join(f"{factor} = {label!r}" for factor, label in labels.items())
        raise JelicitError(f"Where {where}: {error}" if where else str(error)) from None
    return Combination(labels, settings, kind.scores(settings))


def _with_scores(cell: Combination, wanted: list[str]) -> Combination:
    scores = {name: cell.scores[name] for name in wanted if name in cell.scores}
    if not scores:
        raise JelicitError(f"None of the scores is defined where {cell.levels}; add another.")
    return cell._replace(scores=scores)
