"""An experiment's running totals, as columns."""

from typing import Any

import numpy as np

from klucb._core import Bounded
from klucb.empirical.sample import Empirical
from klucb.inference.native import Tally
from klucb.inference.verdict import progress
from klucb.serving.experiment.replica import SLICE, Replica
from klucb.serving.stats import Stats
from klucb.serving.worker.waiting import pause


def stats(replica: Replica) -> Stats[Any]:
    """See `Experiment.stats`."""
    config, table = replica.config, replica.visitors
    replica.finish_visitors()
    with replica.lock:
        window, contenders = replica.chosen_window(), replica.contenders
        finished = table.tallies[window][0].copy()
        so_far = Tally(len(config.shares), replica.splits)
        calls, last_calls, unsent_calls, unsent_crowds = np.array(replica.calls()).T
    for start in range(0, len(table), SLICE):
        with replica.lock:
            table.tally_so_far(so_far, config.windows[window], start, start + SLICE)
        pause()
    with replica.lock:
        sums = so_far.sums()

    order, high = list(config.design.variants), config.highs[None]
    visitors, totals, ends = sums.visitors.sum(axis=0) + unsent_crowds, sums.totals.sum(axis=0), []
    for variant in order:
        values, counts = so_far.sample(variant)
        # A visitor's reward can be heard of before the crowd that counts the visitor.
        visitors[variant] = max(visitors[variant], round(sum(counts)))
        counts.append(max(visitors[variant] - sum(counts), 0))
        ends.append(Empirical([*values, 0], counts, family=Bounded(0, 1)).interval())
    lower, upper = high * np.array(ends).T
    shares = progress(config.design, finished, contenders)
    with np.errstate(invalid="ignore"):
        means = high * totals / visitors
    columns = {
        "item": list(config.design.variants.values()),
        "impressions": (calls + unsent_calls)[order],
        "visitors": visitors[order],
        "rewards": high * totals[order],
        "mean": means[order],
        "lower": lower,
        "upper": upper,
        "last_shown": np.where(last_calls > 0, last_calls, np.nan)[order],
        "contending": np.isin(order, contenders),
        "progress": np.array([shares.get(variant, 1.0) for variant in order]),
    }
    return Stats(columns)
