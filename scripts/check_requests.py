"""Checks requests against the request types of the official OpenAI and Anthropic clients.

Reads a JSON list of {"path", "body"} on standard input, and prints a JSON list that has, for each,
the places where its body does not fit. The clients check nothing themselves, and pydantic neither
looks into an `Iterable` nor minds unknown keys, so this walks the types.
"""

import json
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
)

from anthropic.types import MessageCreateParams
from openai.types.chat import CompletionCreateParams
from openai.types.responses import ResponseCreateParams
from typing_extensions import TypeAliasType, get_type_hints, is_typeddict

REQUESTS: dict[str, Any] = {
    "/v1/chat/completions": CompletionCreateParams,
    "/v1/responses": ResponseCreateParams,
    "/v1/messages": MessageCreateParams,
}


@cache
def fields(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def object_faults(value: dict[str, Any], kind: type, at: str) -> list[str]:
    known = fields(kind)
    required = (name for name, field in known.items() if get_origin(field) is Required)
    found = [f"{at}.{name}: missing" for name in required if name not in value]
    for name, inner in value.items():
        place = f"{at}.{name}"
        found += (
            faults(inner, known[name], place)
            if name in known
            else [f"{place}: unknown"]
        )
    return found


def faults(value: Any, kind: Any, at: str) -> list[str]:
    """The places where `value` is no `kind`. A type that is not understood fits nothing."""
    origin, arguments = get_origin(kind), get_args(kind)
    misfit = [f"{at}: wrong type"]
    if isinstance(kind, TypeAliasType):
        return faults(value, kind.__value__, at)
    if origin in (Required, NotRequired, Annotated):
        return faults(value, arguments[0], at)
    if origin in (Union, UnionType):
        # The option that comes closest says most.
        options = (faults(value, option, at) for option in arguments)
        return min(options, key=lambda found: (found == misfit, len(found)))
    if origin is Literal:
        return (
            []
            if any(type(it) is type(value) and it == value for it in arguments)
            else misfit
        )
    if is_typeddict(kind):
        return object_faults(value, kind, at) if isinstance(value, dict) else misfit
    if origin in (dict, Mapping) and isinstance(value, dict):
        return [
            it
            for key in value
            for it in faults(value[key], arguments[1], f"{at}.{key}")
        ]
    if (
        origin not in (None, dict, Mapping)
        and issubclass(origin, Iterable)
        and type(value) is list
    ):
        return [
            it
            for n, item in enumerate(value)
            for it in faults(item, arguments[0], f"{at}.{n}")
        ]
    fits = kind in (object, Any, type(value)) or (kind is float and type(value) is int)
    return [] if fits else misfit


if __name__ == "__main__":
    requests = json.load(sys.stdin)
    json.dump(
        [faults(it["body"], REQUESTS[it["path"]], "body") for it in requests],
        sys.stdout,
    )
