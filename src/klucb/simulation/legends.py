"""A legend that fits inside its axes. Importing this module needs the `plot` extra."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

SMALLEST = 5.5  # points
LINE = 1.35  # the height of a line, in font sizes
HANDLE = 3.4  # the width of an entry beside its text, likewise


def add_legend(ax: Axes, handles: Sequence[Artist], is_math: Sequence[bool], share: float) -> None:
    """Draw the handles' labels, in type small enough to take about this share of the height.

    Long labels are broken into lines, and short ones go into columns if they must.
    """
    width, height = (72 * side / ax.figure.dpi for side in (ax.bbox.width, ax.bbox.height))
    size = FontProperties(size="small").get_size_in_points()
    while True:
        room = 0.94 * width - HANDLE * size
        labels = [
            str(handle.get_label()) if math else _wrapped(str(handle.get_label()), size, room)
            for handle, math in zip(handles, is_math, strict=True)
        ]
        lines = "\n".join(labels).split("\n")
        wanted = int(len(lines) * LINE * size / (share * height)) + 1
        possible = int(0.94 * width / (max(_width(line, size) for line in lines) + HANDLE * size))
        if wanted <= max(possible, 1) or size <= SMALLEST:
            break
        size = max(size - 0.5, SMALLEST)
    # Set the labels afterwards: matplotlib drops those that start with "_" and parses "$".
    legend = ax.legend(
        handles,
        ["-"] * len(handles),
        loc="best",
        ncols=max(min(wanted, possible), 1),
        fontsize=size,
        handlelength=2.4,
        handletextpad=0.5,
        columnspacing=0.8,
        labelspacing=0.3,
        edgecolor="none",
    )
    for text, label, math in zip(legend.get_texts(), labels, is_math, strict=True):
        text.set(text=label, parse_math=math)
    legend.set_in_layout(False)  # or the axes would shrink to make room for it


def clear_of(ax: Axes, curves: Sequence[Line2D]) -> None:
    """If the legend hides a part of these curves, move it to the top and raise the axis there."""
    legend = ax.get_legend()
    assert legend is not None
    to_axes = ax.transData + ax.transAxes.inverted()
    points = to_axes.transform(np.concatenate([np.asarray(each.get_xydata()) for each in curves]))
    if not legend.get_window_extent().transformed(ax.transAxes.inverted()).count_contains(points):
        return
    legend.set_loc("upper left")
    box = legend.get_window_extent().transformed(ax.transAxes.inverted())
    highest = points[points[:, 0] <= box.x1, 1].max(initial=0)
    low, high = ax.get_ylim()
    ax.set_ylim(low, low + (high - low) * max(highest / max(box.y0 - 0.02, 0.4), 1))


def _wrapped(label: str, size: float, room: float) -> str:
    """The label in lines that fit, broken after a space or a bracket where there is one."""
    lines = [""]
    for word in re.split(r"(?<=[ (\n])", label):
        for piece in word if _width(word, size) > room else [word]:
            if lines[-1] and _width((lines[-1] + piece).split("\n")[-1].rstrip(), size) > room:
                lines.append("")
            lines[-1] += piece
    return "\n".join([*map(str.rstrip, lines[:-1]), lines[-1]])


def _width(line: str, size: float) -> float:
    font = FontProperties(size=size)
    return text_to_path.get_text_width_height_descent(line.strip("\n"), font, False)[0]
