"""The plot of a recommender's leading items. Importing this module needs the `plot` extra."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from klucb.serving.stats import Stats

MOST_ROWS = 20
OBSERVED, RULE = "#0072B2", "#D55E00"


def plot_items(stats: Stats[Any], ax: Axes | None) -> Axes:
    """A row for each of the most shown items, with the best estimate first."""
    counts, size = stats["impressions"], len(stats["item"])
    rows = np.argsort(-counts, kind="stable")[:MOST_ROWS]
    rows = rows[np.argsort(-stats["estimate"][rows], kind="stable")]
    if ax is None:
        ax = plt.subplots(figsize=(7.5, 1.8 + 0.28 * len(rows)), dpi=150, layout="constrained")[1]

    places = np.arange(len(rows))
    lower, upper, means, estimates = (
        stats[name][rows] for name in ("lower", "upper", "mean", "estimate")
    )
    left, right = _limits(lower, upper, np.fmax(means, estimates))
    ax.hlines(places, lower, np.minimum(upper, right), color=OBSERVED, lw=2.5, alpha=0.45)
    ax.plot(means, places, "o", color=OBSERVED, ms=5, label="mean, with its 95% interval")
    ax.plot(
        estimates, places, "|", color=RULE, ms=11, mew=2, label="estimate for the first position"
    )
    cut = places[upper > right]
    ax.plot(np.full(len(cut), right), cut, ">", color=OBSERVED, alpha=0.45, ms=5, clip_on=False)

    names = [
        textwrap.fill(str(stats["item"][row]), 32, max_lines=1, placeholder="...") for row in rows
    ]
    ax.set(xlim=(left, right), ylim=(max(len(rows), 1) - 0.4, -0.6), xlabel="Reward per impression")
    ax.set_yticks(places, names, parse_math=False)
    beside = ax.secondary_yaxis("right")
    beside.set_ticks(places, [f"{share:.1%}" for share in counts[rows] / (counts.sum() or 1)])
    beside.set_ylabel("Share of the impressions")
    for axes in ax, beside:
        axes.tick_params(axis="y", length=0, pad=8)
        axes.spines[["top", "left", "right"]].set_visible(False)
    ax.grid(axis="x", alpha=0.25, linewidth=0.5)
    title = f"The {len(rows)} most shown of {size:,} items" if size > len(rows) else "All items"
    ax.set_title(title, loc="left", fontweight="bold", fontsize="medium", pad=22)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderaxespad=0)
    return ax


def _limits(lower: Any, upper: Any, rates: Any) -> tuple[float, float]:
    """The wide interval of an item that was hardly shown must not squeeze the others."""
    left = lower.min(initial=np.inf) if len(lower) else 0
    best = np.nanmax(rates, initial=left)
    right = max(min(upper.max(initial=left), left + 2 * (best - left)), best)
    margin = 0.04 * (right - left) or 0.5
    return left - margin, right + margin
