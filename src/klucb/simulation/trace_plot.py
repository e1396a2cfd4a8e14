"""The plot of a trace. Importing this module needs the `plot` extra."""

import copy
import math
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from klucb._core import Family, Parametric
from klucb.families import Bernoulli
from klucb.policies import KLUCB, Policy
from klucb.simulation import plot
from klucb.simulation.bandit import Bandit, whole_numbers

Doubles = NDArray[np.float64]
MOST_SHOWN, MOST_POINTS = 6, 600


def draw(
    ax: Axes | None,
    bandit: Bandit,
    unplayed: Any,
    arms: NDArray[np.intp],
    rewards: Doubles,
    wanted: ArrayLike | None,
) -> Axes:
    """Split the axes: each arm's mean and bounds above, and its pulls below."""
    horizon = len(arms)
    pulls = np.bincount(arms[~np.isnan(rewards)], minlength=bandit.n_arms)
    if wanted is None:
        shown = np.sort(np.argsort(-pulls, kind="stable")[:MOST_SHOWN])
    else:
        shown = whole_numbers(wanted, "arms", 0, bandit.n_arms - 1)
    if len(shown) == 0:
        raise ValueError("arms is empty: there is nothing to draw")
    edges = np.unique(np.linspace(0, horizon, MOST_POINTS + 1).round().astype(np.int64))
    # A built-in policy knows what it forgets; for any other, KLUCB keeps the plain means.
    observer = unplayed if isinstance(unplayed, Policy) else KLUCB(bandit.n_arms, bandit.family)
    means, levels, shares = _replay(copy.deepcopy(observer), arms, rewards, edges, shown)
    lower, upper = _bounds(observer.family, means, levels, rewards)
    changes = bandit._kind.changes
    truth = np.atleast_2d(bandit.means)[np.searchsorted(changes, edges[1:])][:, shown]

    ax = ax or plot.new_axes(4.4)
    place = ax.get_subplotspec()
    if place is None:
        raise ValueError("a trace needs axes that are a subplot, which it splits in two")
    grid = place.subgridspec(2, 1, height_ratios=[1, 0.04 + 0.055 * len(shown)], hspace=0.04)
    ax.set_subplotspec(grid[0])
    strip = ax.figure.add_subplot(grid[1], sharex=ax)
    colours = [plot.COLOURS[at % len(plot.COLOURS)] for at in range(len(shown))]
    for at, colour in enumerate(colours):
        band = edges[1:], lower[:, at], upper[:, at]
        ax.fill_between(*band, color=colour, alpha=0.24 / max(len(shown), 2), lw=0)
        ax.plot(edges[1:], upper[:, at], color=colour, lw=0.8)
        ax.plot(edges[1:], lower[:, at], color=colour, lw=0.5, alpha=0.6)
        ax.plot(edges[1:], truth[:, at], color=colour, lw=1, ls=(0, (1, 1.5)), ds="steps-pre")
        ax.plot(edges[1:], means[:, at], color=colour, lw=1.7, zorder=3, label=f"arm {shown[at]}")
    plot.mark_changes(ax, changes[changes < horizon])
    # The first bounds are huge, so the last three quarters of the run set the scale.
    late = slice(len(means) // 4, None)
    ends = np.concatenate([lower[late], upper[late], truth]).ravel()
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    room = (high - low) or 1
    top = min(high + 0.35 * room, observer.family.high + 0.02 * room)
    ax.set(xlim=(0, horizon), ylim=(low - 0.05 * room, top), ylabel="Mean reward")
    ax.tick_params(labelbottom=False)
    plot.tidy(ax)
    ax.grid(False)
    _key(ax)
    _pulls(strip, horizon, shares, colours, shown, pulls[shown])
    return ax


def _replay(
    observer: Policy,
    arms: NDArray[np.intp],
    rewards: Doubles,
    edges: NDArray[np.int64],
    shown: NDArray[np.int64],
) -> tuple[Doubles, Doubles, Doubles]:
    """For each span of rounds: the arms' means and ln t / N at its end, and their share of it."""
    means, levels, shares = np.empty((3, len(edges) - 1, len(shown)))
    for at, (start, end) in enumerate(pairwise(edges)):
        read = ~np.isnan(rewards[start:end])
        pulled = arms[start:end][read]
        Policy.update_many(observer, pulled, rewards[start:end][read])
        counts = observer.counts
        log_t = math.log1p(end if arms.ndim > 1 else counts.sum())
        means[at] = observer.means[shown]
        levels[at] = log_t / np.where(counts[shown] > 0, counts[shown], np.nan)
        shares[at] = np.bincount(pulled, minlength=len(counts))[shown] / (end - start)
    return means, levels, shares


def _bounds(family: Family, means: Doubles, levels: Doubles, rewards: Doubles) -> tuple[Any, Any]:
    if isinstance(family, Parametric):
        return family.lower(means, levels), family.upper(means, levels)
    # Bernoulli's bounds hold for any rewards in a range.
    low = family.low if family.low > -math.inf else min(np.nanmin(rewards), family.high - 1e-9)
    width = family.high - low
    lower, upper = _bounds(Bernoulli(), np.clip((means - low) / width, 0, 1), levels, rewards)
    return low + width * lower, low + width * upper


def _key(ax: Axes) -> None:
    handles = [
        Line2D([], [], color="0.3", lw=1.7, label="observed mean"),
        Patch(facecolor="0.88", edgecolor="0.3", lw=0.7, label="KL bounds, at ln t / N"),
        Line2D([], [], color="0.3", lw=1, ls=(0, (1, 1.5)), label="true mean"),
    ]
    ax.legend(handles=handles, loc="best", ncols=3, fontsize="small", edgecolor="none")


def _pulls(
    ax: Axes,
    horizon: int,
    shares: Doubles,
    colours: list[str],
    shown: NDArray[np.int64],
    totals: NDArray[np.intp],
) -> None:
    """A row for each arm, inked where it was pulled. A rare pull still leaves a mark."""
    for row, colour in enumerate(colours):
        ink = np.tile(to_rgba(colour), (1, len(shares), 1))
        ink[0, :, 3] = np.where(shares[:, row] > 0, 0.35 + 0.65 * shares[:, row], 0)
        extent = 0, horizon, row - 0.38, row + 0.38
        ax.imshow(ink, aspect="auto", interpolation="nearest", extent=extent)
    rows = range(len(shown))
    ax.set(xlim=(0, horizon), ylim=(len(shown) - 0.4, -0.6), xlabel="Round t")
    ax.set_yticks(rows, [f"arm {arm}" for arm in shown], fontsize="small")
    counts = ax.secondary_yaxis("right")
    counts.set_yticks(rows, [f"{total:,} pulls" for total in totals], fontsize="small")
    for axes in ax, counts:
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        for label, colour in zip(axes.get_yticklabels(), colours, strict=True):
            label.set_color(colour)
