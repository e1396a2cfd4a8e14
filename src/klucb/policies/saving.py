"""Policies in files (docs/formats.md)."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from klucb._input.native import checked_number, checked_vector
from klucb._version import check_format
from klucb.arms import Discount, Prior, Restart, Window
from klucb.families import describe, recognise
from klucb.policies import subclasses

if TYPE_CHECKING:
    from klucb._input.files import Arrays, File, Header

FORMAT, VERSION = "klucb policy", 2
MOST_PULLS = 1e150

FORGETTING: dict[str, Any] = {"Window": Window, "Discount": Discount, "Restart": Restart}


def write(file: "File", policy: object, header: "Header", arrays: "Arrays") -> None:
    """Write a policy's state, or refuse if a file cannot hold all of it."""
    from klucb._input import files

    kind, settings = type(policy), dict(header["settings"])
    for name, value in settings.items():
        if callable(value):
            raise ValueError(f"a callable {name} cannot be saved; pickle the policy instead")
    if subclasses.attributes(policy):
        raise ValueError(
            f"the attributes that {kind.__name__} adds cannot be saved; pickle the policy instead"
        )
    if isinstance(prior := settings.get("prior"), Prior):
        settings["prior"] = {"mean": prior.mean, "weight": prior.weight}
    if forget := settings.get("forget"):
        settings["forget"] = {
            "name": subclasses.compiled(type(forget)).__name__,
            **forget.parameters,
        }
    header = header | {
        "policy": subclasses.compiled(kind).__name__,
        "family": describe(header["family"]),
        "settings": settings,
    }
    if subclasses.compiled(kind) is not kind:
        header["subclass"] = subclasses.full_name(kind)
    files.write(file, FORMAT, header, arrays)


def read(
    file: "File", base: type, wanted: type, restore: Callable[[type, "Header", "Arrays"], Any]
) -> Any:
    """The policy in a file, which must be of the class wanted, or of one that this extends."""
    from klucb._input import files

    with files.reading(file, FORMAT) as (header, arrays):
        check_format(header["version"], VERSION)
        kind = subclasses.built_in(base)[header["policy"]]
        if subclasses.compiled(wanted) is not wanted and issubclass(wanted, kind):
            kind = wanted
        if "subclass" in header and (kind is not wanted or subclasses.compiled(kind) is kind):
            kind = subclasses.find(kind, header["subclass"])
        if not issubclass(kind, wanted):
            raise ValueError(f"it holds {kind.__name__}, not {wanted.__name__}")
        return restore(kind, header, arrays)


def parts(header: "Header") -> tuple[Any, Any, Any, dict[str, Any]]:
    """The family, prior, forgetting and rule's settings, from objects or their descriptions."""
    check_format(header["version"], VERSION)
    family, settings = header["family"], dict(header["settings"])
    prior, forget = settings.pop("prior", None), settings.pop("forget", None)
    if isinstance(family, dict):
        family = recognise(family)
    if isinstance(prior, dict):
        prior = Prior(**prior)
    if isinstance(forget, dict):
        parameters = dict(forget)
        forget = FORGETTING[parameters.pop("name")](**parameters)
    return family, prior, forget, settings


def checked(
    header: "Header", arrays: "Arrays", family: Any, forget: object
) -> tuple["Header", "Arrays"]:
    """The numbers of a stored policy, once it is clear that a policy could have had them."""
    low, high = max(family.low, -1e100), min(family.high, 1e100)
    counts = checked_vector(arrays["counts"], "a count", 0, MOST_PULLS)
    totals = checked_vector(arrays["totals"], "a total", -1e250, 1e250)
    means = checked_vector(arrays["means"], "a mean", -1e100, 1e100)
    if not len(counts) == len(totals) == len(means):
        raise ValueError("its counts, totals and means disagree")
    checked_vector(means[counts > 0], "a mean", low, high)
    numbers: Header = {
        "pulls": checked_number(header["pulls"], "pulls", 0, MOST_PULLS),
        "scale": checked_number(header.get("scale", 1), "scale", 1e-8 if forget else 1, 1),
    }
    if header["settings"].get("prior") == "fit":
        numbers["belief"] = _checked_fit(header["belief"], numbers["scale"], low, high)
    if "squares" in header:
        numbers["squares"] = header["squares"]
    columns = {"counts": counts, "totals": totals, "means": means.clip(low, high)}
    if isinstance(forget, Window):
        columns |= _checked_window(arrays, len(counts), forget.rounds, low, high)
    elif isinstance(forget, Restart):
        columns |= _checked_restart(arrays, len(counts))
    return numbers, arrays | columns


def _checked_window(
    arrays: "Arrays", n_arms: int, rounds: int, low: float, high: float
) -> "Arrays":
    entries, state = (np.asarray(arrays[f"memory_{name}"], float) for name in ("entries", "state"))
    (arms, rewards, spans, weights), (split, held) = entries.T, state
    checked_vector(arms, "an arm", 0, n_arms - 1)
    checked_vector(rewards, "a reward", low, high)
    checked_vector(spans, "a span", 5e-324, rounds)
    checked_vector(weights, "a weight", 0, 1e100)
    if not (0 <= split <= len(entries) and abs(held - spans.sum()) < 1e-3 * rounds):
        raise ValueError("its window does not add up")
    return {"memory_entries": entries, "memory_state": state}


def _checked_restart(arrays: "Arrays", n_arms: int) -> "Arrays":
    pieces, state = (np.asarray(arrays[f"memory_{name}"], float) for name in ("segments", "state"))
    (hulls, counts, totals), (rounds, restarts, turn, scale) = pieces.T, state
    checked_vector(hulls, "a hull's number", 0, 2 * n_arms - 1)
    checked_vector(np.append(counts, [rounds, restarts]), "a count", 0, MOST_PULLS)
    checked_vector(totals, "a total", -1e250, 1e250)
    if not (0 <= turn <= n_arms and 0 < abs(scale) < np.inf):
        raise ValueError("its test for changes is impossible")
    return {"memory_segments": pieces, "memory_state": state}


def _checked_fit(fit: dict[str, Any], scale: float, low: float, high: float) -> dict[str, float]:
    """A fitted prior and its schedule. Version 0.2 wrote only the first five fields."""
    guard = {"patience": 0, "top": fit["mean"], "top_weight": fit["weight"], "low": low}
    guard |= {"pull": 1, "trials": 0, "successes": 0}
    fit = guard | {"shape": 1, "span": 0, "fitted_at": scale, "smoothed_at": scale} | fit
    means = (low, high) if fit["weight"] else (-1e100, 1e100)
    ranges = {
        "mean": means,
        "top": means,
        "low": means,
        "pull": (1, 1),
        "top_weight": (0, MOST_PULLS),
        **dict.fromkeys(("patience", "trials", "successes"), (0, 1e300)),
        "weight": (0, MOST_PULLS),
        "t": (0, MOST_PULLS),
        "n_arms": (0, MOST_PULLS),
        "wait": (-1e300, 1e300),
        "shape": (0, 1000),
        "span": (0, MOST_PULLS),
        "fitted_at": (0, 1e20),
        "smoothed_at": (1e-8, 1),
    }
    return {
        name: checked_number(fit[name], f"the prior's {name}", *ends)
        for name, ends in ranges.items()
    }
