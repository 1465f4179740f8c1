"""Checks a JSON value against a request type of a vendor's SDK. No unknown field gets through."""

import collections.abc
import types
from functools import cache
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


@cache
def fields(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def misfits(value: object, kind: Any, path: str = "body") -> list[str]:
    """Each way in which `value` is not a `kind`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return misfits(value, arguments[0], path)
    if origin in (Union, types.UnionType):
        return min((misfits(value, option, path) for option in arguments), key=len)
    if is_typeddict(kind) and isinstance(value, dict):
        known = fields(kind)
        required = (name for name, field in known.items() if get_origin(field) is Required)
        found = [f"{path}.{name} is missing" for name in required if name not in value]
        for name, field in value.items():
            where = f"{path}.{name}"
            found += (
                misfits(field, known[name], where) if name in known else [f"{where} is unknown"]
            )
        return found
    if origin in (dict, collections.abc.Mapping):
        fits = isinstance(value, dict)
    elif origin is Literal:
        fits = any(value == option and type(value) is type(option) for option in arguments)
    elif origin is not None and isinstance(value, list):
        members = (misfits(item, arguments[0], f"{path}[{i}]") for i, item in enumerate(value))
        return [misfit for member in members for misfit in member]
    else:
        fits = kind is object or type(value) is kind or (kind is float and type(value) is int)
    return [] if fits else [f"{path} is no {kind}"]
