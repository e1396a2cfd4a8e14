"""The plots of a result. Importing this module needs the `plot` extra."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from klucb._input.native import checked_number
from klucb.simulation.legends import add_legend, clear_of
from klucb.simulation.tables import stderr

# Okabe and Ito's colours, then Tol's, which colour-blind readers can tell apart; dashes serve
# in print.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F"),
    *("#332288", "#882255", "#999933", "#117733", "#CC6677", "#44AA99", "#AA4499", "#663300"),
)
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 1.2)))
MOST_MARKED = 50  # changes; more would be a grey wall
MOST_FILLED = 3  # bands; more would merge into grey, so they are drawn as bars
BARS = 4  # on each curve
# An artist's role is its gid, so that a later plot on the same axes finds it.
CURVE, MATH_CURVE, BOUND = "klucb-curve", "klucb-math-curve", "klucb-bound"
BAND, BAR = "klucb-band", "klucb-bar"


class Endings(NamedTuple):
    """How one policy's runs ended."""

    label: str
    rounds: NDArray[np.int64]
    answered: NDArray[np.bool_]
    wrong: NDArray[np.bool_]


def regret(
    ax: Axes | None,
    times: NDArray[np.int64],
    curves: list[tuple[str, NDArray[np.float64]]],
    band: float | str | None,
    lai_robbins: float,
    changes: NDArray[np.int64],
    log: bool,
    mathtext: bool,
) -> Axes:
    """Each policy's mean regret. On a logarithmic axis, ln T growth is a straight line."""
    if band and band != "stderr":
        band = checked_number(band, "band", 0, 1)
    ax = ax or new_axes()
    earlier = len(_lines(ax, CURVE, MATH_CURVE))
    first = max(times[0], 10 if times[-1] >= 1000 else 1) if log else 0
    for number, (label, runs) in enumerate(curves):
        colour = _curve(ax, times, runs.mean(axis=0), label, mathtext).get_color()
        if not band or len(runs) == 1:
            continue
        low, high, meaning = _band(runs, band)
        if earlier + len(curves) <= MOST_FILLED and len(times) > 1:
            alpha = 0.2 / len(curves) ** 0.5
            ax.fill_between(
                times, low, high, color=colour, alpha=alpha, lw=0, gid=BAND, label=f"_{meaning}"
            )
        else:
            # The bars stand where the curves have parted, each policy's aside from the others'.
            back = (np.arange(BARS) + (number + 0.3) / (len(curves) + 1)) / BARS
            x = times[-1] * ((first / times[-1]) ** (back / 2) if log else 1 - 0.8 * back)
            x = x.clip(times[0])
            ends = np.interp(x, times, low), np.interp(x, times, high)
            ax.vlines(x, *ends, color=colour, lw=0.9, gid=BAR, label=f"_{meaning}")

    label, bounds = f"Lai\N{EN DASH}Robbins, {lai_robbins:.4g} ln T", _lines(ax, BOUND)
    if 0 < lai_robbins < np.inf and label not in [line.get_label() for line in bounds]:
        # A second bandit's bound takes the colour of its curves.
        colour = _lines(ax, CURVE, MATH_CURVE)[-1].get_color() if bounds else "black"
        style: dict[str, Any] = {"color": colour, "ls": ":", "lw": 1.2, "gid": BOUND}
        # Unlike `plot`, this leaves the limits alone.
        rounds = np.geomspace(times[0], times[-1], 200)
        ax.add_artist(Line2D(rounds, lai_robbins * np.log(rounds), label=label, **style))
    mark_changes(ax, changes[changes < times[-1]])

    ax.set(xscale="log" if log else "linear", xlabel="Round T", ylabel="Regret")
    last, highest = ax.dataLim.x1, ax.dataLim.y1
    if last > ax.dataLim.x0:
        ax.set_xlim(max(ax.dataLim.x0, 10 if last >= 1000 else 1) if log else 0, last)
    # Close arms have a huge constant, which must not flatten the curves.
    tops = [min(np.max(line.get_ydata()), 1.6 * highest) for line in _lines(ax, BOUND)]
    ax.set_ylim(0, 1.04 * max([highest, *tops]) or 1)
    return finish(ax)


def _band(runs: NDArray[np.float64], band: float | str) -> tuple[Any, Any, str]:
    """Its lower and upper edge, and what it means."""
    if isinstance(band, str):
        low, high = runs.mean(axis=0) + np.outer([-2, 2], stderr(runs))
        return low, high, "\N{PLUS-MINUS SIGN}2 standard errors"
    low, high = np.quantile(runs, [0.5 - band / 2, 0.5 + band / 2], axis=0)
    return low, high, f"middle {100 * band:.4g}% of runs"


def samples(ax: Axes | None, policies: list[Endings], log: bool, mathtext: bool) -> Axes:
    """The share of each policy's runs that have an answer by each round; wrong ones are crossed."""
    ax = ax or new_axes()
    for label, rounds, answered, wrong in policies:
        order = np.lexsort([~answered, rounds])
        rounds, wrong, share = rounds[order], wrong[order], answered[order].cumsum() / len(order)
        label += f": mean {'' if answered.all() else 'over '}{rounds.mean():,.0f}"
        label += f", {100 * wrong.mean():.3g}% wrong"
        label += "" if answered.all() else f", {100 - 100 * answered.mean():.3g}% undecided"
        x, y = np.append(rounds[0], rounds), np.append(0, share)
        line = _curve(ax, x, y, label, mathtext, drawstyle="steps-post")
        ax.scatter(rounds[wrong], share[wrong], 30, color=line.get_color(), marker="x", zorder=3)
    ax.set(xscale="log" if log else "linear", ylim=(-0.04, 1.02))
    ax.set(xlabel="Samples", ylabel="Runs that have an answer")
    # A logarithmic axis spans a power of ten, or its labels would crowd.
    start = 10 ** np.floor(np.log10(min(ax.dataLim.x0, ax.dataLim.x1 / 10))) if log else 0
    for line in _lines(ax, CURVE, MATH_CURVE):  # so a policy that never answers has a line too
        line.set_xdata(np.append(start, np.asarray(line.get_xdata())[1:]))
    ax.set(xlim=(start, 1.02 * ax.dataLim.x1), yticks=np.linspace(0, 1, 5))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return finish(ax)


def new_axes(height: float = 4) -> Axes:
    """The axes of a new figure."""
    return plt.subplots(figsize=(6.4, height), dpi=150, layout="constrained")[1]


def mark_changes(ax: Axes, changes: NDArray[np.int64]) -> None:
    """A thin line at each, unless they are too many to tell apart."""
    if len(changes) <= MOST_MARKED:
        for change in changes.tolist():
            ax.axvline(change, color="0.45", lw=0.7, ls=(0, (3, 3)), zorder=1)


def tidy(ax: Axes) -> None:
    """Leave only the frame that the eye needs."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.5, axis="both" if ax.get_xscale() == "log" else "y")


def finish(ax: Axes) -> Axes:
    """Tidy the axes, and give them one legend, which is inside them and so clear of any title."""
    tidy(ax)
    ours = [*_lines(ax, CURVE, MATH_CURVE), *_band_keys(ax), *_lines(ax, BOUND)]
    handles = ours + [each for each in ax.get_legend_handles_labels()[0] if each not in ours]
    add_legend(ax, handles, [handle.get_gid() not in (CURVE, BAND) for handle in handles], 0.42)
    clear_of(ax, _lines(ax, CURVE, MATH_CURVE))
    return ax


def _band_keys(ax: Axes) -> list[Artist]:
    """A grey sample of each kind of band that the axes have."""
    keys: dict[tuple[object, str], Artist] = {}
    for each in ax.collections:
        role, label = each.get_gid(), str(each.get_label())[1:]
        if role == BAND:
            keys[role, label] = Patch(color="0.85", lw=0, label=label, gid=BAND)
        elif role == BAR:
            keys[role, label] = Line2D(
                [], [], color="0.4", ls="", marker="|", label=label, gid=BAND
            )
    return list(keys.values())


def _lines(ax: Axes, *roles: str) -> list[Line2D]:
    return [line for line in ax.lines if line.get_gid() in roles]


def _curve(ax: Axes, x: Any, y: Any, label: str, mathtext: bool, **style: Any) -> Line2D:
    number = len(_lines(ax, CURVE, MATH_CURVE))
    style |= {"color": COLOURS[number % len(COLOURS)], "ls": DASHES[number % len(DASHES)]}
    style |= {"gid": MATH_CURVE if mathtext else CURVE, "marker": "o" if len(x) == 1 else ""}
    return ax.plot(x, y, lw=1.7, label=label, **style)[0]
