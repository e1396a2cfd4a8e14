"""Intervals, off-policy estimates and best arms, beside the peers that have them."""

import contextlib
import itertools
import time

import numpy as np
import ville
from best_arm import BernoulliEnvironment
from best_arm.algorithms.top_two import TopTwoBAI
from best_arm.stopping_conditions import TopTwoStoppingCondition
from estimators.bandits import cs

import klucb
from benchmarks.timing import cost, cost_table, digits, faster, row, seconds, table

PROBLEMS = {(0.5, 0.45, 0.43, 0.4): 13_500, (0.3, 0.21, 0.2, 0.19, 0.18): 4_400}
LATEST = {"intersect": False}  # as in klucb, an interval is not cut down by the earlier ones


def once(job):
    """The result of a job that is too long to repeat, and its time."""
    start = time.process_time()
    return job(), time.process_time() - start


def width(interval):
    return digits(interval[1] - interval[0])


def watch(values):
    sample = klucb.Empirical()
    for value in values:
        sample.add(value)
        interval = sample.interval()
    return interval


def intervals(rng):
    values = rng.beta(10, 30, 100_000)
    clicks, counts = (rng.random(100_000) < 0.05) * 1.0, np.arange(1.0, 100_001)
    family, sample, means = klucb.Bernoulli(), klucb.Empirical(values), clicks.cumsum() / counts
    table(
        "Widths at 95%, for Beta(10, 30)", "values", "klucb", "ville, betting", "ville, Bernstein"
    )
    for n in (1000, 10_000, 100_000):
        betting, took = once(lambda n=n: ville.BettingCS(**LATEST).fit(values[:n]).interval())
        bernstein = ville.EmpiricalBernsteinCS(**LATEST).fit(values[:n]).interval()
        row(f"{n:,}", *map(width, (klucb.Empirical(values[:n]).interval(), betting, bernstein)))

    table("Intervals")
    ours = seconds(lambda: watch(values.tolist()))
    faster("after each of 100,000 values", ours, "ville, betting", took)
    peer = ville.EmpiricalBernsteinCS().fit(values[:1000])
    faster(
        "add a value and look",
        seconds("s.add(0.25); s.interval()", s=klucb.Empirical(values[:1000])),
        "ville, Bernstein",
        seconds("p.update([0.25]); p.interval()", budget=0.05, p=peer),
    )
    faster(
        "after each of 100,000 clicks",
        seconds(lambda: family.interval(clicks.cumsum() / counts, counts)),
        "ville, Bernoulli",
        once(lambda: ville.BernoulliCS().fit(clicks))[1],
    )

    cost_table("An interval beside a bound")
    names = {"f": family, "s": sample, "m": means, "n": counts, "d": 9 / counts}
    for task, interval, bound in [
        ("`Empirical`, 100,000 values", "s.interval()", "s.upper(1e-4)"),
        ("`Bernoulli`, one call", "f.interval(0.05, 1000)", "f.upper(0.05, 0.007)"),
        ("`Bernoulli`, 100,000 at once", "f.interval(m, n)", "f.upper(m, d)"),
    ]:
        cost(task, seconds(interval, **names), "`upper`", seconds(bound, **names), at_most=3)


def vw_interval(rewards, propensities, target):
    peer = cs.Interval()
    for entry in zip(propensities.tolist(), rewards.tolist(), target.tolist(), strict=True):
        peer.add_example(*entry)
    return peer.get()


def off_policy(rng):
    rates, policy, rows = [0.1, 0.08, 0.05], klucb.MED(3, floor=0.01, rng=0), []
    for coin in rng.random(100_000).tolist():
        chances, arm = policy.probabilities(), policy.select()
        policy.update(arm, coin < rates[arm])
        rows.append((arm, coin < rates[arm], chances[arm]))
    arms, rewards, propensities = np.array(rows).T.copy()
    targets = {"the best arm": arms == 0, "at random": np.full(len(arms), 1 / 3)}
    logs = {
        (f"{n:,}", name): (rewards[:n], propensities[:n], target[:n] * 1.0)
        for n, (name, target) in itertools.product((1000, 10_000, 100_000), targets.items())
    }
    peers = {case: once(lambda log=log: vw_interval(*log)) for case, log in logs.items()}
    table("Off-policy widths, on a log of `MED(floor=0.01)`", "rows", "target", "klucb", "vw `cs`")
    for case, log in logs.items():
        row(*case, width(klucb.evaluate(*log)[1:3]), width(peers[case][0]))
    table("Off-policy estimates")
    for (n, name), log in logs.items():
        if name == "at random":
            ours = seconds(lambda log=log: klucb.evaluate(*log))
            faster(f"{n} rows", ours, "vw-estimators `cs`", peers[n, name][1], at_least=200)


def peer_sample_time(means):
    with contextlib.redirect_stdout(None):
        environment = BernoulliEnvironment(len(means), "uniform")
    environment.probs = list(means)
    peer = TopTwoBAI(
        environment,
        0.1,
        stopping_condition=TopTwoStoppingCondition(),
        beta=0.5,
        leader_type="EB",
        challenger_type="TCI",
    )
    return once(peer.run)[1] / peer.n


def best_arm():
    def play(bandit, policy, runs):
        result, took = once(
            lambda: klucb.simulate(bandit, {"": policy}, 10**6, runs, until=0.9, rng=0, workers=1)
        )
        return result.stopped[""], result.answers[""], took / result.stopped[""].sum()

    times = {}
    table("`TopTwo` until 90%", "means", "family", "runs", "mean samples", "at most", "errors")
    for means, most in PROBLEMS.items():
        for family, runs in (klucb.Bernoulli(), 1000), (klucb.Bounded(), 100):
            stopped, answers, took = play(klucb.Bandit(means), klucb.TopTwo(family=family), runs)
            times.setdefault(means, took)
            name, errors = type(family).__name__, str(np.count_nonzero(answers))
            row(str(means), name, f"{runs:,}", digits(stopped.mean()), digits(most), errors)
    table("A sample of `TopTwo`, with its stopping test")
    for means, took in times.items():
        faster(f"{len(means)} arms", took, "best-arm", peer_sample_time(means), at_least=100)


def main():
    rng = np.random.default_rng(0)
    intervals(rng)
    off_policy(rng)
    best_arm()
