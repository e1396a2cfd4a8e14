"""`compare`: a log or its totals, in whatever form analysts hold them."""

import math

import numpy as np
import pytest

from klucb import compare

RNG = np.random.default_rng(0)
NAMES = ["old", *RNG.choice(["old", "new", "a much longer name"], 5999).tolist()]
CLICKS = (RNG.random(6000) < [0.15 if name == "new" else 0.1 for name in NAMES]).tolist()
ORDER = list(dict.fromkeys(NAMES))
TOTALS = [sum(c for c, n in zip(CLICKS, NAMES, strict=True) if n == name) for name in ORDER]
COUNTS = [NAMES.count(name) for name in ORDER]
EXPECTED = compare(ORDER, TOTALS, COUNTS).to_dict()


def test_means_and_lifts_are_those_of_the_log():
    table, means = compare(NAMES, CLICKS).table, np.divide(TOTALS, COUNTS)
    assert (table["item"], table["visitors"].tolist()) == (ORDER, COUNTS)
    assert table["mean"] == pytest.approx(means)
    assert table["lift"] == pytest.approx(means / means[0] - 1)
    assert (EXPECTED["winner"], EXPECTED["window"], EXPECTED["pending"]) == ("new", None, 0)


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        iter,
        np.array,
        lambda names: np.array(names * 2, object)[: len(names)],
        lambda names: np.repeat(names, 2)[::2],
        lambda names: np.array(names, "T"),
    ],
)
def test_a_log_gives_what_its_totals_give(form):
    assert compare(form(NAMES), np.array(CLICKS)).to_dict() == EXPECTED


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_pandas(dtype):
    pd = pytest.importorskip("pandas")
    log = pd.DataFrame({"variant": pd.Series(NAMES, dtype=dtype), "click": CLICKS})
    log.index += 1000
    assert compare(log["variant"], log["click"][::-1]).to_dict() == EXPECTED
    assert compare(log[["variant"]], log["click"].astype("boolean")).to_dict() == EXPECTED
    totals = log.groupby("variant", sort=False, observed=True)["click"].agg(["sum", "count"])
    assert compare(totals.index, totals["sum"], totals["count"][::-1]).to_dict() == EXPECTED
    assert compare(*(column for _, column in totals.reset_index().items())).to_dict() == EXPECTED
    shares = pd.Series(1, ORDER)
    assert compare(log["variant"], log["click"], shares=shares).to_dict() == EXPECTED


@pytest.mark.parametrize("kind", ["String", "Categorical"])
def test_polars_and_arrow(kind):
    pl = pytest.importorskip("polars")
    log = pl.DataFrame({"variant": pl.Series(NAMES, dtype=getattr(pl, kind)), "click": CLICKS})
    assert compare(log["variant"], log["click"]).to_dict() == EXPECTED
    totals = log.group_by("variant", maintain_order=True).agg(pl.sum("click"), pl.len())
    assert compare(*totals).to_dict() == EXPECTED
    pytest.importorskip("pyarrow")
    table = pl.concat([log[:100], log[100:]], rechunk=False).to_arrow()
    assert compare(table["variant"], table["click"]).to_dict() == EXPECTED


def test_totals_may_be_dicts_or_come_a_day_at_a_time():
    totals, counts = dict(zip(ORDER, TOTALS, strict=True)), dict(zip(ORDER, COUNTS, strict=True))
    assert compare(ORDER, totals, dict(reversed(counts.items()))).to_dict() == EXPECTED
    assert compare(NAMES, CLICKS, [1] * 6000).to_dict() == EXPECTED


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, float])
def test_variants_may_be_numbers_or_flags(dtype):
    report = compare((np.arange(400) % 2).astype(dtype), np.arange(400) % 2)
    assert report.winner == 1
    assert report.table["item"] == [0, 1] and not isinstance(report.winner, np.generic)


def test_unequal_groups_need_their_shares():
    log = ["old", "new"], [900, 200], [18_000, 2000]
    blind = compare(*log)
    assert blind.mismatch and blind.winner is None and "`shares`" in str(blind)
    assert (blind.table["lift_lower"][1], blind.table["lift_upper"][1]) == (-1, math.inf)
    told = compare(*log, shares={"new": 10, "old": 90})
    assert (told.mismatch, told.winner, told.control) == (False, "new", "old")
    assert compare(*log, shares={"old": 0.8, "new": 0.1, "lost": 0.1}).mismatch


def test_the_control_can_be_named():
    first, second = (compare(NAMES, CLICKS, control=name).table for name in ORDER[:2])
    assert 1 + first["lift_lower"][1] == pytest.approx(1 / (1 + second["lift_upper"][0]))
    assert compare(NAMES, CLICKS, shares=dict.fromkeys(ORDER[::-1], 1)).control == ORDER[-1]


def test_amounts_are_held_to_high_and_their_totals_say_less():
    rng = np.random.default_rng(1)
    variants, spent = rng.integers(2, size=20_000), rng.lognormal(3, 1, 20_000)
    spent *= rng.random(20_000) < 0.3
    held = np.minimum(spent, 150)
    rows = compare(variants, spent, high=150, control=0)
    assert rows.to_dict() == compare(variants, held, high=150, control=0).to_dict()
    totals = compare(variants, held, 1, high=150, control=0).table
    assert totals["mean"] == pytest.approx(rows.table["mean"])
    assert np.ptp(totals["lift_upper"]) > 1.3 * np.ptp(rows.table["lift_upper"])


def test_a_growing_log_is_covered_under_drift_and_heavy_tails():
    rng, misses = np.random.default_rng(2), 0
    for _ in range(60):
        variants = rng.random(4000) < 0.3
        rates = np.linspace(0.6, 0.1, 4000) * np.where(variants, 1.2, 1)
        spent = (rng.random(4000) < rates) * (rng.pareto(1.2, 4000) + 1).round()
        options = {"shares": {False: 0.7, True: 0.3}, "high": 10, "confidence": 0.6}
        looks = [compare(variants[:n], spent[:n], **options).table for n in 4000 >> np.arange(8)]
        misses += any(not t["lift_lower"][1] <= 0.2 <= t["lift_upper"][1] for t in looks)
    assert 0 < misses <= 0.4 * 60


@pytest.mark.parametrize(
    ("log", "options", "cause"),
    [
        ((["a", "a"], [0, 1]), {}, "from 2 to 1,000 variants, got 1"),
        (([], []), {}, "variants, got 0"),
        ((np.arange(5000), 0), {}, "limit is 1,000"),
        ((list(range(5000)), 0), {}, "limit is 1,000"),
        ((["a", None, "b"], 0), {}, "missing in row 1"),
        ((np.array([1, 2, np.nan]), 0), {}, "missing in row 2"),
        ((["a", "b"], [0, math.nan]), {}, "reward must be .* in row 1"),
        ((["a", "b"], [0, 59.9]), {}, "59.9 in row 1 .* `high`"),
        ((["a", "b"], [10, 500], [100, 100]), {"high": 2}, "500 in row 1 .* `high`"),
        ((["a", "b"], [0, 1, 1]), {}, "expected 2 rewards"),
        ((["a", "b"], 0), {"shares": {"a": 1}}, "lacks 'b'"),
        ((["a", "b"], 0), {"shares": [0.5, 0.5]}, "shares must be a dict"),
        ((["a", "b"], 0), {"shares": {"a": 1, "b": -1}}, "a share must be"),
        ((["a", "b"], 0), {"control": "c"}, "control must be one of"),
        ((["a", "b"], 0), {"confidence": 1}, "confidence"),
        ((["a", "b"], 0), {"tolerance": -0.1}, "tolerance"),
    ],
)
def test_bad_arguments_are_named(log, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        compare(*log, **options)


@pytest.mark.parametrize("library", ["pandas.Series", "polars.Series", "pyarrow.array"])
def test_a_missing_variant_is_found_in_any_library(library):
    module, maker = library.split(".")
    with pytest.raises(ValueError, match="missing in row 2"):
        compare(getattr(pytest.importorskip(module), maker)(["a", "b", None, "a"]), 0)
