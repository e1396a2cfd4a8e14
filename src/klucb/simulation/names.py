"""Names and descriptions for the policies and the bandit of a simulation."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from klucb._input.pairing import is_single


def by_name(policies: Any) -> dict[str, Any]:
    """The policies under the names that they were given, or else under their classes'."""
    if isinstance(policies, Mapping):
        named = {
            name.item() if isinstance(name, np.generic) else name: policy
            for name, policy in policies.items()
        }
    elif hasattr(policies, "select") or is_single(policies):
        named = {type(policies).__name__: policies}
    else:
        listed = list(policies)
        named = dict(zip(_names(listed), listed, strict=True))
    if not named:
        raise ValueError("there is no policy to simulate")
    for name in named:
        if not isinstance(name, str | int | float):
            raise TypeError(f"a policy's name must be a string or a number, got {name!r}")
    return named


def describe(thing: object) -> str:
    """Its repr, without addresses in memory."""
    if type(thing).__repr__ is object.__repr__:
        return type(thing).__qualname__
    return re.sub(r"<(?:function )?(?:\S*\.)?(\S+)(?: object)? at 0x\w+>", r"\1", repr(thing))


def refused(thing: object) -> str:
    """What a message says was given in place of an object."""
    if isinstance(thing, type):
        return f"the class {thing.__name__} itself, which must be called"
    return repr(thing)


def _names(policies: list[Any]) -> list[str]:
    """Each one's class, then the arguments that set it apart in its class, then a number."""
    classes = [type(policy).__name__ for policy in policies]
    if len(set(classes)) == len(classes):
        return classes
    arguments = [_arguments(describe(policy)) for policy in policies]
    names, seen = [], Counter[str]()
    for name, own in zip(classes, arguments, strict=True):
        peers = [theirs for other, theirs in zip(classes, arguments, strict=True) if other == name]
        if apart := [each for each in own if not all(each in theirs for theirs in peers)]:
            name += f"({', '.join(apart)})"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def _arguments(call: str) -> list[str]:
    """The arguments in a text such as "A(b=1, c=D(e=2, f=3))"."""
    arguments: list[str] = []
    for piece in call.partition("(")[2].removesuffix(")").split(", "):
        last = arguments[-1] if arguments else ""
        if sum(map(last.count, "([{")) > sum(map(last.count, ")]}")):
            piece = f"{arguments.pop()}, {piece}"
        arguments.append(piece)
    return [argument for argument in arguments if argument]
