"""The test of a lift: against its definition, as a fair game, and beside savvi."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import logsumexp

from klucb import compare
from klucb.inference.native import LiftTest, Tally

STAKES = np.array([2, 5, 10, 20, 30, 45, 65, 90, 120, 160, 220, 300, 420, 600, 800, 950]) / 1000
WEIGHTS = np.array([0.5, 1, 2, 3, 4, 6, 10, 14, 16, 15, 10, 6, 4, 3, 2.5, 3]) / 100
SPLITS = {0: (0.1, 0.9), 1: (0.5, 0.5), 2: (0.8, 0.2)}


def by_definition(rows, ratio):
    """Variant 0 against variant 1, on rows of split, variant and outcome."""
    wealth = np.zeros(len(STAKES))
    for split, variant, outcome in rows:
        odds = ratio * SPLITS[split][0] / SPLITS[split][1]
        wealth += np.log1p(STAKES * outcome * (-min(1, odds) if variant else min(1, 1 / odds)))
    return logsumexp(wealth, b=WEIGHTS)


def lift_test(rows):
    tally = Tally(2, SPLITS)
    for split, variant, outcome in rows:
        tally.add_outcomes(split, variant, outcome, 1)
    return LiftTest(tally, 0, 1)


def random_rows(outcomes, rng):
    splits = rng.integers(3, size=len(outcomes)).tolist()
    return [
        (split, int(rng.random() > 1.2 * SPLITS[split][0]), outcome)
        for split, outcome in zip(splits, outcomes, strict=True)
    ]


@pytest.mark.parametrize("ratio", [0.01, 0.7, 1, 1.3, 50])
def test_conversions_give_the_evidence_of_the_definition(ratio):
    rows = random_rows([1.0] * 500, np.random.default_rng(0))
    assert lift_test(rows).evidence(ratio) == pytest.approx(by_definition(rows, ratio), abs=1e-9)


@pytest.mark.parametrize("scale", [1, 0.01, 1e-7])
def test_ranges_understate_the_evidence_of_amounts_a_little(scale):
    rng = np.random.default_rng(1)
    rows = random_rows(scale * rng.beta(1, 2, 2000), rng)
    assert 0 <= by_definition(rows, 1) - lift_test(rows).evidence(1) + 1e-12 < 0.02


def test_the_least_ratio_is_where_the_evidence_reaches_the_threshold():
    rows = random_rows([1.0, 0.5] * 400, np.random.default_rng(2))
    root = brentq(lambda ratio: by_definition(rows, ratio) - math.log(40), 0.1, 10)
    assert lift_test(rows).least_ratio(math.log(40)) == pytest.approx(root, rel=1e-8)
    assert lift_test(rows[:3]).least_ratio(math.log(40)) == 0


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("ratio", [0.5, 1, 1.7])
def test_the_next_visitor_is_a_fair_game_at_the_true_ratio(split, ratio):
    past = random_rows([1.0, 0.25] * 20, np.random.default_rng(3))
    # One brings 1 now and then, and the other 0.5 more often.
    chances = SPLITS[split][0] * 0.1 * ratio, SPLITS[split][1] * 0.2
    futures = [[*past, (split, 0, 1.0)], [*past, (split, 1, 0.5)], past]
    wealth = np.exp([lift_test(rows).evidence(ratio) for rows in futures])
    assert wealth @ [*chances, 1 - sum(chances)] == pytest.approx(wealth[-1], rel=1e-12)


def test_the_game_starts_with_a_wealth_of_one():
    assert lift_test([]).evidence(1) == pytest.approx(0, abs=1e-15)


def test_only_visitors_who_could_have_had_either_variant_count():
    tally = Tally(2, {0: (1.0, 0.0)})
    tally.add_outcomes(0, 0, 1, 1000)
    tally.add_outcomes(7, 0, 1, 1000)  # a split that is not known yet
    assert LiftTest(tally, 0, 1).evidence(1) == pytest.approx(0, abs=1e-15)
    tally.splits[7] = (0.5, 0.5)
    assert LiftTest(tally.copy(), 0, 1).evidence(1) > 600
    with pytest.raises(IndexError, match="no variant 2"):
        LiftTest(tally, 0, 2)


@pytest.mark.parametrize(
    ("counts", "shares"),
    [((400, 500), (0.5, 0.5)), ((11_000, 11_000), (0.5, 0.5)), ((900, 125), (0.9, 0.1))],
)
def test_the_interval_of_counts_is_much_like_savvis(counts, shares):
    multinomial = pytest.importorskip("savvi.multinomial")
    peer = multinomial.InhomogeneousPoissonProcess(0.05, np.array(shares), np.array([[-1, 1]]))
    peer.counts += counts
    theirs = peer.calculate_conf_int()[0]
    table = compare([0, 1], counts, 1e6 * np.array(shares), shares=dict(enumerate(shares))).table
    ours = np.log1p([table["lift_lower"][1], table["lift_upper"][1]])
    assert abs(ours.mean() - theirs.mean()) < 0.02 * np.ptp(theirs)
    assert 0.85 < np.ptp(ours) / np.ptp(theirs) < 1.1
