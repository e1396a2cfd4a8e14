"""What counts for a visitor, and the verdicts that follow."""

import heapq
import itertools
import math
from datetime import timedelta

import numpy as np
import pytest

from klucb import Experiment, Recommender, compare

MINUTE, HOUR, DAY = 60, 3600, 86400


def play(test, clock, orders_of, visitors_a_day, days):
    """Until there is a winner. `orders_of(variant)` gives a visitor's delays and amounts."""
    due, start = [], clock.now
    for user in range(int(visitors_a_day * days)):
        arrival = start + user * DAY / visitors_a_day
        while due and due[0][0] <= arrival:
            clock.now, buyer, amount = heapq.heappop(due)
            test.reward_user(buyer, amount)
        clock.now = arrival
        for delay, amount in orders_of(test.assign(user).item):
            heapq.heappush(due, (arrival + delay, user, amount))
        if user % 500 == 0 and test.winner is not None:
            break
    return test.winner


@pytest.mark.parametrize(
    ("medians", "window"), [((10 * MINUTE, 2 * HOUR), DAY), ((12 * HOUR, DAY), 7 * DAY)]
)
def test_a_better_variant_wins_though_its_orders_are_slower(clock, medians, window):
    rng = np.random.default_rng(0)

    def orders_of(variant):
        converts = rng.random() < (0.2, 0.25)[variant]
        return [(medians[variant] * rng.lognormal(), 1)] if converts else []

    for seed in range(5):
        test = Experiment([0, 1], clock=clock, rng=seed)
        assert play(test, clock, orders_of, 4000, 30) == 1
        assert window <= test.report().window <= 2 * window


def test_small_orders_do_not_win_by_coming_first(clock):
    rng, orders = np.random.default_rng(1), {"small": (MINUTE, 30), "large": (3 * HOUR, 50)}
    test = Experiment(list(orders), high=50, clock=clock, rng=0)
    winner = play(test, clock, lambda item: [orders[item]] * (rng.random() < 0.1), 20_000, 5)
    assert winner == "large"


def test_three_orders_of_20_beat_one_of_40(clock):
    rng = np.random.default_rng(2)
    orders = {"once": [(MINUTE, 40)], "thrice": [(MINUTE, 20), (HOUR, 20), (2 * HOUR, 20)]}
    test = Experiment(list(orders), high=100, clock=clock, rng=0)
    assert play(test, clock, lambda item: orders[item] * (rng.random() < 0.1), 5000, 9) == "thrice"
    assert test.report().table["lift_lower"][1] < 0.5 < test.report().table["lift_upper"][1]


def test_five_percent_beats_four_soon(clock):
    rng, visitors, winners = np.random.default_rng(0), [], []
    coins = itertools.chain.from_iterable(iter(lambda: rng.random(9999).tolist(), None))
    for seed in range(60):
        clock.now = 0
        test = Experiment([4, 5], reward_window=10, clock=clock, rng=seed)
        while clock.now % 100 or test.winner is None:
            shown, clock.now = test.assign(), clock.now + 1
            if next(coins) < shown.item / 100:
                test.reward(shown.token)
        visitors.append(clock.now), winners.append(test.winner)
    assert np.mean(visitors) <= 17_000 and winners.count(5) >= 59


def test_a_tolerance_ends_a_test_of_equal_variants(clock):
    rng = np.random.default_rng(3)
    test = Experiment(["old", "new"], tolerance=0.2, reward_window=HOUR, clock=clock, rng=0)
    assert play(test, clock, lambda _: [(1, 1)] * (rng.random() < 0.3), 5000, 9) is not None
    assert "within tolerance" in test.report().reasons and "20%" in str(test.report())


def test_requests_alone_drop_a_variant(clock):
    test = Experiment(["a", "b"], clock=clock, rng=0)
    for _ in range(300):
        shown, clock.now = test.assign(), clock.now + HOUR
        if shown.item == "b":
            test.reward(shown.token)
    assert (shown.item, shown.propensity) == ("b", 1)


def test_a_holdout_keeps_its_traffic_whatever_the_verdict(clock):
    test = Experiment({"held": 0.2, "rest": 0.8}, drop=False, clock=clock, rng=0)
    assert play(test, clock, lambda item: [(1, 1)] * (item == "rest"), 1000, 2) is None
    assert test.report().winner == "rest" and test.contenders() == ["held", "rest"]
    assert {test.assign().item for _ in range(99)} == {"held", "rest"}


def test_the_report_is_that_of_the_log(clock):
    rng, shares = np.random.default_rng(4), {"a": 0.5, "b": 0.3, "c": 0.2}
    options = {"high": 64, "metrics": {"minutes": 16}, "reward_window": timedelta(hours=1)}
    test = Experiment(shares, drop=False, clock=clock, rng=0, **options)
    first, variants, sums = {}, {}, {None: {}, "minutes": {}}
    for user, kind, value in rng.integers([900, 4, 17], size=(9000, 3)).tolist():
        clock.now += 2
        metric = "minutes" if kind == 3 else None
        if kind == 0:
            variants[user] = test.assign(user).item
            first.setdefault(user, clock.now)
        else:
            counts = user in first and clock.now <= first[user] + HOUR
            assert test.reward_user(user, value, metric=metric) == counts
            sums[metric][user] = sums[metric].get(user, 0) + value * counts
    done = [user for user in first if first[user] + HOUR <= clock.now]
    for metric, high in (None, 64), ("minutes", 16):
        log = [variants[user] for user in done], [sums[metric].get(user, 0) for user in done]
        expected = compare(*log, shares=shares, high=high, control="b").to_dict()["table"]
        report = test.report("b", metric)
        assert report.to_dict()["table"] == expected
        assert (report.window, report.pending) == (HOUR, len(first) - len(done))


def test_a_visitor_finishes_when_the_window_ends(clock):
    test = Experiment(["a", "b"], clock=clock)
    tokens = [test.assign(user).token for user in ("ann", None)]
    clock.now += HOUR
    assert all(map(test.reward, tokens))
    clock.now += 23 * HOUR - 1
    assert test.report().pending == 2 and "followed to the end" in str(test.report())
    assert test.stats()["rewards"].sum() == 2
    clock.now += 1
    assert (test.report().pending, test.report().table["visitors"].sum()) == (0, 2)


def test_the_window_grows_up_to_28_days(clock):
    test, start = Experiment(["a", "b"], high=100, clock=clock), clock.now
    tokens = [test.assign("ann").token for _ in range(30)]
    windows = []
    for day, token in enumerate(tokens):
        clock.now = start + (day + 0.75) * DAY
        assert test.reward(token) == (day < 28)
        windows.append(test.report().window / DAY)
    assert sorted(set(windows)) == [1, 2, 4, 7, 14, 28] and windows == sorted(windows)
    assert not test.reward(test.assign("ann").token) and test.health()["rejected"]["expired"] == 3


@pytest.mark.parametrize("trial", [0, 0.3])
def test_rewards_that_follow_a_lull_are_reported(clock, trial):
    rng = np.random.default_rng(7)

    def orders_of(variant):
        now, later = rng.random(2) < [(0.3, 0.1)[variant], trial * variant]
        return [(MINUTE, 1)] if now else [(7.1 * DAY, 1)] * int(later)

    test = Experiment([0, 1], drop=False, clock=clock, rng=0)
    play(test, clock, orders_of, 500, 20)
    report, warnings = test.report(), test.health()["warnings"]
    assert (report.window, report.longer_window) == (DAY, 14 * DAY if trial else None)
    assert len(warnings) == bool(trial) == ("of 14 days" in " ".join(str(report).split()))


def test_a_token_counts_once_for_each_metric_and_a_zero_does_not_use_it_up():
    test = Experiment(["a", "b"], high=100, metrics={"returns": 1})
    token = test.assign("ann").token
    assert [test.reward(token, value) for value in (0, 30, 30, 0)] == [True, True, False, False]
    assert [test.reward(token, metric="returns") for _ in "12"] == [True, False]
    assert test.reward(test.assign("ann").token, 50) and test.stats()["rewards"].sum() == 80
    assert test.reward_user("ann", 50) and test.stats()["rewards"].sum() == 100


def test_a_key_counts_once_and_a_stranger_not_at_all(clock):
    test = Experiment(["a", "b"], high=100, metrics={"returns": 1}, clock=clock)
    assert not any(test.reward_user(user) for user in ("ann", None, ""))
    test.assign("ann")
    assert [test.reward_user("ann", 5, key=key) for key in (17, "17", 18, None, None)] == [
        *(True, False, True, True, True)
    ]
    assert test.reward_user("ann", metric="returns", key=17)
    assert test.stats()["rewards"].sum() == 20


def test_means_are_for_a_visitor_and_not_for_a_call():
    test = Experiment(["a", "b"], rng=0)
    for user in range(4000):
        shown = test.assign(user)
        if user % 10 == 0:
            test.reward(shown.token)
        if shown.item == "b":
            test.assign(user), test.assign(user)
    stats = test.stats()
    assert stats["impressions"].tolist() == (stats["visitors"] * [1, 3]).tolist()
    assert stats["mean"].tolist() == (stats["rewards"] / stats["visitors"]).tolist()
    assert np.all((stats["lower"] > 0.06) & (stats["lower"] < 0.1) & (stats["upper"] > 0.1))


def test_stats_show_how_near_a_drop_is(clock):
    test, seen = Experiment(["z", "a"], clock=clock, rng=0), [0]
    assert test.stats()["progress"].tolist() == [0, 0] and math.isnan(test.stats()["mean"][0])
    while test.winner is None:
        assert test.reward(next(each for each in iter(test.assign, None) if each.item == "a").token)
        clock.now += DAY
        seen.append(test.stats()["progress"][0])
    assert np.all(np.diff(seen) > 0) and seen[-1] == 1
    columns = test.stats()
    assert (columns["item"], columns["contending"].tolist()) == (["z", "a"], [False, True])
    assert columns["rewards"].tolist() == [0, len(seen) - 1]
    assert columns["impressions"].sum() == test.health()["impressions"]
    assert columns["last_shown"][1] == clock.now - DAY and "1 of 2" in repr(test)


def test_past_its_limit_it_serves_and_warns():
    test = Experiment(["a", "b"])
    test._worker.visitors.limit = 10
    tokens = [test.assign(user).token for user in range(20)]
    assert [test.reward(token) for token in tokens] == [True] * 10 + [False] * 10
    assert test.stats()["visitors"].sum() == test.stats()["rewards"].sum() == 10
    assert "counts no new ones" in test.health()["warnings"][0]


def test_a_recommender_with_the_same_secret_has_other_tokens():
    test, recommender = Experiment(["a", "b"], secret="s"), Recommender(["a", "b"], secret="s")
    assert not test.reward(recommender.recommend()[0].token)
    assert not any(recommender.reward(test.assign(user).token) for user in (None, "ann", "bob"))
    assert recommender.health()["rejected"]["forged"] == 3


def test_bad_calls_change_nothing():
    with Experiment(["a", "b"], high=5, metrics={"returns": 1}) as test:
        token = test.assign().token
        for call, cause in [
            (lambda: test.assign(1.5), "a user must be"),
            (lambda: test.reward(token, 6), "value"),
            (lambda: test.reward(token, 2, metric="returns"), "value"),
            (lambda: test.reward(token, metric="retruns"), "'returns'.*'retruns'"),
            (lambda: test.reward_user("ann", key=1.5), "a key must be"),
            (lambda: test.report("c"), "control must be one of"),
            (lambda: test.finish("c"), "variant must be one of"),
            (lambda: test.set_shares({"a": 1}), "lacks 'b'"),
            (lambda: test.set_shares({"a": 1, "b": 1, "c": 1}), "'c'"),
            (lambda: test.set_shares({"a": 0, "b": 0}), "above 0"),
            (lambda: test.set_shares([0.5, 0.5]), "must be a dict"),
        ]:
            with pytest.raises((TypeError, ValueError), match=cause):
                call()
        assert not test.reward(token[:-1]) and not Experiment(["a", "b"]).reward(token)
        assert test.reward(token, 5) and test.stats()["impressions"].sum() == 1
    for call in test.assign, lambda: test.finish("a"):
        with pytest.raises(ValueError, match="closed"):
            call()
    assert test.report().pending == 1


@pytest.mark.parametrize(
    "steps", [[(0.3, 0.7)], [(0.9, 0.1), (0.2, 0.8), (0.6, 0.4)], [(0.2, 0.8), (0, 1)]]
)
def test_users_who_are_moved_do_not_dilute_the_lift(clock, steps):
    rng = np.random.default_rng(5)
    test = Experiment({"old": 0.8, "new": 0.2}, drop=False, clock=clock, rng=0)
    for period, shares in enumerate([None, *steps]):
        if shares:
            test.set_shares(dict(zip(["old", "new"], shares, strict=True)))
        for user in range(10_000 * period, 10_000 * (period + 1)):
            test.assign(user)
        clock.now += HOUR
    users = range(10_000 * (len(steps) + 1))
    for user, coin in zip(users, rng.random(len(users)).tolist(), strict=True):
        if coin < {"old": 0.2, "new": 0.6}[test.assign(user).item]:  # each buys on a second visit
            test.reward_user(user)
    clock.now += DAY
    table = test.report().table
    assert table["visitors"].sum() == len(users)
    assert table["lift_lower"][1] < 2 < table["lift_upper"][1]
    assert table["lift_lower"][1] > 1.5 or steps[-1] == (0, 1)


def test_the_lift_stays_as_it_was_at_the_verdict(clock):
    rng, test = np.random.default_rng(6), Experiment([0, 1], clock=clock, rng=0)
    assert play(test, clock, lambda item: [(1, 1)] * (rng.random() < 0.2 + item / 5), 2000, 3) == 1
    before = test.report()
    assert all(test.reward_user(user) for user in range(2000))  # all come back, and see the winner
    clock.now += 30 * DAY
    after = test.report()
    assert after.pending == 0 < before.pending
    for column in "lift", "lift_lower", "lift_upper":
        assert after.table[column].tolist() == before.table[column].tolist()
