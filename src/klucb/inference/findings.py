"""The numbers of a report, which its words and its plot are made from."""

from dataclasses import dataclass
from typing import Generic, TypedDict, TypeVar

import numpy as np
from numpy.typing import NDArray

VariantT = TypeVar("VariantT")


class ReportTable(TypedDict, Generic[VariantT]):
    """A row for each variant, as columns that `pandas.DataFrame` takes."""

    item: list[VariantT]
    visitors: NDArray[np.int64]
    mean: NDArray[np.float64]
    lift: NDArray[np.float64]
    lift_lower: NDArray[np.float64]
    lift_upper: NDArray[np.float64]
    contending: NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Generic[VariantT]):
    """`Report` describes each."""

    table: ReportTable[VariantT]
    winner: VariantT | None
    window: float | None
    pending: int
    mismatch: bool
    reasons: list[str | None]
    control: VariantT
    metric: str | None
    high: float
    confidence: float
    tolerance: float
    longer_window: float | None
