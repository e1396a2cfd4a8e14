"""`klucb simulate`, a thin front to `simulate`."""

import argparse
import importlib.util
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from klucb import families
from klucb._core import Bounded, Family, Parametric
from klucb.arms import Discount, Restart, Window
from klucb.cli import columns
from klucb.policies import IMED, KLUCB, MED, NPTS, Policy, PooledKLUCB, Thompson, TopTwo
from klucb.simulation import Bandit, Result, simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each family's class, and its parameter's option.
FAMILIES: dict[str, tuple[Callable[..., Parametric], str | None]] = {
    "bernoulli": (families.Bernoulli, None),
    "binomial": (families.Binomial, "trials"),
    "poisson": (families.Poisson, None),
    "exponential": (families.Exponential, None),
    "gamma": (families.Gamma, "shape"),
    "negative-binomial": (families.NegativeBinomial, "r"),
    "gaussian": (families.Gaussian, "variance"),
}


def _bounded(family: Parametric) -> Bounded:
    if family.high == math.inf:
        raise ValueError(f"it needs rewards with an upper bound, and {family} has none")
    return Bounded(family.low, family.high)


def _hoeffding(family: Parametric, factor: float) -> families.Gaussian:
    """The Gaussian family with this multiple of the rewards' sub-Gaussian variance."""
    if isinstance(family, families.Gaussian):
        return families.Gaussian(variance=factor * family.variance)
    return families.Gaussian(variance=factor * (_bounded(family).high - family.low) ** 2 / 4)


def _same(family: Parametric) -> Parametric:
    return family


# Each policy's class, its family given the bandit's, and its exploration.
POLICIES: dict[str, tuple[Callable[..., Policy], Callable[[Parametric], Family], str | None]] = {
    "klucb": (KLUCB, _same, None),
    "klucb+": (KLUCB, _same, "plus"),
    "klucb++": (KLUCB, _same, "plusplus"),
    "kl-moss": (KLUCB, _same, "moss"),
    "pooled": (PooledKLUCB, _same, None),
    "imed": (IMED, _same, None),
    "med": (MED, _same, None),
    "npts": (NPTS, _bounded, None),
    "thompson": (Thompson, _same, None),
    "toptwo": (TopTwo, _same, None),
    # On rewards in [0, 1] their bonuses are sqrt(2 ln t / N) and sqrt(ln+(T / (K N)) / N).
    "ucb1": (KLUCB, partial(_hoeffding, factor=4), None),
    "moss": (KLUCB, partial(_hoeffding, factor=2), "moss"),
}

PASSED_ON = "batch", "delay", "until", "tolerance", "times", "workers"

EXAMPLES = """ucb1 and moss are the papers' rules for bounded or Gaussian rewards.
kl-moss is KL-UCB with MOSS's exploration.

examples:
  klucb simulate --means 0.1 0.05 0.02 --policy klucb imed --plot regret.png
  klucb simulate --means 3 2.5 --family gamma --shape 2 --horizon 1e6 --save curves.csv
  klucb simulate --starts 0 5000 --means 0.6 0.4 --means 0.3 0.4 --restart --format json
  klucb simulate --means 0.5 0.4 0.3 --until 0.95
"""


def count(text: str) -> int:
    """A whole number, which may be written as 1e6."""
    if not float(text).is_integer():
        raise ValueError(text)
    return int(float(text))


def add_to(commands: "argparse._SubParsersAction[Any]") -> None:
    """Register the command."""
    command = commands.add_parser(
        "simulate",
        help="compare policies on a bandit",
        description="Play policies on a bandit, and print their regret at the horizon.",
        epilog=EXAMPLES,
    )
    command.set_defaults(run=run)
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    named: dict[str, Any] = {"type": str.lower, "metavar": "NAME"}
    whole: dict[str, Any] = {"type": count, "metavar": "N"}
    file: dict[str, Any] = {"type": Path, "metavar": "FILE"}

    bandit = command.add_argument_group("the bandit")
    add = bandit.add_argument
    add("--means", **many, type=float, required=True, metavar="MEAN", help="one for each arm")
    add("--family", **named, choices=FAMILIES, default="bernoulli", help=_listing(FAMILIES))
    for name, (_, parameter) in FAMILIES.items():
        if parameter:
            add(f"--{parameter}", type=float, metavar="X", help=f"needed for --family {name}")
    add = bandit.add_mutually_exclusive_group().add_argument
    add("--starts", **many, **whole, help="rounds from 0 at which the next set of means applies")
    add("--slots", **whole, help="a cascade: show a list of this many, read to the first click")
    seen = "slates: show a list whose positions are seen with these chances"
    add("--position-weights", **many, type=float, metavar="W", help=seen)

    policies = command.add_argument_group("the policies")
    listing = f"{', '.join(POLICIES)} (default: klucb, or with --until toptwo)"
    policies.add_argument("--policy", **many, **named, choices=POLICIES, help=listing)
    add = policies.add_mutually_exclusive_group().add_argument
    add("--window", **whole, help="remember only this many rewards")
    add("--discount", type=float, metavar="X", help="multiply the past by this at each reward")
    add("--restart", action="store_true", help="start afresh when a change is detected")

    add = command.add_argument_group("the experiment").add_argument
    add("--horizon", **whole, default=10_000, help="rounds a run (default: 10000)")
    add("--runs", **whole, default=100, help="runs a policy (default: 100)")
    add("--seed", type=int, metavar="N", help="makes the numbers repeatable")
    add("--batch", **whole, default=1, help="rounds between feedback (default: 1)")
    add("--delay", **whole, help="rounds that a reward takes to arrive")
    add("--until", type=float, metavar="X", help="end a run once this sure of the best arm")
    add("--tolerance", type=float, default=0, metavar="X", help="with --until: this near will do")
    add("--workers", **whole, help="threads (default: all cores)")

    add = command.add_argument_group("the output").add_argument
    forms = columns.FORMATS
    add("--format", **named, choices=forms, default="table", help=f"to print in: {_listing(forms)}")
    add("--times", **many, **whole, help="the rounds to record (default: about 200)")
    add("--save", **file, help="write the curves to a .csv or .json file, or all to a .npz file")
    add("--plot", **file, help="draw to a .png, .pdf or .svg file")


def run(options: argparse.Namespace) -> None:
    """Simulate. Whatever can be refused is refused before the long part."""
    family = _family(options)
    for path in filter(None, [options.plot, options.save]):
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: it must be a file in a folder that exists")
    figure = _figure(options.plot) if options.plot else None
    names = options.policy or ["klucb" if options.until is None else "toptwo"]
    result = simulate(
        _bandit(options, family),
        {
            name: make_policy(name, family, options.horizon, forget=_forget(options))
            for name in names
        },
        options.horizon,
        options.runs,
        rng=options.seed,
        **{name: getattr(options, name) for name in PASSED_ON},
    )
    # The files come first, since whoever reads the output may have stopped.
    try:
        if options.save:
            _save(result, options.save)
        if figure:
            result.plot(figure.subplots())
            figure.savefig(options.plot, dpi=200)
    finally:
        if options.format == "table":
            print(result)
        else:
            columns.write(result.summary(), options.format, sys.stdout)


def _listing(choices: Any) -> str:
    return f"{', '.join(choices)} (default: {next(iter(choices))})"


def _family(options: argparse.Namespace) -> Parametric:
    kind, needed = FAMILIES[options.family]
    for name, (_, parameter) in FAMILIES.items():
        if parameter and (getattr(options, parameter) is None) == (parameter == needed):
            raise ValueError(f"--family {name} and --{parameter} go together")
    return kind(**{needed: getattr(options, needed)} if needed else {})


def _bandit(options: argparse.Namespace, family: Parametric) -> Bandit:
    means, starts = options.means, options.starts
    if starts:
        if len(means) % len(starts):
            raise ValueError(
                f"{len(means)} means do not make a set for each of {len(starts)} starts"
            )
        return Bandit.piecewise(starts, np.reshape(means, (len(starts), -1)), family)
    if options.position_weights:
        return Bandit.slates(means, options.position_weights, family)
    if options.slots is None:
        return Bandit(means, family)
    if options.family != "bernoulli":
        raise ValueError("--slots is for clicks, so it needs --family bernoulli")
    return Bandit.cascade(means, options.slots)


def make_policy(name: str, family: Parametric, horizon: int, **settings: Any) -> Policy:
    """The policy of this name, for a bandit of this family."""
    kind, own_family, exploration = POLICIES[name]
    if exploration:
        settings["exploration"] = exploration
    if exploration in ("plusplus", "moss"):
        settings["horizon"] = horizon
    try:
        return kind(0, own_family(family), **settings)
    except ValueError as error:
        raise ValueError(f"--policy {name}: {error}") from None


def _forget(options: argparse.Namespace) -> Window | Discount | Restart | None:
    if options.window is not None:
        return Window(options.window)
    if options.discount is not None:
        return Discount(options.discount)
    return Restart() if options.restart else None


def _figure(path: Path) -> "Figure":
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError("--plot needs matplotlib, which comes with klucb's 'plot' extra")
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    formats = figure.canvas.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise ValueError(f"cannot draw {path}: end it in one of {', '.join(formats)}")
    return figure


def _save(result: Result, path: Path) -> None:
    form = path.suffix[1:].lower()
    if form in ("csv", "json"):
        with path.open("w", encoding="utf-8", newline="") as file:
            columns.write(result.curves(), form, file)
    else:
        result.save(path)
