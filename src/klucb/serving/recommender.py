"""The public face of serving."""

import math
import os
import weakref
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from klucb._core import Bounded, Parametric
from klucb._inputs import checked_number, checked_vector
from klucb.empirical.sample import Empirical
from klucb.families import Bernoulli, Poisson, describe
from klucb.policies import KINDS, KLUCB, Policy
from klucb.serving import lifecycle
from klucb.serving.desk import Desk
from klucb.serving.items import Item, as_items
from klucb.serving.store import Store
from klucb.serving.syncer import ARMS_AT_ONCE, Syncer
from klucb.serving.tokens import Impression

SHORTEST, LONGEST = 1e-6, 1e10  # seconds


class Recommender:
    """Picks items to show, and learns from rewards that come later, to any worker.

    An impression counts at once as a zero; a reward then adds its value. Every method is safe
    to call from several threads, and `recommend` and `reward` never wait for the store.

    Parameters
    ----------
    items
        Strings or integers. Those that have been removed are skipped.
    policy
        A template with no arms, whose family is Bernoulli, Poisson, or Bounded with low=0.
        The default is ``KLUCB(exploration="plus")``.
    store
        None for this process only, a path for SQLite, or a redis:// or rediss:// URL.
    name
        Separates the recommenders that share a store.
    secret
        Signs the tokens. Without it, a random key is kept in the store.
    half_life
        The seconds in which exposure and rewards fade to half.
    position_weights
        For each position of a slate, the chance that it is looked at.
    reward_window
        The seconds for which a token can be rewarded.
    sync_interval
        The seconds between syncs in the background; None syncs only on `sync()`.

    Examples
    --------
    >>> recommender = Recommender(["tea", "coffee"])
    >>> shown = recommender.recommend(k=2)
    >>> recommender.reward(shown[0].token), recommender.reward(shown[0].token)
    (True, False)
    """

    def __init__(
        self,
        items: Iterable[Item] = (),
        policy: Policy | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        name: str = "default",
        secret: str | bytes | None = None,
        half_life: float | None = None,
        position_weights: ArrayLike | None = None,
        reward_window: float = 3600.0,
        sync_interval: float | None = 1.0,
    ) -> None:
        self._template = _template(policy)
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, got {name!r}")
        if not isinstance(secret, str | bytes | None):
            raise TypeError(f"secret must be a str or bytes, got a {type(secret).__name__}")
        if secret is not None and not secret:
            raise ValueError("secret is empty")
        if half_life is not None:
            half_life = checked_number(half_life, "half_life", SHORTEST, LONGEST)
        if sync_interval is not None:
            sync_interval = checked_number(sync_interval, "sync_interval", SHORTEST, LONGEST)
        weights = None
        if position_weights is not None:
            weights = tuple(checked_vector(position_weights, "position_weights", 1e-9, 1).tolist())
        window = checked_number(reward_window, "reward_window", SHORTEST, LONGEST)
        catalogue = as_items(items)

        self._desk = Desk(self._template, half_life, weights, window, store is not None)
        self._syncer = syncer = Syncer(
            self._desk,
            _open(store, name),
            name,
            secret.encode(errors="surrogatepass") if isinstance(secret, str) else secret,
            {"family": describe(self._template.family), "half_life": half_life},
            sync_interval,
        )
        self._fades_on_request = half_life is not None and sync_interval is None
        lifecycle.watch(syncer)
        try:
            syncer.open(catalogue, may_be_down=secret is not None)
        except BaseException:
            lifecycle.forget(syncer)
            raise
        weakref.finalize(self, syncer.abandon).atexit = False

    def recommend(self, k: int = 1, candidates: Iterable[Item] | None = None) -> list[Impression]:
        """Up to k distinct items, best first. A candidate not seen before is added."""
        if not self._syncer.started:
            self._syncer.start()
        if self._fades_on_request:
            self._syncer.fade()
        return self._desk.recommend(k, candidates)

    def reward(self, token: str, value: float = 1.0) -> bool:
        """Credit the impression that gave this token. The store counts one reward a token.

        Gives False for a forged or expired token, one this worker has seen, or a removed item.
        """
        if not self._syncer.started:
            self._syncer.start()
        return self._desk.reward(token, value)

    def learn(
        self,
        items: Iterable[Item],
        rewards: ArrayLike,
        impressions: ArrayLike | None = None,
        *,
        key: str | None = None,
    ) -> bool:
        """Warm start from a log: each item's total of rewards over its impressions (default 1).

        With a `key`, this waits for the store, and applies once however many workers call it.
        Gives whether it was applied by this call.
        """
        rows, family = as_items(items), self._template.family
        totals = checked_vector(rewards, "rewards", 0, 1e50)
        if np.ndim(impressions) == 0:  # type: ignore[arg-type]
            impressions = np.full(len(rows), 1 if impressions is None else impressions)
        counts = checked_vector(impressions, "impressions", 0, 1e50)
        if not len(rows) == len(totals) == len(counts):
            raise ValueError(
                f"got {len(rows)} items, {len(totals)} rewards and {len(counts)} impressions"
            )
        if (too_high := totals > counts * min(family.high, 1e100)).any():
            row = too_high.argmax()
            raise ValueError(
                f"item {rows[row]!r} has rewards of {totals[row]} in {counts[row]} impressions, "
                f"more than {family} allows"
            )
        if isinstance(family, Bounded) and (several := counts[(counts != 0) & (counts != 1)]).size:
            raise ValueError(f"{family} learns single observations, got {several[0]} impressions")
        if not isinstance(key, str | None):
            raise TypeError(f"key must be a str, got {key!r}")

        lesson = self._desk.lesson(rows, totals, counts)
        if key is not None:
            self._desk.check_open()
            return self._syncer.learn_once(key, lesson)
        self._syncer.start()
        self._desk.learn(lesson)
        return True

    def add_items(self, items: Iterable[Item]) -> None:
        """Add items, or bring removed ones back with their history."""
        self._syncer.start()
        self._desk.set_removed(as_items(items), False)

    def remove_items(self, items: Iterable[Item]) -> None:
        """Stop showing these items, on every worker."""
        self._syncer.start()
        self._desk.set_removed(as_items(items), True)

    def stats(self) -> dict[str, Any]:
        """Columns item, impressions, rewards, mean, lower and upper, for pandas.DataFrame.

        The bounds are at d = ln 40 / impressions: a 95% interval for a fixed number of them.
        """
        self._syncer.start()
        family, now = self._template.family, self._desk.now()
        rows = [
            row
            for start in range(0, self._desk.n_items, ARMS_AT_ONCE)
            for row in self._desk.standings(start, start + ARMS_AT_ONCE, now)
        ]
        counts, totals = (np.array([row[column] for row in rows]) for column in (1, 2))
        with np.errstate(all="ignore"):
            d = math.log(40) / counts
            means = np.clip(np.nan_to_num(totals / counts), 0, min(family.high, 1e100))
        if isinstance(family, Parametric):
            lower, upper = family.lower(means, d), family.upper(means, d)
        else:
            lower, upper = np.empty((2, len(rows)))
            for at, (*_, atoms) in enumerate(rows):
                sample = Empirical(*zip(*atoms, strict=True), family=family)  # type: ignore[arg-type]
                lower[at], upper[at] = sample.lower(d[at]), sample.upper(d[at])
                means[at] = sample.mean
        return {
            "item": [row[0] for row in rows],
            "impressions": counts,
            "rewards": totals,
            "mean": np.where(counts > 0, means, np.nan),
            "lower": lower,
            "upper": upper,
        }

    def sync(self) -> None:
        """Exchange changes with the store now. Raises ConnectionError if it is down."""
        self._syncer.sync()

    def close(self) -> None:
        """Flush to the store and stop. If the store is down, that is logged, not raised."""
        self._syncer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a Recommender cannot be copied; make one in each process, on one store")

    def __repr__(self) -> str:
        syncer = self._syncer
        return (
            f"<Recommender {syncer.name!r}: {self._desk.n_items:,} items, "
            f"{type(self._template).__name__}, {self._template.family}, store {syncer.store}>"
        )


def _template(policy: Policy | None) -> Policy:
    if policy is None:
        return KLUCB(exploration="plus")
    if type(policy) not in KINDS.values():
        raise TypeError(f"policy must be one of {', '.join(KINDS)}, got {policy!r}")
    if policy.n_arms:
        raise ValueError(f"policy is a template, so it must have no arms; it has {policy.n_arms}")
    if not (isinstance(policy.family, Bernoulli | Poisson | Bounded) and policy.family.low == 0):
        raise ValueError(
            "silence must mean a reward of 0, so the family must be Bernoulli, Poisson, or "
            f"Bounded with low=0; got {policy.family}"
        )
    return policy


def _open(store: str | os.PathLike[str] | None, name: str) -> Store | None:
    if store is None:
        return None
    place = os.fspath(store)
    if place.startswith(("redis://", "rediss://")):
        from klucb.serving.redis_store import RedisStore

        return RedisStore(place, name)
    if "://" in place or place in ("", ":memory:"):  # not shown: it may hold a password
        raise ValueError("store must be None, the path of a file, or a redis:// or rediss:// URL")
    from klucb.serving.sqlite_store import SQLiteStore

    return SQLiteStore(place, name)
