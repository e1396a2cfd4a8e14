"""Who gets which variant, and what an experiment refuses."""

import math
import os
import uuid

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from klucb import Experiment
from klucb.serving.experiment.native import identity_of

USERS = range(6000)


def variants_of(test, users=USERS):
    return np.array([test.assign(user).item for user in users])


def fits(shown, shares):
    counts, shares = np.bincount(shown, minlength=len(shares)), np.divide(shares, sum(shares))
    return all(
        stats.binomtest(count, len(shown), share).pvalue > 1e-7
        for count, share in zip(counts, shares, strict=True)
    )


def test_the_split_is_even_for_visitors_and_users():
    test = Experiment(range(5), rng=0)
    for users in ([None] * 20_000, range(20_000), map("user {}".format, range(20_000))):
        shown = variants_of(test, users)
        assert stats.chisquare(np.bincount(5 * shown[::2] + shown[1::2])).pvalue > 1e-3
    assert test.assign().propensity == 0.2


def test_shares_are_honoured():
    test = Experiment({1: 90, 0: 10}, rng=0)
    assert fits(variants_of(test), [1, 9]) and fits(variants_of(test, [None] * 6000), [1, 9])
    assert {(s.item, s.propensity) for s in map(test.assign, USERS)} == {(0, 0.1), (1, 0.9)}
    assert test.report().control == 1 and not test.report().mismatch


def test_a_series_holds_shares_or_variants():
    pd = pytest.importorskip("pandas")
    for shares in pd.Series({"old": 0.9, "new": 0.1}), pd.Series({"old": 90, "new": 10}):
        test = Experiment(shares, rng=0)
        assert test.contenders() == ["old", "new"] and fits(variants_of(test) == "new", [9, 1])
        test.set_shares(pd.Series({"new": 1, "old": 0}))
        assert set(variants_of(test)) == {"new"}
    assert Experiment(pd.Series([30, 20], [5, 9])).contenders() == [30, 20]
    assert Experiment(pd.Series(["x", "y"], ["p", "q"])).contenders() == ["x", "y"]
    with pytest.raises(ValueError, match="variants or their shares"):
        Experiment(pd.Series([1, 1, 2], name="arm").value_counts())


@settings(max_examples=20, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 5)] * 4).filter(any), min_size=2, max_size=5))
def test_a_change_of_shares_moves_as_few_users_as_it_can(steps):
    test = Experiment(dict(enumerate(steps[0])), rng=0)
    before, old = variants_of(test, range(2000)), np.divide(steps[0], sum(steps[0]))
    for weights in steps[1:]:
        test.set_shares(dict(enumerate(weights)))
        after, new = variants_of(test, range(2000)), np.divide(weights, sum(weights))
        moved = before != after
        assert fits(after, weights)
        assert np.all(new[before[moved]] < old[before[moved]])
        assert np.all(new[after[moved]] > old[after[moved]])
        before, old = after, new


def test_a_ramp_that_is_taken_back_leaves_the_same_users():
    test = Experiment({"old": 0.9, "new": 0.1})
    before = variants_of(test)
    test.set_shares({"old": 0.5, "new": 0.5})
    test.set_shares({"old": 0.9, "new": 0.1})
    assert np.array_equal(variants_of(test), before)


def test_a_moved_user_counts_for_their_first_variant(clock):
    test = Experiment({"old": 1, "new": 0}, clock=clock)
    test.assign("ann")
    test.set_shares({"old": 0, "new": 1})
    shown = test.assign("ann")
    assert shown.item == "new" and test.reward(shown.token)
    assert test.stats()["rewards"].tolist() == test.stats()["visitors"].tolist() == [1, 0]


def test_finishing_by_hand():
    test = Experiment(["a", "b", "c"])
    for variant in "bc":
        test.finish(variant)
        assert set(variants_of(test, [*range(50), *[None] * 50])) == {variant}
        assert test.winner == test.report().winner == variant and "by hand" in str(test.report())
    with pytest.raises(ValueError, match="'a' has been dropped"):
        test.set_shares({"a": 1, "b": 0, "c": 1})


def test_an_id_is_its_text_and_an_empty_one_is_nobody():
    test, ids = Experiment(range(9), rng=0), [7, np.int64(8), -1, 10**30, uuid.UUID(int=5)]
    assert np.array_equal(variants_of(test, ids), variants_of(test, map(str, ids)))
    assert test.stats()["visitors"].sum() == len(ids)
    assert len(set(variants_of(test, [""] * 200))) == 9
    assert test.stats()["visitors"].sum() == len(ids) + 200


def test_a_whole_float_is_an_id_unless_it_may_have_lost_digits():
    test = Experiment(range(9), rng=0)
    assert np.array_equal(variants_of(test, np.arange(50.0)), variants_of(test, range(50)))
    assert [test.reward_user(7.0, key=key) for key in (3.0, 3)] == [True, False]
    with pytest.raises(TypeError, match="a user must be"):
        test.assign(2.0**53)


def test_a_set_has_the_same_control_in_every_process():
    names = [f"variant {letter}" for letter in "abcdefghij"]
    assert Experiment({*names, 5}).report().table["item"] == [5, *names]


def test_variants_may_be_flags_or_uuids():
    test = Experiment(np.array([False, True]), rng=0)
    assert {repr(test.assign().item) for _ in range(99)} == {"False", "True"}
    test.finish(False)
    assert test.winner is False and test.report(control=True).winner is False
    ids = [uuid.UUID(int=1), uuid.UUID(int=2)]
    assert Experiment(ids).report(ids[1]).control == str(ids[1])


def test_the_hash_is_siphash():
    # From its authors' test vectors.
    salt, text = bytes(range(16)) * 2, bytes(range(15)).decode()
    assert identity_of(text, salt) == 0xA129CA6149BE45E5
    assert identity_of("", salt) == 0x726FDB47DD0E0E31


def test_users_keep_their_variants_across_releases():
    test = Experiment(["a", "b", 3], name="pinned", secret="s")
    assert "".join(variants_of(test, "abcdefghié")) == "b3333abb3b"
    test.set_shares({"a": 5, "b": 1, 3: 2})
    assert "".join(variants_of(test, "abcdefghié")) == "a3a33aaa3a"


def test_experiments_assign_independently():
    first, second = (variants_of(Experiment([0, 1, 2], name=name, secret="s")) for name in "xy")
    assert stats.chisquare(np.bincount(3 * first + second)).pvalue > 1e-3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_draws_apart():
    test, (source, sink) = Experiment(range(10), rng=0), os.pipe()
    child = os.fork()
    shown = bytes(variants_of(test, [None] * 50).tolist())
    if child == 0:
        os.write(sink, shown)
        os._exit(0)
    os.waitpid(child, 0)
    assert os.read(source, 50) != shown


@pytest.mark.parametrize(
    ("variants", "options", "cause"),
    [
        (["a"], {}, "at least two"),
        (["a", "b", "a"], {}, "2 of them equal 'a'"),
        ([True, 1], {}, "2 of them"),
        ("ab", {}, "variants"),
        ([1.5, 2], {}, "1.5"),
        (range(10**9), {}, "1,000"),
        ({"a": 1, "b": -1}, {}, "a share must be"),
        ({"a": "Save 10%", "b": "Free delivery"}, {}, "a share must be"),
        ([1, 2], {"confidence": 1}, "confidence"),
        ([1, 2], {"high": math.inf}, "high"),
        ([1, 2], {"tolerance": -1}, "tolerance"),
        ([1, 2], {"drop": "no"}, "drop"),
        ([1, 2], {"reward_window": 0}, "reward_window"),
        ([1, 2], {"metrics": ["returns"]}, "metrics must be a dict"),
        ([1, 2], {"metrics": {"returns": 0}}, "the high of 'returns'"),
        ([1, 2], {"metrics": {str(each): 1 for each in range(101)}}, "limit is 100"),
    ],
)
def test_bad_arguments_are_named(variants, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        Experiment(variants, **options)
