"""Tables of a configuration as pydantic models. A field's description is the remedy for a slip."""

import difflib
import reprlib
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from jelicit._core.errors import JelicitError

Values = Mapping[str, Any]
Whole = Annotated[int, BeforeValidator(lambda x: int(x) if type(x) is float and x % 1 == 0 else x)]
FRACTION, FLAG = ", such as 0.05 for 5%", "give true or false, with no quotation marks"


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


def number(default: float | None, low: float, high: float, hint: str = "") -> Any:
    remedy = f"give a number from {low:g} to {high:g}{hint}"
    return Field(default, ge=low, le=high, description=remedy)


def whole(default: int | None, low: int, high: int) -> Any:
    remedy = f"give a whole number from {low:,} to {high:,}"
    return Field(default, ge=low, le=high, description=remedy)


def refusal(name: str, value: object, remedy: str) -> JelicitError:
    return JelicitError(f"{name} is {reprlib.repr(value)}; {remedy}.")


def checked(
    schema: type[Schema], given: Values, prefix: str = "", place: str = ""
) -> dict[str, Any]:
    """The table as plain data, with its defaults; or an error that names its first slip."""
    given = as_data(given)
    fields = {field.alias or name: field for name, field in schema.model_fields.items()}
    require_known(given, fields, place)
    try:
        return schema.model_validate(given).model_dump(by_alias=True)
    except ValidationError as error:
        slip = error.errors()[0]
    if isinstance(cause := slip.get("ctx", {}).get("error"), JelicitError):
        raise cause
    key = str(slip["loc"][0])
    remedy = fields[key].description or f"use {slip.get('ctx', {}).get('expected', 'text')}"
    if key not in given:
        raise JelicitError(f"There is no {key}{place}; {remedy}.")
    raise refusal(prefix + key, given[key], remedy)


def require_known(keys: Iterable[object], known: Collection[str], place: str) -> None:
    """Refuse the first key that is not known, and name the nearest one that is."""
    for key in keys:
        if key not in known:
            near = difflib.get_close_matches(str(key).lower(), known, 1, 0.7)
            remedy = f"did you mean {near[0]!r}?" if near else f"use {', '.join(known)}."
            raise JelicitError(f"There is no key {reprlib.repr(key)}{place}; {remedy}")


def as_data(value: Any) -> Any:
    """As TOML would give it, with lists for arrays, tuples and ranges."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: as_data(item) for key, item in value.items()}
    return list(map(as_data, value)) if isinstance(value, list | tuple | range) else value
