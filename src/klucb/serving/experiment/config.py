"""An experiment's settings: checked as a user gives them, and as a store holds them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from klucb._core import Bounded
from klucb._input.native import as_list, checked_number
from klucb.families import describe, recognise
from klucb.inference.verdict import MOST_VARIANTS, WINDOWS, Design, as_shares, by_name, number_of
from klucb.serving.experiment.native import MOST_METRICS
from klucb.serving.items import Item, as_item


@dataclass(frozen=True)
class Config:
    """A variant's number is its place among the sorted variants, whatever order a worker gives."""

    design: Design
    shares: tuple[float, ...]  # at the start, by number
    highs: dict[str | None, float]  # by metric: the main one, and then the others in order
    drop: bool
    window: float | None

    @classmethod
    def checked(
        cls,
        variants: Any,
        confidence: float,
        high: float,
        metrics: Mapping[str, float] | None,
        tolerance: float,
        drop: bool,
        window: float | None,
    ) -> Self:
        """From the arguments of `Experiment`."""
        weights = _weights(variants)
        in_order = sorted(weights, key=_sort_key)
        numbers = {item: number for number, item in enumerate(in_order)}
        by_number = {numbers[item]: item for item in weights}
        design = Design.checked(by_number, None, confidence, tolerance)
        if not isinstance(drop, bool | np.bool_):
            raise TypeError(f"drop must be True or False, got {drop!r}")
        shares = as_shares([weights[item] for item in in_order])
        return cls(design, shares, _highs(high, metrics), bool(drop), window)

    @classmethod
    def from_header(cls, settings: Mapping[str, Any]) -> Self:
        """From a store's header."""
        variants, window = settings["variants"], settings.get("reward_window")
        return cls.checked(
            dict(zip(variants, settings.get("shares") or [1] * len(variants), strict=True)),
            settings["confidence"],
            recognise(settings["family"]).high,
            settings.get("metrics"),
            settings.get("tolerance") or 0,
            settings.get("drop") is None,
            None if window == "automatic" else window,
        )

    def to_header(self) -> dict[str, Any]:
        """What all workers must agree on. A store that lacks a setting has None for it."""
        metrics = {name: high for name, high in self.highs.items() if name is not None}
        # 9 to 1 and 0.9 to 0.1 may differ in their last digit.
        shares = [float(f"{share:.12g}") for share in self.shares]
        return {
            "kind": "experiment",
            "variants": self.variants,
            "shares": shares if len(set(shares)) > 1 else None,
            "confidence": self.design.confidence,
            "family": describe(Bounded(0, self.highs[None])),
            "metrics": metrics or None,
            "tolerance": self.design.tolerance or None,
            "drop": None if self.drop else False,
            "reward_window": self.window or "automatic",
        }

    @property
    def variants(self) -> tuple[Item, ...]:
        """By number."""
        return tuple(item for _, item in sorted(self.design.variants.items()))

    @property
    def windows(self) -> tuple[float, ...]:
        """Those that a report may use."""
        return WINDOWS if self.window is None else (self.window,)

    def number_of_variant(self, variant: Any, name: str) -> int:
        """`name` is that of the user's argument."""
        return number_of(self.design.variants, as_variant(variant), name)

    def number_of_metric(self, metric: str | None) -> int:
        """The main one has 0."""
        if metric not in self.highs:
            raise ValueError(f"metric must be among metrics={[*self.highs][1:]}, got {metric!r}")
        return list(self.highs).index(metric)

    def weights_of(self, shares: Any) -> dict[int, float]:
        """A user's shares, by number."""
        named = by_name(shares, "shares", "variant to its share")
        numbers = [self.number_of_variant(each, "a key of shares") for each in named]
        return dict(zip(numbers, as_shares(list(named.values())), strict=True))


def as_variant(value: Any) -> Item:
    """An item, or a flag."""
    return bool(value) if isinstance(value, bool | np.bool_) else as_item(value, "a variant")


def _sort_key(item: Item) -> tuple[bool, Item]:
    return isinstance(item, str), item


def _has_shares(variants: Any) -> bool:
    """A Series holds shares if they are fractions, or whole numbers under labels that are not."""
    if not hasattr(type(variants), "iloc") or variants.ndim != 1:
        return isinstance(variants, Mapping)
    kind, labels = variants.dtype.kind, variants.index
    if kind in "iu" and labels.dtype.kind in "iu" and labels.name:
        raise ValueError(
            f"a Series of integers by {labels.name!r} could be variants or their shares: "
            "pass its .tolist() or its .to_dict()"
        )
    return kind == "f" or (kind in "iu" and labels.dtype.kind not in "iu")


def _weights(variants: Any) -> dict[Item, Any]:
    has_shares = _has_shares(variants)
    names = list(variants.keys()) if has_shares else variants
    items: list[Item] = as_list(names, "variants", MOST_VARIANTS, as_variant)
    if isinstance(variants, set | frozenset):  # its order differs from process to process
        items.sort(key=_sort_key)
    if len(items) < 2:
        raise ValueError(f"an experiment needs at least two variants, got {items}")
    ((item, times),) = Counter(items).most_common(1)
    if times > 1:
        raise ValueError(f"variants must differ, but {times} of them equal {item!r}")
    weights = [share for _, share in variants.items()] if has_shares else [1] * len(items)
    return dict(zip(items, weights, strict=True))


def _highs(high: float, metrics: Mapping[str, float] | None) -> dict[str | None, float]:
    metrics = {} if metrics is None else by_name(metrics, "metrics", "name to its high")
    if not all(isinstance(name, str) for name in metrics):
        raise TypeError(f"the names of metrics must be strings, got {list(metrics)}")
    if len(metrics) > MOST_METRICS:
        raise ValueError(f"too many metrics: the limit is {MOST_METRICS:d}")
    return {
        name: checked_number(
            most, "high" if name is None else f"the high of {name!r}", 1e-100, 1e100
        )
        for name, most in [(None, high), *sorted(metrics.items())]
    }
