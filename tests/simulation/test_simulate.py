import io
import math
import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import oracles
import pytest
from environments import Conversions, Shelf
from players import Diary, Faulty, Fixed, Stubborn, Wrapper
from scipy import integrate, optimize, stats

import klucb
from klucb import IMED, KLUCB, MED, NPTS, Bandit, Bounded, Thompson, simulate, trace
from klucb.kernels.dispatch import usable_cores

TEN_ARMS = Bandit([0.1] + 3 * [0.05] + 3 * [0.02] + 3 * [0.01])
THREE = Bandit([0.5, 0.6, 0.4])


@pytest.mark.parametrize(
    ("bandit", "policy", "runs", "published", "tolerance"),
    [
        (TEN_ARMS, KLUCB(), 1500, 131.6, 0.02),
        (TEN_ARMS, KLUCB(exploration="plus"), 1500, 79.1, 0.03),
        (TEN_ARMS, IMED(), 1500, 79.7, 0.03),
        (TEN_ARMS, Thompson(), 500, 91.0, 0.03),
        (Bandit([0.9, 0.8]), KLUCB(), 1500, 17.55, 0.03),
    ],
)
def test_published_regrets(bandit, policy, runs, published, tolerance):
    result = simulate(bandit, policy, 20_000, runs, rng=0)
    assert result.summary()["mean"][0] == pytest.approx(published, rel=tolerance)


def rewards_of(bandit, arms, horizon, **options):
    """What a policy that cycles through these arms is given, by arm."""
    told = trace(bandit, Diary(arms), horizon, rng=1, **options).policy.told
    return {arm: [reward for _, pulled, reward in told if pulled == arm] for arm in arms}


@pytest.mark.parametrize(
    ("family", "mean", "law"),
    [
        (klucb.Bernoulli(), 0.3, stats.bernoulli(0.3)),
        (klucb.Binomial(trials=49), 40, stats.binom(49, 40 / 49)),
        (klucb.Binomial(trials=10**5), 3e4, stats.binom(10**5, 0.3)),
        (klucb.Poisson(), 2.5, stats.poisson(2.5)),
        (klucb.Poisson(), 900, stats.poisson(900)),
        (klucb.Poisson(), 1e6, stats.poisson(1e6)),
        (klucb.NegativeBinomial(r=0.5), 4, stats.nbinom(0.5, 0.5 / 4.5)),
        (klucb.NegativeBinomial(r=2), 1e4, stats.nbinom(2, 2 / 10_002)),
        (klucb.Exponential(), 3, stats.expon(scale=3)),
        (klucb.Gamma(shape=0.4), 2, stats.gamma(0.4, scale=5)),
        (klucb.Gaussian(variance=4), -1, stats.norm(-1, 2)),
    ],
)
def test_rewards_follow_their_law(family, mean, law):
    rewards = rewards_of(Bandit([0, mean], family), [1], 30_000)[1]
    assert stats.ks_2samp(rewards, law.rvs(30_000, random_state=0), method="asymp").pvalue > 1e-3


def test_means_at_the_ends():
    seen = rewards_of(Bandit([0, 49], klucb.Binomial(trials=49)), [0, 1], 2000)
    assert (set(seen[0]), set(seen[1])) == ({0}, {49})


BANDITS = [
    THREE,
    Bandit.from_samples([[0, 0.5, 0.75], np.linspace(0, 1, 50), [0.25]]),
    Bandit.from_distributions([stats.beta(2, 3), stats.uniform(), stats.bernoulli(0.3)]),
]
OTHERS = [
    Bandit.piecewise([0, 100], [[0.5, 0.6, 0.4], [0.9, 0.1, 0.2]]),
    Bandit.cascade([0.5, 0.2, 0.4], 2),
    Bandit.slates([0.5, 0.2, 0.4], [1, 0.3]),
    Conversions([0.5, 0.2, 0.4], 5),
    lambda rng: Bandit(rng.random(3)),
    lambda rng: Shelf(rng.random(4), 2),
]


@pytest.mark.parametrize("bandit", BANDITS)
def test_an_arms_rewards_do_not_depend_on_the_policy(bandit):
    alone, mixed = rewards_of(bandit, [1], 9000), rewards_of(bandit, [2, 1, 0], 27_000, batch=7)
    assert alone[1] == mixed[1]
    assert [np.mean(mixed[arm]) for arm in range(3)] == pytest.approx(bandit.means, abs=0.02)


def same(a, b):
    return np.array_equal(a.regret["x"], b.regret["x"]) and np.array_equal(
        a.pulls["x"], b.pulls["x"]
    )


@pytest.mark.parametrize("bandit", BANDITS)
@pytest.mark.parametrize("batch", [1, 16])
@pytest.mark.parametrize(
    "policy",
    [
        KLUCB(3),
        KLUCB(3, Bounded()),
        KLUCB(3, exploration=max),
        IMED(3),
        MED(3),
        NPTS(3),
        Thompson(3),
    ],
)
def test_the_seed_alone_decides(bandit, policy, batch):
    def run(policies, **options):
        return simulate(bandit, policies, 300, 5, **{"rng": 7, "batch": batch, **options})

    expected = run({"x": policy}, workers=1)
    assert same(expected, run({"other": MED(), "x": policy}, workers=3))
    assert same(expected, run({"x": Wrapper(policy)}))
    assert not same(expected, run({"x": policy}, rng=8))
    assert not policy.counts.any()


@pytest.fixture(params=["processes", "dask"])
def executor(request, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    if request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool
        return
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**options, dashboard_address=None) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client.get_executor()


def test_any_executor_gives_the_same_numbers(executor):
    for bandit in BANDITS:
        expected = simulate(bandit, {"x": Thompson()}, 500, 7, rng=3, workers=1)
        for policy in Thompson(), Wrapper(Thompson(3)):
            assert same(expected, simulate(bandit, {"x": policy}, 500, 7, rng=3, executor=executor))
    for bandit in OTHERS:
        arguments = bandit, {"x": MED()}, 200, 7
        options = {"rng": 3, "delay": stats.geom(0.2)}
        assert same(
            simulate(*arguments, **options), simulate(*arguments, **options, executor=executor)
        )
    with pytest.raises(ZeroDivisionError, match="policy 'mine' in run 0"):
        simulate(THREE, {"mine": Faulty(0)}, 10, 1, executor=executor)


@pytest.mark.parametrize("rng", [None, 5, np.random.default_rng(5), [1, 2]])
def test_the_recorded_seed_repeats_the_experiment(rng):
    result = simulate(THREE, {"x": MED()}, 200, 3, rng=rng)
    assert same(result, simulate(THREE, {"x": MED()}, 200, 3, rng=result.seed))


@pytest.mark.parametrize("family", oracles.FAMILIES, ids=repr)
def test_every_family_learns(family):
    policies = [kind(family=family) for kind in (KLUCB, IMED, MED, Thompson)]
    result = simulate(Bandit([0.2, 0.9, 0.3], family), policies, 2000, 10, rng=0)
    assert np.all(result.summary()["best_arm_share"] > 0.85)


def test_regret_is_the_gaps_times_the_pulls():
    result = simulate(THREE, [KLUCB(), Fixed(2), Stubborn()], 12_345, 4, rng=0, batch=10)
    assert {1, 2, 5, 10, 5000, 10_000, 12_345} <= set(result.times)
    assert len(result.times) < 250
    assert np.all(np.diff(result.times) > 0)
    np.testing.assert_allclose(result.regret["Fixed"][0], 0.2 * result.times)
    np.testing.assert_allclose(result.regret["KLUCB"][:, -1], result.pulls["KLUCB"] @ [0.1, 0, 0.2])
    assert not result.regret["Stubborn"].any()


def test_feedback_comes_in_batches():
    calls = []

    class Recorder(Fixed):
        def select(self):
            calls.append("s")
            return 0

        def update(self, arm, reward):
            calls.append("u")

    simulate(THREE, Recorder(0), 7, 1, batch=3)
    assert "".join(calls) == "sssuuusssuuusu"


@pytest.mark.parametrize(
    ("means", "horizon", "regret"), [([0.5, 0.5], 50, 0), ([0.3], 50, 0), ([1, 0, 0, 0], 1, None)]
)
def test_degenerate_problems(means, horizon, regret):
    policies = [KLUCB(), IMED(), MED(), NPTS(), Thompson()]
    result = simulate(Bandit(means), policies, horizon, 1, rng=0)
    assert all(pulls.sum() == horizon for pulls in result.pulls.values())
    assert "Thompson" in str(result)
    if regret is not None:
        assert set(result.summary()["mean"]) == {regret}
        assert set(result.summary()["best_arm_share"]) == {1}


def test_lai_robbins_for_each_kind_of_bandit():
    assert TEN_ARMS.lai_robbins() == pytest.approx(17.4452, abs=5e-5)
    assert Bandit([1, 0.5]).lai_robbins() == Bandit([0.2, 0.2]).lai_robbins() == 0
    expected = Bandit([0.25, 0.5]).lai_robbins()
    assert Bandit.from_samples([[0, 0, 0, 1], [0, 1]]).lai_robbins() == pytest.approx(expected)
    coins = [stats.bernoulli(0.25), stats.bernoulli(0.5)]
    assert Bandit.from_distributions(coins).lai_robbins() == pytest.approx(expected)

    arm = stats.beta(0.7, 0.9)
    dual = optimize.minimize_scalar(
        lambda x: -integrate.quad(lambda v: arm.pdf(v) * math.log1p(x * (0.6 - v)), 0, 1)[0],
        bounds=(0, 2.5),
    )
    constant = Bandit.from_distributions([arm, stats.beta(3, 2)]).lai_robbins()
    assert constant == pytest.approx((0.6 - arm.mean()) / -dual.fun, rel=1e-7)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Bandit([]), ValueError, "empty"),
        (lambda: Bandit([0.5, 1.5]), ValueError, "1.5"),
        (lambda: Bandit([0.5], Bounded()), TypeError, "from_samples"),
        (lambda: Bandit.from_samples([[0.5], []]), ValueError, "arm 1"),
        (lambda: Bandit.from_samples([[0.5, 2]]), ValueError, "arm 0 .* 2"),
        (lambda: Bandit.from_distributions([stats.norm()]), ValueError, "arm 0 .* outside"),
        (lambda: Bandit.from_distributions([0.5]), TypeError, "scipy"),
        (
            lambda: simulate(THREE, KLUCB, 9),
            TypeError,
            "select.*KLUCB itself, which must be called",
        ),
        (lambda: simulate(THREE, "klucb", 9), TypeError, "got 'klucb'"),
        (lambda: Bandit([2], klucb.Poisson), TypeError, "the class Poisson itself"),
        (lambda: simulate(THREE, [], 9), ValueError, "no policy"),
        (lambda: simulate(THREE, KLUCB(2), 9), ValueError, "2 arms and the bandit 3"),
        (lambda: simulate(THREE, KLUCB(), 0), ValueError, "horizon"),
        (lambda: simulate(THREE, KLUCB(), 9, 1.5), TypeError, "runs"),
        (lambda: simulate(THREE, KLUCB(), 9, executor=4), TypeError, "Executor"),
        (lambda: simulate([0.5], KLUCB(), 9), TypeError, "must be a Bandit"),
        (lambda: simulate(THREE, KLUCB(), 9, rng=-1), ValueError, "seed"),
        (lambda: simulate(THREE, KLUCB(), 9, times=[10]), ValueError, "times .* 10"),
        (lambda: simulate(THREE, KLUCB(), 9, times=[1.5]), ValueError, "whole numbers, got 1.5"),
        (lambda: simulate(THREE, Fixed(3), 9, 1), IndexError, "'Fixed' in run 0 chose arm 3"),
        (lambda: simulate(THREE, Fixed(-1), 9, 1, batch=2), IndexError, "arm -1"),
        (lambda: simulate(THREE, Fixed(None), 9, 1), TypeError, "'Fixed' in run 0"),
        (lambda: simulate(THREE, Faulty(0), 9, 1), ZeroDivisionError, "'Faulty' in run 0"),
        (
            lambda: simulate(Bandit([2], klucb.Poisson()), KLUCB(), 9),
            ValueError,
            r"=Poisson\(\) wo",
        ),
        (lambda: simulate(Bandit([2], klucb.Poisson()), NPTS(), 9), ValueError, "KLUCB.* would"),
        (lambda: simulate(Bandit([2], klucb.Binomial(trials=5)), NPTS(), 9), ValueError, "high=5"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_names_and_counts_may_be_numpys_numbers():
    sweep = {length: KLUCB(forget=klucb.Window(length)) for length in np.arange(5, 7)}
    simulate(THREE, sweep, np.float32(9), np.int8(2), rng=0).save(file := io.BytesIO())
    result = klucb.Result.load(io.BytesIO(file.getvalue()))
    assert (list(result.regret), result.times[-1], result.runs) == ([5, 6], 9, 2)


def test_policies_of_one_class_are_named_by_what_sets_them_apart():
    policies = [KLUCB(), KLUCB(exploration="plus"), KLUCB(0, Bounded()), KLUCB(), IMED()]
    assert list(simulate(THREE, [*policies[:2], Fixed(0), Fixed(1)], 5, 1).regret) == [
        *("KLUCB", "KLUCB(exploration='plus')", "Fixed", "Fixed #2")
    ]
    assert list(simulate(THREE, iter(policies[2:]), 5, 1).regret) == [
        *("KLUCB(family=Bounded(low=0.0, high=1.0))", "KLUCB(family=Bernoulli())", "IMED")
    ]


@pytest.mark.parametrize("start", [0, 0.1])
@pytest.mark.parametrize("family", [klucb.Bernoulli(), klucb.Poisson(), klucb.Gaussian(variance=1)])
@pytest.mark.parametrize("kind", [KLUCB, IMED])
def test_skipping_choices_changes_none(kind, family, start):
    policy = kind(3, family)
    policy.update(1, start)
    result = simulate(Bandit([0.5, 0.6, 0.58], family), [policy, Wrapper(policy)], 50_000, 2, rng=0)
    np.testing.assert_equal(*result.regret.values())
    np.testing.assert_equal(*result.best_share.values())


@pytest.mark.parametrize("family", [klucb.Bernoulli(), klucb.Poisson(), klucb.Gamma(shape=2)])
@pytest.mark.parametrize("forget", [None, klucb.Window(300)])
@pytest.mark.parametrize("lengths", [[700, 1, 1, 66, 69, 3000, 30, 1500, 2], [1] * 9000, [7] * 900])
def test_skipping_across_changes_of_the_arms_changes_no_reward(family, forget, lengths):
    starts = np.cumsum([0, *lengths])
    means = np.random.default_rng(0).random((len(starts), 3)) * [0.5, 1, 0.7]
    bandit = Bandit.piecewise(starts, means, family)
    policy = KLUCB(3, family, forget=forget)
    quick, plain = (trace(bandit, each, 8000, rng=0) for each in (policy, Wrapper(policy)))
    np.testing.assert_equal(*((each.arms, each.rewards, each.regret) for each in (quick, plain)))
    shares = simulate(bandit, [policy, Wrapper(policy)], 8000, 1, rng=0).best_share
    np.testing.assert_equal(*shares.values())


def test_times_choose_what_is_recorded_and_change_nothing():
    policies = [KLUCB(), Thompson(), MED()]
    usual = simulate(THREE, policies, 20_000, 3, rng=0)
    chosen = simulate(THREE, policies, 20_000, 3, rng=0, times=[5e3, 7, 7, 2])
    assert chosen.times.tolist() == [2, 7, 5000, 20_000]
    np.testing.assert_equal(chosen.pulls, usual.pulls)
    assert chosen.summary(at=5000)["mean"] == pytest.approx(usual.summary(at=5000)["mean"])


def test_a_large_bandit_is_not_in_flight_many_times():
    class Counting(ThreadPoolExecutor):
        sent, most = [], 0

        def submit(self, *task):
            self.sent.append(super().submit(lambda: time.sleep(0.002) or task[0](*task[1:])))
            self.most = max(self.most, sum(not future.done() for future in self.sent))
            return self.sent[-1]

    bandit = Bandit.from_samples(np.random.default_rng(0).random((2, 500_000)))
    with Counting(1) as executor:
        simulate(bandit, [Fixed(0), Fixed(1), IMED()], 10, 200, executor=executor)
    assert executor.most <= 2 * max(usable_cores(), 2)


def test_the_constant_is_worked_out_once():
    class Counted(stats.rv_continuous):
        calls = 0

        def _cdf(self, x):
            return x**2

        def _ppf(self, q):
            Counted.calls += len(q) == 1600
            return q**0.5

    bandit = Bandit.from_distributions([Counted(a=0, b=1)(), stats.beta(9, 1)])
    assert len({simulate(bandit, IMED(), 5, 1).lai_robbins for _ in range(3)}) == Counted.calls == 1


def test_a_subclass_of_bandit_is_heard():
    class Mine(Bandit):
        def lai_robbins(self):
            return 7.0

    assert simulate(Mine.from_samples([[0], [1]]), IMED(), 5, 1).lai_robbins == 7


def test_memory_does_not_grow_with_the_horizon():
    simulate(THREE, KLUCB(), 10**7, 1)  # the first long run imports what it needs
    peaks = []
    for horizon in 10**4, 10**7:
        tracemalloc.start()
        simulate(THREE, KLUCB(), horizon, 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 3_000_000  # free-threaded Python adds up to 1 MB


@pytest.mark.timeout(120)
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("policy", ["KLUCB()", "Thompson()", "Fixed(0)"])
def test_a_long_run_shows_progress_and_stops_at_ctrl_c(policy):
    pytest.importorskip("tqdm")
    code = f"""
from klucb import *; from players import Fixed
simulate(Bandit([0.5, 0.6]), {policy}, 10**12, 4, workers=2, progress=True)"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", code], stderr=-1, env=environment) as process:
        try:
            shown = b""
            while not re.search(rb"\d[kMG]/4.00T", shown):
                more = process.stderr.read1()
                assert more, shown
                shown += more
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate()[1]
        finally:
            process.kill()
