"""Policies, called from Python."""

import copy
import io
import time
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.timing import cost, cost_table, duration, faster, row, seconds, table
from klucb import (
    IMED,
    KLUCB,
    MED,
    NPTS,
    Bandit,
    Bernoulli,
    Bounded,
    Discount,
    Policy,
    PooledKLUCB,
    Prior,
    Thompson,
    simulate,
)

SIZES = (10, 1000, 100_000)
POLICIES = {
    "KLUCB": KLUCB,
    "plus": partial(KLUCB, exploration="plus"),
    "IMED": IMED,
    "MED": MED,
    "Thompson": Thompson,
    "NPTS": NPTS,
}


def world(n_arms, low=0.01, high=0.1, pulls=20):
    """Click rates, and a log with about this many pulls an arm, in which no arm is unplayed."""
    rng = np.random.default_rng(n_arms)
    rates = rng.uniform(low, high, n_arms)
    arms = np.append(np.arange(n_arms), rng.integers(n_arms, size=(pulls - 1) * n_arms))
    return rates.tolist(), arms, (rng.random(len(arms)) < rates[arms]).astype(float)


def warmed(make, n_arms, **kind):
    rates, arms, rewards = world(n_arms, **kind)
    policy = make(n_arms, rng=0)
    policy.update_many(arms, rewards)
    return policy, rates


def play(policy, rates, draws):
    select, update = policy.select, policy.update
    for draw in draws:
        arm = select()
        update(arm, 1.0 if draw < rates[arm] else 0.0)


def play_continuous(policy, rates, draws):
    select, update = policy.select, policy.update
    for draw in draws:
        arm = select()
        update(arm, draw * rates[arm])


def step(policy, rates, play=play, steps=20_000):
    """The mean time of a step over a stretch from this state: the best of five copies."""
    draws, times = np.random.default_rng(1).random(steps).tolist(), []
    for _ in range(5):
        twin = copy.deepcopy(policy)
        twin.select()
        done, started = 0, time.perf_counter()
        while done < steps and time.perf_counter() - started < 0.3:
            stretch = draws[done : 2 * done + 10]
            play(twin, rates, stretch)
            done += len(stretch)
        times.append((time.perf_counter() - started) / done)
    return min(times)


def pymab_step(name, n_arms):
    rates, arms, rewards = world(n_arms)
    policy, rng = peers.pymab_policy(name, n_arms), np.random.default_rng(0)
    for arm, reward in zip(arms.tolist(), rewards.tolist(), strict=True):
        policy.update(action=arm, reward=reward)
    draws = rng.random(max(1, 1000 // n_arms)).tolist()

    def steps():
        for draw in draws:
            arm = policy.select_action(rng=rng)
            policy.update(action=arm, reward=1.0 if draw < rates[arm] else 0.0)

    return seconds(steps) / len(draws)


def against_pymab(steps):
    table("A step: `select` and `update`")
    for n, target in zip(SIZES, (30, 400, 20_000), strict=True):
        theirs = pymab_step("KLUCB", n)
        faster(f"`KLUCB`, {n:,} arms", steps["KLUCB", n], "pymab's KL-UCB", theirs, target)
    for n in SIZES:
        theirs = pymab_step("Thompson", n)
        for name in "Thompson", "MED":
            faster(f"`{name}`, {n:,} arms", steps[name, n], "pymab's Thompson", theirs, 3)

    cost_table("Other rules and other data")
    for name, targets in ("plus", (2, 2, 2)), ("IMED", (3, 10, 10)):
        for n, target in zip(SIZES, targets, strict=True):
            cost(f"`{name}`, {n:,} arms", steps[name, n], "`KLUCB`", steps["KLUCB", n], target)
    for name in "KLUCB", "IMED":
        for label, n, kind, player in [
            ("rare clicks", 100_000, {"low": 0, "high": 0.002}, play),
            ("one pull each", 100_000, {"pulls": 1}, play),
            ("means near 1", 100_000, {"low": 0.95, "high": 1}, play),
            ("continuous rewards", 100_000, {"low": 0.2, "high": 0.8}, play_continuous),
            ("1,000,000 arms", 1_000_000, {"pulls": 5}, play),
        ]:
            ours = step(*warmed(POLICIES[name], n, **kind), player)
            cost(f"`{name}`, {label}", ours, "100,000 plain arms", steps[name, 100_000])


def rank_step(policy, rates, draws):
    for draw in draws:
        arm = policy.rank(10)[0]
        policy.update(arm, 1.0 if draw < rates[arm] else 0.0)


def methods(steps):
    rng, ranks, updates, offers = np.random.default_rng(2), [], ([], []), []
    columns = ["step", "`rank(10)`", "500 candidates", "`select_many`, a pull"]
    columns += ["`update_many`, a pull", "`decay`", "`merge`", "`save`", "`load`"]
    table("Every policy and method", "policy", "arms", *columns)
    for (name, n), one_step in steps.items():
        policy, rates = warmed(POLICIES[name], n)
        rank = step(policy, rates, rank_step, 5000)
        pools = [rng.choice(n, min(n, 500), replace=False) for _ in range(50)]
        arms, rewards = rng.integers(n, size=10_000), (rng.random(10_000) < 0.05).astype(float)
        names = {"policy": policy, "pools": pools, "arms": arms, "rewards": rewards, "io": io}
        names |= {"rows": list(zip(arms.tolist(), rewards.tolist(), strict=True)), "Policy": Policy}
        policy.save(file := io.BytesIO())
        names |= {"saved": file.getvalue(), "other": copy.deepcopy(policy)}
        offer, many, batch, loop, *rest = (
            seconds(statement, 0.1, **names) / number
            for statement, number in [
                ("for pool in pools: policy.update(policy.select(pool), 0.0)", 50),
                ("policy.select_many(20)", 20),
                ("policy.update_many(arms, rewards)", 10_000),
                ("for arm, reward in rows: policy.update(arm, reward)", 10_000),
                ("policy.decay(0.99999999)", 1),
                ("policy.merge(other)", 1),
                ("policy.save(io.BytesIO())", 1),
                ("Policy.load(io.BytesIO(saved))", 1),
            ]
        )
        row(f"`{name}`", f"{n:,}", *map(duration, [one_step, rank, offer, many, batch, *rest]))
        if name != "Thompson":  # whose step draws few of the arms, and its ranking all
            ranks.append((rank / one_step, f"`{name}`, {n:,} arms", rank, one_step))
        updates[name == "NPTS"].append((loop / batch, f"`{name}`, {n:,} arms", batch, loop))
        if n == 100_000:
            offers.append((f"`{name}`", offer, None if name == "NPTS" else 2))

    cost_table("The costliest cases of those")
    _, label, ours, theirs = max(ranks)
    cost(f"`rank(10)`, {label}", ours, "a step", theirs, 15)
    for cases, target in zip(updates, (0.1, None), strict=True):  # parametric, then Bounded
        _, label, ours, theirs = min(cases)
        cost(f"`update_many`, {label}", ours, "a loop of `update`", theirs, target)
    x, d = rng.random((2, 500))
    index = seconds("family.upper(x, d)", family=Bernoulli(), x=x, d=d)
    for label, ours, target in offers:
        cost(f"500 of 100,000 candidates, {label}", ours, "the index on 500", index, target)


def batches():
    table("A batch on 10,000 arms")
    for make, size, target in (MED, 10_000, 100), (Thompson, 3000, None):  # its step is as quick
        for pulls in 20, 500:
            policy, _ = warmed(make, 10_000, pulls=pulls)
            faster(
                f"`{make.__name__}.select_many({size})`, {pulls} pulls an arm",
                seconds(partial(policy.select_many, size)),
                "as many calls of `select`",
                size * seconds(policy.select),
                target,
            )


def parts():
    keywords = {"plain": {}, "`Prior`": {"prior": Prior(0.05, 40)}, '`"fit"`': {"prior": "fit"}}
    table("A step with a prior, on 1,000 arms", "policy", *keywords)
    for name, make in POLICIES.items():
        times = [
            step(*warmed(partial(make, **each), 1000), steps=2000) for each in keywords.values()
        ]
        row(f"`{name}`", *map(duration, times))


def options():
    """The options under which a step could grow with the arms, or with the calls of a function."""
    cost_table("A step under an option")
    for make, name, n in [
        (
            partial(PooledKLUCB, forget=Discount(0.999)),
            "`PooledKLUCB` with `Discount(0.999)`",
            1000,
        ),
        (Thompson, "`Thompson`", 10_000),
    ]:
        ours, plain = (step(*warmed(each, n)) for each in (make, KLUCB))
        cost(f"{name}, {n:,} arms", ours, "`KLUCB`", plain)
    bandit = Bandit(world(10)[0])
    called, named = (
        seconds(partial(simulate, bandit, KLUCB(exploration=each), 500, 1000, workers=1)) / 500_000
        for each in (lambda t, count: np.log(t / count), "plus")
    )
    cost("a callable `exploration`, 1,000 simulated runs", called, '`"plus"`', named)


def other_methods():
    columns = "`indices` or `probabilities`", "`counts`", "`means`", "`seed`", "`add_arm`"
    table("The remaining methods", "policy", "arms", *columns)
    for name, make in POLICIES.items():
        for n in SIZES:
            policy, _ = warmed(make, n)
            report = getattr(policy, "indices", None) or getattr(policy, "probabilities", None)
            times = [
                duration(seconds(statement, 0.05, policy=policy))
                for statement in ("policy.counts", "policy.means", "policy.seed(1)")
            ]
            first = duration(seconds(report, 0.05)) if report else ""
            row(f"`{name}`", f"{n:,}", first, *times, duration(seconds(policy.add_arm, 0.02)))


def bounded():
    rng, rates = np.random.default_rng(3), np.linspace(0.8, 1, 10)
    short, long = (rng.random((10, size)) * rates[:, None] for size in (2000, 200_000))
    kinf = seconds(lambda: [peers.scipy_kinf(values, 0.55) for values in short])
    ones, atoms = np.ones(2001), np.append(short, np.ones((10, 1)), axis=1)
    dirichlet = seconds(lambda: [rng.dirichlet(ones) @ values for values in atoms])
    table("A step on `Bounded`, with 10 arms of 2,000 values")
    growth = []
    for make, peer, theirs, target in [
        (KLUCB, "SciPy's K_inf on 10 arms", kinf, 500),
        (IMED, "the same", kinf, 500),
        (MED, "the same", kinf, 200),
        (NPTS, "NumPy's Dirichlet draws", dirichlet, 20),
    ]:
        times = []
        for history in long, short:
            policy = make(10, Bounded(), rng=0)
            policy.update_many(np.repeat(range(10), history.shape[1]), history.ravel())
            times.append(step(policy, rates.tolist(), play_continuous, 2000))
        faster(f"`{make.__name__}`", times[1], peer, theirs, target)
        growth.append((f"`{make.__name__}`", times[0], "with 2,000", times[1], 3))
    cost_table("The same with 200,000 values an arm")
    for line in growth:
        cost(*line)


def main():
    steps = {(name, n): step(*warmed(make, n)) for name, make in POLICIES.items() for n in SIZES}
    against_pymab(steps)
    methods(steps)
    batches()
    parts()
    options()
    other_methods()
    bounded()
