"""Lock-in: whether a fitted prior lets a better arm through after one has been a hit."""

from functools import partial

import numpy as np

from benchmarks.timing import row, table
from klucb import IMED, KLUCB, MED, Bandit, PooledKLUCB, Thompson, simulate


def shares(rates, policy, horizon, runs, rng=0):
    """Each run's share of an oracle's expected reward."""
    regret = simulate(Bandit(rates), {"": policy}, horizon, runs, rng=rng).regret[""]
    return 1 - regret[:, -1] / (max(rates) * horizon)


def after_a_log(rule, runs):
    policy, rates = rule(300), [0.06] + [0.02] * 299
    policy.update_many(range(300), rates, [1000] * 300)
    policy.select()
    policy.add_arm()
    return shares([*rates, 0.2], policy, 50_000, runs)


def from_cold(seed, runs):
    rng, policy = np.random.default_rng(seed), PooledKLUCB(1000, rng=seed)
    rates = [0.1, *rng.lognormal(np.log(0.015), 0.3, 999).tolist()]
    for chance in rng.random(300_000).tolist():
        arm = policy.select()
        policy.update(arm, chance < rates[arm])
    policy.add_arm()
    return shares([*rates, 0.2], policy, 300_000, runs, seed)


def report(case, found):
    cells = f"{found.mean():.3f}", f"{found.min():.3f}", str((found < 0.85).sum())
    row(case, str(len(found)), *cells)


def main():
    table("Shares of an oracle's reward", "case", "runs", "mean", "worst", "runs under 0.85")
    report("a newcomer after a log", after_a_log(PooledKLUCB, 200))
    for kind in KLUCB, IMED, MED, Thompson:
        found = after_a_log(partial(kind, prior="fit"), 20)
        report(f'the same under `{kind.__name__}(prior="fit")`', found)
    report("a newcomer after a cold start", np.ravel([from_cold(seed, 10) for seed in range(50)]))
    rates = [0.06, 0.04] + [0.02] * 198
    report("6%, 4% and 198 at 2%, to 1e7 rounds", shares(rates, PooledKLUCB(), 10**7, 200))


if __name__ == "__main__":
    main()
