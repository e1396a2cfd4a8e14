"""The report on a log of visitors, or on its totals."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from klucb._input.containers import column, is_blank, listed
from klucb._input.native import Rows, checked_number, line_up
from klucb.inference.native import Tally, number_bytes, number_objects
from klucb.inference.report import Facts, Metric, Report, make_report
from klucb.inference.verdict import MOST_VARIANTS, Design, as_shares, by_name, is_mismatched

MOST_VISITORS = 1e12  # in a row of totals; the check of the split keeps its digits up to there


def compare(
    variants: Iterable[Hashable],
    rewards: ArrayLike | Mapping[Any, float],
    visitors: ArrayLike | Mapping[Any, float] | None = None,
    *,
    control: Hashable = None,
    shares: Mapping[Any, float] | None = None,
    high: float = 1.0,
    confidence: float = 0.95,
    tolerance: float = 0.0,
) -> Report[Any]:
    """The report on an A/B test that was run elsewhere, as `Experiment.report` would give it.

    Visitors must have been assigned at random, at shares that never changed. Pass all of them up
    to some time, each followed for equally long. You may compare again as the log grows.

    Parameters
    ----------
    variants, rewards
        A row for each visitor: the variant that they got, of at most 1,000, and all that they
        brought, 0 included. Columns may be lists, arrays, or those of pandas, polars or Arrow.
    visitors
        With this column, a row is a total of that many visitors, each already held to `high`. A
        variant may have several rows. Totals hide the spread of amounts, so for anything but
        conversions their intervals are wider.
    control
        The variant that lifts are measured from. By default it is that of the first row, or, for
        rows of single visitors, the first of `shares`.
    shares
        Each variant's intended share of the visitors, as a dict or a Series. By default they are
        even. Groups that are too far from them get no verdict.
    high
        The most that one visitor counts for; more is held to it. With the default of 1, more is
        refused, so that amounts are not mistaken for conversions.
    confidence, tolerance
        As for `Experiment`.

    Examples
    --------
    >>> from klucb import compare
    >>> report = compare(["old", "new"], rewards=[800, 1000], visitors=[20_000, 20_000])
    >>> report.winner, report.table["lift"].tolist()
    ('new', [0.0, 0.25])
    """
    high = checked_number(high, "high", 1e-100, 1e100)
    rows = line_up(("variants", "rewards", "visitors"), (variants, rewards, visitors))
    numbers, items = _numbered(rows)
    amounts = rows.numbers(1, "reward", 0, 1e100)

    shares = dict.fromkeys(items, 1.0) if shares is None else shares
    intended = by_name(shares, "shares", "variant to its share")
    for item in items:
        if item not in intended:
            raise ValueError(f"shares must name every variant, and lacks {item!r}")
    place = {item: number for number, item in enumerate(dict.fromkeys([*items, *intended]))}
    if not 2 <= len(place) <= MOST_VARIANTS:
        raise ValueError(f"expected from 2 to {MOST_VARIANTS:,} variants, got {len(place)}")
    tally = Tally(len(place), {0: as_shares([intended[item] for item in place])})
    if visitors is None:
        if high == 1:
            _refuse_excess(rows, amounts, 1)
        tally.add_rows(0, numbers, amounts, high)
    else:
        _add_totals(tally, rows, numbers, amounts, high)

    order = list(intended if visitors is None else place)
    design = Design.checked({place[item]: item for item in order}, control, confidence, tolerance)
    facts = Facts(tally, is_mismatched(tally))
    return make_report(design, facts, Metric(None, high, tally), design.control)


def _refuse_excess(rows: Rows, amounts: NDArray[np.float64], most: Any) -> None:
    if (excess := amounts > most).any():
        row = int(excess.argmax())
        raise ValueError(
            f"a reward of {amounts[row]:.10g}{rows.where(row)} is more than `high` for each "
            "visitor: pass the most that one visitor should count for as `high`, or clip rewards"
            + (". Or are `rewards` and `visitors` swapped?" if np.ndim(most) else "")
        )


def _add_totals(
    tally: Tally, rows: Rows, numbers: NDArray[np.intp], totals: NDArray[np.float64], high: float
) -> None:
    """Of all the outcomes with a given total, those at 0 and `high` give the least evidence."""
    counts = rows.numbers(2, "visitors", 0, MOST_VISITORS)
    _refuse_excess(rows, totals, counts * high * (1 + 1e-9))
    sums = zip(np.bincount(numbers, counts), np.bincount(numbers, totals), strict=True)
    for variant, (count, total) in enumerate(sums):
        tally.add_visitors(0, variant, count)
        tally.add_outcomes(0, variant, 1, total / high)


def _numbered(rows: Rows) -> tuple[NDArray[np.intp], list[Any]]:
    """Each row's number, and the variants in the order in which they first appear."""
    values = column(rows.columns[0], "variants")
    # Texts are slow to turn into objects, so each library is asked for codes of its own.
    if hasattr(type(values), "factorize") and values.dtype != object:  # pandas
        codes = values.factorize(use_na_sentinel=False)[0]
    elif hasattr(type(values), "to_physical"):  # polars
        codes = values.hash().to_numpy()
    elif hasattr(type(values), "dictionary_encode"):  # Arrow
        values = values.combine_chunks() if hasattr(values, "chunks") else values
        codes = values.dictionary_encode().indices.to_numpy(zero_copy_only=False)
    else:
        codes = values
    if isinstance(codes, np.ndarray) and codes.ndim == 1 and codes.dtype.kind in "biufSU":
        raw = np.ascontiguousarray(codes).view(np.uint8).reshape(len(codes), codes.itemsize)
        numbers = number_bytes(raw, MOST_VARIANTS)
    else:
        values = listed(values, "variants")
        numbers = number_objects(values, MOST_VARIANTS)

    highest = np.maximum.accumulate(numbers)
    firsts = highest.searchsorted(np.arange(numbers.max(initial=-1) + 1)).tolist()
    entries = getattr(values, "iloc", values)
    items = [listed(entries[row : row + 1], "variants")[0] for row in firsts]
    for row, item in zip(firsts, items, strict=True):
        if is_blank(item) or item != item:
            raise ValueError(f"a variant is missing{rows.where(row)}")
    if len(items) > MOST_VARIANTS:
        raise ValueError(f"too many variants: the limit is {MOST_VARIANTS:,}")
    return numbers, [item.item() if isinstance(item, np.generic) else item for item in items]
