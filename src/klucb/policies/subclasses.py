"""Users' subclasses of the compiled policies: what they add is kept, or refused with the cause."""

import copy
from collections.abc import Iterator
from types import MemberDescriptorType
from typing import Any

# The methods that only report on the rule, and those through which a policy is played.
REPORTS = "indices", "probabilities"
PLAYS = "select", "rank", "select_many", "update", "update_many"
IMMUTABLE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE, which no class statement gives


def compiled(kind: type) -> type:
    """The built-in class that a class is, or extends."""
    return next(base for base in kind.__mro__ if base.__flags__ & IMMUTABLE)


def built_in(base: type) -> dict[str, type]:
    """The built-in classes that extend this one, by name."""
    return {kind.__name__: kind for kind in _descendants(base) if compiled(kind) is kind}


def overridden(policy: object) -> list[str]:
    """The methods of play that a policy's class overrides. Compiled code would bypass them."""
    return _overrides(type(policy), PLAYS)


def _overrides(kind: type, names: tuple[str, ...]) -> list[str]:
    base = compiled(kind)
    return [
        name for name in names if hasattr(base, name) and getattr(kind, name) != getattr(base, name)
    ]


def check(kind: type) -> None:
    """Refuse a class whose own formula would never be used."""
    if (ignored := _overrides(kind, REPORTS)) and not _overrides(kind, ("select",)):
        raise TypeError(
            f"{kind.__name__} overrides {ignored[0]}(), which select() does not call; give your "
            "formula to IndexPolicy, or override select() too"
        )


def attributes(policy: object) -> Any:
    """What a subclass keeps in its `__dict__` and slots, as pickle has it, or None."""
    if type(policy).__getstate__ is not object.__getstate__:
        return policy.__getstate__()
    slots = {
        name: getattr(policy, name)
        for base in type(policy).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType) and hasattr(policy, name)
    }
    named = getattr(policy, "__dict__", None) or None
    return (named, slots) if slots else named


def copy_attributes(policy: object, twin: object, memo: dict[int, Any]) -> None:
    """Give the twin deep copies of the policy's `attributes`."""
    state = copy.deepcopy(attributes(policy), memo)
    if state is not None and hasattr(twin, "__setstate__"):
        twin.__setstate__(state)
        return
    named, slots = state if isinstance(state, tuple) else (state, {})
    if named:
        vars(twin).update(named)
    for name, value in slots.items():
        object.__setattr__(twin, name, value)


class OwnMethod(str):
    """Stands for a method of the policy among its settings, where it would make a cycle."""

    def __repr__(self) -> str:
        return f"self.{self}"


def unbound(settings: dict[str, Any], policy: object) -> dict[str, Any]:
    """The settings, with the policy's own methods given by name."""
    return {
        key: OwnMethod(value.__name__) if getattr(value, "__self__", None) is policy else value
        for key, value in settings.items()
    }


def bound(settings: dict[str, Any], policy: object) -> dict[str, Any]:
    """The inverse of `unbound`, for this policy or a copy."""
    return {
        key: getattr(policy, value) if isinstance(value, OwnMethod) else value
        for key, value in settings.items()
    }


def full_name(kind: type) -> str:
    """The name under which a file records a subclass."""
    return f"{kind.__module__}.{kind.__qualname__}"


def find(base: type, name: str) -> type:
    """The subclass of this name, if the program has defined it. A file never causes an import."""
    found = [kind for kind in _descendants(base) if full_name(kind) == name]
    if not found:
        raise ValueError(f"it holds a {name}; import that class first, or call its own load()")
    return found[-1]


def _descendants(base: type) -> Iterator[type]:
    kinds: list[type] = type.__subclasses__(base)
    for kind in kinds:
        yield kind
        yield from _descendants(kind)
