"""The plot of a trace. Importing this module needs the `plot` extra."""

import copy
import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike, NDArray

from klucb._core import Bounded, Family, Parametric
from klucb.families import Bernoulli
from klucb.policies import KLUCB, Policy, PooledKLUCB
from klucb.simulation import native, plot
from klucb.simulation.bandit import Bandit, whole_numbers
from klucb.simulation.legends import add_legend

Doubles = NDArray[np.float64]
MOST_SHOWN, MOST_POINTS = 6, 600
UPPER_BOUND_RULES = KLUCB, PooledKLUCB


class Beliefs(NamedTuple):
    """What a policy made of some arms at some rounds, each as rounds x arms."""

    means: Doubles
    lower: Doubles
    upper: Doubles


def draw(
    ax: Axes | None,
    bandit: Any,
    unplayed: Any,
    arms: NDArray[np.intp],
    rewards: Doubles,
    told: NDArray[np.void],
    wanted: ArrayLike | None,
) -> Axes:
    """Split the axes: each arm's mean and bounds above, and its pulls below."""
    horizon, is_bandit = len(arms), isinstance(bandit, Bandit)
    pulled = np.where(np.isnan(rewards), -1, arms) if is_bandit else arms
    pulls = np.bincount(pulled[pulled >= 0], minlength=bandit.n_arms)
    if wanted is None:
        shown = np.sort(np.argsort(-pulls, kind="stable")[:MOST_SHOWN])
    else:
        shown = whole_numbers(wanted, "arms", 0, bandit.n_arms - 1)
    if len(shown) == 0:
        raise ValueError("arms is empty: there is nothing to draw")
    edges = np.unique(np.linspace(0, horizon, MOST_POINTS + 1).round().astype(np.int64))
    observer = _observer(unplayed, bandit, told["reward"])
    means, lower, upper = _replay(observer, told, edges, shown, is_bandit and arms.ndim > 1)
    truth, changes = np.full(means.shape, np.nan), np.empty(0, np.int64)
    if is_bandit:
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
    ends = ends[np.isfinite(ends)]
    low, high = (ends.min(), ends.max()) if len(ends) else (0, 0)
    room = (high - low) or 1
    top = min(high + 0.35 * room, observer.family.high + 0.02 * room)
    ax.set(xlim=(0, horizon), ylim=(low - 0.05 * room, top), ylabel="Mean reward")
    ax.tick_params(labelbottom=False)
    plot.tidy(ax)
    ax.grid(False)
    _key(ax, observer, is_bandit)
    shares = [
        (pulled[start:end, ..., None] == shown).reshape(-1, len(shown)).sum(axis=0) / (end - start)
        for start, end in pairwise(edges)
    ]
    _pulls(strip, horizon, np.array(shares), colours, shown, pulls[shown])
    return ax


def _observer(unplayed: Any, bandit: Any, rewards: Doubles) -> Policy:
    """A policy to tell the run to again. In place of a user's own, KLUCB keeps the plain means."""
    if isinstance(unplayed, Policy):
        return copy.deepcopy(unplayed)
    if isinstance(bandit, Bandit):
        return KLUCB(bandit.n_arms, bandit.family)
    return KLUCB(bandit.n_arms, Bounded(rewards.min(initial=0), rewards.max(initial=1)))


def _replay(
    observer: Policy,
    told: NDArray[np.void],
    edges: NDArray[np.int64],
    shown: NDArray[np.int64],
    counts_lists: bool,
) -> Beliefs:
    """What the observer believes at the end of each span of rounds."""
    means, levels, indices = np.full((3, len(edges) - 1, len(shown)), np.nan)
    for at, (start, end) in enumerate(pairwise(np.searchsorted(told["round"], edges))):
        Policy.update_many(observer, told["arm"][start:end], told["reward"][start:end])
        t = 1 + observer.counts.sum()
        if counts_lists and end:  # a list has arrived in each round since the first did
            native.set_time(observer, t := min(t, 1 + edges[at + 1] - told["round"][0]))
        counts, smoothed = observer._smoothed()
        played = counts[shown] > 0
        means[at, played] = smoothed[shown[played]]
        levels[at, played] = math.log(t) / counts[shown[played]]
        if isinstance(observer, UPPER_BOUND_RULES) and played.any():
            indices[at, played] = observer.indices(shown[played])
    return Beliefs(means, *_bounds(observer.family, means, levels, indices, told["reward"]))


def _bounds(
    family: Family, means: Doubles, levels: Doubles, indices: Doubles, rewards: Doubles
) -> tuple[Doubles, Doubles]:
    """Bounds at these levels, except that a known index is the upper one, and sets the level."""
    if isinstance(family, Parametric):
        inner = indices < family.high
        levels = np.where(inner, family.kl(means, np.where(inner, indices, means)), levels)
        return family.lower(means, levels), np.where(inner, indices, family.upper(means, levels))
    # Bernoulli's bounds hold for any rewards in a range.
    low = family.low if family.low > -math.inf else rewards.min(initial=family.high - 1e-9)
    width = family.high - low
    means, indices = (np.clip((each - low) / width, 0, 1) for each in (means, indices))
    lower, upper = _bounds(Bernoulli(), means, levels, indices, rewards)
    return low + width * lower, low + width * upper


def _key(ax: Axes, observer: Policy, knows_truth: bool) -> None:
    mean = "observed mean" if observer.prior is None else "mean, with the prior"
    bounds = (
        "KL bounds, up to the index"
        if isinstance(observer, UPPER_BOUND_RULES)
        else "KL bounds, at ln t / N"
    )
    handles = [
        Line2D([], [], color="0.3", lw=1.7, label=mean),
        Patch(facecolor="0.88", edgecolor="0.3", lw=0.7, label=bounds),
        Line2D([], [], color="0.3", lw=1, ls=(0, (1, 1.5)), label="true mean"),
    ][: 2 + knows_truth]
    add_legend(ax, handles, [False] * len(handles), 0.17)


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
