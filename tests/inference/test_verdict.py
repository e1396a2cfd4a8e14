"""The rules of an experiment: which variants go, the check of the split, and the window."""

import math

import numpy as np
import pytest
from scipy import stats

from klucb.inference import verdict
from klucb.inference.native import Tally
from klucb.inference.verdict import Design, Reason


def design_of(size, confidence=0.95, tolerance=0.0, control=None):
    return Design.checked({each: each for each in range(size)}, control, confidence, tolerance)


def tally_of(conversions, visitors=None, shares=None):
    size = len(conversions)
    tally = Tally(size, {0: shares or (1 / size,) * size})
    for variant in range(size):
        tally.add_visitors(0, variant, 1e6 if visitors is None else visitors[variant])
        tally.add_outcomes(0, variant, 1, conversions[variant])
    return tally


def play(rates, design, rng, looks, visitors):
    """The variants that are left, after so many looks at so many more visitors of each."""
    size, left = len(rates), list(range(len(rates)))
    tally = Tally(size, {})
    for _ in range(looks):
        tally.splits[len(left)] = tuple((each in left) / len(left) for each in range(size))
        for variant in left:
            tally.add_visitors(len(left), variant, visitors)
            tally.add_outcomes(len(left), variant, 1, rng.poisson(visitors * rates[variant]))
        dropped = verdict.drops(design, tally, left)
        if len(left := [each for each in left if each not in dropped]) == 1:
            break
    return left


@pytest.mark.parametrize("size", [2, 3])
def test_equal_variants_rarely_give_a_winner_and_a_named_one_is_rarely_dropped(size):
    rng, design = np.random.default_rng(1), design_of(size, confidence=0.7)
    ends = [play([0.1] * size, design, rng, 40, 200) for _ in range(150)]
    assert 0 < sum(len(left) == 1 for left in ends) <= 0.3 * 150
    assert 0 < sum(0 not in left for left in ends) <= 0.3 * 150


def test_a_variant_that_is_better_by_the_tolerance_rarely_goes():
    rng, design = np.random.default_rng(2), design_of(2, confidence=0.8, tolerance=0.2)
    ends = [play([0.1, 0.12], design, rng, 1000, 200) for _ in range(200)]
    assert all(len(left) == 1 for left in ends) and 0 < ends.count([0]) <= 0.2 * 200


@pytest.mark.parametrize("control", [0, 1, 2])
def test_in_doubt_the_control_stays(control):
    design = design_of(3, tolerance=0.1, control=control)
    dropped = verdict.drops(design, tally_of([10_000, 10_050, 9_950]), range(3))
    assert dropped == {each: Reason.WITHIN_TOLERANCE for each in range(3) if each != control}


def test_a_control_that_is_shown_to_be_worse_goes_whatever_the_tolerance():
    dropped = verdict.drops(design_of(2, tolerance=0.1), tally_of([100_000, 103_000]), range(2))
    assert dropped == {0: Reason.WORSE}


def test_huge_totals_neither_overflow_nor_drop_the_leader():
    tally = tally_of([1e12, 1.01e12, 0], [1e13] * 3)
    assert set(verdict.drops(design_of(3), tally, range(3))) == {0, 2}
    assert verdict.progress(design_of(3), tally, range(3)) == {0: 1, 1: 0, 2: 1}


def test_the_best_of_many_is_found_wherever_it_stands():
    conversions = [100] * 700 + [300] + [100] * 299
    assert set(range(1000)) - {
        *verdict.drops(design_of(1000), tally_of(conversions), range(1000))
    } == {700}


@pytest.mark.parametrize("tolerance", [0, 0.3])
def test_progress_is_complete_when_a_variant_is_dropped(tolerance):
    design = design_of(2, tolerance=tolerance)
    for clicks in range(100, 200):
        tally = tally_of([clicks, 100])
        complete = verdict.progress(design, tally, range(2))[1] == 1
        assert complete == (1 in verdict.drops(design, tally, range(2)))


@pytest.mark.parametrize("visitors", [(5000, 5300), (12, 1), (10, 500, 300)])
def test_the_evidence_against_a_split_is_a_ratio_of_likelihoods(visitors):
    size = len(visitors)
    shares = (0.5, 0.5) if size == 2 else (0.02, 0.58, 0.4)
    mixed = stats.dirichlet_multinomial.logpmf(
        visitors, 50 * size * np.array(shares), sum(visitors)
    )
    expected = mixed - stats.multinomial.logpmf(visitors, sum(visitors), shares)
    assert verdict.split_evidence(tally_of([0] * size, visitors, shares)) == pytest.approx(expected)


def test_the_evidence_against_a_split_is_savvis():
    peer = pytest.importorskip("savvi.multinomial").Multinomial(0.001, np.array([0.25, 0.75]))
    peer.update(np.array([2700, 7300]))
    ours = verdict.split_evidence(tally_of([0, 0], (2700, 7300), (0.25, 0.75)))
    assert ours == pytest.approx(math.log(peer.odds))


def test_a_visitor_where_none_should_be_is_a_mismatch():
    assert verdict.is_mismatched(tally_of([0, 0], (100, 1), (1.0, 0.0)))
    assert not verdict.is_mismatched(tally_of([0, 0], (100, 0), (1.0, 0.0)))


def window_for(late_shares, shares=(0.5, 0.5)):
    """Each pair has the share of each variant's rewards that came late in that window."""
    tallies = [Tally(2, {0: shares}) for _ in late_shares]
    for tally, pair in zip(tallies, late_shares, strict=True):
        for variant, late in enumerate(pair):
            tally.add_outcomes(0, variant, 1, 1000 * shares[variant], late)
    return verdict.choose_window(tallies)


def test_the_window_is_the_first_in_which_a_tenth_at_most_came_late():
    assert window_for([(0.09, 0.09), (0.5, 0.5), (0, 0)]) == 0
    assert window_for([(0, 0.22), (0, 0.18), (0, 0)]) == 1
    assert window_for([(0.5, 0.5)] * 3) == 2
    assert window_for([(0.5, 0.5), (), ()]) == 1  # nobody is that old yet


def test_a_slow_variant_with_a_small_share_is_waited_for():
    assert window_for([(0, 0.3), (0, 0.1), (0, 0)], shares=(0.95, 0.05)) == 1
