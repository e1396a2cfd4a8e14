"""The plot of a recommender's leading items. Importing this module needs the `plot` extra."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes

from klucb.serving.stats import Stats

MOST_ROWS = 20
OBSERVED, RULE = "#0072B2", "#D55E00"
LABELS = "mean, with its 95% interval", "estimate for the first position"
SHORT_LABELS = "mean", "estimate"


def plot_items(stats: Stats[Any], ax: Axes | None) -> Axes:
    """A row for as many of the most shown items as fit, with the best estimate first."""
    counts, size = stats["impressions"], len(stats["item"])
    most = min(size, MOST_ROWS)
    if ax is None:
        ax = plt.subplots(figsize=(7.5, 1.8 + 0.28 * most), dpi=150, layout="constrained")[1]
    width, height = np.array(ax.bbox.size) / ax.figure.dpi  # in inches
    is_narrow = width < 4.5
    rows = np.argsort(-counts, kind="stable")[: min(most, max(int(7 * height) - 5, 2))]
    rows = rows[np.argsort(-stats["estimate"][rows], kind="stable")]

    places = np.arange(len(rows))
    lower, upper, means, estimates = (
        stats[name][rows] for name in ("lower", "upper", "mean", "estimate")
    )
    left, right = _limits(lower, upper, np.fmax(means, estimates))
    ax.hlines(places, lower, np.minimum(upper, right), color=OBSERVED, lw=2.5, alpha=0.45)
    mean, estimate = SHORT_LABELS if is_narrow else LABELS
    ax.plot(means, places, "o", color=OBSERVED, ms=5, label=mean)
    ax.plot(estimates, places, "|", color=RULE, ms=11, mew=2, label=estimate)
    cut = places[upper > right]
    ax.plot(np.full(len(cut), right), cut, ">", color=OBSERVED, alpha=0.45, ms=5, clip_on=False)

    letters = int(np.clip(5 * width, 6, 32))
    names = [" ".join(str(stats["item"][row]).split()) for row in rows]
    names = [name if len(name) <= letters else f"{name[: letters - 3]}..." for name in names]
    ax.set(xlim=(left, right), ylim=(max(len(rows), 1) - 0.4, -0.6), xlabel="Reward per impression")
    ax.set_yticks(places, names, parse_math=False)
    beside = ax.secondary_yaxis("right")
    beside.set_ticks(places, [f"{share:.1%}" for share in counts[rows] / (counts.sum() or 1)])
    beside.set_ylabel("Share" if is_narrow else "Share of the impressions")
    for axes in ax, beside:
        axes.tick_params(axis="y", length=0, pad=8)
        axes.spines[["top", "left", "right"]].set_visible(False)
    ax.grid(axis="x", alpha=0.25, linewidth=0.5)
    ax.locator_params("x", nbins=3 if is_narrow else 8)
    title = f"{len(rows)} most shown of {size:,}" if size > len(rows) else "All items"
    ax.set_title(title, fontweight="bold", fontsize="medium", pad=22)
    spacing = {"borderaxespad": 0, "columnspacing": 1, "handlelength": 1, "handletextpad": 0.3}
    ax.legend(
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2,
        frameon=False,
        fontsize="small",
        **spacing,
    )
    return ax


def _limits(lower: Any, upper: Any, rates: Any) -> tuple[float, float]:
    """The wide interval of an item that was hardly shown must not squeeze the others."""
    left = lower.min(initial=np.inf) if len(lower) else 0
    best = np.nanmax(rates, initial=left)
    right = max(min(upper.max(initial=left), left + 2 * (best - left)), best)
    margin = 0.04 * (right - left) or 0.5
    return left - margin, right + margin
