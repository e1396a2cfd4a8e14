"""A report in words, for a reader who knows no statistics."""

import math
import textwrap
from typing import Any

import numpy as np

from klucb.inference.findings import Findings
from klucb.inference.verdict import Reason

WIDTH = 88


def text(report: Findings[Any]) -> str:
    """The verdict, the table, and notes on how to read it."""
    opening = textwrap.fill(f"{verdict(report)} {_grounds(report)}", WIDTH, break_long_words=False)
    parts = [opening, _table(report), textwrap.fill(" ".join(_notes(report)), WIDTH)]
    return "\n\n".join(parts)


def verdict(report: Findings[Any]) -> str:
    """One short sentence."""
    if Reason.BY_HAND in report.reasons:
        return f'"{report.winner}" was chosen by hand.'
    if report.mismatch:
        return "No verdict: the visitors were not split as intended."
    if report.winner is None:
        return "No verdict yet."
    if report.winner == report.control and Reason.WITHIN_TOLERANCE in report.reasons:
        return f'"{report.winner}" stays.'
    return f'"{report.winner}" wins.'


def lift(value: float) -> str:
    """A signed percentage."""
    if not math.isfinite(value):
        return "-"
    return f"{value:+,.0%}" if abs(value) >= 1 else f"{value:+.1%}"


def interval(lower: float, upper: float) -> str:
    """Two lifts, of which the upper may be infinite."""
    if upper < math.inf:
        return f"{lift(lower)} to {lift(upper)}"
    return f"at least {lift(lower)}" if lower > -1 else "unknown"


def percent(share: float) -> str:
    """A setting, with all its digits."""
    return f"{100 * share:.10g}%"


def means(report: Findings[Any]) -> list[str]:
    """The means, all with the same decimals, and at least three digits of the largest."""
    scale, unit = (100, "%") if report.high == 1 else (1, "")
    values = scale * report.table["mean"]
    largest = np.nan_to_num(values).max() or 1
    decimals = max(2 - math.floor(math.log10(largest)), 1 if unit else 2)
    return ["-" if math.isnan(mean) else f"{mean:,.{decimals}f}{unit}" for mean in values]


def status(report: Findings[Any], row: int) -> str:
    """A word or two on how a variant stands."""
    reason = report.reasons[row]
    if reason == Reason.WITHIN_TOLERANCE:
        return f"not {percent(report.tolerance)} better"
    if reason:
        return "ended" if reason == Reason.BY_HAND else reason
    if report.winner is None:
        return ""
    return "chosen" if Reason.BY_HAND in report.reasons else "winner"


def late_rewards(window: float, longer: float) -> str:
    """That the automatic window has proved too short."""
    return (
        f"Many rewards come later than {_duration(window)}, and the verdict leaves them out. To "
        f"count them, start a new experiment with a `reward_window` of {_duration(longer)}."
    )


def _grounds(report: Findings[Any]) -> str:
    table = report.table
    if Reason.BY_HAND in report.reasons:
        return "Everybody now gets it, whatever the figures say."
    if report.mismatch and report.window is None:
        return (
            "The sizes of the groups are too far from their shares, which are even unless "
            "`shares` says otherwise. If the split was meant to be uneven, pass it as `shares`. "
            "If not, visitors are missing from the log, or counted twice."
        )
    if report.mismatch:
        return "The sizes of the groups are too far from their shares. Look for lost visitors."
    if report.winner is not None:
        return _grounds_of_winner(report)
    if not table["visitors"].any():
        return "No visitor has been followed to the end."
    left, n = table["contending"].sum(), len(table["item"])
    among = f" among the {left} variants that are left" if left < n else ""
    ending = "" if report.tolerance else " Between equal variants, only a tolerance ends a test."
    return f"The differences{among} could still be chance, so it needs more visitors.{ending}"


def _grounds_of_winner(report: Findings[Any]) -> str:
    table, grounds = report.table, []
    row, n = table["item"].index(report.winner), len(table["item"])
    others = f'"{table["item"][1 - row]}"' if n == 2 else "Each other variant"
    # Where the control has beaten a single rival, the size is that of the rival's loss.
    lost = n == 2 and report.winner == report.control
    subject, row = (others, 1 - row) if lost else ("It", row)
    if report.metric is None and 0 < (-1 if lost else 1) * table["lift"][row] < math.inf:
        size = f"{lift(table['lift'][row])[1:]} {'less' if lost else 'more'}"
        ends = interval(table["lift_lower"][row], table["lift_upper"][row])
        grounds.append(
            f'{subject} brings {size} for each visitor than "{report.control}" '
            f"({ends}, with {percent(report.confidence)} confidence)."
        )
    if Reason.WITHIN_TOLERANCE in report.reasons:
        margin = percent(report.tolerance)
        grounds.append(f"{others} was shown to be worse, or less than {margin} better.")
    return " ".join(grounds) or f"{others} was shown to be worse."


def _table(report: Findings[Any]) -> str:
    table, ends = report.table, f"{percent(report.confidence)} interval"
    rows = [["variant", "visitors", report.metric or "mean", "lift", ends, ""]]
    for row, (item, mean) in enumerate(zip(table["item"], means(report), strict=True)):
        cells = [
            lift(table["lift"][row]),
            interval(table["lift_lower"][row], table["lift_upper"][row]),
        ]
        if item == report.control:
            cells = ["control", ""]
        rows.append([str(item), f"{table['visitors'][row]:,}", mean, *cells, status(report, row)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(map("{:{}{}}".format, cells, "<>>>><", widths)).rstrip() for cells in rows
    )


def _notes(report: Findings[Any]) -> list[str]:
    table, notes = report.table, []
    if report.metric is not None:
        notes.append(f'The table shows "{report.metric}", which has no part in the verdict.')
    if report.window is not None:
        notes.append(f"Each visitor is followed for {_duration(report.window)}.")
    if report.window and report.longer_window:
        notes.append(late_rewards(report.window, report.longer_window))
    if report.pending:
        notes.append(f"The table leaves out {report.pending:,} who are still being followed.")
    if report.high != 1:
        notes.append(f"A visitor counts for at most {report.high:,.10g}.")
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = table["mean"] / table["mean"][table["item"].index(report.control)] - 1
        if np.any(abs(pooled - table["lift"]) > 5e-4):
            notes.append("The split has changed, so lifts compare visitors of the same period.")
    return [*notes, "The intervals hold however often you look."]


def _duration(seconds: float) -> str:
    units = {"day": 86400, "hour": 3600, "minute": 60}
    unit = next((unit for unit, size in units.items() if seconds % size == 0), "second")
    count = seconds / units.get(unit, 1)
    return f"{count:,.10g} {unit}{'' if count == 1 else 's'}"
