"""A result's summary, as text and as HTML."""

import html
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, Any]


def stderr(runs: NDArray[Any]) -> NDArray[np.float64]:
    """The standard error of the mean over the first axis; NaN for a single run."""
    if len(runs) < 2:
        return np.full(runs.shape[1:], np.nan)
    error: NDArray[np.float64] = runs.std(axis=0, ddof=1) / math.sqrt(len(runs))
    return error


class PrintedTable(NamedTuple):
    """A caption over columns of text, by heading. The first holds the names."""

    caption: str
    columns: dict[str, list[str]]

    def _rows(self) -> list[tuple[str, ...]]:
        return [tuple(self.columns), *zip(*self.columns.values(), strict=True)]

    def text(self) -> str:
        rows = self._rows()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
        return "\n".join([self.caption, *lines])

    def html(self) -> str:
        def line(tag: str, cells: tuple[str, ...]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        headings, *rows = self._rows()
        body = line("th", headings) + "".join(line("td", row) for row in rows)
        return f"<table><caption>{self.caption}</caption>{body}</table>"


def of_regret(summary: Columns, horizon: int, runs: int, lai_robbins: float) -> PrintedTable:
    """The regret at the horizon."""
    caption = f"Regret after {horizon:,} rounds, over {runs:,} runs"
    if not math.isnan(lai_robbins):
        caption += f" (Lai-Robbins: {lai_robbins:.4g} ln T)"
    # Two decimals, or enough to show three digits of the smallest mean.
    smallest = summary["mean"].min(initial=1, where=summary["mean"] > 0)
    form = f",.{2 - math.floor(math.log10(smallest))}f"
    headings = {"mean": "mean", "stderr": "stderr", "5%": "q05", "median": "median", "95%": "q95"}
    layout = {heading: (key, form) for heading, key in headings.items()}
    return _table(caption, summary, layout | {"best arm": ("best_arm_share", ".1%")})


def of_samples(
    summary: Columns, horizon: int, runs: int, until: float, tolerance: float
) -> PrintedTable:
    """The samples that an answer took, and how often it was wrong."""
    goal = f"an arm within {tolerance:.10g} of the best" if tolerance else "the best arm"
    caption = (
        f"Samples to find {goal} with {100 * until:.10g}% confidence, "
        f"over {runs:,} runs of at most {horizon:,} rounds"
    )
    layout = {
        "samples": ("samples", ",.1f"),
        "stderr": ("samples_stderr", ",.1f"),
        "median": ("samples_median", ",.0f"),
        "errors": ("errors", ".2%"),
        "undecided": ("undecided", ".2%"),
        "regret": ("mean", ",.2f"),
    }
    return _table(caption, summary, layout)


def _table(caption: str, summary: Columns, layout: dict[str, tuple[str, str]]) -> PrintedTable:
    columns = {
        heading: [format(number, form) for number in summary[key]]
        for heading, (key, form) in layout.items()
    }
    return PrintedTable(caption, {"policy": list(map(str, summary["policy"])), **columns})
