"""The regret plot. Importing this module needs the `plot` extra."""

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from numpy.typing import NDArray

# Okabe and Ito's colours, which colour-blind readers can tell apart; dashes serve in print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F")
DASHES = ("-", (0, (5, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 1.2)))


def plot_regret(
    times: NDArray[np.int64],
    regret: dict[str, NDArray[np.float64]],
    lai_robbins: float,
    ax: Axes | None,
) -> Axes:
    """Draw on `ax`, or on a new figure. Time is logarithmic, so ln T growth is a straight line."""
    if ax is None:
        _, ax = plt.subplots(figsize=(6.4, 4), dpi=150, layout="constrained")
    lines = []
    for number, (name, runs) in enumerate(regret.items()):
        colour, dashes = COLOURS[number % len(COLOURS)], DASHES[number % len(DASHES)]
        low, high = np.quantile(runs, [0.1, 0.9], axis=0)
        ax.fill_between(times, low, high, color=colour, alpha=0.2 / len(regret) ** 0.5, linewidth=0)
        lines += ax.plot(times, runs.mean(axis=0), color=colour, ls=dashes, lw=1.7, label=name)
    if 0 < lai_robbins < np.inf:
        # Close arms have a huge constant, which must not flatten the curves.
        ceiling = 1.6 * ax.dataLim.y1
        bound = lai_robbins * np.log(times)
        label = f"Lai\N{EN DASH}Robbins, {lai_robbins:.4g} ln T"
        lines += ax.plot(times, bound, color="black", ls=":", lw=1.2, label=label)
        if bound[-1] > ceiling > 0:
            ax.set_ylim(top=ceiling)

    ax.set(xscale="log", xlabel="Round T", ylabel="Regret")
    if times[-1] > 1:
        ax.set_xlim(10 if times[-1] >= 1000 else 1, times[-1])
    ax.set_ylim(bottom=0)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25, linewidth=0.5)
    # Set the labels afterwards: matplotlib drops those that start with "_" and parses "$".
    legend = ax.legend(
        lines,
        ["-"] * len(lines),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=4 if len(lines) in (4, 7, 8) else 3,
        frameon=False,
        fontsize="small",
        handlelength=3,
    )
    for text, line in zip(legend.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), parse_math=False)
    return ax
