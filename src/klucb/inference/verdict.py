"""The rules of an experiment: its window, the check of its split, and which variants it drops.

docs/mathematics.md has the proofs.
"""

import enum
import math
import reprlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from klucb._input.native import checked_number
from klucb.inference.native import LiftTest, Tally

MOST_VARIANTS = 1000
WINDOWS = tuple(86400.0 * days for days in (1, 2, 4, 7, 14, 28))
MOST_LATE = 0.1  # of a window's outcomes, in its second half
ENOUGH_REWARDED = 50  # visitors, to tell a late wave of rewards from chance
MISMATCH_ODDS = 1000
PRIOR_VISITORS = 50  # for each variant, in the Dirichlet mixture
MOST_CHAMPIONS = 9  # only so many leaders bring evidence, which keeps the work linear


class Reason(enum.StrEnum):
    """Why a variant was dropped. Stores hold these words."""

    WORSE = "worse"
    WITHIN_TOLERANCE = "within tolerance"
    BY_HAND = "by hand"


@dataclass(frozen=True)
class Design:
    """`variants` has each variant under its number in the tallies, in the order of a report."""

    variants: dict[int, Any]
    control: int
    confidence: float
    tolerance: float

    @classmethod
    def checked(
        cls, variants: dict[int, Any], control: Any, confidence: float, tolerance: float
    ) -> Self:
        """From a user's arguments. Without a control, it is the first variant."""
        confidence = checked_number(confidence, "confidence", 0, 1)
        if confidence in (0, 1):
            raise ValueError(f"confidence must be above 0 and below 1, got {confidence}")
        tolerance = checked_number(tolerance, "tolerance", 0, 1e6)
        first = next(iter(variants))
        number = first if control is None else number_of(variants, control, "control")
        return cls(variants, number, confidence, tolerance)

    @property
    def threshold(self) -> float:
        """With K, and not K - 1, equal variants give a winner with chance at most alpha."""
        return math.log(len(self.variants) / (1 - self.confidence))


def number_of(variants: dict[int, Any], item: Any, name: str) -> int:
    """The number of the variant that a user names."""
    for number, variant in variants.items():
        if variant == item:
            return number
    known = reprlib.repr(list(variants.values()))
    raise ValueError(f"{name} must be one of the variants {known}, got {item!r}")


def by_name(values: Any, name: str, meaning: str) -> dict[Any, Any]:
    """A user's dict or Series."""
    if not hasattr(values, "items"):
        raise TypeError(f"{name} must be a dict from each {meaning}, got {values!r}")
    return dict(values.items())


def as_shares(weights: Sequence[float]) -> tuple[float, ...]:
    """A user's numbers, scaled to sum to 1."""
    numbers = [checked_number(weight, "a share", 0, 1e100) for weight in weights]
    if not (total := math.fsum(numbers)):
        raise ValueError("at least one of the shares must be above 0")
    return tuple(number / total for number in numbers)


def choose_window(tallies: Sequence[Tally], untimed: int | None = None) -> int:
    """The first window in whose second half few rewards came, or else the last.

    Outcomes are pooled as if the split were even, so that a slow variant with a small share is
    waited for. Visitors who could get only one variant compare nothing, and have no say; nor do
    those of the split `untimed`, whose delays are not known.
    """
    for number, tally in enumerate(tallies[:-1]):
        shares, _, totals, late, _ = tally.sums(without=untimed)
        compared = (shares > 0) & (np.count_nonzero(shares, axis=1) > 1)[:, None]
        weights = 1 / shares[compared]
        if late[compared] @ weights <= MOST_LATE * (totals[compared] @ weights):
            return number
    return len(tallies) - 1


def longer_window(tallies: Sequence[Tally], chosen: int, untimed: int | None) -> int | None:
    """The last window past the chosen one in whose second half many rewards came, if any.

    The choice cannot foresee rewards that follow a lull, as at the end of a free trial.
    """
    for number in reversed(range(chosen + 1, len(tallies))):
        sums = tallies[number].sums(without=untimed)
        if sums.rewarded.sum() >= ENOUGH_REWARDED and (
            sums.late.sum() > 2 * MOST_LATE * sums.totals.sum()
        ):
            return number
    return None


def split_evidence(tally: Tally) -> float:
    """The logarithm of the odds against the intended shares."""
    evidence, sums = 0.0, tally.sums()
    for shares, visitors in zip(sums.shares.tolist(), sums.visitors.tolist(), strict=True):
        prior = PRIOR_VISITORS * max(len(shares) - shares.count(0), 1)
        evidence -= math.lgamma(prior + sum(visitors)) - math.lgamma(prior)
        for share, count in zip(shares, visitors, strict=True):
            if share:
                evidence += math.lgamma(prior * share + count) - math.lgamma(prior * share)
                evidence -= count * math.log(share)
            elif count:
                return math.inf
    return evidence


def is_mismatched(tally: Tally) -> bool:
    """Whether the visitors are shown not to have been split as intended."""
    return split_evidence(tally) >= math.log(MISMATCH_ODDS)


def drops(design: Design, tally: Tally, contenders: Collection[int]) -> dict[int, Reason]:
    """The contenders that the outcomes rule out. One always stays."""
    left = _ranked(tally, contenders)
    evidence = _evidence_of_being_worse(tally, left)
    spared = min(left, key=evidence.__getitem__)
    dropped = {
        variant: Reason.WORSE
        for variant in left
        if evidence[variant] >= design.threshold and variant != spared
    }
    if design.tolerance:
        # Of two that could each replace the other, the one that is asked first stays.
        left = sorted((each for each in left if each not in dropped), key=design.control.__ne__)
        for champion in left[:MOST_CHAMPIONS]:
            for rival in left:
                if champion == rival or champion in dropped or rival in dropped:
                    continue
                if _evidence_of_being_close(design, tally, champion, rival) >= design.threshold:
                    dropped[rival] = Reason.WITHIN_TOLERANCE
    return dropped


def progress(design: Design, tally: Tally, contenders: Collection[int]) -> dict[int, float]:
    """For each contender, the share of the evidence to drop it that the others have found."""
    left, start = _ranked(tally, contenders), math.log(len(design.variants) - 1)
    shares = {}
    for rival, evidence in _evidence_of_being_worse(tally, left).items():
        for champion in left[:MOST_CHAMPIONS] if design.tolerance else ():
            if champion != rival:
                evidence = max(evidence, _evidence_of_being_close(design, tally, champion, rival))
        shares[rival] = min(max((evidence - start) / (design.threshold - start), 0.0), 1.0)
    return shares


def _ranked(tally: Tally, contenders: Collection[int]) -> list[int]:
    sums = tally.sums()
    means = sums.totals.sum(axis=0) / np.maximum(sums.visitors.sum(axis=0), 1)
    return sorted(contenders, key=lambda variant: (-means[variant], variant))


def _evidence_of_being_worse(tally: Tally, ranked: list[int]) -> dict[int, float]:
    evidence = dict.fromkeys(ranked, -math.inf)
    for champion in ranked[:MOST_CHAMPIONS]:
        for rival in ranked:
            if rival != champion:
                found = LiftTest(tally, champion, rival).evidence(1)
                evidence[rival] = np.logaddexp(evidence[rival], found)
    return evidence


def _evidence_of_being_close(design: Design, tally: Tally, champion: int, rival: int) -> float:
    """That the rival is less than the tolerance better than the champion."""
    return LiftTest(tally, champion, rival).evidence(1 / (1 + design.tolerance))
