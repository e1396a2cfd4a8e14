"""The report on an experiment, which is a function of its facts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from klucb.inference import wording
from klucb.inference.findings import Findings, VariantT
from klucb.inference.native import LiftTest, Sums, Tally
from klucb.inference.verdict import Design, Reason, drops

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Report(Findings[VariantT]):
    """What an experiment has shown so far. `print` it for the verdict in plain words.

    It comes from `Experiment.report` or `compare`.

    Attributes
    ----------
    table
        A dict of columns, with a row for each variant: `item`; the finished `visitors`; their
        `mean` outcome; the `lift` over the control, where 0.1 is 10% more; its interval, from
        `lift_lower` to `lift_upper`; and whether the variant is still `contending`. A lift compares
        only visitors who came under the same shares and were not moved, so after a drop or a change
        of shares it is not the ratio of the means. Each interval holds at every moment at once,
        with chance `confidence`, if the lift itself is steady. One that says nothing runs from -1
        to infinity.
    winner
        The only variant that still contends, or None.
    window, pending
        The seconds for which each visitor is followed, and the number of visitors who are not yet
        finished. For a log, they are None and 0.
    longer_window
        None; or, if the automatic window has proved too short, the seconds of one that would hold
        the rewards that came later. The verdict leaves those out.
    mismatch
        Whether the split is shown, at the level 0.001, not to be the intended one. The intervals
        then say nothing, and there is no winner unless one was chosen by hand.
    reasons
        For each row, why the variant no longer contends: "worse", "within tolerance" or "by hand";
        or None.
    control, metric, high
        What the lifts are measured from, the name of the metric if it is not the main one, and the
        most that a visitor's outcome counts for.
    confidence, tolerance
        As they were given.
    """

    def __str__(self) -> str:
        return wording.text(self)

    __repr__ = __str__

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the lifts and their intervals on `ax` or on a new figure, and give the axes.

        Of more than 30 variants, the control and the 29 with the highest lower ends are drawn.
        Narrow axes leave out the figures beside the rows. This needs the `plot` extra.
        """
        from klucb.inference.plot import plot_lifts

        return plot_lifts(self, ax)

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values for JSON, with None for NaN and infinity."""
        return {each.name: _plain(getattr(self, each.name)) for each in fields(self)}


@dataclass(frozen=True)
class Facts:
    """What is known of an experiment's finished visitors, and what has been decided."""

    outcomes: Tally  # of the main metric
    mismatch: bool
    dropped: Mapping[int, Reason] = field(default_factory=dict)
    window: float | None = None
    pending: int = 0
    longer_window: float | None = None


@dataclass(frozen=True)
class Metric:
    """What a report's numbers are about. The main metric has no name."""

    name: str | None
    high: float
    outcomes: Tally


def make_report(design: Design, facts: Facts, metric: Metric, base: int) -> Report[Any]:
    """The one way to a report, for an experiment and a log alike. Lifts are over `base`."""
    order, items = list(design.variants), list(design.variants.values())
    dropped = dict(facts.dropped)
    if not facts.mismatch:
        dropped |= drops(design, facts.outcomes, [each for each in order if each not in dropped])
    left = [item for variant, item in design.variants.items() if variant not in dropped]
    by_hand = Reason.BY_HAND in dropped.values()

    sums = metric.outcomes.sums()
    visitors, totals = sums.visitors.sum(axis=0)[order], sums.totals.sum(axis=0)[order]
    with np.errstate(divide="ignore", invalid="ignore"):
        means = metric.high * totals / visitors
        ratios = np.array([_ratio(sums, variant, base) for variant in order])
    threshold = math.inf if facts.mismatch else math.log(2 / (1 - design.confidence))
    lower, upper = np.array([_ends(metric.outcomes, each, base, threshold) for each in order]).T
    return Report(
        table={
            "item": items,
            "visitors": visitors.round().astype(np.int64),
            "mean": means,
            "lift": ratios - 1,
            # The estimate goes by the visitors counted, and the interval by the intended shares.
            "lift_lower": np.where(ratios < math.inf, np.minimum(lower, ratios), lower) - 1,
            "lift_upper": np.fmax(upper, ratios) - 1,
            "contending": np.array([variant not in dropped for variant in order]),
        },
        winner=left[0] if len(left) == 1 and (by_hand or not facts.mismatch) else None,
        window=facts.window,
        pending=facts.pending,
        mismatch=facts.mismatch,
        reasons=[str(dropped[variant]) if variant in dropped else None for variant in order],
        control=design.variants[base],
        metric=metric.name,
        high=metric.high,
        confidence=design.confidence,
        tolerance=design.tolerance,
        longer_window=facts.longer_window,
    )


def _ratio(sums: Sums, variant: int, base: int) -> float:
    """Mantel and Haenszel's ratio of two means, with a stratum for each split.

    Pooled means would mistake a change of season during a ramp for a lift.
    """
    if variant == base:
        return 1.0
    shares, visitors, totals = (array[:, [variant, base]] for array in sums[:3])
    both = (shares > 0).all(axis=1) & (visitors > 0).all(axis=1)
    if both.any():
        visitors, totals = visitors[both], totals[both]
    else:
        visitors, totals = visitors.sum(axis=0, keepdims=True), totals.sum(axis=0, keepdims=True)
    ours, theirs = (totals * visitors[:, ::-1] / visitors.sum(axis=1, keepdims=True)).sum(axis=0)
    return float(ours / theirs)


def _ends(tally: Tally, variant: int, base: int, threshold: float) -> tuple[float, float]:
    """The interval of that ratio."""
    if variant == base:
        return 1.0, 1.0
    inverse = LiftTest(tally, base, variant).least_ratio(threshold)
    lower = LiftTest(tally, variant, base).least_ratio(threshold)
    return lower, 1 / inverse if inverse else math.inf


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(column) for name, column in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_plain(each) for each in (value if isinstance(value, list) else value.tolist())]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
