"""The plot of a report. Importing this module needs the `plot` extra."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from klucb.inference import wording
from klucb.inference.findings import Findings

MOST_ROWS = 30
WINNER, CONTENDING, OUT = "#009E73", "#0072B2", "#8C8C8C"
NARROW = 4.5  # inches. Narrower axes leave no room for the figures beside them
WIDEST_LIFT = 3  # an upper end beyond this, and beyond every estimate, leaves the plot by an arrow


def plot_lifts(report: Findings[Any], ax: Axes | None) -> Axes:
    """A row for each variant: its lift as a dot, its interval as a line, and both in figures."""
    table = report.table
    control = table["item"].index(report.control)
    others = [row for row in np.argsort(-table["lift_lower"]).tolist() if row != control]
    rows = [control, *sorted(others[: MOST_ROWS - 1])]
    if ax is None:
        ax = plt.subplots(figsize=(7.5, 1.3 + 0.48 * len(rows)), dpi=150, layout="constrained")[1]

    inches = ax.bbox.width / ax.figure.dpi
    left, right = _limits(report, rows)
    names, figures, means = [], [], wording.means(report)
    for place, row in enumerate(rows):
        lift, lower, upper = table["lift"][row], table["lift_lower"][row], table["lift_upper"][row]
        colour = CONTENDING if table["contending"][row] else OUT
        colour = WINNER if table["item"][row] == report.winner else colour
        ax.hlines(place, lower, min(upper, right), color=colour, lw=2.5, alpha=0.6)
        ax.plot(lift, place, "D" if row == control else "o", color=colour, ms=7)
        if upper > right:
            ax.plot(right, place, ">", color=colour, ms=6, clip_on=False)
        names.append(_wrapped(str(table["item"][row]), 5.2 * inches, 2))
        numbers = wording.interval(lower, upper)
        numbers = f"{wording.lift(lift)}  ({numbers})" if np.isfinite(lift) else numbers
        details = ", ".join(filter(None, [f"mean {means[row]}", wording.status(report, row)]))
        figures.append(f"{'control' if row == control else numbers}\n{details}")

    ax.axvline(0, color="0.3", lw=0.8, zorder=1)
    ax.set(xlim=(left, right), ylim=(len(rows) - 0.4, -0.6))
    ax.set_yticks(range(len(rows)), names, parse_math=False)
    beside = ax.secondary_yaxis("right")
    beside.set_ticks(range(len(rows)), figures, fontsize="small")
    beside.set_visible(inches >= NARROW)
    for axes in ax, beside:
        axes.tick_params(axis="y", length=0, pad=8)
        axes.spines[["top", "left", "right"]].set_visible(False)
    ax.xaxis.set_major_formatter(FuncFormatter(_tick))
    ax.locator_params(axis="x", nbins=max(round(inches), 3))
    ax.grid(axis="x", alpha=0.25, linewidth=0.5)
    of = "" if report.metric is None else f' in "{report.metric}"'
    label = f"Lift{of} over the control, with its {wording.percent(report.confidence)} interval"
    ax.set_xlabel(_wrapped(label, 10 * inches, 3), parse_math=False)
    title = _wrapped(wording.verdict(report), 9.5 * inches, 3)
    ax.set_title(title, loc="left", fontweight="bold", fontsize="medium", parse_math=False)
    return ax


def _wrapped(text: str, width: float, lines: int) -> str:
    return textwrap.fill(text, max(round(width), 8), max_lines=lines, placeholder="...")


def _limits(report: Findings[Any], rows: list[int]) -> tuple[float, float]:
    table = report.table
    lifts, uppers = table["lift"][rows], table["lift_upper"][rows]
    left = table["lift_lower"][rows].min()
    right = max(lifts[np.isfinite(lifts)].max(), table["lift_lower"][rows].max())
    right = min(uppers.max(), max(1.5 * right, WIDEST_LIFT if uppers.max() < np.inf else 1))
    margin = 0.06 * (right - left)
    return left - margin, right + margin


def _tick(value: float, position: int | None) -> str:
    value = round(100 * value, 6)
    return "" if value < -100 else f"{value:+,.10g}%" if value else "0"
