"""Whole experiments, mostly on the ten-arm problem to T = 20,000."""

import copy
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pymab
from scipy import stats

from benchmarks import peers
from benchmarks.functions import FAMILIES
from benchmarks.policies import POLICIES
from benchmarks.timing import cost, cost_table, digits, faster, row, seconds, table
from klucb import (
    IMED,
    KLUCB,
    MED,
    Bandit,
    Bernoulli,
    Gaussian,
    IndexPolicy,
    PooledKLUCB,
    Prior,
    Thompson,
    TopTwo,
    simulate,
    trace,
)

MEANS, HORIZON = np.repeat([0.1, 0.05, 0.02, 0.01], [1, 3, 3, 3]), 20_000
BANDIT = Bandit(MEANS)


class FirstArm:
    def select(self):
        return 0

    def update(self, arm, reward):
        pass


class Coins:
    """The cheapest environment, in which the simulator's own cost shows most."""

    def __init__(self, means, slots=None):
        self.means, self.n_arms, self.slots, self.best = means, len(means), slots, max(means)

    def seed(self, rng):
        self.draws = iter(rng.random(HORIZON * (self.slots or 1)).tolist())

    def play(self, arms, t):
        return [(arm, next(self.draws) < self.means[arm]) for arm in arms]

    def regret(self, arms, t):
        return self.best - self.means[arms[0]]


class SomeCoins(Coins):
    def candidates(self, t):
        return [0, 2, 4, 6, 8]


class FirstCandidate(FirstArm):
    def select(self, candidates):
        return candidates[0]


def klucb_index(means, counts, t, upper=Bernoulli().upper):  # noqa: B008
    return upper(means, np.log(t) / counts)


def step(bandit, policy, runs=40, horizon=HORIZON, workers=1, **options):
    def experiment():
        simulate(bandit, policy, horizon, runs, rng=0, workers=workers, progress=False, **options)

    return seconds(experiment) / (runs * horizon)


def numba_step(run, horizon=HORIZON):
    rng = np.random.default_rng(0)
    run(MEANS, 20, rng)
    return seconds(lambda: run(MEANS, horizon, rng)) / horizon


def pymab_step():
    experiment = pymab.Experiment(
        environment=pymab.BanditEnvironment(means=MEANS, reward_model=pymab.BernoulliReward()),
        policies={"klucb": peers.pymab_policy("KLUCB", 10)},
        config=pymab.ExperimentConfig(horizon=HORIZON, n_replicates=1, seed=0, backend="rust"),
    )
    return seconds(experiment.run) / HORIZON


def numpy_step(runs, horizon):
    """All runs at once in a NumPy loop, on klucb's own index."""

    def experiment():
        rng, rows = np.random.default_rng(0), np.arange(runs)
        counts, totals = np.ones((runs, 10)), (rng.random((runs, 10)) < MEANS).astype(float)
        for t in range(11, horizon + 1):
            arms = klucb_index(totals / counts, counts, t).argmax(axis=1)
            counts[rows, arms] += 1
            totals[rows, arms] += rng.random(runs) < MEANS[arms]

    return seconds(experiment) / (runs * horizon)


def against_peers():
    table("A simulated step")
    compiled, thompson = numba_step(peers.numba_klucb), numba_step(peers.numba_thompson)
    steps = {name: step(BANDIT, make()) for name, make in POLICIES.items()}
    for name, ours in steps.items():
        if name == "Thompson":
            faster("`Thompson`", ours, "a Thompson run in numba", thompson)
        else:
            faster(f"`{name}`", ours, "a KL-UCB run in numba", compiled)
    plain = steps["KLUCB"]
    faster("`KLUCB`", plain, "1,000 runs in NumPy, on klucb's `upper`", numpy_step(1000, 1000))
    faster("`KLUCB`", plain, "pymab's KL-UCB, in Rust", pymab_step(), 200)
    one, two = (step(BANDIT, KLUCB(), 400, workers=workers) for workers in (1, 2))
    faster("`KLUCB`, two threads", two, "one thread", one, 1.7)
    own = step(BANDIT, IndexPolicy(klucb_index), 1000, 1000)
    faster("KL-UCB as an `IndexPolicy`, 1,000 runs", own, "a KL-UCB run in numba", compiled)
    return plain


def long_runs():
    cost_table("A step of a long run")
    normal = Gaussian(variance=1)
    for arms, bandit in ("Bernoulli", BANDIT), ("Gaussian", Bandit(10 * MEANS, normal)):
        family = bandit.family
        policies = {"KLUCB": KLUCB(0, family), "plus": KLUCB(0, family, exploration="plus")}
        for name, policy in (policies | {"IMED": IMED(0, family)}).items():
            long, short = step(bandit, policy, 1, 10**7), step(bandit, policy)
            cost(f"`{name}`, {arms} arms, 1e7 rounds", long, "20,000 rounds", short)
    for policy in Thompson(), MED():
        long, short = step(BANDIT, policy, 10, 10**5), step(BANDIT, policy, 200, 500)
        cost(f"`{type(policy).__name__}`, 1e5 rounds", long, "500 rounds", short)


def late_and_primed():
    cost_table("A step of 1e7 rounds, with a prior or late feedback")
    plain, prior = step(BANDIT, KLUCB(), 1, 10**7), Prior(0.05, 20)
    for name, policy, options in [
        ("`PooledKLUCB`", PooledKLUCB(), {}),
        ("`KLUCB` with a prior", KLUCB(prior=prior), {}),
        ("`Thompson` with a prior", Thompson(prior=prior), {}),
        ("`KLUCB`, a delay of 100", KLUCB(), {"delay": 100}),
        ("`KLUCB`, batches of 100", KLUCB(), {"batch": 100}),
    ]:
        cost(name, step(BANDIT, policy, 1, 10**7, **options), "plain `KLUCB`", plain)


def by_hand(environment, policy, runs=4):
    """The time of a step in the loop that an environment replaces."""
    offers = hasattr(environment, "candidates")

    def experiment():
        for run in range(runs):
            world, player, regret = copy.deepcopy(environment), copy.deepcopy(policy), 0
            world.seed(np.random.default_rng(run))
            for t in range(HORIZON):
                if offers:
                    arms = [player.select(world.candidates(t))]
                else:
                    arms = player.rank(world.slots) if world.slots else [player.select()]
                regret += world.regret(arms, t)
                for arm, reward in world.play(arms, t):
                    player.update(arm, reward)

    return seconds(experiment) / (runs * HORIZON)


def environments():
    cost_table("A step in a user's environment")
    coins, many = Coins(MEANS.tolist()), np.linspace(0.01, 0.1, 1000).tolist()
    for name, environment, policy in [
        ("`KLUCB`", coins, KLUCB(10)),
        ("`KLUCB`, 1,000 arms", Coins(many), KLUCB(1000)),
        ("`Thompson`, a list of 3", Coins(coins.means, 3), Thompson(10)),
        ("a Python policy", coins, FirstArm()),
        ("`KLUCB`, 5 candidates", SomeCoins(coins.means), KLUCB(10)),
        ("a Python policy, 5 candidates", SomeCoins(coins.means), FirstCandidate()),
    ]:
        cost(name, step(environment, policy, 4), "the bare loop", by_hand(environment, policy), 1.5)
    bare = by_hand(coins, KLUCB(10))
    cost("on two threads", step(coins, KLUCB(), 16, workers=2), "the bare loop", bare, 1.5)
    with ProcessPoolExecutor(1) as pool:
        took = step(coins, KLUCB(), 16, workers=None, executor=pool)
    cost("in one other process", took, "the bare loop", bare, 1.5)
    traced = seconds(lambda: trace(coins, KLUCB(), HORIZON, rng=0)) / HORIZON
    cost("`trace`", traced, "the bare loop", bare, 1.5)


def multiple_plays(means=(0.7, 0.6, 0.5, 0.4, 0.3), runs=1000, horizon=1000):
    def experiment():
        rng, rows = np.random.default_rng(0), np.arange(runs)[:, None]
        wins, losses = np.ones((2, runs, len(means)))
        for _ in range(horizon):
            arms = np.argsort(-rng.beta(wins, losses))[:, :2]
            rewards = rng.random(arms.shape) < np.take(means, arms)
            wins[rows, arms] += rewards
            losses[rows, arms] += ~rewards

    table("A round of two plays among five arms")
    ours = step(Bandit.slates(means, [1, 1]), Thompson(), 100, horizon)
    faster("`Thompson`", ours, "1,000 runs in NumPy", seconds(experiment) / (runs * horizon))


def stopping(means=(0.5, 0.45, 0.43, 0.4), confidence=0.9, runs=40):
    """The proven rule beside the usual threshold, on the same pulls."""
    samples = []
    for run in range(runs):
        story = trace(Bandit(means), TopTwo(), 10**6, rng=0, run=run, until=confidence)
        pulled = story.arms[:, None] == np.arange(len(means))
        counts = pulled.cumsum(axis=0).clip(1e-9)
        seen = (pulled * story.rewards[:, None]).cumsum(axis=0) / counts
        leads = np.arange(len(means)) == seen.argmax(axis=1)[:, None]
        count, best = counts[leads][:, None], seen[leads][:, None]
        pooled = ((count * best + counts * seen) / (count + counts)).clip(1e-12, 1 - 1e-12)
        ratios = count * Bernoulli().kl(best, pooled) + counts * Bernoulli().kl(seen, pooled)
        t = np.arange(1, len(seen) + 1)
        stops = np.where(leads, np.inf, ratios).min(axis=1) > np.log(
            (1 + np.log(t)) / (1 - confidence)
        )
        samples.append([len(t), t[stops][0]])
    proven, usual = np.mean(samples, axis=0)
    table("Samples until an answer", "the proven rule", "ln((1 + ln t) / δ)", "times as many")
    row(digits(proven), digits(usual), digits(proven / usual))


def other_worlds(plain):
    cost_table("Other bandits and policies")
    others = {
        f"{type(family).__name__} arms": step(Bandit(10 * MEANS, family), KLUCB(0, family))
        for family in FAMILIES[1:]
    }
    for name, ours in others.items():
        cost(f"`KLUCB`, {name}", ours, "Bernoulli arms", plain, 2)
    for name, bandit, options in [
        ("scipy.stats arms", Bandit.from_distributions(map(stats.bernoulli, MEANS)), {}),
        ("a list of 3", Bandit.cascade(MEANS, 3), {}),
        ("a slate of 3", Bandit.slates(MEANS, [1, 0.6, 0.3]), {}),
        ("a delay of 100", BANDIT, {"delay": 100}),
        ("a random delay", BANDIT, {"delay": stats.geom(0.01)}),
        ("a sample of delays", BANDIT, {"delay": stats.geom(0.01).rvs(10**5, random_state=0)}),
    ]:
        cost(f"`KLUCB`, {name}", step(bandit, KLUCB(), 10, **options), "Bernoulli arms", plain)

    search = simulate(Bandit([0.5, 0.45, 0.43, 0.4]), TopTwo(), 10**6, 20, rng=0, until=0.9)
    took = step(Bandit(search.means), TopTwo(), 20, 10**6, until=0.9) * 20 * 10**6
    cost("`TopTwo` with `until`", took / search.stopped["TopTwo"].sum(), "a `KLUCB` step", plain)
    rounds = np.arange(10**5)
    means = MEANS * (1 + 0.2 * np.sin(rounds / 1e4)[:, None])
    drifts = (Bandit.piecewise(rounds[::length], means[::length]) for length in (1, 50))
    many, fewer = (step(drift, KLUCB(), 10, 10**5) for drift in drifts)
    cost("`KLUCB`, 100,000 pieces", many, "2,000 pieces", fewer, 2)
    fresh = step(lambda rng: Bandit(rng.random(10)), KLUCB(), 1000, 1)
    cost(
        "a run of one round on a new bandit",
        fresh,
        "on the same one",
        step(BANDIT, KLUCB(), 1000, 1),
    )
    small = 1000 * step(BANDIT, KLUCB(), 10, 100, workers=None)
    cost("a call for 10 runs of 100 rounds", small, "1,000 steps of a longer one", 1000 * plain)
    policy = FirstArm()
    own = seconds("policy.update(policy.select(), 0.0)", policy=policy)
    added = max(step(BANDIT, policy) - own, 1e-10)
    cost("what the harness adds to a Python policy", added, "a Python call", own / 2, 3)


def main():
    plain = against_peers()
    long_runs()
    late_and_primed()
    other_worlds(plain)
    multiple_plays()
    environments()
    stopping()
